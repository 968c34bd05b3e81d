"""Whole copies of the store's file."""

import os
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import apsw

from smithd.errors import StorageError

# In the home: the copies that smith makes by itself, before a migration, a restore or a repair.
SAFETY = "safety"


def safety_path(database: str, why: str) -> Path:
    (folder := Path(database).with_name(SAFETY)).mkdir(0o700, exist_ok=True)
    for left in folder.glob(".*.partial*"):  # By a kill. Only the holder of the home's lock writes here.
        left.unlink()
    return folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S.%f}-{why}.db"


def sync(path: Path) -> None:
    """Of a file, or of a folder's names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_copy(db: apsw.Connection, target: Path) -> None:
    """One snapshot, with no free pages. The target appears only once it is complete and verified."""
    partial = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.partial")
    try:
        partial.touch(0o600, exist_ok=False)
        db.execute("VACUUM INTO ?", (str(partial),))
        with closing(apsw.Connection(str(partial), flags=apsw.SQLITE_OPEN_READONLY)) as copy:
            if (verdict := copy.pragma("quick_check", 1)) != "ok":
                raise StorageError(f"the copy is not sound ({verdict}); run `smith doctor`")
        sync(partial)
        partial.replace(target)
        sync(target.parent)
    finally:
        partial.unlink(missing_ok=True)


def swap(database: Path, copy: Path) -> None:
    """Exchange a closed store and its copy. At each moment the store is one of the two."""
    os.link(database, old := copy.with_name(f".{copy.name}.partial"))
    copy.replace(database)
    sync(database.parent)
    old.replace(copy)
    sync(copy.parent)
