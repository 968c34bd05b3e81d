"""Methods on what the agents did over time."""

from datetime import date, datetime
from typing import Annotated

from msgspec import Meta, Struct, field

from smithd.model import Count, Instant, Trace, Usage
from smithd.protocol.request import Limit, Page, Request, method
from smithd.protocol.search import Filtered
from smithd.protocol.sessions import Exchange
from smithd.protocol.turns import Commit, Failure

MAX_WAIT_MS = 3_600_000


class SessionDay(Struct, kw_only=True):
    """What a session and its subagents did on one day.

    `failing` are the commands that last failed here, and passed in none of the project's sessions later
    in the period. An exchange without a `request` goes on with an earlier one. `question` is what the
    day's last answer asks. `cost_usd` and `unpriced` are as in a `Tally`. A subagent stands by itself, with
    its `parent`, only if that is not stored or not selected.
    """

    session: str
    title: str | None
    source: str | None
    parent: str | None = None
    active_ms: int
    exchanges: list[Exchange]
    files: list[str]
    commits: list[Commit]
    branches: list[str] = []
    pull_requests: list[str] = []
    failing: list[Failure] = []
    question: str | None = None
    cost_usd: float | None = None
    unpriced: list[str] = []


class ProjectDay(Struct):
    day: date
    sessions: list[SessionDay]


class ProjectDigest(Struct):
    """`subagents` is how many worked in the period."""

    project: str | None
    days: list[ProjectDay]
    subagents: int = 0


class Digest(Struct, kw_only=True):
    """The busiest project comes first.

    `left_out_sessions` counts the sessions past the `limit`, and `left_out_traces` their traces.
    """

    since: datetime
    until: datetime
    zone: str
    first_day: date
    last_day: date
    projects: list[ProjectDigest] = []
    left_out_sessions: int = 0
    left_out_traces: int = 0


class Tally(Struct):
    """The counts under one name. `prompts` are a person's requests, and `failed` the `calls` that did.

    `cost_usd` is the list price of the tokens, without those of the `unpriced` models. It is null if none
    has a price. `subagents` are not among the `sessions`.
    """

    name: str | None = None
    sessions: int = 0
    traces: int = 0
    prompts: int = 0
    calls: int = 0
    failed: int = 0
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None
    unpriced: list[str] = []
    subagents: int = 0


class SessionTally(Tally):
    """Its `name` is the session's id."""

    title: str | None = None


class Stats(Struct, kw_only=True):
    """`days` are the active ones, oldest first, named as 2026-03-31. An agent is a session's `source`.

    `sessions` are the 200 that cost most, each with its subagents.
    """

    zone: str
    total: Tally
    days: list[Tally]
    sources: list[Tally]
    projects: list[Tally]
    models: list[Tally]
    tools: list[Tally]
    sessions: list[SessionTally]


class LiveTrace(Trace, kw_only=True):
    """A trace, with the `source`, `project` and `parent` of its session."""

    source: str | None = None
    project: str | None = None
    parent: str | None = None


class Followed(Struct, Page[LiveTrace]):
    """`change` and `seen` are the next call's `after` and `seen`."""

    traces: list[LiveTrace]
    change: int
    seen: str


@method("digest", slow=True)
class GetDigest(Request[Digest], kw_only=True):
    """Tell by project and day what was asked, changed and left failing in a period. It stores nothing.

    `until` is now by default. `zone` is a name such as Europe/Berlin, or an offset such as +05:30.
    `limit` is how many sessions are read, the latest first.
    """

    since: Instant
    until: Instant | None = None
    zone: str = "UTC"
    session: str | None = None
    project: str | None = None
    cwd: str | None = None
    source: str | None = None
    user: str | None = None
    agent: str | None = None
    host: str | None = None
    limit: Limit = 200


@method("stats")
class GetStats(Filtered[Stats], kw_only=True):
    """Count traces, tokens and cost by day, agent, project, model and tool. `zone` is as in `digest`."""

    zone: str = "UTC"


@method("traces.follow", slow=True)
class FollowTraces(Filtered[Followed], kw_only=True):
    """Return the traces stored after the change number `after`, waiting up to `wait_ms` for one.

    Without `after`, it begins with the `last` few. Only with the previous result's `seen` can it tell a
    revised trace from a new one. Traces that are over 15 minutes old on arrival are left out, unless
    `since` says how old they may be. `max_chars` is as in `traces.list`.
    """

    after: Count | None = None
    seen: str | None = None
    last: Limit = 0
    wait_ms: Annotated[int, Meta(ge=0, le=MAX_WAIT_MS)] = 0
    limit: Annotated[int, Meta(ge=1)] = 500
    max_chars: Count | None = None
