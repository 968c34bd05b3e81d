"""The threads that read, each on a connection of its own."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import apsw

from smithd.daemon.store.connection import open_reader, trim_memory

T = TypeVar("T")

READERS = 4
# A read that took longer has probably sorted or built something large.
_LONG_SECONDS = 0.15


class Readers:
    def __init__(self, path: str) -> None:
        self._path = path
        self._threads = ThreadPoolExecutor(READERS, "reader")
        # The connection used last has the warmest caches.
        self._idle: queue.LifoQueue[apsw.Connection] = queue.LifoQueue()

    async def run(self, job: Callable[[apsw.Connection], T]) -> T:
        """Run a job on one snapshot of the database. Cancelling the wait interrupts the job."""
        running: list[apsw.Connection] = []
        guard = threading.Lock()

        def read() -> T:
            try:
                db = self._idle.get_nowait()
            except queue.Empty:
                db = open_reader(self._path)
            running.append(db)
            began = time.monotonic()
            try:
                db.execute("BEGIN")
                result = job(db)
                with guard:
                    running.clear()
                db.execute("COMMIT")
            except BaseException:
                # The error keeps half-read statements alive, and they would pin the snapshot.
                with guard:
                    running.clear()
                db.close(True)
                raise
            self._idle.put(db)
            if time.monotonic() - began > _LONG_SECONDS:
                trim_memory()
            return result

        def interrupt() -> None:
            # An interrupt between two statements is lost, so it is repeated until the job has ended.
            with guard:
                for db in running:
                    db.interrupt()
                    loop.call_later(0.005, interrupt)

        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._threads, read)
        except asyncio.CancelledError:
            interrupt()
            raise

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().close()
