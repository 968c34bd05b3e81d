"""`once`, and `with` blocks for claims and locks, on the blocking client."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast

from msgspec.structs import replace

from smithd.client import nesting
from smithd.client.api import Blocking, LockMethods, TaskMethods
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
    from smithd.client.blocking import Client

R = TypeVar("R")

log = logging.getLogger("smithd")


class Tasks(TaskMethods[Blocking]):
    def __init__(self, client: "Client") -> None:
        super().__init__(client._request)
        self._client = client

    def filter_new(
        self, titles: Iterable[Any], namespace: str = DEFAULT_NAMESPACE, keys: list[str] | None = None
    ) -> Titles:
        """Keep those titles, or dicts or objects with a `title`, that could be claimed now."""
        given = Titled(titles)
        return given.among(self._send(given.request(namespace, keys)))

    @contextmanager
    def claiming(
        self, title: str, *, on_lost: Callable[[], object] | None = None, **options: Unpack[ClaimOptions]
    ) -> Iterator[HeldTask]:
        """Try to claim a task for the block. Its end completes the task, and an exception fails it."""
        # A connection of its own, whose closing frees the claim.
        with self._client._another() as client:
            held = HeldTask(client._request(claim_request(title, options)), on_lost)
            if not held.claimed:
                yield held
                return
            try:
                with _renewing(client, held):
                    yield held
            except Exception as error:  # An interruption is no failure: it frees the task as a crash does.
                try:
                    _end(client, held, error)
                except SmithError as trouble:
                    error.add_note(f"smith could not record this failure: {trouble}")
                raise
            try:
                _end(client, held, None)
            except (ValidationError, LimitError) as error:  # Its result cannot be stored.
                _end(client, held, error)
                raise

    def once(
        self,
        title: str,
        fn: Callable[[], Any],
        *,
        timeout: float | None = None,
        **options: Unpack[ClaimOptions],
    ) -> Any:
        """Run `fn` once among all agents, and return its result as JSON gives it back.

        The others wait for that, for at most `timeout` seconds, and take over if the holder fails or dies.
        """
        waiter = Waiter(timeout)
        while True:
            with self.claiming(title, **options) as held:
                if held.claimed:
                    held.result = fn()
            if held.task.status == "done":
                return held.task.result
            with suppress(NotFoundError):  # It was deleted, so it is free.
                if (task := self._send(waiter.request(held.task))).status == "done":
                    return task.result

    def subscribe(self, namespace: str | None = None) -> Iterator[TaskEvent]:
        """The events from now on."""

        def follow(after: int) -> Iterator[TaskEvent]:
            while True:
                page = self.events(namespace=namespace, after=after)
                if page.missed:
                    log.warning("some task events were missed, in a restart or by falling behind")
                yield from page
                after = page.after

        return follow(self.events(wait_ms=0).after)


class Locks(LockMethods[Blocking]):
    def __init__(self, client: "Client") -> None:
        super().__init__(client._request)
        self._client = client

    @contextmanager
    def holding(
        self,
        name: str,
        *,
        timeout: float | None = None,
        owner: str | None = None,
        lease_ms: int = DEFAULT_LEASE_MS,
        on_lost: Callable[[], object] | None = None,
    ) -> Iterator[HeldLock]:
        """Hold a lock for the block, after waiting at most `timeout` seconds for it."""
        request = AcquireLock(name, owner, lease_ms, wait_ms(timeout), attached=True)
        with self._client._another() as client:
            outcome = None
            if (
                request.wait_ms
                and nesting.holds_any()
                and not (outcome := client._request(replace(request, wait_ms=0)))
            ):
                refuse_nested(outcome, blocking=True)
            held = HeldLock(request, outcome or client._request(request), on_lost)
            try:
                with _renewing(client, held):
                    yield held
            finally:
                if held._is_own and not _insist(client, held, held._ending()).released:
                    held._lose()
            held.check()


def _insist(client: "Client", held: Lease, request: Request[R]) -> R:
    """Finished work is not given up because the daemon is unreachable, while the lease runs."""
    while True:
        try:
            return cast(R, client._request(request))
        except UnavailableError as error:
            if held._is_gone(error):
                raise
        time.sleep(RETRY_SECONDS)


def _end(client: "Client", held: HeldTask, error: BaseException | None) -> None:
    if held._is_own:
        try:
            held.task = _insist(client, held, held._ending(error))
        except SmithError as refusal:
            if not is_fenced(refusal):
                raise
            held._lose()
            raise LeaseLost(f"the work's outcome was not stored: {refusal}") from refusal


@contextmanager
def _renewing(client: "Client", held: HeldTask | HeldLock) -> Iterator[None]:
    done, renewal = threading.Event(), held._renewal()
    held._connections = [*client._attached]

    def renew() -> None:
        while not held.lost and not done.wait(renewal.seconds):
            try:
                asked_at = time.time()
                client._request(renewal.request)
                held._renewed_at = asked_at
            except SmithError as error:
                log.info("a lease was not renewed: %s", error)
                if held._is_gone(error):
                    held._lose()

    thread = threading.Thread(target=renew, name="smith lease", daemon=True)
    thread.start()
    try:
        with nesting.inside(held._mark):
            yield
    finally:
        done.set()
        thread.join()
