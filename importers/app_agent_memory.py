"""app-agent-memory's saved state: `{"memories": [[id, entry], ...], "timestamp": ms}`."""

import math
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from smithd.formats import Format, Record, Source, State
from smithd.formats.lines import parse_json
from smithd.model import Count, Id, JsonObject
from smithd.protocol.memory import Episode, Fact, Memory, Observation, Outcome, Step, Text, Working

from .common.fields import as_list, as_object

# Its key in the browser's storage, where the state is one string.
_STORAGE_KEY = "app-agent-memory"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_TAG_LENGTH = 1024

# From 1973 to 9999. A smaller number would be seconds, or no time at all.
_Milliseconds = Annotated[float, Meta(ge=1e11, le=253_402_300_799_000)]


class _Observation(Struct):
    timestamp: _Milliseconds | None = None
    type: str = "state"
    data: Any = None
    importance: float | None = 0.5


class _Action(Struct):
    type: Text
    timestamp: _Milliseconds | None = None
    parameters: Any = None
    result: Any = None
    success: bool = True


class _Working(Struct, tag="working", rename="camel"):
    current_task: str | None = None
    current_goal: str | None = None
    recent_observations: list[_Observation] = []
    recent_actions: list[_Action] = []
    context: JsonObject = {}
    temporary_state: JsonObject = {}


class _Episodic(Struct, tag="episodic", rename="camel"):
    task: str
    outcome: Outcome
    actions: list[_Action] = []
    lessons: list[str] = []
    duration: Annotated[float, Meta(le=2**53)] = 0
    context: JsonObject = {}
    related_memories: list[str] = []


class _Semantic(Struct, tag="semantic"):
    """Its `contradictions` are left out: smith finds those itself, and in both directions."""

    fact: Text
    confidence: float | None
    source: str | None = None
    evidence: list[str] = []
    conditions: list[str] = []


class _Entry(Struct, rename="camel"):
    id: Id
    timestamp: _Milliseconds
    content: _Working | _Episodic | _Semantic
    last_accessed: _Milliseconds | None = None
    access_count: Count = 0
    importance: float | None = 0.5
    tags: list[str] = []
    expires_at: _Milliseconds | None = None


def detect(source: Source) -> bool:
    return any(
        _STORAGE_KEY in record
        or (record.get("memories") == [] and "timestamp" in record)
        or any("content" in _entry_of(pair) for pair in as_list(record.get("memories")))
        for record in source.head
    )


def read(source: Source, state: State) -> Iterator[Record]:
    said_in: Counter[float] = Counter()
    for record in source.records(exact=True):
        for number, pair in enumerate(_pairs(source, record), 1):
            try:
                entry = msgspec.convert(_entry_of(pair), _Entry, strict=False)
            except msgspec.ValidationError as error:
                cause = str(error).replace("`$.", "`") if _entry_of(pair) else "it is no `[id, entry]`"
                source.skip(f"memory {number}: {cause}")
                continue
            memory = _Conversion(source, number).memory(entry)
            if isinstance(memory, Fact):
                # Of the facts of one millisecond, the later in the file was said later.
                memory.stated_at += timedelta(microseconds=said_in[entry.timestamp])
                said_in[entry.timestamp] += 1
            yield memory


def _pairs(source: Source, record: JsonObject) -> list[Any]:
    saved = record.get(_STORAGE_KEY, record)
    try:
        pairs = as_object(parse_json(saved, exact=True) if isinstance(saved, str) else saved).get("memories")
    except ValueError as error:
        source.skip(f"`{_STORAGE_KEY}` is not JSON: {error}")
        return []
    if not isinstance(pairs, list):
        source.skip("`memories` is missing, or no list")
    return as_list(pairs)


def _entry_of(pair: Any) -> JsonObject:
    """The entry, with the id and the type where it lacks its own copy of them."""
    match pair:
        case [str(id), {"content": dict(content)} as entry]:
            return {"id": id, **entry, "content": {"type": entry.get("type"), **content}}
        case [str(id), dict(entry)]:
            return {"id": id, **entry}
    return {}


def _time(milliseconds: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def _optional_time(milliseconds: float | None) -> datetime | None:
    return None if milliseconds is None else _time(milliseconds)


def _steps(actions: list[_Action]) -> list[Step]:
    return [Step(a.type, a.parameters, a.result, a.success, _optional_time(a.timestamp)) for a in actions]


class _Conversion:
    """Of one entry. It warns of what it has to bring within smith's bounds."""

    def __init__(self, source: Source, number: int) -> None:
        self._source = source
        self._number = number

    def memory(self, entry: _Entry) -> Memory:
        content, time = entry.content, _time(entry.timestamp)
        common: dict[str, Any] = {
            "id": entry.id,
            "text": content.fact if isinstance(content, _Semantic) else "",
            "importance": self._share("importance", entry.importance),
            "tags": self._tags(entry.tags),
            "created_at": time,
            "updated_at": time,
            "accessed_at": _optional_time(entry.last_accessed),
            "access_count": entry.access_count,
            "expires_at": _optional_time(entry.expires_at),
        }
        if isinstance(content, _Working):
            return self._working(content, common)
        if isinstance(content, _Episodic):
            related = {"relatedMemories": content.related_memories} if content.related_memories else {}
            return Episode(
                **common,
                task=content.task,
                outcome=content.outcome,
                context=related | content.context,
                lessons=content.lessons,
                actions=_steps(content.actions),
                action_count=len(content.actions),
                duration_ms=max(round(content.duration), 0),
            )
        return Fact(
            **common,
            confidence=self._share("confidence", content.confidence),
            source=content.source,
            evidence=[*content.evidence, *(f"Condition: {each}" for each in content.conditions)],
            stated_at=time,
        )

    def _working(self, content: _Working, common: dict[str, Any]) -> Working:
        observations = [
            Observation(o.data, o.type, self._share("importance", o.importance), _optional_time(o.timestamp))
            for o in content.recent_observations
        ]
        working = Working(
            **common,
            task=content.current_task or content.current_goal or "unnamed task",
            goal=content.current_goal or None,
            context=content.context,
            state=content.temporary_state,
            observations=observations,
            actions=_steps(content.recent_actions),
            action_count=len(content.recent_actions),
        )
        # It is changed in place, and has no time of its last change.
        noted = [each.created_at for each in working.observations] + [a.created_at for a in working.actions]
        working.updated_at = max(filter(None, [working.created_at, working.accessed_at, *noted]))
        return working

    def _share(self, name: str, value: float | None) -> float:
        # JavaScript saves NaN as null.
        if value is None or math.isnan(value):
            self._source.warn(f"memory {self._number}: `{name}` is no number, and counts as 0.5")
            return 0.5
        if 0 <= value <= 1:
            return value
        share = float(value > 1)
        self._source.warn(f"memory {self._number}: `{name}` is {value:g}, and counts as {share:g}")
        return share

    def _tags(self, given: list[str]) -> list[str]:
        tags = list(dict.fromkeys(filter(None, given)))
        kept = [tag[:_MAX_TAG_LENGTH] for tag in tags]
        if kept != tags:
            self._source.warn(f"memory {self._number}: a tag is cut to {_MAX_TAG_LENGTH:,} characters")
        return kept


FORMAT = Format(name="app-agent-memory", title="app-agent-memory", detect=detect, read=read)
