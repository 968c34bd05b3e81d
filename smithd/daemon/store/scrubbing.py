"""Zeroing what deleted rows have left in the file, a stretch at a time, so that other writes get between.

With `secure_delete`, SQLite zeroes a row when it goes. But when it moves rows between pages, it may leave
copies in the gap between a page's cell pointers and its cells. No statement reaches those but VACUUM, which
holds up all writers. SQLite never reads the gap, so it is zeroed in the file itself.
"""

import os
import struct

import apsw

from smithd.daemon.store.connection import keep_wal_small, truncate_wal

_PAGES_A_STEP = 4096
# The length of each kind of b-tree page's header. Other pages start with a page number, so with 0 or 1.
_HEADERS = {2: 12, 5: 12, 10: 8, 13: 8}
_FILE_HEADER, _WAL_HEADER, _FRAME_HEADER = 100, 32, 24


class Scrubber:
    """Its methods are the writer's chores. `descriptor` is of the store's file."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._next = 1
        # A page that is written meanwhile may bring an unscrubbed one's gap to a place that is done.
        self._written: set[int] = set()

    def begin(self, db: apsw.Connection) -> None:
        self._size: int = db.pragma("page_size")
        db.set_wal_hook(self._note_frames)

    def end(self, db: apsw.Connection) -> None:
        db.set_wal_hook(None)
        keep_wal_small(db)

    def _note_frames(self, db: apsw.Connection, name: str, frames: int) -> int:
        with open(db.filename_wal, "rb", buffering=0) as wal:
            places = (_WAL_HEADER + frame * (_FRAME_HEADER + self._size) for frame in range(frames))
            self._written.update(int.from_bytes(os.pread(wal.fileno(), 4, place)) for place in places)
        return apsw.SQLITE_OK

    def step(self, db: apsw.Connection) -> bool:
        """Return whether more is left. It raises `BusyError` while a reader holds on to the WAL."""
        truncate_wal(db)
        # The lock keeps other programs from writing, and the cache would bring the old gaps back.
        with db:
            if os.path.getsize(db.filename_wal):
                raise apsw.BusyError("another program has written")
            count = os.fstat(self._descriptor).st_size // self._size
            stretch = range(self._next, min(self._next + _PAGES_A_STEP, count + 1))
            for number in (*stretch, *(each for each in self._written if each < self._next)):
                self._scrub(number)
        db.release_memory()
        self._next, self._written = stretch.stop, set()
        return stretch.stop <= count

    def _scrub(self, number: int) -> None:
        place, at = (number - 1) * self._size, _FILE_HEADER if number == 1 else 0
        page = os.pread(self._descriptor, self._size, place)
        if header := _HEADERS.get(page[at]):
            cells, end = struct.unpack_from(">HH", page, at + 3)
            start = at + header + 2 * cells
            if start < end <= self._size and page[start:end] != (zeros := bytes(end - start)):
                os.pwrite(self._descriptor, zeros, place + start)
