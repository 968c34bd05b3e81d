"""Methods on tasks."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from smithd.model import Count, Id, Instant, JsonObject
from smithd.protocol.request import Limit, Page, Request, Result, method
from smithd.protocol.sessions import Deleted

DEFAULT_NAMESPACE = "default"
# How the namespace of a checkout begins. It stays on its machine.
CHECKOUT_PREFIX = "checkout:"
DEFAULT_LEASE_MS = 600_000
DEFAULT_MAX_ATTEMPTS = 3
MAX_RESULT_BYTES = 4 << 20

# At most a hundred years, so that its end is still a date.
Duration = Annotated[int, Meta(ge=1, le=3_155_760_000_000)]
Wait = Annotated[int, Meta(ge=0, le=3_155_760_000_000)]
Name = Annotated[str, Meta(max_length=10_000)]
Status = Literal["pending", "done", "failed"]


class Attempt(Struct, kw_only=True):
    """An earlier attempt at a task. It `lapsed` if its holder lost the lease before it ended."""

    status: Literal["lapsed", "done", "failed"]
    owner: str | None = None
    claimed_at: datetime
    ended_at: datetime
    result: Any = None
    reason: str | None = None
    request_id: str | None = None
    expires_at: datetime | None = None


class Task(Struct, kw_only=True):
    """A piece of work. A pending one is held until `lease_until`, and after that it has `lapsed`.

    A finished one counts until `expires_at`, if it has a `ttl_ms`, and after that it has `expired`.
    `failures` are those since it was last done or expired.
    """

    namespace: str
    key: str
    title: str
    status: Status
    owner: str | None = None
    attempts: int
    failures: int = 0
    result: Any = None
    reason: str | None = None
    session: str | None = None
    created_at: datetime
    claimed_at: datetime
    updated_at: datetime
    finished_at: datetime | None = None
    lease_ms: int
    lease_until: datetime | None = None
    ttl_ms: int | None = None
    expires_at: datetime | None = None
    lapsed: bool = False
    expired: bool = False
    earlier: list[Attempt] = []


class Claim(Struct):
    """The `token` of a claim that was won proves it, and is higher than every earlier one."""

    claimed: bool
    token: int | None
    task: Task

    def __bool__(self) -> bool:
        return self.claimed


class Claims(Struct, Page[Claim]):
    claims: list[Claim]


class Tasks(Struct, Page[Task]):
    tasks: list[Task]
    cursor: str | None = None


class Titles(Struct, Page[Any]):
    """Titles, or objects that have one, as they were given."""

    titles: list[Any]


class Pruned(Struct):
    removed: int


class Defaults(Struct):
    lease_ms: int
    ttl_ms: int | None
    max_attempts: int
    max_finished: int | None


class NamespaceStats(Struct, kw_only=True):
    """`pending` tasks are held now, and `waiting` callers wait for them. `claims` counts all wins."""

    namespace: str
    pending: int = 0
    lapsed: int = 0
    done: int = 0
    failed: int = 0
    expired: int = 0
    waiting: int = 0
    claims: int = 0
    oldest_at: datetime | None = None
    active_at: datetime | None = None
    defaults: Defaults


class TaskStats(Struct, Page[NamespaceStats]):
    namespaces: list[NamespaceStats]


class TaskEvent(Struct):
    number: int
    type: Literal["claimed", "done", "failed", "lapsed", "expired", "deleted", "cleared", "imported"]
    at: datetime
    namespace: str
    key: str | None = None
    title: str | None = None
    owner: str | None = None


class TaskEvents(Struct, Page[TaskEvent]):
    """`after` is for the next call. Events are `missed` in a restart, or by falling behind."""

    events: list[TaskEvent]
    after: int
    missed: bool = False


class DiaryRecord(Struct, kw_only=True, rename="camel", omit_defaults=True):
    title: str
    signature: str | None = None
    status: Status | None = None
    timestamp: Annotated[int, Meta(ge=0, le=10**14)]
    ttl_ms: Wait | None = None
    result: str | None = None
    fail_reason: str | None = None


class DiaryState(Struct, kw_only=True, rename="camel"):
    """A namespace in the shape of agent-diaries, the latest claim first."""

    last_run: Annotated[int, Meta(ge=0, le=10**14)] = 0
    seen_signatures: list[str] = []
    run_count: Count = 0
    history: list[DiaryRecord]


class Imported(Struct):
    """`kept` tasks were there already, and stay as they are."""

    imported: int
    kept: int


class OnTask(Request[Result]):
    """A task is known by its namespace and key. The key is by default the title, normalised."""

    title: Name = ""
    namespace: Id = DEFAULT_NAMESPACE
    key: Name | None = None


class Terms(Struct, kw_only=True):
    """What a claim asks for. What is not given comes from the namespace's defaults."""

    owner: Name | None = None
    lease_ms: Duration | None = None
    ttl_ms: Duration | None = None
    force: bool = False
    retry: bool = False
    attached: bool = False
    request_id: Id | None = None
    session: Id | None = None


@method("tasks.claim")
class ClaimTask(Terms, Request[Claim]):
    """Claim a task, unless it is held, done, or has failed too often. A refusal carries the task.

    `force` runs a finished task again, but takes none from its holder. `retry` is for work that was fixed:
    it takes a failed task, and counts its failures from zero. An `attached` claim is also freed when its
    connection closes. Repeating a `request_id` gives the same token.
    """

    title: Name = ""
    namespace: Id = DEFAULT_NAMESPACE
    key: Name | None = None


@method("tasks.claim_many")
class ClaimTasks(Terms, Request[Claims]):
    """Claim several tasks in one transaction, and answer for each. `keys`, if given, go with the titles."""

    titles: list[Name]
    namespace: Id = DEFAULT_NAMESPACE
    keys: list[Name] | None = None


@method("tasks.renew")
class RenewTask(OnTask[Task], kw_only=True):
    """Extend a claim's lease from now. `attached` ties it to this connection, as after a restart."""

    token: Count
    lease_ms: Duration | None = None
    attached: bool = False


@method("tasks.complete")
class CompleteTask(OnTask[Task], kw_only=True):
    """End a claim with its result. It is a `conflict` if the token is not the current one."""

    token: Count
    result: Any = None
    ttl_ms: Duration | None = None


@method("tasks.fail")
class FailTask(OnTask[Task], kw_only=True):
    """End a claim as failed. The task can be claimed again, up to its namespace's `max_attempts`."""

    token: Count
    reason: str | None = None
    result: Any = None


@method("tasks.set_result")
class SetTaskResult(OnTask[Task], kw_only=True):
    """Make a task done with this result, as a forced claim and its end in one step.

    It is a `conflict` while somebody holds the task. Without a `ttl_ms` here or in the namespace's defaults,
    the task keeps its own. Repeating a `request_id` changes nothing.
    """

    result: Any = None
    ttl_ms: Duration | None = None
    owner: Name | None = None
    request_id: Id | None = None
    session: Id | None = None


@method("tasks.get")
class GetTask(OnTask[Task]):
    """Return a task, also one that has lapsed or expired. An unknown one is `not_found`."""


@method("tasks.has")
class HasTask(OnTask[bool]):
    """Tell whether a task is held, done or failed. An unknown, lapsed or expired one is not."""


@method("tasks.result")
class GetTaskResult(OnTask[Any]):
    """Return a task's result, or null if it has none or that has expired.

    Until a forced run is done, this is the result from before it.
    """


@method("tasks.wait", slow=True)
class WaitForTask(OnTask[Task], kw_only=True):
    """Return a task once it has ended or its lease has lapsed, or else as it is after `wait_ms`."""

    wait_ms: Wait | None = None


@method("tasks.delete", repeatable=False)
class DeleteTask(OnTask[Deleted]):
    """Delete a task, also a running one, whose holder then cannot end it."""


@method("tasks.filter_new")
class FilterNew(Request[Titles]):
    """Keep those titles, or objects with a `title`, that could be claimed now. It claims nothing."""

    titles: list[Name | JsonObject]
    namespace: Id = DEFAULT_NAMESPACE
    keys: list[Name] | None = None


@method("tasks.list")
class ListTasks(Request[Tasks], kw_only=True):
    """List tasks, the latest change first: of one namespace, or of all.

    `query` is looked for in titles, results and reasons. `max_chars` leaves out longer results, and the
    earlier attempts.
    """

    namespace: Id | None = None
    status: Status | list[Status] | None = None
    owner: str | None = None
    session: str | None = None
    query: str | None = None
    since: Instant | None = None
    until: Instant | None = None
    include_expired: bool = False
    limit: Limit | None = None
    offset: Count = 0
    cursor: str | None = None
    max_chars: Count | None = None


@method("tasks.stats")
class GetTaskStats(Request[TaskStats]):
    """Count the tasks of one namespace, or of each."""

    namespace: Id | None = None


@method("tasks.prune", repeatable=False)
class PruneTasks(Request[Pruned]):
    """Delete expired tasks, and with `before` also those that finished or lapsed before then."""

    namespace: Id | None = None
    before: Instant | None = None


@method("tasks.clear", repeatable=False)
class ClearTasks(Request[Pruned]):
    """Delete all of a namespace's tasks, and reset its counters. Its defaults stay."""

    namespace: Id = DEFAULT_NAMESPACE


@method("tasks.configure")
class ConfigureTasks(Request[Defaults]):
    """Set a namespace's defaults, and return them. Null resets one.

    Beyond `max_finished`, the tasks that finished first are deleted. A running one never is.
    """

    namespace: Id = DEFAULT_NAMESPACE
    lease_ms: Duration | UnsetType | None = UNSET
    ttl_ms: Duration | UnsetType | None = UNSET
    max_attempts: Annotated[int, Meta(ge=1, le=2**53)] | UnsetType | None = UNSET
    max_finished: Annotated[int, Meta(ge=1, le=2**53)] | UnsetType | None = UNSET


@method("tasks.events", slow=True)
class GetTaskEvents(Request[TaskEvents], kw_only=True):
    """Return the events after a number, waiting up to `wait_ms` for the first. Without `after`, from now."""

    namespace: Id | None = None
    after: Count | None = None
    wait_ms: Wait | None = None


@method("tasks.export", slow=True)
class ExportTasks(Request[DiaryState]):
    """Return a namespace in the shape of agent-diaries' export."""

    namespace: Id = DEFAULT_NAMESPACE


@method("tasks.import", repeatable=False, slow=True)
class ImportTasks(Request[Imported]):
    """Import such an export. Tasks that are here already win, unless it is to `replace` the namespace."""

    state: DiaryState
    namespace: Id = DEFAULT_NAMESPACE
    replace: bool = False


def key_of(title: str) -> str:
    """A title without its case: a memory's topic, and a task's key in release 0.1.0 and agent-diaries."""
    return " ".join(title.lower().split())
