"""A real daemon on a disk that can fail: `faulty_daemon.py FOLDER SEED [unsynced]`.

SQLite's files are written as usual. FOLDER gets what a power cut would leave of them: all that was synced,
and a random few of the other writes. While FOLDER/fault holds a kind and a share, that share of such
calls fails.
"""

import os
import random
import shutil
import sys
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

import apsw

from smithd.daemon.__main__ import main
from smithd.paths import Places

STORE_FILES = ("smith.db", "smith.db-wal", "smith.db-journal")


class Disk(apsw.VFS):
    def __init__(self, durable: Path, seed: str) -> None:
        super().__init__("faulty", "", makedefault=True)
        self.durable, self.chance, self.lock = durable, random.Random(seed), threading.Lock()
        # For each file, its writes as offset and data. With no data, it was cut at that offset.
        self.unsynced: defaultdict[str, list[tuple[int, bytes | None]]] = defaultdict(list)

    def xOpen(self, name: Any, flags: list[int]) -> "File":
        return File(self, name, flags)

    def xDelete(self, filename: str, syncdir: bool) -> None:
        super().xDelete(filename, syncdir)
        if (name := os.path.basename(filename)) in STORE_FILES:
            self.unsynced.pop(name, None)
            (self.durable / name).unlink(missing_ok=True)

    def fails(self, kind: str) -> bool:
        try:
            failing, share = (self.durable / "fault").read_text().split()
        except FileNotFoundError:
            return False
        return failing == kind and self.chance.random() < float(share)

    def changed(self, name: str, offset: int, data: bytes | None) -> None:
        if name in STORE_FILES:
            with self.lock:
                self.unsynced[name].append((offset, data))
                if self.chance.random() < 0.1:
                    self._keep(name, [(offset, data)])

    def synced(self, name: str) -> None:
        if name in STORE_FILES:
            with self.lock:
                self._keep(name, self.unsynced.pop(name, []))

    def _keep(self, name: str, changes: list[tuple[int, bytes | None]]) -> None:
        descriptor = os.open(self.durable / name, os.O_RDWR | os.O_CREAT)
        for offset, data in changes:
            if data is None:
                os.ftruncate(descriptor, offset)
            else:
                os.pwrite(descriptor, data, offset)
        os.close(descriptor)


class File(apsw.VFSFile):
    def __init__(self, disk: Disk, name: Any, flags: list[int]) -> None:
        super().__init__("unix", name, flags)
        self._disk = disk
        self._name = os.path.basename(name.filename() if isinstance(name, apsw.URIFilename) else name or "")

    def xRead(self, amount: int, offset: int) -> bytes:
        if self._disk.fails("read"):
            raise apsw.IOError("disk I/O error")
        return super().xRead(amount, offset)

    def xWrite(self, data: Any, offset: int) -> None:
        if self._disk.fails("full"):
            raise apsw.FullError("database or disk is full")
        if self._disk.fails("write"):
            raise apsw.IOError("disk I/O error")
        super().xWrite(data, offset)
        self._disk.changed(self._name, offset, bytes(data))

    def xTruncate(self, newsize: int) -> None:
        super().xTruncate(newsize)
        self._disk.changed(self._name, newsize, None)

    def xSync(self, flags: int) -> None:
        if self._disk.fails("sync"):
            raise apsw.IOError("disk I/O error")
        self._disk.synced(self._name)


def never_sync(db: apsw.Connection) -> None:
    db.pragma("synchronous", "off")
    db.authorizer = lambda action, name, *_: (
        apsw.SQLITE_IGNORE if (action, name) == (apsw.SQLITE_PRAGMA, "synchronous") else apsw.SQLITE_OK
    )


def copy_store(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for name in (*STORE_FILES, "smith.db-shm"):
        (target / name).unlink(missing_ok=True)
        if name in STORE_FILES and (source / name).exists():
            shutil.copyfile(source / name, target / name)


if __name__ == "__main__":
    folder, seed, *unsynced = sys.argv[1:]
    del sys.argv[1:]
    copy_store(Path(Places().home), Path(folder))
    disk = Disk(Path(folder), seed)
    if unsynced:
        apsw.connection_hooks.append(never_sync)
    main()
