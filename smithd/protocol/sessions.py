"""Methods on sessions."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from smithd.model import Count, Id, Instant, JsonObject, NewSession, Session, Usage
from smithd.protocol.request import Limit, Page, Request, method
from smithd.protocol.turns import Commit, Failure


class Sessions(Struct, Page[Session]):
    """`folded` has, by a review's id, how many earlier ones it stands for."""

    sessions: list[Session]
    cursor: str | None = None
    folded: dict[str, int] = {}


class Deleted(Struct):
    deleted: bool

    def __bool__(self) -> bool:
        return self.deleted


class Exchange(Struct):
    """A request, and the gist of its final answer. Without one, `last_words` is the agent's latest remark.

    `request` is empty for work that the log shows before its first request.
    """

    request: str
    answer: str | None
    trace: str
    created_at: datetime
    interrupted: bool = False
    last_words: str | None = None
    error: str | None = None


class Summary(Struct, kw_only=True):
    """A hand-over note. `summary` is its text, and the other fields are what the text is made of.

    `question` is one that the last answer left for the user, and `pending` the step that a session was
    cut off in. `branches` are those that it made, and `recap` is from the agent's own latest summary of its
    context. The text shortens long lists; the fields hold them whole. `cost_usd` is the list price, without
    the `unpriced` models.
    """

    summary: str
    session: str
    exchanges: list[Exchange] = []
    files: list[str] = []
    failed_edits: list[str] = []
    commits: list[Commit] = []
    branches: list[str] = []
    pull_requests: list[str] = []
    failures: list[Failure] = []
    refused: list[str] = []
    todos: list[str] = []
    recap: str | None = None
    question: str | None = None
    cut_off: bool = False
    pending: str | None = None
    active_ms: int = 0
    usage: Usage | None = None
    cost_usd: float | None = None
    unpriced: list[str] = []
    models: list[str] = []


@method("sessions.create", repeatable=False)
class CreateSession(NewSession, Request[Session], kw_only=True):
    """Create a session. It is a `conflict` if the id exists."""


@method("sessions.update")
class UpdateSession(Request[Session]):
    """Set the fields that are given. Null clears one, and `metadata` is replaced whole."""

    id: Id
    title: str | UnsetType | None = UNSET
    summary: str | UnsetType | None = UNSET
    metadata: JsonObject | UnsetType | None = UNSET
    source: str | UnsetType | None = UNSET
    project: str | UnsetType | None = UNSET
    branch: str | UnsetType | None = UNSET
    host: str | UnsetType | None = UNSET
    user: str | UnsetType | None = UNSET
    agent: str | UnsetType | None = UNSET
    mask: bool = True


@method("sessions.mark")
class MarkSession(Request[Session]):
    """Rename or star a session, without making it recent. No log changes that. An empty `title` undoes it."""

    id: Id
    title: Annotated[str, Meta(max_length=1000)] | None = None
    starred: bool | None = None


@method("sessions.get")
class GetSession(Request[Session]):
    """Return a session by its exact id."""

    id: Id


@method("sessions.find")
class FindSession(Request[Session]):
    """Return the session with this id, or else the only one whose id starts with it.

    A subagent, `PARENT/AGENT`, is also found by the start of `AGENT`, or by the starts of both.

    With `user` or `project`, as in `sessions.list`, other sessions count as absent. With `latest`, the
    result is the session that has continued it last, if any has.
    """

    id: Id
    user: str | None = None
    project: str | None = None
    latest: bool = False


@method("sessions.expect")
class ExpectSession(Request[Session]):
    """Tell that an agent is given a log with this `id`, which repeats `origin` up to its trace `through`.

    What that log dates before `written_at` is never imported. What follows becomes a session in `cwd` that
    inherits the beginning, and whose metadata names `origin` as `continues`, or with `fork` as
    `forked_from`. The result is `origin`. `forget` names the log's `path` as a copy.
    """

    id: Id
    origin: Id
    through: Id
    cwd: str
    written_at: Instant
    fork: bool = False
    path: str | None = None


@method("sessions.list")
class ListSessions(Request[Sessions], kw_only=True):
    """List sessions, newest first: by their start, or with `by: "updated"` by their latest trace.

    An empty `user` stands for the sessions of no user. Without `subagents` and `agent`, only the newest of a
    project's reviews whose parents are missing is listed. `continues` selects the sessions that go on from
    that one. The filters from `branch` to `starred` are those of `search`.
    """

    project: str | None = None
    cwd: str | None = None
    source: str | None = None
    user: str | None = None
    agent: str | None = None
    host: str | None = None
    parent: str | None = None
    continues: str | None = None
    branch: str | None = None
    pr: str | None = None
    file: str | None = None
    model: str | None = None
    waiting: bool = False
    starred: bool = False
    subagents: bool = True
    since: Instant | None = None
    until: Instant | None = None
    by: Literal["created", "updated"] = "created"
    limit: Limit | None = None
    offset: Count = 0
    cursor: str | None = None


@method("sessions.delete", repeatable=False)
class DeleteSession(Request[Deleted]):
    """Delete a session with its traces, runs and subagents. No import brings it back unless told to."""

    id: Id


@method("sessions.summarize")
class Summarize(Request[Summary]):
    """Write a hand-over note from the session's turns, and `store` its text on the session.

    It is not stored over a summary that a model wrote.
    """

    id: Id
    store: bool = True
