"""The records that smith stores and returns."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from smithd.constants import PARENT_AGENT as PARENT_AGENT
from smithd.constants import STILL_WAITING as STILL_WAITING

Instant = Annotated[datetime, Meta(tz=True)]
Id = Annotated[str, Meta(min_length=1, max_length=1024)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
JsonObject = dict[str, Any]
# Text, a list of parts as chat APIs take them, or any data.
Content = str | list[Any] | JsonObject

Kind = Literal["message", "tool_call", "tool_result", "thinking", "summary"]
HitType = Literal["trace", "summary", "task", "memory", "diary"]
SessionState = Literal["waiting", "running", "done", "stopped"]
# What a tool does, whatever its agent calls it.
Action = Literal["read", "search", "edit", "run", "plan", "delegate", "fetch"]
# Why a step has no outcome. Neither is a failure.
Stopped = Literal["refused", "interrupted"]

# The `name` of a summary that was written for the person, and not to shorten the context.
RECAP = "recap"


class Usage(Struct, gc=False):
    """Tokens spent on a reply. The four counts do not overlap."""

    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0


class NewSession(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The fields of a session that a writer may set."""

    id: Id | None = None
    source: str | None = None
    title: str | None = None
    project: str | None = None
    cwd: str | None = None
    remote: str | None = None
    branch: str | None = None
    host: str | None = None
    user: str | None = None
    agent: str | None = None
    parent: Id | None = None
    metadata: JsonObject | None = None
    summary: str | None = None
    log: str | None = None
    created_at: Instant | None = None
    # Its `updated_at` is never before this.
    touched_at: Instant | None = None
    blanked_at: Instant | None = None
    # What `sessions.mark` has set, and when.
    given_title: str | None = None
    starred: bool | None = None
    marked_at: Instant | None = None
    mask: bool = True


class Session(Struct, kw_only=True):
    """One conversation.

    `cwd` is the folder that the agent ran in, `project` the repository around it (or any label), and
    `remote` that repository's origin. `log` is the file that the session was imported from, and
    `opening` the start of the first prompt that tells its topic. `updated_at` is the time of its latest
    trace, or else `touched_at`, that of its last edit. `blanked_at` is when words were last forgotten from
    its fields. `given_title` and `starred` were set by `sessions.mark`, last at `marked_at`.

    `sessions.get`, `find` and `list` also give its `state`, the number of `prompts` and its latest
    `pull_request`.
    """

    id: str
    source: str | None = None
    title: str | None = None
    project: str | None = None
    cwd: str | None = None
    remote: str | None = None
    branch: str | None = None
    host: str | None = None
    user: str | None = None
    agent: str | None = None
    parent: str | None = None
    metadata: JsonObject = {}
    summary: str | None = None
    log: str | None = None
    opening: str | None = None
    created_at: datetime
    updated_at: datetime
    touched_at: datetime | None = None
    blanked_at: datetime | None = None
    given_title: str | None = None
    starred: bool = False
    marked_at: datetime | None = None
    trace_count: int = 0
    subagent_count: int = 0
    state: SessionState | None = None
    prompts: int | None = None
    pull_request: str | None = None


class NewTrace(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The fields of a trace that a writer may set."""

    session: Id
    role: Id
    content: str
    id: Id | None = None
    kind: Kind | None = None
    name: str | None = None
    parts: Any = None
    metadata: JsonObject | None = None
    success: bool | None = None
    created_at: Instant | None = None
    call_id: str | None = None
    action: Action | None = None
    command: str | None = None
    paths: list[str] | None = None
    stopped: Stopped | None = None
    model: str | None = None
    usage: Usage | None = None
    run: Id | None = None
    updated_at: Instant | None = None
    logged_at: Instant | None = None
    mask: bool = True


class Trace(Struct, kw_only=True):
    """One message, thought, tool call or tool result.

    A call and its result share `call_id`, `name` and `action`. The call also has the shell `command`
    that it runs and the `paths` that it reads or edits. `position` counts the session's traces in the
    order of their arrival. `omitted` is how many characters of `content` a `max_chars` left out.
    `updated_at` is null until it is edited. `logged_at` is the time that its log gave, if that is out of
    the log's order; `created_at` is then that of the trace before it.
    """

    id: str
    session: str
    role: str
    kind: Kind = "message"
    name: str | None = None
    content: str
    parts: Any = None
    metadata: JsonObject = {}
    success: bool | None = None
    created_at: datetime
    position: int = 0
    call_id: str | None = None
    action: Action | None = None
    command: str | None = None
    paths: list[str] = []
    stopped: Stopped | None = None
    model: str | None = None
    usage: Usage | None = None
    run: str | None = None
    updated_at: datetime | None = None
    logged_at: datetime | None = None
    omitted: int = 0


class Hit(Struct, kw_only=True):
    """One match. `highlights` are the start and end of each matched stretch of `snippet`.

    A `spread` match has some of the words elsewhere in its session, and `most` lacks the `dropped` one.
    A session's title matches as type `summary`, kind `title`. `title` is the session's, or else its opening.
    It has the whole `content` and `metadata` if they were asked for.
    """

    type: HitType
    id: str
    created_at: datetime
    snippet: str
    score: float
    highlights: list[tuple[int, int]] = []
    match: Literal["phrase", "words", "part", "typo", "spread", "most"] | None = None
    dropped: list[str] = []
    session: str | None = None
    role: str | None = None
    kind: str | None = None
    name: str | None = None
    action: Action | None = None
    success: bool | None = None
    project: str | None = None
    source: str | None = None
    title: str | None = None
    parent: str | None = None
    host: str | None = None
    content: str | None = None
    metadata: JsonObject | None = None


class Problem(Struct):
    """Something in a log that could not be imported as it stood."""

    path: str
    message: str
    line: int | None = None
