"""Holding a claim or a lock during work: the code that the blocking and asyncio clients share."""

import os
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

from smithd.client import nesting
from smithd.client.connection import Connection
from smithd.errors import ConflictError, LeaseLost, NotFoundError, SmithError, TaskFailed, WaitTimeout
from smithd.protocol.locks import AcquireLock, Acquisition, ReleaseLock, RenewLock
from smithd.protocol.request import Request
from smithd.protocol.tasks import (
    DEFAULT_NAMESPACE,
    Claim,
    ClaimTask,
    CompleteTask,
    FailTask,
    RenewTask,
    Task,
    WaitForTask,
)

# Renewing also ties a lease to its connection again after the daemon has restarted, so it is done often.
_LONGEST_RENEWAL_SECONDS = 5.0
RETRY_SECONDS = 0.1
# The longest wait that the protocol takes.
_FOREVER_MS = 3_155_760_000_000


class ClaimOptions(TypedDict, total=False):
    namespace: str
    # The key, or a function that makes it from the title.
    key: str | Callable[[str], str]
    owner: str
    lease_ms: int
    ttl_ms: int
    force: bool
    retry: bool
    session: str


class Lease:
    """A claim or lock that is renewed in the background. If it has been `lost`, the work should stop."""

    token: int | None
    lost: bool

    def __init__(self, token: int | None, mark: str, on_lost: Callable[[], object] | None) -> None:
        self.token = token
        self.lost = False
        self._mark = mark
        # Those of a blocking client whose closing frees it.
        self._connections: list[Connection] = []
        self._on_lost = on_lost
        self._pid = os.getpid()
        self._renewed_at = time.time()

    def check(self) -> None:
        """Raise `LeaseLost` if somebody else may be doing the work now."""
        if self.lost:
            raise LeaseLost("the lease has lapsed, and somebody else may have taken over")

    def _is_gone(self, error: SmithError) -> bool:
        """A daemon that cannot be reached costs the lease only once that has run out."""
        return is_fenced(error) or time.time() > self._renewed_at + self._renewal().lease_ms / 1000

    def _renewal(self) -> "Renewal":
        raise NotImplementedError

    def _lose(self) -> None:
        if not self.lost:
            self.lost = True
            if self._on_lost:
                self._on_lost()

    @property
    def _is_own(self) -> bool:
        """A forked child leaves its parent's lease alone."""
        return self.token is not None and self._pid == os.getpid()


class HeldTask(Lease):
    """If it was `claimed`, do the work and set `result`. Otherwise `task` tells who has it, or its result."""

    claimed: bool
    task: Task
    result: Any

    def __init__(self, claim: Claim, on_lost: Callable[[], object] | None) -> None:
        super().__init__(claim.token, _mark_of(claim.task), on_lost)
        self.claimed = claim.claimed
        self.task = claim.task
        self.result = None if claim.claimed else claim.task.result
        self._reason: str | None = None

    def __bool__(self) -> bool:
        return self.claimed

    def fail(self, reason: str) -> None:
        """Have the task end as failed, without an exception."""
        self._reason = reason

    def _renewal(self) -> "Renewal":
        task = self.task
        request = RenewTask(namespace=task.namespace, key=task.key, token=self.token or 0, attached=True)
        return Renewal(request, task.lease_ms)

    def _ending(self, error: BaseException | None) -> Request[Task]:
        place: dict[str, Any] = {"namespace": self.task.namespace, "key": self.task.key, "token": self.token}
        if error is not None:
            return FailTask(**place, reason="".join(traceback.format_exception_only(error)).strip())
        if self._reason is not None:
            return FailTask(**place, reason=self._reason, result=self.result)
        return CompleteTask(**place, result=self.result)


class HeldLock(Lease):
    def __init__(
        self, request: AcquireLock, outcome: Acquisition, on_lost: Callable[[], object] | None
    ) -> None:
        if not (outcome.acquired and outcome.lock):
            raise WaitTimeout(f"the lock {request.name!r} is still held by {outcome.holder or 'somebody'}")
        super().__init__(outcome.token, nesting.mark_of(request.name, outcome.lock.acquired_at), on_lost)
        self.name = request.name
        self._lease_ms = request.lease_ms

    def _renewal(self) -> "Renewal":
        return Renewal(RenewLock(self.name, self.token or 0, attached=True), self._lease_ms)

    def _ending(self) -> ReleaseLock:
        return ReleaseLock(self.name, self.token or 0)


class Renewal(NamedTuple):
    request: Request[Any]
    lease_ms: int

    @property
    def seconds(self) -> float:
        return min(self.lease_ms / 3000, _LONGEST_RENEWAL_SECONDS)


def _mark_of(task: Task) -> str:
    return nesting.mark_of(task.namespace, task.claimed_at)


def refuse_nested(locked: Acquisition, blocking: bool) -> None:
    if lock := locked.lock:
        nesting.refuse(nesting.mark_of(lock.name, lock.acquired_at), f"the lock {lock.name!r}", blocking)


def is_fenced(error: SmithError) -> bool:
    return isinstance(error, ConflictError | NotFoundError)


def claim_request(title: str, options: ClaimOptions) -> ClaimTask:
    given: dict[str, Any] = {"namespace": DEFAULT_NAMESPACE, **options}
    if callable(given.get("key")):
        given["key"] = given["key"](title)
    return ClaimTask(title, attached=True, **given)


def wait_ms(seconds: float | None) -> int:
    return _FOREVER_MS if seconds is None else min(max(round(seconds * 1000), 0), _FOREVER_MS)


class Waiter:
    """What one who was refused a task does next."""

    def __init__(self, timeout: float | None, blocking: bool = True) -> None:
        self._blocking = blocking
        self._deadline = None if timeout is None else time.monotonic() + timeout

    def request(self, task: Task) -> WaitForTask:
        """The wait for a task that is not done. It raises if that will never be, or has taken too long."""
        if task.status == "failed":
            raise TaskFailed(f"{task.title or task.key!r} has failed {task.failures} times: {task.reason}")
        left = None if self._deadline is None else self._deadline - time.monotonic()
        if left is not None and left <= 0:
            raise WaitTimeout(f"{task.title or task.key!r} is still held by {task.owner or 'somebody'}")
        nesting.refuse(_mark_of(task), repr(task.title or task.key), self._blocking)
        return WaitForTask(namespace=task.namespace, key=task.key, wait_ms=wait_ms(left))
