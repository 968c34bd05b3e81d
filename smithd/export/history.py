"""Sessions, their traces and their runs, as the export has them."""

from collections.abc import Iterator
from typing import Any

import msgspec

from smithd.export.state import record_of
from smithd.model import JsonObject, NewSession, NewTrace
from smithd.protocol.imports import Export
from smithd.protocol.runs import Run
from smithd.search.scope import Scope
from smithd.store import entries, sessions, traces
from smithd.store.values import Column, Where, to_micros

# A session's start and id, and the time, position and id of its trace that was given last, if any.
Place = tuple[Column, str, tuple[Column, Column, str] | None]


def _sessions_in(scope: Scope) -> Where:
    where = Where()
    where.add(str(scope.of_sessions), *scope.of_sessions.values)
    where.given("s.updated_at >= ?", scope.since)
    return where


def sessions_and_traces(
    scope: Scope, request: Export, after: Place | None
) -> Iterator[tuple[Place, JsonObject]]:
    where = _sessions_in(scope)
    if after:
        where.add("(s.created_at, s.id) >= (?, ?)", *after[:2])
    query = f"SELECT key, created_at, id, unmasked FROM sessions s WHERE {where} ORDER BY created_at, id"
    for key, start, id, unmasked in scope.db.execute(query, where.values):
        begun = after is not None and (start, id) == after[:2]
        rows = _trace_rows(scope, key, after[2] if after and begun else None)
        first = next(rows, None)
        # An empty session is exported, unless the filters ask for certain traces.
        if not begun and (first or not scope.where.conditions):
            session = _record("session", sessions.get(scope.db, id), NewSession, mask=not unmasked)
            yield (start, id, None), session
        while first:
            trace = traces.from_row(id, first[1:])
            place = start, id, (to_micros(trace.created_at), trace.position, trace.id)
            yield place, _record("trace", trace, NewTrace, mask=first[0])
            first = next(rows, None)


def runs(
    scope: Scope, request: Export, after: tuple[int, str] | None
) -> Iterator[tuple[tuple[int, str], JsonObject]]:
    """Those of the sessions that are exported."""
    chosen = _sessions_in(scope)
    if scope.where.conditions:
        matching = f"""SELECT 1 FROM entries e INDEXED BY entries_in_order
            WHERE e.session = s.key AND position NOT NULL AND {scope.where}"""
        chosen.add(f"EXISTS ({matching})", *scope.where.values)
    where = Where()
    where.add(f"EXISTS (SELECT 1 FROM sessions s WHERE s.key = runs.session AND {chosen})", *chosen.values)
    if after:
        where.add("(created_at, id) > (?, ?)", *after)
    query = f"SELECT created_at, id, record FROM runs WHERE {where} ORDER BY created_at, id"
    for start, id, record in scope.db.execute(query, where.values):
        yield (start, id), {"type": "run"} | record_of(msgspec.json.decode(record, type=Run))


def _trace_rows(scope: Scope, session: int, after: tuple[int, int, str] | None) -> Iterator[tuple[Any, ...]]:
    where = Where()
    where.add(f"session = ? AND position NOT NULL AND {scope.where}", session, *scope.where.values)
    if after:
        where.add("(created_at, position, id) > (?, ?, ?)", *after)
    query = f"""
        SELECT masked IS NULL, position, {entries.COLUMNS} FROM entries e INDEXED BY entries_in_order
        WHERE {where} ORDER BY created_at, position, id"""
    return scope.db.execute(query, where.values)


def _record(type: str, stored: msgspec.Struct, settable: type[msgspec.Struct], mask: bool) -> JsonObject:
    fields = msgspec.to_builtins(stored)
    kept = {
        name: value
        for name in settable.__struct_fields__
        if (value := fields.get(name)) is not None and (value or name not in ("metadata", "paths"))
    }
    return {"type": type} | kept | ({} if mask else {"mask": False})
