"""Working memory, episodes and facts."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from smithd.model import Count, Id, Instant, JsonObject
from smithd.protocol.recall import TraceName
from smithd.protocol.request import Limit, Page, Request, Result, method
from smithd.protocol.sessions import Deleted

MemoryType = Literal["working", "episodic", "semantic"]
# In a request, `episode` and `fact` are other names for the last two.
TypeName = Literal["working", "episodic", "semantic", "episode", "fact"]
Outcome = Literal["success", "failure", "partial"]
Share = Annotated[float, Meta(ge=0, le=1)]
Text = Annotated[str, Meta(pattern=r"\S")]
Tags = Annotated[list[Id], Meta(max_length=100)]
Evidence = list[str | TraceName]
Key = Annotated[str, Meta(pattern=r"\S", max_length=200)]


class Observation(Struct, forbid_unknown_fields=True):
    data: Any
    type: str = "state"
    importance: Share = 0.5
    created_at: Instant | None = None


class Step(Struct, forbid_unknown_fields=True):
    """An action that an agent took."""

    type: Text
    parameters: Any = None
    result: Any = None
    success: bool = True
    created_at: Instant | None = None


class Remembered(Struct, kw_only=True, tag_field="type"):
    """What all memories have. One with no `agent` or no `project` holds for all of them."""

    id: Id
    text: str
    user: str | None = None
    agent: str | None = None
    project: str | None = None
    importance: Share = 0.5
    tags: list[Id] = []
    created_at: Instant
    updated_at: Instant
    accessed_at: Instant | None = None
    access_count: Count = 0
    expires_at: Instant | None = None

    @property
    def type(self) -> MemoryType:
        tag: Any = self.__struct_config__.tag
        return tag  # type: ignore[no-any-return]


class Working(Remembered, kw_only=True, tag="working"):
    """A task in hand.

    The reply to a write has only its latest observations and actions, and `omitted` counts the others.
    `task_digest` tells apart tasks whose names differ only in a masked secret.
    """

    task: str
    task_digest: str | None = None
    goal: str | None = None
    context: JsonObject = {}
    state: JsonObject = {}
    observations: list[Observation] = []
    actions: list[Step] = []
    omitted: Count = 0
    action_count: Count = 0
    # Those that cannot be drawn from its actions.
    earlier_lessons: list[str] = []
    idle_ms: Count | None = None


class Episode(Remembered, kw_only=True, tag="episodic"):
    """A task that has ended. `idle` means that nobody said how: its working memory was left alone.

    An idle one with a `started_at` is paused, and the next write to its task makes it working memory again.
    """

    task: str
    task_digest: str | None = None
    outcome: Outcome
    goal: str | None = None
    context: JsonObject = {}
    state: JsonObject = {}
    lessons: list[str] = []
    observations: list[Observation] = []
    actions: list[Step] = []
    omitted: Count = 0
    action_count: Count = 0
    started_at: Instant | None = None
    duration_ms: Count = 0
    idle: bool = False
    idle_ms: Count | None = None


class Fact(Remembered, kw_only=True, tag="semantic"):
    """`contradicts` are the ids of facts that cannot be true with it. `superseded_by` is the one that leads.

    `supersedes` are those that a caller has replaced with it. It was last said at `stated_at`.
    `facts.add` explains `key`, `pinned` and `shared`.
    """

    confidence: Share
    source: str | None = None
    evidence: Evidence = []
    times_stated: Count = 1
    stated_at: Instant
    contradicts: list[str] = []
    supersedes: list[str] = []
    superseded_by: str | None = None
    key: str | None = None
    pinned: bool = False
    shared: bool = False


Memory = Working | Episode | Fact


class Memories(Struct, Page[Memory]):
    memories: list[Memory]
    cursor: str | None = None


class MemoryHit(Struct):
    id: str
    type: MemoryType
    text: str
    score: float
    reason: str
    memory: Memory


class MemoryHits(Struct, Page[MemoryHit]):
    """`warning` says why meaning was left out, if it is turned on and could not be used."""

    hits: list[MemoryHit]
    warning: str | None = None


class Context(Struct, Page[MemoryHit]):
    """`text` is ready for a prompt, and empty when nothing matches."""

    hits: list[MemoryHit]
    text: str
    warning: str | None = None


class TypeStats(Struct):
    count: int
    average_importance: float
    bytes: int


class Accessed(Struct):
    id: str
    access_count: int


class MemoryStats(Struct):
    """`consolidated` and `evicted` count, for the whole store, the episodes made and the memories evicted."""

    types: dict[MemoryType, TypeStats]
    superseded: int
    most_accessed: list[Accessed]
    consolidated: int
    consolidated_at: datetime | None
    evicted: int


class Cleared(Struct):
    deleted: int


class Owned(Request[Result], kw_only=True):
    """Whose memory it is, and where it holds."""

    user: Id | None = None
    agent: Id | None = None
    project: Id | None = None


class Chosen(Owned[Result], kw_only=True):
    """Filters. `since` and `until` are about a memory's creation."""

    type: TypeName | list[TypeName] | None = None
    since: Instant | None = None
    until: Instant | None = None
    min_importance: Share = 0


class Sought(Chosen[Result], kw_only=True):
    """Filters for reading. An empty `user` stands for what belongs to no user."""

    user: str | None = None


@method("working.update")
class UpdateWorking(Owned[Working]):
    """Set the given fields of an agent's working memory for a task, which this begins if need be.

    After `idle_ms` without a write it is paused as an episode, until the next one.
    """

    task: Text
    goal: str | UnsetType | None = UNSET
    context: JsonObject | UnsetType = UNSET
    state: JsonObject | UnsetType = UNSET
    importance: Share | UnsetType = UNSET
    tags: Tags | UnsetType = UNSET
    expires_at: Instant | UnsetType | None = UNSET
    idle_ms: Annotated[int, Meta(ge=1, le=10**12)] | UnsetType | None = UNSET


@method("working.get")
class GetWorking(Owned[Working]):
    """Return an agent's working memory for a task, whole, also while it is paused."""

    task: Text


@method("working.observe", repeatable=False)
class Observe(Owned[Working]):
    """Note what the agent has seen, such as of the `type` dom, state, user or system."""

    task: Text
    data: Any
    type: Id = "state"
    importance: Share = 0.5


@method("working.act", repeatable=False)
class Act(Owned[Working]):
    """Note what the agent has done, and how that went."""

    task: Text
    type: Text
    parameters: Any = None
    result: Any = None
    success: bool = True


@method("working.finish", repeatable=False)
class Finish(Owned[Episode]):
    """Turn a working memory into an episode, which keeps all of it."""

    task: Text
    outcome: Outcome
    lessons: list[Text] = []


@method("episodes.add", repeatable=False)
class AddEpisode(Owned[Episode]):
    """Store an episode whole. Lessons are drawn from its actions too."""

    task: Text
    outcome: Outcome
    lessons: list[Text] = []
    goal: str | None = None
    context: JsonObject = {}
    observations: list[Observation] = []
    actions: list[Step] = []
    duration_ms: Count = 0
    importance: Share | None = None
    tags: Tags = []
    expires_at: Instant | None = None


@method("facts.add", repeatable=False)
class AddFact(Owned[Fact]):
    """Store a fact, or strengthen it if it is known. It leads over those that it contradicts or `supersedes`.

    Evidence is text, or a trace's `session` and `id`. `importance` follows the confidence unless it is given.

    A `key` has one value, so a fact with it supersedes the others with it. A `pinned` fact is part of its
    user's profile. A `shared` one has no user, and is recalled for all. A key's new value keeps both marks,
    unless they are given.
    """

    text: Text
    confidence: Share = 0.8
    source: str | None = None
    evidence: Evidence | str = []
    tags: Tags = []
    importance: Share | None = None
    expires_at: Instant | None = None
    supersedes: list[Id] = []
    key: Key | None = None
    pinned: bool | None = None
    shared: bool | None = None


@method("memory.get")
class GetMemory(Request[Memory]):
    """Return a memory, and count that as a use."""

    id: Id


@method("memory.update")
class UpdateMemory(Request[Memory]):
    """Set the fields that are given.

    `text`, `confidence`, `source`, `evidence`, `supersedes`, `pinned` and `shared` are a fact's.
    `outcome` and `lessons` are an episode's.
    """

    id: Id
    importance: Share | UnsetType = UNSET
    tags: Tags | UnsetType = UNSET
    expires_at: Instant | UnsetType | None = UNSET
    text: Text | UnsetType = UNSET
    confidence: Share | UnsetType = UNSET
    source: str | UnsetType | None = UNSET
    evidence: Evidence | UnsetType = UNSET
    supersedes: list[Id] | UnsetType = UNSET
    outcome: Outcome | UnsetType = UNSET
    lessons: list[Text] | UnsetType = UNSET
    pinned: bool | UnsetType = UNSET
    shared: bool | UnsetType = UNSET


@method("memory.delete", repeatable=False)
class DeleteMemory(Request[Deleted]):
    """Delete a memory. A fact that it had superseded leads again."""

    id: Id


@method("memory.clear", repeatable=False)
class ClearMemory(Chosen[Cleared]):
    """Delete the memories that the filters select. With no filter, that is all of them."""


@method("memory.list")
class ListMemory(Sought[Memories]):
    """List memories that have all of the `tags`, newest first. An `agent` or `project` must be their own."""

    tags: Tags = []
    current_only: bool = False
    limit: Limit | None = None
    cursor: str | None = None
    id_prefix: Id | None = None
    key: Key | None = None
    pinned: bool | None = None


@method("memory.search")
class SearchMemory(Sought[MemoryHits]):
    """Find the memories that match the query or the `tags`, best first. With neither, the most valuable.

    `current_only` leaves out superseded facts.
    """

    query: str = ""
    tags: Tags = []
    current_only: bool = False
    min_score: Share = 0
    limit: Limit = 10


@method("memory.context")
class GetContext(Sought[Context]):
    """Find the current memories that bear on a text, as a record of at most `budget` characters for a prompt.

    It counts as a use of each.
    """

    query: str
    tags: Tags = []
    limit: Limit = 5
    budget: Count = 4000


@method("memory.stats")
class GetMemoryStats(Owned[MemoryStats]):
    """Count the memories, and tell which are used most."""
