"""Sessions, their traces and their runs, as the export has them."""

from collections.abc import Iterator
from typing import Any

import msgspec

from smithd.daemon.export.state import record_of
from smithd.daemon.store import entries, forks, sessions, traces
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import AMONG, Column, Where, to_json, to_micros
from smithd.model import JsonObject, NewSession, NewTrace
from smithd.protocol.imports import Export
from smithd.protocol.runs import Run

# A session's start and id, and the time, position and id of its trace that was given last, if any.
Place = tuple[Column, str, tuple[Column, Column, str] | None]


def _sessions_in(scope: Scope) -> Where:
    where = Where()
    where.add(str(scope.of_sessions), *scope.of_sessions.values)
    where.given("s.updated_at >= ?", scope.since)
    return where


def exported_sessions(scope: Scope) -> Where:
    """A condition on `sessions s`."""
    chosen = _sessions_in(scope)
    if scope.where.conditions:
        matching = f"""SELECT 1 FROM entries e INDEXED BY entries_in_order
            WHERE e.session = s.key AND position NOT NULL AND {scope.where}"""
        chosen.add(f"EXISTS ({matching})", *scope.where.values)
    return chosen


def is_exported(scope: Scope, session: str) -> bool:
    chosen = exported_sessions(scope)
    query = f"SELECT 1 FROM sessions s WHERE id = ? AND {chosen}"
    return bool(scope.db.execute(query, [session, *chosen.values]).get)


def _borrowed(scope: Scope, request: Export, session: str) -> dict[int, str]:
    """By key, the ids of the inherited traces that come as a fork's own."""
    links = forks.links_of(scope.db, session) if scope.narrowed or request.inherited else []
    absent = {link.holder for link in links}
    if not request.inherited:
        absent = {holder for holder in absent if not is_exported(scope, holder)}
    found = forks.originals(scope.db, [link for link in links if link.holder in absent])
    return {stored.key: link.trace for link, stored in found}


def sessions_and_traces(
    scope: Scope, request: Export, after: Place | None
) -> Iterator[tuple[Place, JsonObject]]:
    where = _sessions_in(scope)
    if after:
        where.add("(s.created_at, s.id) >= (?, ?)", *after[:2])
    query = f"SELECT key, created_at, id, unmasked FROM sessions s WHERE {where} ORDER BY created_at, id"
    for key, start, id, unmasked in scope.db.execute(query, where.values):
        begun = after is not None and (start, id) == after[:2]
        borrowed = _borrowed(scope, request, id)
        rows = _trace_rows(scope, key, list(borrowed), after[2] if after and begun else None)
        first = next(rows, None)
        # An empty session is exported, unless the filters ask for certain traces.
        if not begun and (first or not scope.where.conditions):
            session = _record("session", sessions.get(scope.db, id), NewSession, mask=not unmasked)
            yield (start, id, None), session
        while first:
            trace = traces.from_row(id, first[2:])
            place = start, id, (to_micros(trace.created_at), trace.position, trace.id)
            trace.id = borrowed.get(first[1], trace.id)
            yield place, _record("trace", trace, NewTrace, mask=first[0])
            first = next(rows, None)


def runs(
    scope: Scope, request: Export, after: tuple[int, str] | None
) -> Iterator[tuple[tuple[int, str], JsonObject]]:
    """Those of the sessions that are exported."""
    chosen = exported_sessions(scope)
    where = Where()
    where.add(f"EXISTS (SELECT 1 FROM sessions s WHERE s.key = runs.session AND {chosen})", *chosen.values)
    if after:
        where.add("(created_at, id) > (?, ?)", *after)
    query = f"SELECT created_at, id, record FROM runs WHERE {where} ORDER BY created_at, id"
    for start, id, record in scope.db.execute(query, where.values):
        yield (start, id), {"type": "run"} | record_of(msgspec.json.decode(record, type=Run))


def _trace_rows(
    scope: Scope, session: int, borrowed: list[int], after: tuple[int, int, str] | None
) -> Iterator[tuple[Any, ...]]:
    where = Where()
    if borrowed:
        where.add(f"(session = ? OR key {AMONG})", session, to_json(borrowed))
    else:
        where.add("session = ?", session)
    where.add(f"position NOT NULL AND {scope.where}", *scope.where.values)
    if after:
        where.add("(created_at, position, id) > (?, ?, ?)", *after)
    query = f"""
        SELECT masked IS NULL, key, position, {entries.COLUMNS} FROM entries e
        {"" if borrowed else "INDEXED BY entries_in_order"}
        WHERE {where} ORDER BY created_at, position, id"""
    return scope.db.execute(query, where.values)


def _record(type: str, stored: msgspec.Struct, settable: type[msgspec.Struct], mask: bool) -> JsonObject:
    fields = msgspec.to_builtins(stored)
    kept = {
        name: value
        for name in settable.__struct_fields__
        if (value := fields.get(name)) is not None and (value or name not in ("metadata", "paths", "starred"))
    }
    return {"type": type} | kept | ({} if mask else {"mask": False})
