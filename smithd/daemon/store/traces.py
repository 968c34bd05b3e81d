"""Traces: their SQL and their methods."""

import uuid
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

import apsw
from msgspec import UNSET
from msgspec.structs import asdict, astuple

from smithd.daemon.store import entries, fingerprints, forks, outputs, sessions
from smithd.daemon.store.entries import Entry, Prepared, Stored
from smithd.daemon.store.handlers import reads, writes
from smithd.daemon.store.hiding import hidden
from smithd.daemon.store.kept import forgetting
from smithd.daemon.store.values import (
    AMONG,
    Column,
    Where,
    checked_limit,
    from_cursor,
    from_json,
    from_micros,
    now_micros,
    to_cursor,
    to_json,
    to_micros,
)
from smithd.daemon.store.writer import Transaction
from smithd.errors import ConflictError, NotFoundError, ValidationError
from smithd.formats.actions import action_of
from smithd.formats.blocks import text_of
from smithd.masking import Masker
from smithd.model import Content, NewTrace, Trace, Usage
from smithd.protocol.traces import (
    Added,
    AddTrace,
    AddTraces,
    GetTrace,
    ListTraces,
    Traces,
    TracesAround,
    UpdateTrace,
)

# A page ends early after this much text, and has a cursor.
MAX_PAGE_CHARACTERS = 64_000_000
# Its place in a row, from the end.
_METADATA = Entry.__struct_fields__.index("metadata") - len(Entry.__struct_fields__)

_SELECT = f"SELECT position, {entries.COLUMNS} FROM entries WHERE session = ? AND position IS NOT NULL"


def to_entry(trace: NewTrace, id: str, created_at: int, masker: Masker) -> Entry:
    entry = _unmasked_entry(trace, id, created_at)
    if masker.suspects(f"{entry.content} {entry.command} {entry.paths} {entry.metadata} {entry.parts}"):
        safe = _masked(trace, masker)
        if safe != trace:
            if trace.mask:
                return _unmasked_entry(safe, id, created_at)
            entry.masked = safe.content
    return entry


def _masked(trace: NewTrace, masker: Masker) -> NewTrace:
    safe, fields = copy(trace), dict[str, str]()
    for name in ("content", "command", "paths", "metadata", "parts"):
        if value := getattr(trace, name):
            setattr(safe, name, masker.json(value, fields))
    # A call's content repeats its arguments, without the names that give them away.
    for secret, marker in fields.items():
        safe.content = safe.content.replace(secret, marker)
    return safe


def _unmasked_entry(trace: NewTrace, id: str, created_at: int) -> Entry:
    kind = trace.kind or ("tool_result" if trace.role == "tool" else "message")
    action = trace.action
    if action is None and kind.startswith("tool_") and action_of(trace.name) == "read":
        action = "read"  # Search ranks file reads last.
    usage = trace.usage
    return Entry(
        "trace",
        id,
        created_at,
        entries.digest(trace.content),
        trace.role,
        kind,
        trace.name,
        None if trace.success is None else int(trace.success),
        trace.stopped,
        action,
        trace.call_id,
        trace.model,
        usage.input if usage else None,
        usage.output if usage else None,
        usage.cache_read if usage else None,
        usage.cache_write if usage else None,
        trace.command,
        to_json(trace.paths) if trace.paths else None,
        trace.run,
        to_micros(trace.updated_at) if trace.updated_at else None,
        to_micros(trace.logged_at) if trace.logged_at else None,
        None,
        to_json(trace.metadata) if trace.metadata else None,
        None,
        trace.content,
        None if trace.parts is None else to_json(trace.parts),
    )


def from_row(session: str, row: tuple[Any, ...], max_chars: int | None = None) -> Trace:
    entry: Any = Entry(*row[1:])
    tokens = (entry.input_tokens, entry.output_tokens, entry.cache_read_tokens, entry.cache_write_tokens)
    content = entry.content[:max_chars]
    long_parts = max_chars is not None and len(entry.parts or "") > max_chars
    return Trace(
        id=entry.id,
        session=session,
        role=entry.role,
        kind=entry.kind,
        name=entry.name,
        content=content,
        parts=None if long_parts else from_json(entry.parts),
        metadata=from_json(entry.metadata, {}),
        success=None if entry.success is None else bool(entry.success),
        created_at=from_micros(entry.created_at),
        position=row[0],
        call_id=entry.call_id,
        action=entry.action,
        command=entry.command,
        paths=from_json(entry.paths, []),
        stopped=entry.stopped,
        model=entry.model,
        usage=None if entry.input_tokens is None else Usage(*tokens),
        run=entry.run,
        updated_at=None if entry.updated_at is None else from_micros(entry.updated_at),
        logged_at=None if entry.logged_at is None else from_micros(entry.logged_at),
        omitted=len(entry.content) - len(content),
    )


def with_key(db: apsw.Connection, key: int, max_chars: int | None = None) -> Trace:
    query = f"""SELECT (SELECT id FROM sessions WHERE key = session), position, {entries.COLUMNS}
        FROM entries WHERE key = ?"""
    session, *row = db.execute(query, (key,)).get
    return from_row(session, tuple(row), max_chars)


def stored_among(db: apsw.Connection, session: int, ids: Iterable[str]) -> dict[str, Stored]:
    return {one.entry.id: one for one in entries.with_ids(db, session, ids, traces=True)}


def append(tx: Transaction, new: dict[int, list[Prepared]], bulk: bool = False) -> None:
    """Store traces that are not there yet, at the ends of the sessions with these keys."""
    placed: list[tuple[int | None, int | None, Prepared]] = []
    for session, traces in new.items():
        first = tx.db.execute(
            "UPDATE sessions SET next_position = next_position + ?1 WHERE key = ?2 "
            "RETURNING next_position - ?1",
            (len(traces), session),
        ).get
        placed += [(session, position, trace) for position, trace in enumerate(traces, first)]
    entries.insert(tx, placed, bulk)
    for session, traces in new.items():
        sessions.refresh(tx, session, len(traces), any(trace.entry.role == "user" for trace in traces))


def _row(db: apsw.Connection, session: str, id: str) -> tuple[Any, ...]:
    for one in entries.with_ids(db, sessions.existing_key(db, session), [id], traces=True):
        return one.position, *astuple(one.entry)
    raise NotFoundError(f"the session {session!r} has no trace {id!r}")


def _check_run(db: apsw.Connection, session: int, run: str | None) -> None:
    if run is None:
        return
    if (its_session := db.execute("SELECT session FROM runs WHERE id = ?", (run,)).get) is None:
        raise NotFoundError(f"`run`: there is no run {run!r}")
    if its_session != session:
        raise ConflictError(f"`run`: the run {run!r} belongs to another session")


def add(tx: Transaction, traces: Iterable[NewTrace]) -> int:
    by_session: dict[str, list[NewTrace]] = {}
    for trace in traces:
        by_session.setdefault(trace.session, []).append(trace)
    new: dict[int, list[Prepared]] = {}
    for session, its_traces in by_session.items():
        key = sessions.key_of(tx.db, session) or sessions.create(tx, session, {})
        for run in {trace.run for trace in its_traces}:
            _check_run(tx.db, key, run)
        by_id: dict[str, Entry] = {}
        for entry in _safe_entries(tx, session, key, its_traces):
            by_id.setdefault(entry.id, entry)
        stored = stored_among(tx.db, key, by_id)
        if missing := [entries.prepare(entry) for id, entry in by_id.items() if id not in stored]:
            new[key] = missing
    append(tx, new)
    return sum(map(len, new.values()))


def _safe_entries(tx: Transaction, session: str, key: int, traces: list[NewTrace]) -> Iterator[Entry]:
    """Masked, and without what was forgotten from the session."""
    now, blanker = now_micros(), fingerprints.blanker_of(tx.db, session)
    calls: dict[str | None, Entry] = {}
    for trace in traces:
        time = to_micros(trace.created_at) if trace.created_at else now
        entry = to_entry(trace, trace.id or str(uuid.uuid4()), time, tx.masker)
        if entry.kind == "tool_call":
            calls[entry.call_id] = entry
        elif entry.kind == "tool_result":
            # A result that is logged by itself may name its own command or file.
            call = calls.get(entry.call_id) or outputs.stored_call(tx.db, key, entry.call_id, time)
            shown = outputs.shown_by(entry if entry.command or entry.paths or not call else call)
            outputs.withhold(tx.masker, entry, shown, keeps_secrets=not trace.mask)
        yield hidden(blanker, entry) if blanker else entry


def _as_text(content: Content, parts: Any) -> dict[str, Any]:
    if isinstance(content, str):
        return {}
    if parts is not None:
        raise ValidationError("give the parts as `content` or as `parts`, not as both")
    return {"content": text_of(content), "parts": content}


@writes(AddTrace)
def add_trace(tx: Transaction, request: AddTrace) -> Trace:
    request.id = request.id or str(uuid.uuid4())
    for name, value in _as_text(request.content, request.parts).items():
        setattr(request, name, value)
    add(tx, [request])
    return from_row(request.session, _row(tx.db, request.session, request.id))


@writes(AddTraces)
def add_traces(tx: Transaction, request: AddTraces) -> Added:
    for trace in request.traces:
        trace.mask &= request.mask
    return Added(add(tx, request.traces))


@writes(UpdateTrace)
def update_trace(tx: Transaction, request: UpdateTrace) -> Trace:
    old, now = from_row(request.session, _row(tx.db, request.session, request.id)), now_micros()
    key = sessions.existing_key(tx.db, request.session)
    stored = stored_among(tx.db, key, [request.id])[request.id]
    fields = {name: value for name, value in asdict(old).items() if name in NewTrace.__struct_fields__}
    # Secrets that were kept on purpose stay, unless the caller says otherwise.
    fields["mask"] = stored.entry.masked is None
    fields |= {name: value for name, value in asdict(request).items() if value is not UNSET}
    if request.content is not UNSET:
        fields |= _as_text(request.content, None if request.parts is UNSET else request.parts)
    fields["updated_at"] = from_micros(max(now, (stored.entry.updated_at or 0) + 1))
    trace = NewTrace(**fields)
    if trace.run != old.run:
        _check_run(tx.db, key, trace.run)
    (entry,) = _safe_entries(tx, request.session, key, [trace])
    entries.replace(tx, [(stored, entries.prepare(entry))])
    sessions.update(tx, key, {"touched_at": now})
    sessions.refresh(tx, key, 0)
    forgetting.after_traces(tx.db, request.session, [stored.entry])
    return from_row(request.session, _row(tx.db, request.session, request.id))


def _of_session(db: apsw.Connection, session: str, inherited: bool) -> tuple[str, list[Any]]:
    """The start of a query for a session's traces, with the id of the session that holds each."""
    key = sessions.existing_key(db, session)
    beginning = forks.originals(db, forks.links_of(db, session)) if inherited else []
    holder = "(SELECT id FROM sessions WHERE key = session)"
    select = f"SELECT {holder}, position, {entries.COLUMNS} FROM entries WHERE position NOT NULL AND"
    if not beginning:
        return f"{select} session = ?", [key]
    return f"{select} (session = ? OR key {AMONG})", [key, to_json([one.key for _, one in beginning])]


def find(db: apsw.Connection, session: str, id: str) -> tuple[str, Stored]:
    """A trace and its holder. A fork also has those that it inherits."""
    for one in stored_among(db, sessions.existing_key(db, session), [id]).values():
        return session, one
    links = [link for link in forks.links_of(db, session) if id in (link.trace, link.original)]
    for link, one in forks.originals(db, links):
        return link.holder, one
    raise NotFoundError(f"the session {session!r} has no trace {id!r}")


def get(db: apsw.Connection, session: str, id: str, max_chars: int | None = None) -> Trace:
    holder, one = find(db, session, id)
    return from_row(holder, (one.position, *astuple(one.entry)), max_chars)


@reads(GetTrace)
def get_trace(db: apsw.Connection, request: GetTrace) -> Trace:
    return get(db, request.session, request.id)


@reads(ListTraces)
def list_traces(db: apsw.Connection, request: ListTraces) -> Traces:
    limit = checked_limit(request.limit)
    where = Where()
    where.given("created_at < ?", request.before)
    where.given("created_at > ?", request.after)
    where.given("run = ?", request.run)
    if request.cursor:
        beyond = ">" if request.order == "asc" else "<"
        place = from_cursor(request.cursor, tuple[Column, Column, str])
        where.add(f"(created_at, position, id) {beyond} (?, ?, ?)", *place)
    # Two machines may give traces of one instant the same position.
    order = ", ".join(f"{column} {request.order}" for column in ("created_at", "position", "id"))
    select, values = _of_session(db, request.session, request.inherited)
    rows = db.execute(f"{select} AND {where} ORDER BY {order} LIMIT ?", [*values, *where.values, limit + 1])
    found, characters = list[Trace](), 0
    for row in rows:
        found.append(trace := from_row(row[0], row[1:], request.max_chars))
        if characters > MAX_PAGE_CHARACTERS:
            limit = len(found) - 1
            break
        characters += len(trace.content) + _parsed_size(row[_METADATA])
        characters += 0 if trace.parts is None else _parsed_size(row[-1])
    page = found[:limit]
    cursor = (
        to_cursor((to_micros(page[-1].created_at), page[-1].position, page[-1].id))
        if page and found[limit:]
        else None
    )
    return Traces(page, cursor)


def _parsed_size(text: str | None) -> int:
    """About how many bytes this JSON takes once it is parsed."""
    return len(text) + 40 * sum(map(text.count, ",[{")) if text else 0


@reads(TracesAround)
def traces_around(db: apsw.Connection, request: TracesAround) -> Traces:
    middle = get(db, request.session, request.id, request.max_chars)
    select, values = _of_session(db, request.session, request.inherited)

    def beside(beyond: str, order: str, count: int) -> list[Trace]:
        query = (
            f"{select} AND (created_at, position) {beyond} (?, ?) "
            f"ORDER BY created_at {order}, position {order} LIMIT ?"
        )
        rows = db.execute(
            query, (*values, to_micros(middle.created_at), middle.position, checked_limit(count))
        )
        return [from_row(row[0], row[1:], request.max_chars) for row in rows]

    return Traces(
        [*reversed(beside("<", "DESC", request.earlier)), middle, *beside(">", "ASC", request.later)]
    )
