"""agentsmith's database: the same traces as in its JSONL, and the sessions' summaries."""

from collections.abc import Iterator

from smithd.formats import Format, Guess, NewTrace, Record, Source, State
from smithd.formats.lines import parse_json
from smithd.model import JsonObject

from .agentsmith import trace_of
from .common.fields import BadRecord, as_text, digest
from .common.tables import TableReader
from .common.times import as_utc

_SOURCE = "agentsmith"
_TRACE_COLUMNS = "id session_id role content metadata created_at"


def detect(source: Source) -> bool:
    if not source.tables >= {"sessions", "traces"}:
        return False
    with source.database() as db:
        return TableReader(db).columns("traces") >= {*_TRACE_COLUMNS.split(), "embedding"}


def read(source: Source, state: State) -> Iterator[Record]:
    with source.database() as db:
        tables = TableReader(db)
        read_before = tables.advance("traces", state)
        sessions: set[str] = set()
        for row in tables.rows("traces", _TRACE_COLUMNS, "WHERE rowid > ? ORDER BY rowid", read_before):
            try:
                trace = _trace_of_row(source, row)
            except BadRecord as error:
                source.skip(f"the trace {row['id']}: {error}")
                continue
            if trace.session not in sessions:
                sessions.add(trace.session)
                yield Guess(id=trace.session, name=trace.session, source=_SOURCE)
            yield trace
        yield from _changed_summaries(tables, state)


def _trace_of_row(source: Source, row: JsonObject) -> NewTrace:
    try:
        metadata = parse_json(as_text(row["metadata"]) or "{}")
    except ValueError:
        raise BadRecord("`metadata` is not JSON") from None
    return trace_of(source, row | {"metadata": metadata}, as_utc)


def _changed_summaries(tables: TableReader, state: State) -> Iterator[Guess]:
    """A summary is rewritten in place, so the state has a digest of each."""
    before, state["summaries"] = set(state.get("summaries", ())), []
    summarised = "WHERE summary != '' AND EXISTS (SELECT 1 FROM traces WHERE session_id = sessions.id)"
    for row in tables.rows("sessions", "id summary", summarised):
        state["summaries"].append(key := digest(f"{row['id']} {row['summary']}"))
        if key not in before:
            yield Guess(id=row["id"], name=row["id"], source=_SOURCE, summary=as_text(row["summary"]))


FORMAT = Format(
    name="agentsmith-db", title="agentsmith", detect=detect, read=read, remembers=True, forks_repeat=True
)
