"""OpenCode's database, whose rows change in place. It holds credentials too, in tables that are not read."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import apsw

from smithd.errors import UnavailableError, ValidationError
from smithd.formats import Amendment, Record, Source, State
from smithd.formats.lines import parse_json
from smithd.model import JsonObject

from ..common.deletions import deleted_since
from ..common.fields import BadRecord, as_object, as_text, digest
from ..common.places import moved
from ..common.tables import TableReader
from ..common.tools import parsed_arguments
from .messages import Message, from_next_schema, session_of, traces_of

_SESSION_TABLES = ("session", "session_v2")
_MESSAGE_TABLES = ("message", "part", "session_message")
_SESSION_COLUMNS = "id parent_id directory title agent revert time_created"
# A session that is in both schemas has its messages twice, written at most this far apart.
_TWIN_MILLISECONDS = 1000


def databases(environment: Mapping[str, str], program: str) -> list[Path]:
    """Not their folder, which holds credentials."""
    folder = moved(environment, "XDG_DATA_HOME", ".local/share") / program
    named = environment.get(f"{program.upper()}_DB")
    return [
        folder / f"{program}.db",
        *sorted(folder.glob(f"{program}-*.db")),
        *([folder / named] if named else []),
    ]


def is_database(source: Source) -> bool:
    tables = source.tables
    return bool(tables & set(_SESSION_TABLES)) and (
        {"message", "part"} <= tables or "session_message" in tables
    )


def has_session(path: Path, id: str) -> bool:
    try:
        with Source(path).database() as db:
            return id in _sessions(db)
    except (apsw.Error, OSError, ValidationError) as error:
        raise UnavailableError(f"cannot read {path}: {error}") from error


def read_database(source: Source, state: State) -> Iterator[Record]:
    """The sessions that have changed.

    The state holds a watermark for each session rather than one time for all, so it holds good for a
    database that was replaced, and when the clock was set back.
    """
    with source.database() as db:
        sessions, changes = _sessions(db), _changes(source, db)
        known, marks = state.pop("sessions", {}), {}
        for id, info in sessions.items():
            mark = digest(repr((info, changes.get(id))))
            if known.get(id) == mark:
                marks[id] = mark
                continue
            try:
                session = session_of(info, sessions.get(info["parentID"], {}).get("parentID"))
            except BadRecord as error:
                source.skip(str(error))
                continue
            if traces := traces_of(source, session, _messages(source, db, id), info["revert"]):
                marks[id] = mark
                yield session
                yield from traces
            # The next prompt after an undo deletes what was undone.
            for gone in deleted_since(state, session.id or "", traces) if traces or id in known else ():
                yield Amendment(session=session.id or "", id=gone, other_branch=True)
        if marks:
            state["sessions"] = marks


def _sessions(db: apsw.Connection) -> dict[str, JsonObject]:
    """Each session in the shape that it has in an export, oldest first."""
    tables, sessions = TableReader(db), {}
    for table in _SESSION_TABLES:
        for row in tables.rows(table, _SESSION_COLUMNS, "ORDER BY time_created"):
            id = as_text(row["id"]) or ""
            sessions[id] = {
                "id": id,
                "parentID": as_text(row["parent_id"]),
                "directory": row["directory"] or "",
                "title": row["title"] or "",
                "agent": row["agent"] or "",
                "revert": as_object(parsed_arguments(row["revert"])),
                "time": {"created": row["time_created"]},
            }
    return sessions


def _changes(source: Source, db: apsw.Connection) -> dict[str, list[object]]:
    """For each session, numbers that move when one of its rows is added, changed or deleted."""
    changes: dict[str, list[object]] = {}
    for table in _MESSAGE_TABLES:
        if table in source.tables:
            # The remainder keeps the sum, a float, exact.
            query = f"SELECT session_id, count(*), total(time_updated % 1000000007) FROM {table} GROUP BY 1"
            for session, *numbers in db.execute(query):
                changes.setdefault(session, []).append(numbers)
    return changes


def _messages(source: Source, db: apsw.Connection, session: str) -> Iterator[Message]:
    newer_than = -1
    if "message" in source.tables:
        for info in _rows(source, db, "message", "session_id = ? ORDER BY time_created, id", session):
            yield info, _rows(source, db, "part", "message_id = ? ORDER BY id", info["id"])
        query = "SELECT coalesce(max(time_updated) + ?, -1) FROM message WHERE session_id = ?"
        newer_than = db.execute(query, (_TWIN_MILLISECONDS, session)).get
    if "session_message" in source.tables:
        condition = "session_id = ? AND time_created > ? ORDER BY seq"
        yield from map(from_next_schema, _rows(source, db, "session_message", condition, session, newer_than))


def _rows(
    source: Source, db: apsw.Connection, table: str, condition: str, *values: str | int
) -> list[JsonObject]:
    """The `data` of some rows, with the fields that are kept in columns put back."""
    kind = "type" if table == "session_message" else "NULL"
    query = f"SELECT id, {kind}, time_created, CAST(data AS BLOB) FROM {table} WHERE {condition}"
    found = []
    for id, type, created, data in db.execute(query, values):
        try:
            fields = parse_json(data or b"")
            if not isinstance(fields, dict):
                raise ValueError("it is not an object")
        except ValueError as error:
            source.skip(f"the data of {table} {id} cannot be read: {error}")
            continue
        if table != "part":
            fields.setdefault("time", {"created": created})
        found.append({"type": type, **fields, "id": id})
    return found
