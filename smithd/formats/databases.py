"""Other programs' SQLite databases, which are only ever read."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

_BUSY_MILLISECONDS = 5000
_CHEAP_COPY_BYTES = 64 << 20
_COPY_TRIES = 3


@contextmanager
def snapshot(path: Path, uses_wal: bool) -> Iterator[apsw.Connection]:
    with (
        _readable(path, uses_wal) as readable,
        closing(apsw.Connection(str(readable), flags=apsw.SQLITE_OPEN_READONLY)) as db,
    ):
        db.set_busy_timeout(_BUSY_MILLISECONDS)
        db.execute("PRAGMA trusted_schema = OFF; BEGIN")
        db.execute("SELECT count(*) FROM sqlite_schema").fetchall()  # The first read fixes the snapshot.
        yield db


@contextmanager
def _readable(path: Path, uses_wal: bool) -> Iterator[Path]:
    """The database or a private copy of it.

    Even a reader makes a WAL database's `-wal` and `-shm` files, and cannot remove them safely. So one
    that no program has open is read from a copy, if that is cheap or the folder is read-only.
    """
    for _ in range(_COPY_TRIES if uses_wal else 0):
        before = main, wal, shm = _stamps(path)
        large = main and main[0] > _CHEAP_COPY_BYTES
        if (wal and shm) or (large and os.access(path.parent, os.W_OK)):
            break
        with tempfile.TemporaryDirectory(prefix="smith-") as folder:
            copy = Path(folder, "copy.db")
            try:
                for suffix in ("", "-wal") if wal else ("",):
                    shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
            except FileNotFoundError:
                continue  # Its program has just merged the WAL.
            if _stamps(path) == before:
                yield copy
                return
    yield path


def _stamps(path: Path) -> list[tuple[int, int] | None]:
    """The size and time of the database, its `-wal` and its `-shm`."""
    stamps: list[tuple[int, int] | None] = []
    for suffix in ("", "-wal", "-shm"):
        try:
            status = os.stat(f"{path}{suffix}")
            stamps.append((status.st_size, status.st_mtime_ns))
        except FileNotFoundError:
            stamps.append(None)
    return stamps
