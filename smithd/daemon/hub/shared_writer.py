"""The writer of the shared tasks and locks. A job's changes count only if the hub takes them.

The ordinary rules run on the daemon's copy. What they changed goes to the hub in one statement for the whole
group, on the condition that each row is still as the copy had it. A job that loses is undone, the copy
learns the winner's row, and the job runs again. So the server decides each race, and the rules exist once.
"""

import logging
import os
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import TypeVar

import apsw

from smithd.daemon.hub import shared_rows
from smithd.daemon.hub.server import Server, Shared
from smithd.daemon.hub.shared_rows import News, Place
from smithd.daemon.store import state
from smithd.daemon.store.connection import vacuum
from smithd.daemon.store.values import CLOCK
from smithd.daemon.store.writer import HalfDone, Job, Outcome, Transaction, Writer
from smithd.daemon.tasks import rules
from smithd.errors import UnavailableError
from smithd.masking import masker_for

log = logging.getLogger(__name__)

T = TypeVar("T")

# It is monotonic, and counts the time that a laptop sleeps.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
# How old the copy may be when a write relies on it, as for a namespace's defaults; and the server's time.
_COPY_SECONDS, _CLOCK_SECONDS = 0.05, 1.0
_IDENTITY_SECONDS = 3.0
_MAX_ROUNDS = 100


class _Stale(Exception):
    """A job's answer rests on the copy alone, as a refusal does."""


class _Lost(Exception):
    def __init__(self, rows: list[Shared], quiet: set[str]) -> None:
        self.rows, self.quiet = rows, quiet


class SharedWriter(Writer):
    def __init__(
        self,
        transaction: Transaction,
        server: Server,
        on_news: Callable[[News], None],
        explain: Callable[[apsw.Error], Exception],
    ) -> None:
        self._server = server
        self._on_news = on_news
        self._offset = time.time_ns() // 1000 - _steady_micros()
        self._pulled_at = self._timed_at = self._identified_at = float("-inf")
        self._touched: set[Place] = set()
        transaction.db.create_scalar_function("touched", lambda *place: self._touched.add(place))
        _watch_rows(transaction.db)
        super().__init__(transaction, lambda change: None, explain)

    async def vacuum(self) -> None:
        def chore(db: apsw.Connection) -> None:
            try:
                vacuum(db)
            finally:
                _watch_rows(db)  # Choosing where the copy goes drops all that is temporary.

        await self.outside(chore)

    def now(self) -> int:
        """The server's time. It lags by one reply's latency, so no lease is ever ended early."""
        return _steady_micros() + self._offset

    def _serve(self) -> None:
        CLOCK.set(self.now)
        try:
            super()._serve()
        finally:
            self._server.close()

    def _commit(self, jobs: list[Job], careful: bool = False) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        try:
            fresh = _steady() - self._pulled_at > _COPY_SECONDS
            for _ in range(_MAX_ROUNDS):
                if fresh:
                    self._pull()
                try:
                    left = {number: job for number, job in enumerate(jobs) if number not in outcomes}
                    self._round(left, fresh, careful, outcomes)
                    return [outcomes[number] for number in range(len(jobs))]
                except HalfDone:
                    careful = True
                except _Stale:
                    fresh = True
                except _Lost as lost:
                    self._take(lost.rows, lost.quiet)
            raise UnavailableError("other machines keep changing this on the hub; try again")
        except Exception as error:
            return [outcomes.get(number, (None, error)) for number in range(len(jobs))]
        finally:
            self._jobs_done.set()

    def _ask(self, work: Callable[..., T], *arguments: object) -> T:
        self._jobs_done.set()  # The event loop must not wait for the network.
        return self._server.call(work, *arguments)

    def _round(self, jobs: dict[int, Job], fresh: bool, careful: bool, outcomes: dict[int, Outcome]) -> None:
        db, news = self._tx.db, News(rules.TaskJob(self._tx))
        ran: dict[int, tuple[Outcome, set[str]]] = {}
        changes: dict[str, tuple[str, Shared, Place]] = {}
        with self._transaction():
            for number, job in jobs.items():
                self._touched.clear()
                outcome = self._run(job.run, careful)
                names = {name for place in self._touched if (name := self._note(place, changes))}
                if not names and not fresh:
                    raise _Stale
                ran[number] = outcome, names
            rows = [(previous, row) for previous, row, _ in changes.values()]
            theirs = self._ask(self._server.swap, rows) if rows else []
            # After a lost reply, the repeat meets its own rows.
            if theirs := [row for row in theirs if row.version != changes[row.name][1].version]:
                lost = {row.name for row in theirs}
                won = {number: each for number, each in ran.items() if each[1] and lost.isdisjoint(each[1])}
                outcomes.update((number, outcome) for number, (outcome, _) in won.items())
                ours = [row for _, row in rows if row.name not in lost]
                raise _Lost(ours + theirs, {name for _, names in won.values() for name in names})
            for previous, row, place in changes.values():
                shared_rows.remember(db, row, place)
                if place[0] == "tasks" and (previous or b'"status":"pending"' not in (row.data or b"")):
                    news.tasks.append(place)
        outcomes.update((number, outcome) for number, (outcome, _) in ran.items())
        if news.tasks:
            self._loop.call_soon_threadsafe(self._on_news, news)

    def _note(self, place: Place, changes: dict[str, tuple[str, Shared, Place]]) -> str | None:
        """Its name, if the row is no longer as the hub has it, or as the group's earlier jobs left it."""
        name, data = shared_rows.name_of(place), shared_rows.data_at(self._tx.db, place)
        previous, digest = shared_rows.known(self._tx.db, name)
        unchanged = changes[name][1].data == data if name in changes else digest == shared_rows.digest(data)
        if unchanged or (place[0] == "namespaces" and not previous and shared_rows.has_no_defaults(data)):
            return None
        changes[name] = previous, Shared(name, os.urandom(8).hex(), data), place
        return name

    def _pull(self) -> None:
        """Bring the copy up to date."""
        server, db = self._server, self._tx.db
        self._jobs_done.set()
        if _steady() - self._timed_at > _CLOCK_SECONDS or server.hub_id is None:
            if _steady() - self._identified_at > _IDENTITY_SECONDS:
                server.look_for_loss()
                self._identified_at = _steady()
            self._offset, self._timed_at = server.call(server.now) - _steady_micros(), _steady()
        while True:
            began = _steady()
            hub, _, cursor = (state.get(db, "cursor") or "").partition(" ")
            rows, following, more = server.call(server.changes, cursor)
            if following is None or (cursor and hub != server.hub_id):
                log.warning("the hub has lost tasks and locks that it had, so its present ones are taken")
                self._take([], cursor="", forget_all=True)
                continue
            self._take(rows, cursor=f"{server.hub_id} {following}")
            if not more:
                self._pulled_at = began
                return

    def _take(
        self,
        rows: list[Shared],
        quiet: Container[str] = (),
        cursor: str | None = None,
        forget_all: bool = False,
    ) -> None:
        db, news = self._tx.db, News(rules.TaskJob(self._tx))
        with self._transaction():
            if forget_all:  # The server has lost what it had, so the copy starts over.
                rows = [
                    Shared(name, shared_rows.LOST, None)
                    for (name,) in db.execute("SELECT name FROM shared_versions")
                ]
            for row in rows:
                shared_rows.take(news, row, row.name in quiet)
            if cursor is not None:
                state.put(db, "cursor", cursor)
            rules.sweep(news.step)
        self._loop.call_soon_threadsafe(self._on_news, news)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        tx = self._tx
        tx.masker = masker_for(tx.settings.current().masking)
        try:
            with tx.db:
                yield
                tx.save_counters()
        except BaseException:
            tx.ended(committed=False)
            raise
        tx.ended(committed=True)


def _watch_rows(db: apsw.Connection) -> None:
    """Have each change of a shared row call `touched`. What these triggers miss never reaches the hub."""
    for table, keys in shared_rows.KEYS.items():
        for event, row in (("INSERT", "new"), ("UPDATE", "new"), ("DELETE", "old")):
            place = ", ".join(f"{row}.{key}" for key in keys)
            # Each claim counts itself in its namespace, which the hub does not track.
            counting = (table, event) == ("namespaces", "UPDATE")
            columns = " OF lease_ms, ttl_ms, max_attempts, max_finished" if counting else ""
            db.execute(
                f"CREATE TEMP TRIGGER IF NOT EXISTS {table}_{event} AFTER {event}{columns} ON {table} "
                f"BEGIN SELECT touched('{table}', {place}); END"
            )


def _steady() -> float:
    return time.clock_gettime(_STEADY)


def _steady_micros() -> int:
    return time.clock_gettime_ns(_STEADY) // 1000
