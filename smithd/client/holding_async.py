"""`once`, and `async with` blocks for claims and locks. They are `holding.py`'s, for asyncio."""

import asyncio
import inspect
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast

from msgspec.structs import replace

from smithd.client import nesting
from smithd.client.api import Awaiting, LockMethods, TaskMethods
from smithd.client.leases import (
    RETRY_SECONDS,
    ClaimOptions,
    HeldLock,
    HeldTask,
    Lease,
    Waiter,
    claim_request,
    is_fenced,
    refuse_nested,
    wait_ms,
)
from smithd.client.titled import Titled
from smithd.errors import LeaseLost, LimitError, NotFoundError, SmithError, UnavailableError, ValidationError
from smithd.protocol.locks import AcquireLock
from smithd.protocol.request import Request
from smithd.protocol.tasks import DEFAULT_LEASE_MS, DEFAULT_NAMESPACE, TaskEvent, Titles

if TYPE_CHECKING:
    from smithd.client.asynchronous import AsyncClient

R = TypeVar("R")

log = logging.getLogger("smithd")


class AsyncTasks(TaskMethods[Awaiting]):
    def __init__(self, client: "AsyncClient") -> None:
        super().__init__(client._request)
        self._client = client

    async def filter_new(
        self, titles: Iterable[Any], namespace: str = DEFAULT_NAMESPACE, keys: list[str] | None = None
    ) -> Titles:
        """Keep those titles, or dicts or objects with a `title`, that could be claimed now."""
        given = Titled(titles)
        return given.among(await self._send(given.request(namespace, keys)))

    @asynccontextmanager
    async def claiming(
        self, title: str, *, on_lost: Callable[[], object] | None = None, **options: Unpack[ClaimOptions]
    ) -> AsyncIterator[HeldTask]:
        """Try to claim a task for the block. Its end completes the task, and an exception fails it."""
        # A connection of its own, whose closing frees the claim, also if this is cancelled on the way.
        async with self._client._another() as client:
            held = HeldTask(await client._request(claim_request(title, options)), on_lost)
            if not held.claimed:
                yield held
                return
            try:
                async with _renewing(client, held):
                    yield held
            except Exception as error:  # An interruption is no failure: it frees the task as a crash does.
                try:
                    await _end(client, held, error)
                except SmithError as trouble:
                    error.add_note(f"smith could not record this failure: {trouble}")
                raise
            try:
                await _end(client, held, None)
            except (ValidationError, LimitError) as error:  # Its result cannot be stored.
                await _end(client, held, error)
                raise

    async def once(
        self,
        title: str,
        fn: Callable[[], Any],
        *,
        timeout: float | None = None,
        **options: Unpack[ClaimOptions],
    ) -> Any:
        """Run `fn` once among all agents, awaiting what it returns if that is awaitable.

        The others wait for its result, for at most `timeout` seconds, and take over if it fails or dies.
        """
        waiter = Waiter(timeout, blocking=False)
        while True:
            async with self.claiming(title, **options) as held:
                if held.claimed:
                    result = fn()
                    held.result = await result if inspect.isawaitable(result) else result
            if held.task.status == "done":
                return held.task.result
            with suppress(NotFoundError):  # It was deleted, so it is free.
                if (task := await self._send(waiter.request(held.task))).status == "done":
                    return task.result

    async def subscribe(self, namespace: str | None = None) -> AsyncIterator[TaskEvent]:
        """The events from the moment that this is awaited."""

        async def follow(after: int) -> AsyncIterator[TaskEvent]:
            while True:
                page = await self.events(namespace=namespace, after=after)
                if page.missed:
                    log.warning("some task events were missed, in a restart or by falling behind")
                for event in page:
                    yield event
                after = page.after

        return follow((await self.events(wait_ms=0)).after)


class AsyncLocks(LockMethods[Awaiting]):
    def __init__(self, client: "AsyncClient") -> None:
        super().__init__(client._request)
        self._client = client

    @asynccontextmanager
    async def holding(
        self,
        name: str,
        *,
        timeout: float | None = None,
        owner: str | None = None,
        lease_ms: int = DEFAULT_LEASE_MS,
        on_lost: Callable[[], object] | None = None,
    ) -> AsyncIterator[HeldLock]:
        """Hold a lock for the block, after waiting at most `timeout` seconds for it."""
        request = AcquireLock(name, owner, lease_ms, wait_ms(timeout), attached=True)
        async with self._client._another() as client:
            outcome = None
            if (
                request.wait_ms
                and nesting.holds_any()
                and not (outcome := await client._request(replace(request, wait_ms=0)))
            ):
                refuse_nested(outcome, blocking=False)
            held = HeldLock(request, outcome or await client._request(request), on_lost)
            try:
                async with _renewing(client, held):
                    yield held
            finally:
                if held._is_own and not (await _insist(client, held, held._ending())).released:
                    held._lose()
            held.check()


async def _insist(client: "AsyncClient", held: Lease, request: Request[R]) -> R:
    """Finished work is not given up because the daemon is unreachable, while the lease runs."""
    while True:
        try:
            return cast(R, await client._request(request))
        except UnavailableError as error:
            if held._is_gone(error):
                raise
        await asyncio.sleep(RETRY_SECONDS)


async def _end(client: "AsyncClient", held: HeldTask, error: BaseException | None) -> None:
    if held._is_own:
        try:
            held.task = await _insist(client, held, held._ending(error))
        except SmithError as refusal:
            if not is_fenced(refusal):
                raise
            held._lose()
            raise LeaseLost(f"the work's outcome was not stored: {refusal}") from refusal


@asynccontextmanager
async def _renewing(client: "AsyncClient", held: HeldTask | HeldLock) -> AsyncIterator[None]:
    renewal = held._renewal()

    async def renew() -> None:
        while not held.lost:
            await asyncio.sleep(renewal.seconds)
            try:
                asked_at = time.time()
                await client._request(renewal.request)
                held._renewed_at = asked_at
            except SmithError as error:
                log.info("a lease was not renewed: %s", error)
                if held._is_gone(error):
                    held._lose()

    renewing = asyncio.create_task(renew())
    try:
        with nesting.inside(held._mark):
            yield
    finally:
        renewing.cancel()
