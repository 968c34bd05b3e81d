"""Which tasks and locks go to the hub, and the requests that concern both it and the local store."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from contextvars import Context
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, cast

import apsw
import msgspec
from msgspec.structs import replace

from smithd.daemon.hub import shared_rows
from smithd.daemon.hub.mirror import Mirror
from smithd.daemon.hub.server import Server
from smithd.daemon.hub.shared_rows import News, Place
from smithd.daemon.memory.working import task_ended
from smithd.daemon.store import state
from smithd.daemon.store.handlers import HANDLERS, Effect
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import checked_limit, from_cursor, now_micros, to_cursor
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import rows
from smithd.daemon.tasks.board import Board
from smithd.daemon.tasks.events import deadline, woken
from smithd.daemon.tasks.locks import LockKeeper
from smithd.daemon.tasks.rules import TaskJob
from smithd.errors import SmithError, ValidationError
from smithd.protocol import locks, tasks
from smithd.protocol.request import MAX_LIMIT, Request

log = logging.getLogger(__name__)

Route = tuple[Effect, Callable[[], Awaitable[Any]]]

# How often the hub is polled while a client waits, and otherwise.
_WAITING_SECONDS, _IDLE_SECONDS = 0.1, 5.0


class Sharing:
    def __init__(
        self,
        path: str,
        store: Store,
        local: Board,
        server: Server,
        erase_store: Callable[[], Awaitable[object]],
    ) -> None:
        self._store = store
        self._local = local
        self._erase_store = erase_store
        self.mirror = Mirror(path, store, server, self._hear)
        self._board = Board(self.mirror, lambda tx, task: None, local.log, self._unindex)
        self._locks = LockKeeper(self.mirror)
        self._handlers = self._board.handlers() | self._locks.handlers()
        self._closed = False
        self._waiting, self._wanted = 0, asyncio.Event()
        self._following = asyncio.create_task(self._follow(), context=Context())
        self._indexing, self._erasing = asyncio.Lock(), asyncio.Lock()
        self._adopting: asyncio.Future[tuple[int, int]] | None = None

    async def close(self) -> None:
        self._closed = True
        self._following.cancel()
        await self.mirror.close()
        self._board.close()

    def is_shared(self, table: str, name: str) -> bool:
        if table != "locks" and name.startswith(tasks.CHECKOUT_PREFIX):
            return False
        config = self._store.settings.current().hub
        return not any(
            fnmatchcase(name, each)
            for each in (config.local_locks if table == "locks" else config.local_namespaces)
        )

    def route(self, request: Request[Any], local: Callable[[Request[Any]], Route]) -> Route:
        """For a method on tasks or locks."""
        on_locks = request.method.startswith("locks.")
        name = getattr(request, "name" if on_locks else "namespace", None)
        if name is not None and not self.is_shared("locks" if on_locks else "tasks", name):
            return local(request)
        # Both boards write their events to one log.
        if name is not None or isinstance(request, tasks.GetTaskEvents):
            return self._shared(request)
        return "update", partial(self._both, request, local)

    def _shared(self, request: Request[Any]) -> Route:
        if isinstance(request, tasks.Terms | tasks.SetTaskResult | locks.AcquireLock):
            # A batch that loses a race runs again, and must know its own wins.
            request.request_id = request.request_id or os.urandom(12).hex()
        if type(request) in self._handlers:
            effect, run = self._handlers[type(request)]
            effect = effect(request) if callable(effect) else effect
        else:
            effect, run = "read", partial(HANDLERS[type(request)].run, cast(Store, self.mirror))
        if effect == "write" and self._has_adopted():
            return effect, partial(self._write, run, request)
        # A read waits for the network, and must not take the turn of a local one meanwhile.
        outer: Effect = "update" if effect == "write" else "wait" if effect == "read" else effect
        return outer, partial(self._run, run, request, effect)

    def _write(self, run: Callable[[Any], Awaitable[Any]], request: Request[Any]) -> Awaitable[Any]:
        finishing = isinstance(request, tasks.CompleteTask | tasks.FailTask | tasks.SetTaskResult)
        return self._then_end_memory(run(request)) if finishing else run(request)

    async def _then_end_memory(self, finishing: Awaitable[tasks.Task]) -> tasks.Task:
        task = await finishing
        if task.status != "pending":  # A repeated request may meet a later claim.
            await self._store.write(lambda tx: task_ended(tx, task))
        return task

    async def _run(self, run: Callable[[Any], Awaitable[Any]], request: Request[Any], effect: Effect) -> Any:
        await self.adopt()
        self.mirror.use_clock()
        if effect not in ("wait", "queue"):
            return await self._write(run, request)
        self._waiting += 1
        self._wanted.set()
        try:
            if isinstance(request, tasks.GetTaskEvents):
                await self.mirror.refresh()
            return await run(request)
        finally:
            self._waiting -= 1

    async def _both(self, request: Any, local: Callable[[Request[Any]], Route]) -> Any:
        if isinstance(request, tasks.ListTasks):
            return await self._list(request, local)
        shared, own = await self._shared(request)[1](), await local(request)[1]()
        if isinstance(shared, tasks.Pruned):
            return tasks.Pruned(shared.removed + own.removed)
        if isinstance(shared, locks.Locks):
            return locks.Locks(sorted([*shared, *own], key=lambda lock: lock.name))
        kept = [each for each in own if not self.is_shared("tasks", each.namespace)]
        return tasks.TaskStats(sorted([*shared, *kept], key=lambda each: each.namespace))

    async def _list(self, request: tasks.ListTasks, local: Callable[[Request[Any]], Route]) -> tasks.Tasks:
        # The cursor holds that of each side, which is empty once that side has no more.
        cursors: list[str | None] = [None, None]
        if request.cursor:
            cursors = [*from_cursor(request.cursor, tuple[str | None, str | None])]
        if request.cursor and request.offset:
            raise ValidationError("give `offset` or `cursor`, not both")

        async def page(side: int, limit: int, offset: int = 0) -> tasks.Tasks:
            if cursors[side] == "":
                return tasks.Tasks([])
            asked = replace(request, cursor=cursors[side], offset=offset, limit=limit)
            return cast(tasks.Tasks, await (self._shared, local)[side](asked)[1]())

        limit = checked_limit(request.limit)
        wanted = min(request.offset + limit, MAX_LIMIT)
        if not (own := await page(1, wanted)):
            shared = await page(0, limit, request.offset)
            return tasks.Tasks(shared.tasks, shared.cursor and to_cursor([shared.cursor, ""]))
        pages = [await page(0, wanted), own]
        found = sorted(
            ((task, side) for side, each in enumerate(pages) for task in each),
            key=lambda each: each[0].updated_at,
            reverse=True,
        )[:wanted]
        for side, whole in enumerate(pages):
            taken = sum(each == side for _, each in found)
            if taken == len(whole):
                cursors[side] = whole.cursor or ""
            elif taken:
                cursors[side] = (await page(side, taken)).cursor or ""
        more = limit and cursors != ["", ""]
        return tasks.Tasks(
            [task for task, _ in found[request.offset :]], to_cursor(cursors) if more else None
        )

    async def _follow(self) -> None:
        problem = None
        self._store.spawn(self.erase_if_told())  # An earlier daemon may have been cut off.
        self._unindex(await self.mirror.read_copy(partial(_expired, told=True)))
        while True:
            try:
                # The copy reports no expiry while the hub is unreachable.
                self._unindex(await self.mirror.read_copy(partial(_expired, told=False)))
                await self.adopt()
                await self.mirror.refresh()
                problem = None
            except SmithError as error:
                if problem != (problem := str(error)):
                    log.warning("%s", problem)
            self._wanted.clear()
            await asyncio.sleep(_WAITING_SECONDS)
            if not self._waiting:
                await woken(self._wanted, deadline(int(_IDLE_SECONDS * 1000)))

    def _hear(self, news: News) -> None:
        self._board.publish(news.step)
        for name in news.locks:
            self._locks.wake_first(name)
        self._index_soon(news.tasks)
        if shared_rows.ERASED in news.locks:
            self._store.spawn(self.erase_if_told())

    def _unindex(self, expired: list[tuple[str, str]]) -> None:
        self._index_soon([("tasks", *each) for each in expired])

    def _index_soon(self, places: list[Place]) -> None:
        # The copy's last writes still notify when it can no longer be read.
        if places and not self._closed:
            self.mirror.spawn(self.index(places))

    async def erase_if_told(self) -> None:
        """Erase the old bytes of what another machine has forgotten of the shared rows."""

        def done(tx: Transaction) -> None:
            if state.get(tx.db, "erasing") == told:
                state.drop(tx.db, "erasing")

        async with self._erasing:
            if told := await self.mirror.read_copy(lambda db: state.get(db, "erasing")):
                await self.mirror.erase()
                await self._store.write(lambda tx: state.mark_for_erasing(tx.db, store_only=True))
                await self._erase_store()
                await self.mirror.write(done)

    async def index(self, places: list[Place]) -> None:
        """Keep the finished tasks searchable, which is the local store's work."""

        def write(found: list[rows.Row], tx: Transaction) -> None:
            rows.unindex_keys(tx, [(place[1], place[2]) for place in places])
            rows.index(tx, found)

        def read(db: apsw.Connection) -> list[rows.Row]:
            found = (rows.find(db, *place[1:]) for place in places)
            return [row for row in found if row and not row.is_over(now_micros())]

        places = list(dict.fromkeys(places))
        async with self._indexing:
            await self._store.write(partial(write, await self.mirror.read_copy(read)))

    def _has_adopted(self) -> bool:
        adopting = self._adopting
        return bool(adopting and adopting.done() and not adopting.cancelled() and not adopting.exception())

    async def adopt(self) -> tuple[int, int]:
        """Move the local tasks and locks that are now shared. Return how many moved, and how many lost."""
        if not self._adopting or (self._adopting.done() and not self._has_adopted()):
            self._adopting = asyncio.ensure_future(self._move())
        return await asyncio.shield(self._adopting)

    async def _move(self) -> tuple[int, int]:
        moved = lost = 0
        token = await self._store.write(lambda tx: tx.next_token())
        await self.mirror.write(lambda tx: tx.follow_token(token))
        places = await self._store.read(self._shared_places)
        for start in range(0, len(places), 500):
            some = places[start : start + 500]
            found = await self._store.read(partial(_contents, some))
            new = await self.mirror.write(partial(_add_missing, found))
            await self._store.write(partial(_remove, some))
            await self.index([place for place in some if place[0] == "tasks"])
            counted = [is_new for place, is_new in zip(found, new, strict=True) if place[0] != "namespaces"]
            moved, lost = moved + sum(counted), lost + counted.count(False)
        return moved, lost

    def _shared_places(self, db: apsw.Connection) -> list[Place]:
        return [place for place in _places(db) if self.is_shared(place[0], place[1])]

    async def hand_back(self) -> None:
        """Copy the shared tasks, as they were last seen, into the local store. Locks stay with the hub."""
        places = [place for place in await self.mirror.read_copy(_places) if place[0] != "locks"]
        for start in range(0, len(places), 500):
            found = await self.mirror.read_copy(partial(_contents, places[start : start + 500]))
            await self._store.write(partial(_add_missing, found))
        await self._local.sweep()


def _expired(db: apsw.Connection, told: bool) -> list[tuple[str, str]]:
    which = "told" if told else "NOT told"
    query = f"SELECT namespace, key FROM tasks WHERE ends_at <= ? AND {which} AND status != 'pending'"
    return list(db.execute(query, (now_micros(),)))


def _places(db: apsw.Connection) -> list[Place]:
    # Namespaces come first, since a task would create its own with no defaults.
    tables = reversed(shared_rows.KEYS.items())
    return [
        (table, *key)
        for table, keys in tables
        for key in db.execute(f"SELECT {', '.join(keys)} FROM {table}")
    ]


def _contents(places: list[Place], db: apsw.Connection) -> dict[Place, bytes]:
    return {place: data for place in places if (data := shared_rows.data_at(db, place))}


def _add_missing(found: dict[Place, bytes], tx: Transaction) -> list[bool]:
    """For each, whether it is there now as it was given."""
    news, same = News(TaskJob(tx)), []
    for place, data in found.items():
        there = shared_rows.data_at(tx.db, place)
        # The copy that an earlier leaving made must not undo a deletion on the hub.
        deleted = place[0] == "tasks" and shared_rows.known(tx.db, shared_rows.name_of(place))[0] not in (
            "",
            shared_rows.LOST,
        )
        if missing := (there is None and not deleted) or (
            place[0] == "namespaces" and shared_rows.has_no_defaults(there)
        ):
            fields = msgspec.json.decode(data)
            del fields["table"]
            shared_rows.put(news, place, fields, quietly=True)
        same.append(missing or there == data)
    return same


def _remove(places: list[Place], tx: Transaction) -> None:
    for place in places:
        shared_rows.put(News(TaskJob(tx)), place, None, quietly=True)
