"""Hermes's database. A session's parent has delegated to it, was branched, or was compacted into it."""

from collections.abc import Iterator

from smithd.formats import NewSession, Record, Source, State, Usage
from smithd.model import JsonObject

from ..common.deletions import dropped
from ..common.fields import as_count, as_object, as_text, digest
from ..common.tables import TableReader
from ..common.times import parse_time
from ..common.tools import parsed_arguments
from ..common.turns import mark_summed
from .conversation import Conversation, Original

# Of a session's last traces, to tell those that a retry deletes.
_REMEMBERED = 500
_TOKENS = "input_tokens output_tokens cache_read_tokens cache_write_tokens"
_SESSION = "id source title model model_config parent_session_id started_at end_reason cwd git_branch"
_MESSAGE = (
    "role content timestamp tool_calls tool_call_id reasoning reasoning_content codex_message_items"
    " observed active compacted"
)


def is_database(source: Source) -> bool:
    if not {"sessions", "messages"} <= source.tables:
        return False
    with source.database() as db:
        tables = TableReader(db)
        return "tool_calls" in tables.columns("messages") and {"source", "started_at"} <= tables.columns(
            "sessions"
        )


def read_database(source: Source, state: State) -> Iterator[Record]:
    """The sessions that have changed."""
    with source.database() as db:
        tables = TableReader(db)
        reader = _Reader(source, tables)
        active = "total(active)" if "active" in tables.columns("messages") else "0"
        query = f"SELECT session_id, count(*), max(id), {active} FROM messages GROUP BY 1"
        changes = {id: numbers for id, *numbers in db.execute(query)}
        # Titles and summaries are paid for apart from the session's totals.
        tasks: dict[str, list[JsonObject]] = {}
        for row in tables.rows("session_model_usage", f"session_id task {_TOKENS}"):
            tasks.setdefault(row["session_id"], []).extend([row] if row["task"] else [])
        known, state["sessions"] = state.get("sessions", {}), {}
        for id, row in reader.sessions.items():
            mark = digest(repr((row, changes.get(id), tasks.get(id))))
            if known.get(id) != mark:
                yield from reader.records(row, [row, *tasks.get(id, [])], state)
            state["sessions"][id] = mark


class _Reader:
    def __init__(self, source: Source, tables: TableReader) -> None:
        self._source = source
        self._tables = tables
        rows = tables.rows("sessions", f"{_SESSION} {_TOKENS}", "ORDER BY started_at")
        self.sessions = {row["id"]: row for row in rows if as_text(row["id"])}
        self._parents = {row["parent_session_id"] for row in self.sessions.values()}
        # What each parent has said, for its children to compare with.
        self._originals: dict[str, list[Original]] = {}

    def records(self, row: JsonObject, costs: list[JsonObject], state: State) -> Iterator[Record]:
        lineage = self._lineage(row)
        for earlier in reversed(lineage[1:]):
            if earlier["id"] not in self._originals and self._copies_parent(row):
                self._conversation(earlier)
        conversation = self._conversation(row)
        if not (traces := conversation.traces):
            return
        usage = Usage(*(sum(as_count(cost[key]) for cost in costs) for key in _TOKENS.split()))
        if usage != Usage():  # Messages have no counts of their own.
            bearer = next((trace for trace in traces if trace.role == "assistant"), traces[0])
            bearer.usage = usage
            mark_summed(bearer)
        delegator = self._delegator(row)
        yield NewSession(
            id=conversation.session,
            parent=delegator["id"] if delegator else None,
            title=as_text(row["title"]),
            cwd=next(filter(as_text, (each["cwd"] for each in lineage)), None),
            branch=as_text(row["git_branch"]),
            created_at=parse_time(row["started_at"]),
        )
        yield from conversation.inherited.values()
        yield from traces
        yield from dropped(state, row["id"], traces, recounted=True, most=_REMEMBERED)

    def _conversation(self, row: JsonObject) -> Conversation:
        is_subagent = bool(self._delegator(row)) or row["source"] == "subagent"
        conversation = Conversation(row["id"], as_text(row["model"]), is_subagent)
        if self._copies_parent(row):
            conversation.follow(self._originals.get(row["parent_session_id"], []))
        messages = self._tables.rows("messages", _MESSAGE, "WHERE session_id = ? ORDER BY id", row["id"])
        conversation.read(self._source, list(messages))
        if row["id"] in self._parents:
            self._originals[row["id"]] = conversation.originals
        return conversation

    def _lineage(self, row: JsonObject) -> list[JsonObject]:
        """The session, its parent, and so on."""
        found = {row["id"]: row}
        while (row := self.sessions.get(row["parent_session_id"], {})) and row["id"] not in found:
            found[row["id"]] = row
        return list(found.values())

    def _delegator(self, row: JsonObject) -> JsonObject | None:
        parent = row["parent_session_id"] if row["source"] == "subagent" else None
        return self.sessions.get(as_text(_settings(row).get("_delegate_from")) or parent)

    def _copies_parent(self, row: JsonObject) -> bool:
        parent = self.sessions.get(row["parent_session_id"])
        if parent is None or parent is self._delegator(row):
            return False
        return "_branched_from" in _settings(row) or parent["end_reason"] in ("branched", "compression")


def _settings(row: JsonObject) -> JsonObject:
    return as_object(parsed_arguments(row["model_config"]))
