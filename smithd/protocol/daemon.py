"""Methods about the daemon itself."""

from datetime import datetime

from msgspec import Struct

from smithd.model import JsonObject
from smithd.protocol.imports import ImportReport
from smithd.protocol.request import Request, method


class Greeting(Struct):
    """`hub` tells whether it has joined one."""

    pid: int
    version: str
    protocol: int
    hub: bool = False


class Status(Greeting, kw_only=True):
    """`pending` is the background work that is left. `change` rises with every insert, edit and delete.

    `subagents` is how many of the `sessions` have a parent. `damage` says what is wrong with the database,
    once the daemon has met damage in it.
    """

    socket: str
    database: str
    started_at: datetime
    sessions: int
    subagents: int = 0
    traces: int
    pending: int
    change: int
    imports: list[ImportReport] = []
    healthy: bool = True
    damage: str | None = None


class Done(Struct):
    pass


@method("daemon.hello")
class Hello(Request[Greeting]):
    """Tell the daemon's version, without touching the database."""


@method("daemon.status")
class GetStatus(Request[Status]):
    """Describe the daemon, its store and the work that it has left."""


@method("daemon.stop", repeatable=False, owner_only=True)
class Stop(Request[Done]):
    """Finish the writes under way, then exit."""


@method("rpc.discover")
class Discover(Request[JsonObject]):
    """Describe every method, as an OpenRPC document."""


@method("rpc.cancel")
class Cancel(Request[Done]):
    """Abandon an earlier request of this connection. A write still happens.

    An import goes on too, unless `stop_import` is set. Then it keeps what it has stored so far.
    """

    id: int | str
    stop_import: bool = False
