"""Methods on traces."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from smithd.model import Content, Count, Id, Instant, JsonObject, Kind, NewTrace, Trace, Usage
from smithd.protocol.request import Limit, Page, Request, method
from smithd.protocol.sessions import Deleted


class Traces(Struct, Page[Trace]):
    traces: list[Trace]
    cursor: str | None = None


class Added(Struct):
    added: int


@method("traces.add")
class AddTrace(NewTrace, Request[Trace], kw_only=True):
    """Store a trace, and its session if that is new. The same `id` again stores nothing.

    A `content` that is a list of parts or an object is stored in `parts`, and its text in `content`.
    """

    content: Content  # type: ignore[assignment]


@method("traces.log_messages")
class LogMessages(Request[Added]):
    """Store what is new in a conversation, as OpenAI's Chat or Responses API or Anthropic's has it.

    The list may be the whole conversation, its end, or only what is new. It may hold whole responses.
    """

    session: Id
    messages: list[JsonObject]
    mask: bool = True


@method("traces.add_many", repeatable=False)
class AddTraces(Request[Added]):
    """Store all of the traces, or none."""

    traces: list[NewTrace]
    mask: bool = True


@method("traces.update")
class UpdateTrace(Request[Trace]):
    """Set the fields that are given. Its time and place stay, and no import undoes the edit."""

    session: Id
    id: Id
    role: Id | UnsetType = UNSET
    kind: Kind | UnsetType = UNSET
    content: Content | UnsetType = UNSET
    name: str | UnsetType | None = UNSET
    parts: Any = UNSET
    metadata: JsonObject | UnsetType | None = UNSET
    success: bool | UnsetType | None = UNSET
    call_id: str | UnsetType | None = UNSET
    model: str | UnsetType | None = UNSET
    usage: Usage | UnsetType | None = UNSET
    run: Id | UnsetType | None = UNSET
    mask: bool | UnsetType = UNSET


@method("traces.delete", repeatable=False)
class DeleteTrace(Request[Deleted]):
    """Delete a trace. No import brings it back."""

    session: Id
    id: Id


@method("traces.get")
class GetTrace(Request[Trace]):
    """Return one trace, also one that a fork inherits."""

    session: Id
    id: Id


@method("traces.find")
class FindTrace(Request[Trace]):
    """Return the trace with this id, or else the session's only one with this short id, as MCP gives it."""

    session: Id
    id: Id


@method("traces.list")
class ListTraces(Request[Traces]):
    """List a session's traces by time, and within one instant by arrival.

    `max_chars` cuts each `content` to that length, and leaves out `parts` that are longer. With `inherited`,
    a fork's list starts with the traces that it shares with an earlier session. They name that session.
    """

    session: Id
    limit: Limit | None = None
    before: Instant | None = None
    after: Instant | None = None
    order: Literal["asc", "desc"] = "asc"
    cursor: str | None = None
    max_chars: Count | None = None
    run: Id | None = None
    inherited: bool = False


@method("traces.around")
class TracesAround(Request[Traces]):
    """Return a trace between its neighbours, oldest first.

    `max_chars` and `inherited` are as in `traces.list`.
    """

    session: Id
    id: Id
    earlier: Limit = 3
    later: Limit = 3
    max_chars: Count | None = None
    inherited: bool = False
