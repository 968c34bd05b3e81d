"""The export: what the filters select, as records that an import restores whole."""

from collections.abc import Iterator
from typing import Any

import apsw
import msgspec

from smithd.model import JsonObject, NewSession, NewTrace
from smithd.protocol.imports import Export, Records
from smithd.search.scope import Scope
from smithd.store import entries, sessions, traces
from smithd.store.handlers import reads
from smithd.store.values import Column, Where, from_cursor, to_cursor, to_micros

EXPORT_VERSION = 1

_PAGE_RECORDS = 2000
_PAGE_CHARACTERS = 4_000_000

# A session's start and id, and the time and position of its trace that was given last, if any.
Place = tuple[Column, str, tuple[Column, Column] | None]
_PLACE: Any = Place


@reads(Export)
def export(db: apsw.Connection, request: Export) -> Records:
    page, characters = Records([]), 0
    for place, record in _records(
        Scope(db, request), from_cursor(request.cursor, _PLACE) if request.cursor else None
    ):
        page.records.append(record)
        characters += len(record.get("content", ""))
        if len(page.records) >= _PAGE_RECORDS or characters >= _PAGE_CHARACTERS:
            page.cursor = to_cursor(place)
            break
    return page


def _records(scope: Scope, after: Place | None) -> Iterator[tuple[Place, JsonObject]]:
    """In an order that is the same in every store, so that equal stores give equal files."""
    where = Where()
    where.add(str(scope.of_sessions), *scope.of_sessions.values)
    where.given("s.updated_at >= ?", scope.since)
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
            yield (start, id, None), {"smith": EXPORT_VERSION} | session
        while first:
            trace = traces.from_row(id, first[1:])
            place = start, id, (to_micros(trace.created_at), trace.position)
            yield place, _record("trace", trace, NewTrace, mask=first[0])
            first = next(rows, None)


def _trace_rows(scope: Scope, session: int, after: tuple[int, int] | None) -> Iterator[tuple[Any, ...]]:
    where = Where()
    where.add(f"session = ? AND position NOT NULL AND {scope.where}", session, *scope.where.values)
    if after:
        where.add("(created_at, position) > (?, ?)", *after)
    query = f"""
        SELECT masked IS NULL, position, {entries.COLUMNS} FROM entries e INDEXED BY entries_in_order
        WHERE {where} ORDER BY created_at, position"""
    return scope.db.execute(query, where.values)


def _record(type: str, stored: msgspec.Struct, settable: type[msgspec.Struct], mask: bool) -> JsonObject:
    fields = msgspec.to_builtins(stored)
    kept = {
        name: value
        for name in settable.__struct_fields__
        if (value := fields.get(name)) is not None and (value or name not in ("metadata", "paths"))
    }
    return {"type": type} | kept | ({} if mask else {"mask": False})
