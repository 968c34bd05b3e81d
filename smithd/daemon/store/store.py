"""The open database, as the daemon's methods use it."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import apsw

from smithd.config import Settings
from smithd.daemon.store import entries
from smithd.daemon.store.connection import BUSY_MS, explained, is_damage, open_writer, tidy
from smithd.daemon.store.health import Health
from smithd.daemon.store.readers import Readers
from smithd.daemon.store.scrubbing import Scrubber
from smithd.daemon.store.vocabulary import Vocabulary
from smithd.daemon.store.writer import Transaction, Writer
from smithd.errors import InternalError, SmithError, StorageError
from smithd.paths import Places

log = logging.getLogger(__name__)

T = TypeVar("T")
U = TypeVar("U")

# While writes keep the vocabulary stale, scanning it may take one part in this many of the time.
_SCAN_SHARE = 20
# Each commit that adds words adds a segment to the index, and a search looks into every segment.
_COMMITS_A_MERGE = 500


class Store:
    def __init__(self, path: str, settings: Settings) -> None:
        self.path = path
        self.settings = settings
        self.vocabulary = Vocabulary()
        self._health = Health(path)
        self._met_damage = False
        unchecked = os.path.exists(path) and not self._health.is_as_closed()
        self.background: set[asyncio.Future[Any]] = set()
        self.on_commit: list[Callable[[], None]] = []
        if unchecked and self._health.was_emptied():
            raise explained(apsw.CorruptError("it has become empty"), path)
        try:
            transaction = Transaction(
                open_writer(path, marker=Places(os.path.dirname(path)).upgrading), settings, self.vocabulary
            )
        except apsw.Error as error:
            raise explained(error, path) from error
        self.change = transaction.change
        self._next_commit = asyncio.Event()
        self._writer = Writer(transaction, self._committed, self._explain)
        self._readers = Readers(path)
        self._scanning = asyncio.Lock()
        self._scan_planned = False
        self._closing = False
        self._next_scan = 0.0
        self._commits = 0
        # Closing any descriptor of the file would drop SQLite's locks on it, so this one stays open.
        self._descriptor: int | None = None
        self.damage = self._health.damage()
        self._checked = not unchecked
        self.first_check = self.spawn(self._check()) if unchecked else None
        # Before any other write, since a delete must replay the words that the index holds.
        self.spawn(self._writer.submit(entries.refresh_index))
        # Before any search, since those wait for it, and could take all the readers.
        self.spawn(self.learn_words())

    def write(self, job: Callable[[Transaction], T]) -> asyncio.Future[T]:
        """Queue a job at once. Awaiting the result waits for its commit."""
        return self._refused() or self._writer.submit(job)

    def write_then(self, job: Callable[[Transaction], T], then: Callable[[T], U]) -> asyncio.Future[U]:
        """The same, with a step on the event loop that follows the commit even if nobody waits for it."""
        return self._refused() or self._writer.submit(job, then)

    def _refused(self) -> asyncio.Future[Any] | None:
        """A write to a damaged file could be acknowledged and still be lost."""
        if self.damage is None:
            return None
        refusal = asyncio.get_running_loop().create_future()
        refusal.set_exception(StorageError(self.damage))
        return refusal

    async def _check(self) -> None:
        def check(db: apsw.Connection) -> None:
            if (verdict := db.pragma("quick_check", 1)) != "ok":
                raise apsw.CorruptError(" ".join(verdict.split()))

        await self.read(check)
        self._checked = True

    def look_at_health(self) -> None:
        """Take up what `smith doctor` has found."""
        self.damage = self._health.damage() or (self.damage if self._met_damage else None)

    async def read(self, job: Callable[[apsw.Connection], T]) -> T:
        try:
            return await self._readers.run(job)
        except apsw.Error as error:
            raise self._explain(error) from error

    def _explain(self, error: apsw.Error) -> SmithError:
        if isinstance(error, apsw.ConstraintError | apsw.BindingsError | apsw.MisuseError):
            log.error("a statement failed", exc_info=error)
            return InternalError(f"a fault in smith ({error!r}); smithd.log has the details")
        problem = explained(error, self.path)
        log.error("%s", problem)
        if is_damage(error):
            self.damage, self._met_damage = str(problem), True
            self._health.note_damage(self.damage)
        return problem

    def answer(self, work: Awaitable[T]) -> asyncio.Future[T]:
        """Run a request's long work. It counts as pending, and ends when the store closes."""
        task = asyncio.ensure_future(work)
        self.background.add(task)
        task.add_done_callback(self.background.discard)
        return task

    def spawn(self, work: Awaitable[T]) -> asyncio.Future[T]:
        """The same for work that nobody waits for, whose failure goes to the log."""
        task = self.answer(work)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Future[Any]) -> None:
        if not task.cancelled() and (error := task.exception()):
            log.error(
                "background work failed: %s", error, exc_info=None if isinstance(error, SmithError) else error
            )

    async def changed(self, after: int, deadline: float) -> bool:
        """Wait for a change number above `after`. Return whether it came before `deadline`, in loop time."""
        try:
            async with asyncio.timeout_at(deadline):
                while self.change <= after:
                    await self._next_commit.wait()
        except TimeoutError:
            return False
        return asyncio.get_running_loop().time() < deadline

    def _committed(self, change: int) -> None:
        self.change = change
        self._next_commit.set()
        self._next_commit = asyncio.Event()
        self._commits += 1
        if self._commits % _COMMITS_A_MERGE == 0 and not self._closing:
            self.spawn(self._merge_small_segments())
        for listener in self.on_commit:
            listener()
        if self.vocabulary.wants_scan and not self._scan_planned and not self._closing:
            self._scan_planned = True
            self.spawn(self._learn_words_later())

    async def _learn_words_later(self) -> None:
        try:
            while self.vocabulary.wants_scan:
                if time.monotonic() >= self._next_scan:
                    await self.learn_words()
                else:
                    await asyncio.sleep(0.05)
        finally:
            self._scan_planned = False

    async def learn_words(self) -> None:
        """Return once a fuzzy search knows every word that is committed now."""
        async with self._scanning:
            if self.vocabulary.wants_scan:
                began = time.monotonic()
                await self.read(self.vocabulary.scan)
                self._next_scan = began + (time.monotonic() - began) * _SCAN_SHARE

    async def _merge_small_segments(self) -> None:
        while await self.write(partial(entries.merge_index, begin=False)):
            pass

    async def merge_index(self) -> None:
        """Merge the index's segments, in steps that other writes get between. Each one slows a search."""
        begin = True
        while await self.write(partial(entries.merge_index, begin=begin)):
            begin = False
        await self.tidy()

    async def tidy(self) -> None:
        """After bulk work, give back the room that it took in memory and in the WAL."""
        await self._writer.outside(tidy)

    async def scrub(self) -> None:
        """Leave no byte of what was deleted in the file or the WAL."""
        self._descriptor = self._descriptor or os.open(self.path, os.O_RDWR)
        scrubber, is_left, moved_at = Scrubber(self._descriptor), True, time.monotonic()
        try:
            await self._writer.outside(scrubber.begin)
            while is_left:
                try:
                    is_left, moved_at = await self._writer.outside(scrubber.step), time.monotonic()
                except apsw.BusyError:
                    if time.monotonic() - moved_at > BUSY_MS / 1000:
                        raise
        except apsw.Error as error:
            raise self._explain(error) from error
        finally:
            await self._writer.outside(scrubber.end)
        await asyncio.to_thread(os.fsync, self._descriptor)

    async def close(self) -> None:
        self._closing = True  # A write that is under way may yet commit, and must start no work.
        while self.background:
            for task in self.background:
                task.cancel()
            await asyncio.wait(self.background)
        await self._readers.close()
        await self._writer.close()
        if self._descriptor:
            os.close(self._descriptor)
        if self._checked:
            self._health.note_closed()
