"""The methods on runs and memories. Each first expires what is due."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import apsw

from smithd.daemon.memory import common, facts, finding, limits, runs, steps, working
from smithd.daemon.memory.upgrading import upgrade
from smithd.daemon.recall.methods import Recaller
from smithd.daemon.store.alarm import Alarm
from smithd.daemon.store.handlers import Handlers
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import checked_limit, now_micros
from smithd.daemon.store.writer import Transaction
from smithd.masking import masker_for
from smithd.protocol import memory
from smithd.protocol import runs as run_methods
from smithd.protocol.memory import Context, Memory, MemoryHit, MemoryHits

T = TypeVar("T")

_NEXT_DUE = """SELECT min(due) FROM (
    SELECT min(due_at) AS due FROM runs WHERE due_at NOT NULL
    UNION ALL SELECT min(due_at) FROM memories WHERE due_at NOT NULL)"""


class Memories:
    def __init__(self, store: Store, recaller: Recaller) -> None:
        self._store = store
        self._recaller = recaller
        # Until the first look at the store, anything may be due.
        self._due: int | None = 0
        self._alarm = Alarm(lambda: store.spawn(self.catch_up()))
        store.spawn(self.catch_up())

    def handlers(self) -> Handlers:
        writes: dict[Any, Callable[[Transaction, Any], object]] = {
            run_methods.CreateRun: runs.create,
            run_methods.UpdateRun: runs.update,
            run_methods.DeleteRun: runs.delete,
            memory.UpdateWorking: partial(_within_limits, working.update),
            memory.Observe: partial(_within_limits, working.observe),
            memory.Act: partial(_within_limits, working.act),
            memory.Finish: partial(_within_limits, working.finish),
            memory.AddEpisode: partial(_within_limits, working.add_episode),
            memory.AddFact: partial(_within_limits, facts.add),
            memory.GetMemory: common.get,
            memory.UpdateMemory: partial(_within_limits, common.update),
            memory.DeleteMemory: common.delete,
            memory.ClearMemory: common.clear,
        }
        reads: dict[Any, Callable[[apsw.Connection, Any], object]] = {
            run_methods.GetRun: runs.get,
            run_methods.ListRuns: runs.list_runs,
            run_methods.ListRunTraces: runs.list_traces,
            memory.GetWorking: self._get_working,
            memory.ListMemory: common.list_memories,
            memory.GetMemoryStats: common.stats,
        }
        handlers: Handlers = {
            **{request: ("write", partial(self._write, job)) for request, job in writes.items()},
            **{request: ("read", partial(self._read, job)) for request, job in reads.items()},
            memory.SearchMemory: ("read", self._search),
            memory.GetContext: ("update", self._context),
        }
        return {
            request: (effect, run if request.method.startswith("runs.") else partial(_if_small, run))
            for request, (effect, run) in handlers.items()
        }

    def close(self) -> None:
        self._alarm.set(None)

    def look_again(self) -> None:
        """After runs or memories were stored by another way, anything may be due."""
        self._due = 0
        self._alarm.set(0)

    async def catch_up(self) -> None:
        if self._due is not None and self._due <= now_micros():
            await self._write(lambda tx, request: None, None)

    def _write(self, work: Callable[[Transaction, Any], T], request: object) -> Awaitable[T]:
        def job(tx: Transaction) -> tuple[T, int | None]:
            upgrade(tx)
            runs.expire(tx, now_micros())
            common.sweep(tx, now_micros())
            return work(tx, request), tx.db.execute(_NEXT_DUE).get

        def then(done: tuple[T, int | None]) -> T:
            self._due = done[1]
            self._alarm.set(self._due)
            return done[0]

        return self._store.write_then(job, then)

    async def _read(self, work: Callable[[apsw.Connection, Any], T], request: object) -> T:
        await self.catch_up()
        return await self._store.read(lambda db: work(db, request))

    def _get_working(self, db: apsw.Connection, request: memory.GetWorking) -> memory.Working:
        return working.get(db, masker_for(self._store.settings.current().masking), request)

    async def _find(self, request: finding.Asking) -> tuple[list[MemoryHit], str | None]:
        await self.catch_up()
        if not (text := " ".join([request.query, *request.tags]).strip()):
            return await self._store.read(partial(finding.most_valuable, request)), None
        return await self._recaller.ask(
            text,
            partial(finding.scope_of, request),
            partial(finding.hits_of, request),
            checked_limit(request.limit),
            lenient=isinstance(request, memory.SearchMemory),
        )

    async def _search(self, request: memory.SearchMemory) -> MemoryHits:
        hits, warning = await self._find(request)
        return MemoryHits([hit for hit in hits if hit.score >= request.min_score], warning)

    async def _context(self, request: memory.GetContext) -> Context:
        hits, warning = await self._find(request)
        if hits:
            await self._write(common.use, [hit.id for hit in hits])
        return Context(hits, finding.record(hits, request.budget), warning)


def _if_small(run: Callable[[Any], Awaitable[T]], request: object) -> Awaitable[T]:
    """An oversized request is refused before it reaches the writer or a reader."""
    limits.check_request(request)
    return run(request)


def _within_limits(work: Callable[[Transaction, Any], Memory], tx: Transaction, request: object) -> Memory:
    stored = work(tx, request)
    # A memory grows by many small writes too. An error undoes this one.
    limits.check_size(stored, steps.bytes_aside(tx.db, stored.id) if getattr(stored, "omitted", 0) else 0)
    common.make_room(tx, stored)
    return stored
