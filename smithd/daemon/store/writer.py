"""The one thread that writes. It commits all waiting jobs together, so that they share one fsync."""

import asyncio
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple, TypeVar

import apsw

from smithd.config import Settings
from smithd.daemon.store import state
from smithd.daemon.store.connection import bound_wal
from smithd.daemon.store.keys import KeyAllocator
from smithd.daemon.store.values import now_micros
from smithd.daemon.store.vocabulary import Vocabulary
from smithd.errors import SmithError, UnavailableError
from smithd.masking import masker_for

T = TypeVar("T")

# How long the event loop waits for a group's jobs. Longer ones must share the interpreter.
_HEAD_START_SECONDS = 0.005
MAX_WAL_BYTES = 96 << 20


class Transaction:
    """What a job writes with. If the job raises, what it wrote is undone."""

    def __init__(self, db: apsw.Connection, settings: Settings, vocabulary: Vocabulary) -> None:
        self.db = db
        self.settings = settings
        self.masker = masker_for(settings.current().masking)
        self.vocabulary = vocabulary
        # The copy of a hub's tasks is not searched.
        self.indexes_tasks = True
        self.keys = KeyAllocator(db)
        self.change: int = state.get(db, "change")
        self._token: int = state.get(db, "token")
        self._saved = self.change, self._token

    def next_token(self) -> int:
        """A fencing token. It follows the clock, so it rises even when an older store is put back."""
        self._token = max(self._token + 1, now_micros())
        return self._token

    def follow_token(self, token: int) -> None:
        """Keep the next tokens above one that another store gave."""
        self._token = max(self._token, token)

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


class Job(NamedTuple):
    run: Callable[[Transaction], Any]
    then: Callable[[Any], Any] | None
    future: asyncio.Future[Any]


Outcome = tuple[Any, BaseException | None]


class HalfDone(Exception):
    """A job has failed after it wrote something."""


class Writer:
    def __init__(
        self,
        transaction: Transaction,
        on_commit: Callable[[int], None],
        explain: Callable[[apsw.Error], Exception],
    ) -> None:
        self._explain = explain
        self._tx = transaction
        self._on_commit = on_commit
        self._loop = asyncio.get_running_loop()
        self._waiting: list[Job] = []
        self._groups: queue.SimpleQueue[list[Job] | None] = queue.SimpleQueue()
        self._idle = asyncio.Event()
        self._idle.set()
        self._jobs_done = threading.Event()
        self._closed = False
        # Work that needs the connection outside of a transaction, and so runs after a group.
        self._chores: list[tuple[Callable[[apsw.Connection], Any], Future[Any]]] = []
        self._wal, self._wal_limit = transaction.db.filename_wal, MAX_WAL_BYTES
        self._thread = threading.Thread(target=self._serve, name="writer", daemon=True)
        self._thread.start()

    def submit(
        self, job: Callable[[Transaction], Any], then: Callable[[Any], Any] | None = None
    ) -> asyncio.Future[Any]:
        """Queue a job. Jobs run in the order of these calls, and the future ends after the commit.

        A job may be run a second time, after its first run has been undone. `then` gets its result on
        the event loop once that is committed, even if nobody waits any more, and gives the future's.
        """
        if self._closed:
            raise UnavailableError("the daemon is stopping")
        future = self._loop.create_future()
        self._waiting.append(Job(job, then, future))
        if self._idle.is_set():
            self._idle.clear()
            self._loop.call_soon(self._hand_over)
        return future

    async def outside(self, chore: Callable[[apsw.Connection], T]) -> T:
        """Run something with the connection to itself, outside of any transaction."""
        done: Future[T] = Future()
        self._chores.append((chore, done))
        await asyncio.gather(self.submit(lambda tx: None), asyncio.wrap_future(done))
        return done.result()

    async def close(self) -> None:
        """Finish the queued jobs, and close the database."""
        self._closed = True
        await self._idle.wait()
        self._groups.put(None)
        self._thread.join()
        self._tx.db.close()

    def _hand_over(self) -> None:
        if not self._waiting:
            self._idle.set()
            return
        jobs, self._waiting = self._waiting, []
        self._jobs_done.clear()
        self._groups.put(jobs)
        # If both threads ran at once, they would hand the interpreter back and forth at each statement.
        # The commit needs no interpreter, so the loop answers the group before this one meanwhile.
        self._jobs_done.wait(_HEAD_START_SECONDS)

    def _serve(self) -> None:
        while jobs := self._groups.get():
            outcomes = self._commit(jobs)
            self._do_chores()
            self._loop.call_soon_threadsafe(self._deliver, jobs, outcomes)
            del jobs, outcomes  # They may be large, and the next group may be long in coming.

    def _do_chores(self) -> None:
        while self._chores:
            chore, done = self._chores.pop(0)
            if done.set_running_or_notify_cancel():
                try:
                    done.set_result(chore(self._tx.db))
                except Exception as error:
                    done.set_exception(error)
        with suppress(FileNotFoundError):  # The home was deleted, and the daemon is about to stop.
            if os.path.getsize(self._wal) > self._wal_limit:
                bound_wal(self._tx.db)
                # A long reader, such as a backup, must not hold up every commit.
                self._wal_limit = os.path.getsize(self._wal) + MAX_WAL_BYTES

    def _commit(self, jobs: list[Job], careful: bool = False) -> list[Outcome]:
        """A savepoint copies each page that its job touches, so they are used only once one is needed."""
        tx = self._tx
        try:
            tx.masker = masker_for(tx.settings.current().masking)
            with tx.db:
                outcomes = [self._run(job.run, careful) for job in jobs]
                tx.save_counters()
                self._jobs_done.set()
        except Exception as error:
            tx.ended(committed=False)
            # If SQLite has undone the group by itself, the rollback fails too, and would hide why.
            while isinstance(error, apsw.SQLError) and isinstance(error.__context__, apsw.Error):
                error = error.__context__
            return (
                self._commit(jobs, careful=True)
                if isinstance(error, HalfDone)
                else [(None, error)] * len(jobs)
            )
        tx.ended(committed=True)
        return outcomes

    def _run(self, job: Callable[[Transaction], Any], careful: bool) -> Outcome:
        db = self._tx.db
        changes = db.total_changes()
        try:
            with db if careful else nullcontext():
                result = job(self._tx)
        except Exception as error:
            if not db.in_transaction:
                raise  # SQLite has undone the whole group, as it may for a full disk.
            if not careful and (db.total_changes() != changes or not isinstance(error, SmithError)):
                raise HalfDone from error
            return None, error
        return result, None

    def _deliver(self, jobs: list[Job], outcomes: list[Outcome]) -> None:
        self._on_commit(self._tx.change)
        self._hand_over()
        for job, (result, error) in zip(jobs, outcomes, strict=True):
            if error is None and job.then:
                try:
                    result = job.then(result)
                except Exception as fault:
                    error = fault
            if isinstance(error, apsw.Error):
                error = self._explain(error)
            if job.future.cancelled():
                continue
            if error is None:
                job.future.set_result(result)
            else:
                job.future.set_exception(error)
