"""An agent's database, with a row for each entry. It holds credentials too, in tables that are not read."""

from collections.abc import Iterator

import apsw
import zstandard

from smithd.formats import NewTrace, Record, Source, State
from smithd.formats.lines import parse_json
from smithd.model import JsonObject

from ..common.branches import Convert, read_branching
from ..common.fields import as_text, digest
from ..common.pi_entries import link
from ..common.tables import TableReader
from .reader import Chat, Reader

_WINDOW_COLUMNS = "session_id session_key previous_session_id spawned_by display_name transcript_updated_at"
# OpenClaw packs no larger entry.
_MAX_PACKED_BYTES = 4 << 20


def is_database(source: Source) -> bool:
    return "transcript_events" in source.tables


def read_database(source: Source, state: State) -> Iterator[Record]:
    """The sessions that have changed. The state holds a mark for each."""
    source.decline_copy()  # Its packed entries could be neither masked nor read.
    with source.database() as db:
        known, marks = state.pop("sessions", {}), {}
        for window, chat, progress in _sessions(db):
            marks[window] = digest(repr((chat, progress)))
            if known.get(window) != marks[window]:
                yield from _read_session(source, db, window, chat)
        state["sessions"] = marks


def _sessions(db: apsw.Connection) -> Iterator[tuple[str, Chat, object]]:
    """The id under which each session's entries lie, its chat, and numbers that move when they change.

    A rewind copies them all to a new id. To the person it is the same session, so it keeps its first id.
    """
    tables = TableReader(db)
    windows = {row["session_id"]: row for row in tables.rows("session_windows", _WINDOW_COLUMNS)}
    columns = "session_key current_session_id label display_name fork_source_session_id"
    nodes = {row["session_key"]: row for row in tables.rows("session_nodes", columns)}
    query = "SELECT session_id, count(*), max(seq) FROM transcript_events GROUP BY 1 ORDER BY min(rowid)"
    sizes = {id: size for id, *size in db.execute(query)}
    first, replaced = {}, set()
    for id in sizes:
        before = windows.get(id, {}).get("previous_session_id") or ""
        first[id] = id
        if before in first and before != id and _opening(db, before) == _opening(db, id):
            first[id] = first[before]
            replaced.add(before)
    # By key, its session so far: a subagent's parent is the one of its own time.
    latest: dict[str | None, str] = {}
    for id in sizes:
        window = windows.get(id, {})
        latest[window.get("session_key") or id] = first[id]
        if id in replaced:
            continue
        node = nodes.get(window.get("session_key"), {})
        names = node if node.get("current_session_id") == id else window
        title = as_text(names.get("label") or names.get("display_name"))
        key, origin = as_text(window.get("session_key")), names.get("fork_source_session_id")
        chat = Chat(first[id], key, title, latest.get(window.get("spawned_by")), first.get(origin, origin))
        yield id, chat, (sizes[id], window.get("transcript_updated_at"))


def _rows(db: apsw.Connection, window: str, limit: str = "") -> apsw.Cursor:
    packed = "event_zstd" if "event_zstd" in TableReader(db).columns("transcript_events") else "NULL"
    columns = f"seq, CAST(event_json AS BLOB), {packed}"
    return db.execute(
        f"SELECT {columns} FROM transcript_events WHERE session_id = ? ORDER BY seq {limit}", (window,)
    )


def _opening(db: apsw.Connection, window: str) -> list[object]:
    """The entry after the header."""
    return [row[1:] for row in _rows(db, window, "LIMIT 1 OFFSET 1")]


def _read_session(source: Source, db: apsw.Connection, window: str, chat: Chat) -> list[Record]:
    def each(source: Source, state: State, convert: Convert) -> Iterator[Record]:
        for seq, plain, packed in _rows(db, window):
            try:
                yield from convert(_entry(plain, packed))
            except (RecursionError, TypeError, ValueError, zstandard.ZstdError) as error:
                source.skip(f"entry {seq} of session {window} cannot be read: {error}")

    def converter(source: Source, state: State) -> Convert:
        return Reader(source, state, lambda _: chat).convert

    records = list(read_branching(source, {}, converter, link, each))
    return records if any(isinstance(record, NewTrace) for record in records) else []


def _entry(plain: bytes | None, packed: bytes) -> JsonObject:
    data = plain or zstandard.ZstdDecompressor().stream_reader(packed).read(_MAX_PACKED_BYTES)
    if not isinstance(entry := parse_json(data), dict):
        raise ValueError("it is not an object")
    return entry
