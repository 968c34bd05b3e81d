"""What the past advises."""

from typing import Annotated

from msgspec import Meta, Struct

from smithd.model import Count, Instant, JsonObject, Trace
from smithd.protocol.request import Limit, Page, Request, Result, method
from smithd.protocol.search import NO_USER

Words = Annotated[str, Meta(pattern=r"\S")]


class Fix(Struct, kw_only=True):
    """An earlier failure, and what made its error go away.

    `steps` are the edits and commands that succeeded, the agent's words, and the run in which the error was
    gone. Unless that run `passed`, it met another error, and the run that did pass follows it. `error` is the
    line that matched, with a `similarity` from 0 to 1. A `confident` fix passed after few changes, and is
    for exactly this error. `label` sums it up, and `text` tells it, with edits as diffs.
    """

    session: str
    failure: Trace
    steps: list[Trace]
    error: str
    command: str | None
    explanation: str | None
    similarity: float
    passed: bool
    confident: bool
    project: str | None
    omitted_steps: int = 0
    label: str = ""
    text: str = ""


class Unresolved(Struct, kw_only=True):
    """An earlier failure with no known cure. What `followed` it is no fix.

    It has `passed_again` if it was only repeated, with nothing changed.
    """

    session: str
    failure: Trace
    followed: list[Trace]
    error: str
    command: str | None
    similarity: float
    project: str | None
    passed_again: bool = False
    label: str = ""
    text: str = ""


class Fixes(Struct, Page[Fix]):
    """`text` tells both lists, for a prompt."""

    fixes: list[Fix]
    unresolved: list[Unresolved]
    text: str


class Brief(Struct):
    """`text` is empty when there is nothing to tell."""

    text: str


class Caller(Struct):
    """`sessions` are those that may be the caller's. `namespaces` hold its project's tasks, new claims
    in the first. `confined` is why config.toml keeps it from other projects, if it does.
    """

    sessions: list[str]
    namespaces: list[str]
    confined: str | None = None


class Narrowed(Request[Result], kw_only=True):
    """The filters of `search` by these names."""

    project: str | None = None
    source: str | None = None
    user: str | None = None
    since: Instant | None = None
    until: Instant | None = None
    exclude_session: str | list[str] | None = None


@method("fixes")
class FindFixes(Narrowed[Fixes]):
    """Find earlier failures like this error, and what cured them. `text` has at most `budget` characters.

    `reusable_only` keeps the confident fixes that hold whatever the code is: those that took no edit. With
    the `command` that gave the error, a probe's "no" finds nothing.
    """

    error: Words
    limit: Limit = 3
    confident_only: bool = False
    budget: Count = 6000
    reusable_only: bool = False
    command: str | None = None


@method("brief")
class GetBrief(Request[Brief]):
    """Tell a new session its project's last sessions, open work and facts, and which tasks others hold.

    `session` is the one that asks. After it was `compacted`, it is first told where it was itself. The
    sessions' ages count up to `now`, by default the present.
    """

    project: str
    session: str | None = None
    compacted: bool = False
    budget: Count = 3000
    now: Instant | None = None


@method("caller")
class FindCaller(Request[Caller], kw_only=True):
    """Tell an MCP server, which `started_at` for a host of this `source`, who is calling its `tool`.

    The host may have told the `session` or the `call_id` with the call, or its `first_session` at the start.
    """

    tool: str
    started_at: Instant
    arguments: JsonObject = {}
    project: str | None = None
    user: str = NO_USER
    source: str | None = None
    session: str | None = None
    call_id: str | None = None
    first_session: str | None = None
