"""Methods on locks."""

from datetime import datetime

from msgspec import Struct

from smithd.model import Count, Id
from smithd.protocol.request import Page, Request, method
from smithd.protocol.tasks import DEFAULT_LEASE_MS, Duration, Name, Wait


class Lock(Struct):
    name: str
    owner: str | None
    acquired_at: datetime
    lease_until: datetime
    waiting: int = 0


class Acquisition(Struct):
    """`holder` is the owner who has the lock now, and `lock` tells since and until when."""

    acquired: bool
    token: int | None
    holder: str | None
    lock: Lock | None

    def __bool__(self) -> bool:
        return self.acquired


class Released(Struct):
    released: bool

    def __bool__(self) -> bool:
        return self.released


class Locks(Struct, Page[Lock]):
    locks: list[Lock]


@method("locks.acquire", slow=True)
class AcquireLock(Request[Acquisition]):
    """Take a lock, waiting up to `wait_ms` behind those who came first.

    An `attached` lock is also freed when its connection closes. A repeated `request_id` gets its token.
    """

    name: Id
    owner: Name | None = None
    lease_ms: Duration = DEFAULT_LEASE_MS
    wait_ms: Wait = 0
    attached: bool = False
    request_id: Id | None = None


@method("locks.renew")
class RenewLock(Request[Lock]):
    """Extend a lock's lease from now. It is a `conflict` if the token is not the current one."""

    name: Id
    token: Count
    lease_ms: Duration | None = None
    attached: bool = False


@method("locks.release", repeatable=False)
class ReleaseLock(Request[Released]):
    """Free a lock. With a token that is not the current one, nothing is `released`."""

    name: Id
    token: Count


@method("locks.list")
class ListLocks(Request[Locks]):
    """List the locks that are held."""
