"""Named locks. Who holds one is stored; who waits for it is only in memory, in the order of coming."""

import asyncio
from collections.abc import Awaitable, Coroutine
from functools import partial
from typing import Any

import apsw

from smithd.daemon.store.alarm import LONGEST_SLEEP_SECONDS
from smithd.daemon.store.handlers import CALLER, QUEUED, Handlers
from smithd.daemon.store.values import from_micros, now_micros, to_micros
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks.events import deadline, woken
from smithd.daemon.tasks.storage import Storage
from smithd.errors import ConflictError
from smithd.protocol.locks import (
    AcquireLock,
    Acquisition,
    ListLocks,
    Lock,
    Locks,
    Released,
    ReleaseLock,
    RenewLock,
)

_LOCK = "name, owner, acquired_at, lease_until"
_REMEMBERED_MICROS = 3600 * 10**6


class LockKeeper:
    def __init__(self, store: Storage) -> None:
        self._store = store
        # For each lock, the turns of those who wait, in order, with their requests' ids.
        self._queues: dict[str, dict[asyncio.Event, str | None]] = {}

    def handlers(self) -> Handlers:
        return {
            AcquireLock: (lambda request: "queue" if request.wait_ms else "write", self._acquire),
            RenewLock: ("write", self._renew),
            ReleaseLock: ("write", self._release),
            ListLocks: ("read", self._list),
        }

    def _connection(self, attached: bool) -> int | None:
        if not attached:
            return None
        caller = CALLER.get()
        caller.on_close[self] = lambda: self._store.spawn(self._detach(caller.id))
        return caller.id

    def wake_first(self, name: str) -> None:
        if queue := self._queues.get(name):
            next(iter(queue)).set()

    def _acquire(self, request: AcquireLock) -> Awaitable[Acquisition]:
        attempt = partial(_acquire, request=request, attached=self._connection(request.attached))
        if request.wait_ms:
            return self._queue_up(request, attempt)
        return self._store.write(partial(attempt, first=request.name not in self._queues))

    async def _queue_up(self, request: AcquireLock, attempt: "partial[Acquisition]") -> Acquisition:
        turn, until = asyncio.Event(), deadline(request.wait_ms)
        queue = self._queues.setdefault(request.name, {})
        queue[turn] = request.request_id
        try:
            while True:
                first = next(iter(queue)) is turn
                outcome = await self._try(request.name, partial(attempt, first=first))
                now = asyncio.get_running_loop().time()
                if outcome.acquired and request.request_id:
                    for other, id in queue.items():
                        if id == request.request_id:  # A repeat of this request has won too.
                            other.set()
                if outcome.acquired or now >= until:
                    return outcome
                QUEUED.get()()
                # Only the first in line watches the lease. The others wake when they move up.
                lease = (to_micros(outcome.lock.lease_until) - now_micros()) / 1e6 if outcome.lock else 0
                await woken(turn, min(until, now + min(lease, LONGEST_SLEEP_SECONDS)) if first else until)
        finally:
            del queue[turn]
            if not queue:
                del self._queues[request.name]
            self.wake_first(request.name)

    async def _try(self, name: str, attempt: "partial[Acquisition]") -> Acquisition:
        writing = asyncio.ensure_future(self._store.write(attempt))
        try:
            return await asyncio.shield(writing)
        except asyncio.CancelledError:
            # The token cannot be delivered, so the lock must not stay taken.
            self._store.spawn(self._give_back(name, writing))
            raise

    async def _give_back(self, name: str, writing: Awaitable[Acquisition]) -> None:
        if (token := (await writing).token) is not None:
            await self._release(ReleaseLock(name, token), spent=False)

    async def _renew(self, request: RenewLock) -> Lock:
        lock = await self._store.write(
            partial(_renew, request=request, attached=self._connection(request.attached))
        )
        self.wake_first(request.name)  # The lease may have become shorter.
        return lock

    def _release(self, request: ReleaseLock, spent: bool = True) -> Coroutine[Any, Any, Released]:
        async def then_wake(writing: Awaitable[bool]) -> Released:
            released = await writing
            self.wake_first(request.name)
            return Released(released)

        return then_wake(self._store.write(lambda tx: _free(tx, request.name, request.token, spent)))

    async def _detach(self, connection: int) -> None:
        query = """
            UPDATE locks SET attached = NULL, lease_until = min(lease_until, ?)
            WHERE attached = ? RETURNING name"""
        for (name,) in await self._store.write(
            lambda tx: list(tx.db.execute(query, (now_micros(), connection)))
        ):
            self.wake_first(name)

    async def _list(self, request: ListLocks) -> Locks:
        def held(db: apsw.Connection) -> list[Lock]:
            query = f"SELECT {_LOCK} FROM locks WHERE lease_until > ? ORDER BY name"
            return [_lock(*row) for row in db.execute(query, (now_micros(),))]

        locks = await self._store.read(held)
        for lock in locks:
            lock.waiting = len(self._queues.get(lock.name, ()))
        return Locks(locks)


def _lock(name: str, owner: str | None, acquired_at: int, lease_until: int) -> Lock:
    return Lock(name, owner, from_micros(acquired_at), from_micros(lease_until))


def _acquire(tx: Transaction, request: AcquireLock, attached: int | None, first: bool) -> Acquisition:
    """`first` means that no earlier caller is waiting."""
    now = now_micros()
    if row := tx.db.execute(
        f"SELECT token, request_id, {_LOCK} FROM locks WHERE name = ?", (request.name,)
    ).get:
        token, request_id, *lock = row
        if request.request_id and request_id == request.request_id:
            # Its first reply was lost, and with the connection perhaps its lease.
            renewed = _renew(tx, RenewLock(request.name, token), attached)
            return Acquisition(True, token, renewed.owner, renewed)
        if lock[-1] > now:
            return Acquisition(False, None, lock[1], _lock(*lock))
    spent = "SELECT 1 FROM spent_requests WHERE name = ? AND request_id = ?"
    if tx.db.execute(spent, (request.name, request.request_id)).get:
        raise ConflictError(f"this `request_id` has had the lock {request.name!r} already")
    if not first:
        return Acquisition(False, None, None, None)
    if row:
        _free(tx, request.name, row[0], spent=True)
    token, until = tx.next_token(), now + request.lease_ms * 1000
    tx.db.execute(
        "INSERT INTO locks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (request.name, token, request.owner, request.request_id, attached, request.lease_ms, now, until),
    )
    return Acquisition(True, token, request.owner, _lock(request.name, request.owner, now, until))


def _free(tx: Transaction, name: str, token: int, spent: bool) -> bool:
    freed = list(
        tx.db.execute("DELETE FROM locks WHERE name = ? AND token = ? RETURNING request_id", (name, token))
    )
    if spent and freed and freed[0][0]:
        now = now_micros()
        tx.db.execute("DELETE FROM spent_requests WHERE spent_at < ?", (now - _REMEMBERED_MICROS,))
        tx.db.execute("INSERT INTO spent_requests VALUES (?, ?, ?)", (name, freed[0][0], now))
    return bool(freed)


def _renew(tx: Transaction, request: RenewLock, attached: int | None) -> Lock:
    query = f"""
        UPDATE locks SET lease_ms = coalesce(?1, lease_ms), lease_until = ?2 + coalesce(?1, lease_ms) * 1000,
            attached = coalesce(?3, attached)
        WHERE name = ?4 AND token = ?5 RETURNING {_LOCK}"""
    row = tx.db.execute(query, (request.lease_ms, now_micros(), attached, request.name, request.token)).get
    if row is None:
        raise ConflictError(f"token {request.token} is not the current one of the lock {request.name!r}")
    return _lock(*row)
