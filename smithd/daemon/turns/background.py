"""Storing the turns of changed sessions, once the writes have paused."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial

import apsw

from smithd.daemon.store import workers
from smithd.daemon.store.store import Store
from smithd.daemon.store.turns import IS_STALE, Update, save, update_for

# The pause that is waited for, and how long at most.
QUIET_SECONDS = 2.0
_PATIENCE_SECONDS = 120.0
# More new traces than this go to a process of their own, so that they cannot starve a keystroke.
_FEW_TRACES, _MANY_TRACES = 1000, 50_000
_WORKER = "smithd.daemon.turns.worker"


class TurnKeeper:
    def __init__(
        self,
        store: Store,
        is_importing: Callable[[], bool],
        after_many: Callable[[list[int]], Awaitable[None]],
    ) -> None:
        """`after_many` gets the keys of the sessions that a large import has changed."""
        self._store, self._is_importing, self._after_many = store, is_importing, after_many
        # No session that has last changed at or before this is stale.
        self._done = -1
        self._seen = store.change
        self._waited = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._busy = False

    def start(self) -> None:
        self._store.on_commit.append(self._plan)
        self._plan()

    def close(self) -> None:
        self._done = sys.maxsize
        if self._timer:
            self._timer.cancel()

    def _plan(self) -> None:
        if self._store.change > self._done and not self._busy:
            self._busy, self._seen = True, self._store.change
            self._timer = asyncio.get_running_loop().call_later(QUIET_SECONDS, self._when_due)

    def _when_due(self) -> None:
        self._waited += QUIET_SECONDS
        # A large import needs the cores, and ends. Agents may write for ever.
        if self._is_importing() or (self._store.change > self._seen and self._waited < _PATIENCE_SECONDS):
            self._busy = False
            self._plan()
        else:
            self._waited = 0
            self._store.spawn(self._catch_up())

    async def _catch_up(self) -> None:
        store, change = self._store, self._store.change
        try:
            stale = [] if store.damage else await store.read(partial(_stale, after=self._done))
            keys = [key for key, _ in stale]
            if (traces := sum(count for _, count in stale)) > _FEW_TRACES:
                await self._in_processes(keys, 2 if traces > _MANY_TRACES else 1)
                await self._after_many(keys)
                await store.tidy()
            elif keys:
                updates = await store.read(lambda db: [each for key in keys if (each := update_for(db, key))])
                await store.write(partial(save, updates=updates))
        finally:
            # After a failure too: readers build what they need, and the next start tries again.
            self._done, self._busy = max(self._done, change), False
            self._plan()

    async def _in_processes(self, keys: list[int], count: int) -> None:
        async def take(updates: list[Update]) -> None:
            await self._store.write(partial(save, updates=updates))

        path = self._store.path
        jobs = (
            workers.read_store(_WORKER, path, keys[first::count], list[Update], take)
            for first in range(count)
        )
        for error in filter(None, await asyncio.gather(*jobs, return_exceptions=True)):
            raise error


def _stale(db: apsw.Connection, after: int) -> list[tuple[int, int]]:
    """The latest first, each with about how many traces there are to read."""
    query = f"""
        SELECT key, trace_count - coalesce((
            SELECT place FROM turns WHERE session = s.key ORDER BY NOT waits, iif(waits, number, -number)), 0)
        FROM sessions s WHERE change > ? AND {IS_STALE} ORDER BY updated_at DESC"""
    return list(db.execute(query, (after,)))
