"""Goose's database. A compaction writes a session's rows again, and an edit deletes those after it."""

from collections.abc import Iterator

from smithd.formats import Amendment, NewSession, Record, Source, State, Usage
from smithd.formats.lines import parse_json
from smithd.model import JsonObject

from ..common.deletions import deleted_since
from ..common.fields import as_text, digest
from ..common.tables import TableReader
from .messages import TOTALS, traces_of
from .sessions import session_of

_SESSION = "id name description working_dir session_type parent_session_id created_at updated_at"
_MESSAGE = "id message_id role created_timestamp content_json metadata_json"
_IN_ORDER = "WHERE session_id = ? ORDER BY created_timestamp, id"


def is_database(source: Source) -> bool:
    if not {"sessions", "messages"} <= source.tables:
        return False
    with source.database() as db:
        return {"content_json", "created_timestamp"} <= TableReader(db).columns("messages")


def read_database(source: Source, state: State) -> Iterator[Record]:
    """The sessions that have changed."""
    with source.database() as db:
        tables = TableReader(db)
        rows = tables.rows(
            "sessions", " ".join([_SESSION, "model_config_json", *TOTALS]), "ORDER BY updated_at"
        )
        sessions = {row["id"]: row for row in rows if as_text(row["id"])}
        query = "SELECT session_id, count(*), max(id) FROM messages GROUP BY 1"
        changes = {id: numbers for id, *numbers in db.execute(query)}
        known, state["sessions"] = state.get("sessions", {}), {}
        for id, row in sessions.items():
            mark, (known_mark, first) = digest(repr((row, changes.get(id)))), known.get(id, (None, None))
            state["sessions"][id] = [mark, first]
            if mark == known_mark:
                continue
            session = _session(tables, row)
            if row["session_type"] == "sub_agent" and (parent := sessions.get(row["parent_session_id"])):
                session.parent = _session(tables, parent).id
                session.id = f"{session.parent}/{session.id}"
            if not (traces := traces_of(source, session, row, list(_messages(source, tables, id)))):
                continue
            state["sessions"][id] = [mark, traces[0].id]
            yield session
            yield from traces
            # `/clear` deletes the beginning too, and takes nothing back.
            was_edited = first == traces[0].id or None
            for gone in deleted_since(state, traces[0].session, traces):
                # The session's totals still hold their tokens, which another reply now carries.
                yield Amendment(session=traces[0].session, id=gone, usage=Usage(), other_branch=was_edited)


def _session(tables: TableReader, row: JsonObject) -> NewSession:
    first = tables.row("messages", "created_timestamp", _IN_ORDER, row["id"])
    return session_of(row, first.get("created_timestamp"))


def _messages(source: Source, tables: TableReader, session: str) -> Iterator[JsonObject]:
    """In the shape that they have in a file."""
    for row in tables.rows("messages", _MESSAGE, _IN_ORDER, session):
        try:
            content = parse_json(str(row["content_json"]))
            metadata = parse_json(as_text(row["metadata_json"]) or "{}")
        except ValueError as error:
            source.skip(f"the message {row['id']} is not JSON: {error}")
            continue
        yield {
            "id": row["message_id"],
            "role": row["role"],
            "created": row["created_timestamp"],
            "content": content,
            "metadata": metadata,
        }
