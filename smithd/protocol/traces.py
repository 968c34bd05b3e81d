"""Methods on traces."""

from typing import Literal

from msgspec import Struct

from smithd.model import Count, Id, Instant, NewTrace, Trace
from smithd.protocol.request import Limit, Page, Request, method


class Traces(Struct, Page[Trace]):
    traces: list[Trace]
    cursor: str | None = None


class Added(Struct):
    added: int


@method("traces.add")
class AddTrace(NewTrace, Request[Trace], kw_only=True):
    """Store a trace, and its session if that is new. The same `id` again stores nothing."""


@method("traces.add_many", repeatable=False)
class AddTraces(Request[Added]):
    """Store all of the traces, or none."""

    traces: list[NewTrace]
    mask: bool = True


@method("traces.get")
class GetTrace(Request[Trace]):
    """Return one trace."""

    session: Id
    id: Id


@method("traces.list")
class ListTraces(Request[Traces]):
    """List a session's traces by time, and within one instant by arrival.

    `max_chars` cuts each `content` to that length, and leaves out `parts` that are longer.
    """

    session: Id
    limit: Limit | None = None
    before: Instant | None = None
    after: Instant | None = None
    order: Literal["asc", "desc"] = "asc"
    cursor: str | None = None
    max_chars: Count | None = None


@method("traces.around")
class TracesAround(Request[Traces]):
    """Return a trace between its neighbours, oldest first. `max_chars` is as in `traces.list`."""

    session: Id
    id: Id
    earlier: Limit = 3
    later: Limit = 3
    max_chars: Count | None = None
