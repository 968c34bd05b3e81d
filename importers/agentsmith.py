"""agentsmith's JSONL: one trace on each line."""

from collections.abc import Callable, Iterator
from datetime import datetime

from smithd.formats import Format, Guess, NewTrace, Record, Source, State
from smithd.model import JsonObject

from .common.fields import BadRecord, as_flag, required_text
from .common.logs import convert_each
from .common.messages import known_role
from .common.times import as_local, time_or_warning

_REQUIRED = ("id", "session_id", "role", "content", "created_at")
_PLAIN_ROLES = ("user", "human", "assistant", "ai", "bot", "gpt", "system", "tool")


def detect(source: Source) -> bool:
    return any(all(key in line for key in _REQUIRED) for line in source.head)


def read(source: Source, state: State) -> Iterator[Record]:
    sessions: set[str] = set()

    def convert(line: JsonObject) -> list[Record]:
        trace = trace_of(source, line, as_local)
        if trace.session in sessions:
            return [trace]
        sessions.add(trace.session)
        return [Guess(id=trace.session, name=trace.session), trace]

    return convert_each(source, convert)


def trace_of(source: Source, line: JsonObject, zoned: Callable[[datetime], datetime]) -> NewTrace:
    """`zoned` gives a time its zone, if it has none."""
    trace_id, session, role, content = (required_text(line, key) for key in _REQUIRED[:-1])
    for key in ("id", "session_id", "role"):
        if not line[key]:
            raise BadRecord(f"`{key}` is empty")
    if line.get("created_at") is None:
        raise BadRecord("`created_at` is missing")
    metadata = line.get("metadata")
    if metadata is not None and not isinstance(metadata, dict):
        raise BadRecord("`metadata` is not an object")
    time = time_or_warning(source, "created_at", line["created_at"])
    if time is None:
        metadata = {"created_at": line["created_at"]} | (metadata or {})
    return NewTrace(
        session=session,
        id=trace_id,
        role=_role(role),
        content=content,
        created_at=time and zoned(time),
        metadata=metadata or None,
        success=as_flag(metadata.get("success")) if metadata else None,
    )


def _role(name: str) -> str:
    """agentsmith's roles are free text, so only plain spellings of the four usual ones are changed."""
    return (known_role(name) or name) if name.strip().lower() in _PLAIN_ROLES else name


FORMAT = Format(
    name="agentsmith", title="agentsmith", detect=detect, read=read, appends=True, forks_repeat=True
)
