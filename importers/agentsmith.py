"""agentsmith's JSONL: one trace on each line."""

from collections.abc import Iterator

from smithd.formats import Format, NewSession, NewTrace, Record, Source, State
from smithd.model import JsonObject

from .fields import BadRecord, as_flag, convert_each, required_text
from .times import parse_time

_REQUIRED = ("id", "session_id", "role", "content", "created_at")


def detect(source: Source) -> bool:
    return any(all(key in line for key in _REQUIRED) for line in source.head)


def read(source: Source, state: State) -> Iterator[Record]:
    sessions: set[str] = set()

    def convert(line: JsonObject) -> list[Record]:
        trace = _trace(line)
        if trace.session in sessions:
            return [trace]
        sessions.add(trace.session)
        return [NewSession(id=trace.session), trace]

    return convert_each(source, convert)


def _trace(line: JsonObject) -> NewTrace:
    trace_id, session, role, content, created_at = (required_text(line, key) for key in _REQUIRED)
    for key in ("id", "session_id", "role"):
        if not line[key]:
            raise BadRecord(f"`{key}` is empty")
    time = parse_time(created_at)
    if time is None:
        raise BadRecord("`created_at` is not an RFC 3339 time")
    metadata = line.get("metadata")
    if metadata is not None and not isinstance(metadata, dict):
        raise BadRecord("`metadata` is not an object")
    return NewTrace(
        session=session,
        id=trace_id,
        role=role,
        content=content,
        created_at=time,
        metadata=metadata or None,
        success=as_flag(metadata.get("success")) if metadata else None,
    )


FORMAT = Format(name="agentsmith", title="agentsmith", detect=detect, read=read, appends=True)
