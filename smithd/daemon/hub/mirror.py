"""The daemon's copy of the shared tasks and locks, which the board and the lock keeper use as a store."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

import apsw

from smithd.daemon.hub.server import Server
from smithd.daemon.hub.shared_rows import News, announce_erasing
from smithd.daemon.hub.shared_writer import SharedWriter
from smithd.daemon.store.connection import explained, open_writer
from smithd.daemon.store.readers import Readers
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import CLOCK, now_micros
from smithd.daemon.store.vocabulary import Vocabulary
from smithd.daemon.store.writer import Transaction
from smithd.errors import SmithError

log = logging.getLogger(__name__)

T = TypeVar("T")
U = TypeVar("U")

# The hub's names are hashes, so each claim of a group changes a page of its own.
_PAGE_BYTES = 2048


class Mirror:
    def __init__(self, path: str, store: Store, server: Server, on_news: Callable[[News], None]) -> None:
        self._store = store
        db = _open(path)
        # The hub has made it durable. A copy that is behind after a power cut only catches up.
        db.pragma("synchronous", "normal")
        db.pragma("secure_delete", True)
        transaction = Transaction(db, store.settings, Vocabulary())
        transaction.indexes_tasks = False
        # So that events are numbered above all that an earlier daemon gave.
        self.change = transaction.change = now_micros()
        transaction.ended(committed=True)
        self._writer = SharedWriter(transaction, server, on_news, partial(explained, path=path))
        self._readers = Readers(path)
        self._jobs: set[asyncio.Future[Any]] = set()

    def use_clock(self) -> None:
        """Let the current request, and all that it starts, go by the server's time."""
        CLOCK.set(self._writer.now)

    def write(self, job: Callable[[Transaction], T]) -> asyncio.Future[T]:
        return self.write_then(job, lambda result: result)

    def write_then(self, job: Callable[[Transaction], T], then: Callable[[T], U]) -> asyncio.Future[U]:
        try:
            return self._writer.submit(job, then)
        except SmithError as error:
            # The hub was left, and a connection that closes still wants its claims freed.
            refusal = asyncio.get_running_loop().create_future()
            refusal.set_exception(error)
            return refusal

    async def refresh(self) -> None:
        await self.write(lambda tx: None)

    async def read(self, job: Callable[[apsw.Connection], T]) -> T:
        """What the hub has now. It fails if that cannot be asked."""
        await self.refresh()
        return await self.read_copy(job)

    async def read_copy(self, job: Callable[[apsw.Connection], T]) -> T:
        context = copy_context()
        context.run(self.use_clock)
        return await self._readers.run(lambda db: context.run(job, db))

    def spawn(self, work: Awaitable[T]) -> asyncio.Future[T]:
        job = self._store.spawn(work)
        self._jobs.add(job)
        job.add_done_callback(self._jobs.discard)
        return job

    async def forget(self, job: Callable[[Transaction], T]) -> T:
        """Write, and have the other machines erase what that took away."""

        def announced(tx: Transaction) -> T:
            before, result = tx.db.total_changes(), job(tx)
            if tx.db.total_changes() != before:
                announce_erasing(tx)
            return result

        return await self.write(announced)

    async def erase(self) -> None:
        """Also wait until the local index has followed what was just changed."""
        await asyncio.gather(*self._jobs, return_exceptions=True)
        await self._writer.vacuum()

    async def close(self) -> None:
        for job in self._jobs:
            job.cancel()
        await self._readers.close()
        await self._writer.close()


def delete(path: str) -> None:
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            os.unlink(path + suffix)


def _open(path: str) -> apsw.Connection:
    try:
        return open_writer(path, expendable=True, page_bytes=_PAGE_BYTES)
    except (apsw.Error, SmithError) as error:
        log.warning("%s is recreated from the hub: %s", path, error)
        delete(path)
        return open_writer(path, page_bytes=_PAGE_BYTES)
