"""The one thread that writes. It commits all waiting jobs together, so that they share one fsync."""

import asyncio
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import apsw

from smithd.config import Settings
from smithd.errors import UnavailableError
from smithd.masking import masker_for
from smithd.store.connection import tidy
from smithd.store.keys import KeyAllocator
from smithd.store.values import now_micros
from smithd.store.vocabulary import Vocabulary

T = TypeVar("T")


class Transaction:
    """What a job writes with. If the job raises, what it wrote is undone."""

    def __init__(self, db: apsw.Connection, settings: Settings, vocabulary: Vocabulary) -> None:
        self.db = db
        self.settings = settings
        self.masker = masker_for(settings.current().masking)
        self.vocabulary = vocabulary
        self.keys = KeyAllocator(db)
        self.change: int = db.execute("SELECT value FROM state WHERE name = 'change'").get
        self._token: int = db.execute("SELECT value FROM state WHERE name = 'token'").get
        self._saved = self.change, self._token

    def next_token(self) -> int:
        """A fencing token. It follows the clock, so it rises even when an older store is put back."""
        self._token = max(self._token + 1, now_micros())
        return self._token

    def save_counters(self) -> None:
        if (self.change, self._token) != self._saved:
            query = "UPDATE state SET value = iif(name = 'change', ?, ?) WHERE name IN ('change', 'token')"
            self.db.execute(query, (self.change, self._token))

    def ended(self, committed: bool) -> None:
        if committed:
            self._saved = self.change, self._token
        self.change = self._saved[0]
        self.vocabulary.committed()

    def next_change(self, count: int = 1) -> int:
        """The first of `count` new change numbers."""
        self.change += count
        return self.change - count + 1


Job = tuple[Callable[[Transaction], Any], asyncio.Future[Any]]
Outcome = tuple[Any, BaseException | None]


class Writer:
    def __init__(self, transaction: Transaction, on_commit: Callable[[int], None]) -> None:
        self._tx = transaction
        self._on_commit = on_commit
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._closed = self._untidy = False
        self._thread = threading.Thread(target=self._serve, name="writer", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[Transaction], T]) -> asyncio.Future[T]:
        """Queue a job. Jobs run in the order of these calls, and the future ends after the commit."""
        if self._closed:
            raise UnavailableError("the daemon is stopping")
        future: asyncio.Future[T] = self._loop.create_future()
        self._jobs.put((job, future))
        return future

    def tidy(self) -> asyncio.Future[None]:
        """After much work, give back the room that the WAL and the caches took."""

        def ask(tx: Transaction) -> None:
            self._untidy = True

        return self.submit(ask)

    async def close(self) -> None:
        """Finish the queued jobs, and close the database."""
        self._closed = True
        self._jobs.put(None)
        await asyncio.to_thread(self._thread.join)
        self._tx.db.close()

    def _serve(self) -> None:
        while self._serve_group():
            pass

    def _serve_group(self) -> bool:
        waiting = [self._jobs.get()]
        while not self._jobs.empty():
            waiting.append(self._jobs.get())
        jobs = [job for job in waiting if job is not None]
        if jobs:
            outcomes = self._commit(jobs)
            if self._untidy:
                self._untidy = False
                tidy(self._tx.db)
            futures = [future for _, future in jobs]
            self._loop.call_soon_threadsafe(self._deliver, futures, outcomes, self._tx.change)
        return len(jobs) == len(waiting)

    def _commit(self, jobs: list[Job]) -> list[Outcome]:
        tx = self._tx
        outcomes: list[Outcome]
        try:
            tx.masker = masker_for(tx.settings.current().masking)
            with tx.db:
                # A lone job needs no savepoint, which would copy every page that it touches.
                outcomes = [self._guarded(job) for job, _ in jobs] if jobs[1:] else [(jobs[0][0](tx), None)]
                tx.save_counters()
        except Exception as error:
            tx.ended(committed=False)
            return [(None, error)] * len(jobs)
        tx.ended(committed=True)
        return outcomes

    def _guarded(self, job: Callable[[Transaction], Any]) -> Outcome:
        try:
            with self._tx.db:
                result = job(self._tx)
        except Exception as error:
            if not self._tx.db.in_transaction:
                raise  # SQLite has undone the whole group, as it may for a full disk.
            return None, error
        return result, None

    def _deliver(self, futures: list[asyncio.Future[Any]], outcomes: list[Outcome], change: int) -> None:
        self._on_commit(change)
        for future, (result, error) in zip(futures, outcomes, strict=True):
            if future.cancelled():
                continue
            if error is None:
                future.set_result(result)
            else:
                future.set_exception(error)
