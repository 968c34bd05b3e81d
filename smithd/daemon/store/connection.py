"""Opening the database, and bringing its schema up to date."""

import ctypes
import logging
import os
from importlib import resources
from pathlib import Path

import apsw

from smithd.daemon.store import parts
from smithd.daemon.store.copies import safety_path, swap, write_copy
from smithd.daemon.store.functions import add_functions
from smithd.errors import SmithError, StorageError

log = logging.getLogger(__name__)

# "smth", in the file's header, so that another program's database is never taken for a store.
APPLICATION_ID = 0x736D7468
# Only a foreign program can hold the lock. Writes wait this long for it, which is less than clients do.
BUSY_MS = 25_000
# Larger pages waste less around long texts, and make each small commit larger.
PAGE_BYTES = 8192
# An older store has deleted bytes in places that scrubbing does not reach.
_FIRST_WITH_SECURE_DELETE = 13


def _connect(path: str, flags: int) -> apsw.Connection:
    db = apsw.Connection(path, flags=flags, statementcachesize=256)
    db.set_busy_timeout(BUSY_MS)
    db.create_scalar_function("whole_parts", parts.whole, 2, deterministic=True)
    return db


def open_writer(
    path: str, expendable: bool = False, page_bytes: int = PAGE_BYTES, marker: str | None = None
) -> apsw.Connection:
    """An `expendable` file is migrated with no backup. The file `marker` is made before a migration."""
    db = _connect(path, apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE)
    try:
        steps = migrations()
        version = checked_version(db)
        needs_vacuum = 0 < version < _FIRST_WITH_SECURE_DELETE
        if 0 < version < len(steps) and not expendable:
            if marker:
                Path(marker).touch(0o600)
            # The copy is vacuumed. Taking it for the store halves the room that an upgrade needs.
            is_swapped = needs_vacuum and _can_be_replaced(db, path)
            write_copy(db, copy := safety_path(path, f"format-{version}"))
            if is_swapped:
                db.close()
                swap(Path(path), copy)
                db, needs_vacuum = _connect(path, apsw.SQLITE_OPEN_READWRITE), False
        db.pragma("page_size", page_bytes)
        db.pragma("secure_delete", True)
        db.pragma("journal_mode", "wal")
        # A reply means that the write survives a power cut. On macOS that takes fullfsync.
        db.pragma("synchronous", "full")
        db.pragma("fullfsync", True)
        db.pragma("temp_store", "memory")
        db.pragma("cache_size", -32_000)
        # The WAL is reused and not cut back, since syncing a file that has grown takes far longer.
        keep_wal_small(db)
        db.pragma("journal_size_limit", 48 << 20)
        db.transaction_mode = "IMMEDIATE"
        if needs_vacuum:
            vacuum(db)
        for number, sql in enumerate(steps[version:], version + 1):
            with db:
                db.execute(sql).fetchall()
                db.pragma("application_id", APPLICATION_ID)
                db.pragma("user_version", number)
    except BaseException:
        db.close()
        raise
    return db


def _can_be_replaced(db: apsw.Connection, path: str) -> bool:
    """Not if it is a link, or if another program has it open. Only the last connection can drop the WAL."""
    try:
        return not os.path.islink(path) and db.pragma("journal_mode", "delete") == "delete"
    except apsw.BusyError:
        return False


def open_reader(path: str) -> apsw.Connection:
    db = _connect(path, apsw.SQLITE_OPEN_READONLY)
    db.pragma("temp_store", "memory")
    # Mapped pages are shared by all readers, and survive a write, which empties a connection's own cache.
    db.pragma("mmap_size", 1 << 40)
    add_functions(db)
    return db


def tidy(db: apsw.Connection) -> None:
    """Empty the caches, and the WAL unless a reader holds on to it."""
    bound_wal(db)
    db.release_memory()
    trim_memory()


def keep_wal_small(db: apsw.Connection) -> None:
    db.pragma("wal_autocheckpoint", (16 << 20) // db.pragma("page_size"))


def truncate_wal(db: apsw.Connection) -> None:
    """Empty the WAL, waiting a little for earlier readers. While those overlap, it never restarts itself."""
    db.set_busy_timeout(500)
    try:
        db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
    finally:
        db.set_busy_timeout(BUSY_MS)


def bound_wal(db: apsw.Connection) -> None:
    try:
        truncate_wal(db)
    except apsw.Error as error:
        log.info("the WAL stays for a later checkpoint: %s", error)


def vacuum(db: apsw.Connection) -> None:
    """Write the file again, so that neither it nor the WAL has a byte of what was deleted."""
    # The copy is as large as the store. It is private, and has no name on the disk.
    db.pragma("temp_store", "file")
    db.pragma("temp_store_directory", os.path.dirname(db.filename))
    try:
        db.execute("VACUUM")
        db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
    finally:
        db.pragma("temp_store", "memory")


def trim_memory() -> None:
    """Hand the memory that has been freed back to the system."""
    # Only glibc has this, and only it needs asking.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def migrations() -> list[str]:
    files = [file for file in resources.files("smithd.migrations").iterdir() if file.name.endswith(".sql")]
    return [file.read_text("utf-8") for file in sorted(files, key=lambda file: file.name)]


def checked_version(db: apsw.Connection) -> int:
    newest = len(migrations())
    if db.pragma("application_id") != APPLICATION_ID and db.pragma("schema_version"):
        raise StorageError(f"{db.filename} is not a smith store; move it away, or set SMITH_HOME")
    version: int = db.pragma("user_version")
    if version > newest:
        raise StorageError(
            f"{db.filename} was written by a newer smith (format {version}; this one knows {newest}). "
            "It is untouched: upgrade smith"
        )
    return version


def is_damage(error: BaseException) -> bool:
    return isinstance(error, apsw.CorruptError | apsw.NotADBError)


def explained(error: apsw.Error, path: str) -> SmithError:
    """SQLite's error in words that name the file and the fix."""
    if is_damage(error):
        return StorageError(
            f"{path} is damaged ({error}), and takes no writes. Keep it, since it may be the only copy of "
            "old logs. `smith doctor --repair` salvages what it can, and `smith restore` puts a backup back"
        )
    if isinstance(error, apsw.FullError):
        return StorageError(f"the disk of {os.path.dirname(path)} is full; make room and try again")
    if isinstance(error, apsw.BusyError):
        return StorageError(f"another program keeps {path} locked; close it and try again")
    return StorageError(f"{path}: {error}")
