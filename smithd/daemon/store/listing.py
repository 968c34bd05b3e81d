"""Listing sessions, and finding a session or a trace by a short id."""

import re
from contextlib import suppress
from typing import Any

import apsw

from smithd.daemon.store import continuations, entries, facets, forks, sessions, traces, users
from smithd.daemon.store.handlers import reads
from smithd.daemon.store.projects import find_project
from smithd.daemon.store.values import (
    AMONG,
    Column,
    Where,
    checked_limit,
    from_cursor,
    from_json,
    to_cursor,
    to_json,
)
from smithd.errors import ConflictError, NotFoundError, ValidationError
from smithd.ids import short_id, short_trace_id
from smithd.model import Session, Trace
from smithd.protocol.sessions import FindSession, GetSession, ListSessions, Sessions
from smithd.protocol.traces import FindTrace


def _owned(db: apsw.Connection, request: FindSession | ListSessions) -> Where:
    where = Where()
    if request.user is not None:
        users.keep_to(where, db, request.user)
    if request.project is not None:
        project = find_project(db, request.project)
        where.add(f"project {AMONG} AND id NOT {AMONG}", to_json(project.names), to_json(project.strangers))
    return where


def _ids(db: apsw.Connection, request: FindSession, condition: str, *values: str) -> list[str]:
    where = _owned(db, request)
    where.add(condition, *values)
    query = f"SELECT id FROM sessions s WHERE {where} ORDER BY id LIMIT 1000"
    return [id for (id,) in db.execute(query, where.values)]


@reads(GetSession)
def get_session(db: apsw.Connection, request: GetSession) -> Session:
    return facets.describe(db, sessions.existing_key(db, request.id), sessions.get(db, request.id))


@reads(FindSession)
def find_session(db: apsw.Connection, request: FindSession) -> Session:
    ids = _ids(db, request, "id >= ? AND id < ? || char(0x10ffff)", request.id, request.id)
    if not ids:
        parent, _, agent = request.id.rpartition("/")
        ids = _ids(
            db, request, "parent >= ? AND instr(parent, ?) = 1 AND instr(id, ?)", parent, parent, f"/{agent}"
        )
    elif re.fullmatch(r"[0-9a-f]{8}(?:-[0-9a-f]{4})?", request.id):
        # It may have been given out for a subagent, before a session came that starts alike.
        agents = _ids(db, request, "parent NOT NULL AND instr(id, ?)", f"/{request.id}")
        ids += [id for id in agents if short_id(id) == request.id and id not in ids]
    # A subagent's id starts with its parent's, which must not make the parent ambiguous.
    rivals = [id for id in ids[1:] if not id.startswith(f"{ids[0]}/") or short_id(id) == request.id]
    if not ids:
        raise NotFoundError(f"no session's id starts with {request.id!r}")
    if rivals and ids[0] != request.id:
        listed = ", ".join([ids[0], *rivals[:4]]) + (", ..." if rivals[4:] else "")
        raise ConflictError(f"several sessions start with {request.id!r}: {listed}")
    latest = continuations.latest(db, ids[0]) if request.latest else ids[0]
    return get_session(db, GetSession(latest if _ids(db, request, "id = ?", latest) else ids[0]))


@reads(FindTrace)
def find_trace(db: apsw.Connection, request: FindTrace) -> Trace:
    session, ids = request.session, set[str]()
    if re.fullmatch("[0-9a-f]{8}", request.id):
        query = """SELECT id FROM entries INDEXED BY entries_by_id
            WHERE session = ? AND id_digest IN (?, ?) AND position NOT NULL"""
        digests = int(request.id, 16) - 2**31, entries.digest(request.id)
        known = [id for (id,) in db.execute(query, (sessions.existing_key(db, session), *digests))]
        known += [link.original for link in forks.links_of(db, session)]
        ids = {id for id in known if short_trace_id(id) == request.id}
    if not ids and len(request.id) >= 8:  # The start of a whole id will do too.
        query = """SELECT id FROM entries INDEXED BY entries_in_order
            WHERE session = ? AND position NOT NULL AND instr(id, ?) = 1"""
        with suppress(NotFoundError):
            return traces.get(db, session, request.id)
        ids = {id for (id,) in db.execute(query, (sessions.existing_key(db, session), request.id))}
    if len(ids) > 1 and request.id not in ids:
        raise ConflictError(f"several traces have the short id {request.id!r}: {', '.join(sorted(ids)[:5])}")
    return traces.get(db, session, ids.pop() if len(ids) == 1 else request.id)


@reads(ListSessions)
def list_sessions(db: apsw.Connection, request: ListSessions) -> Sessions:
    if request.cursor and request.offset:
        raise ValidationError("give `offset` or `cursor`, not both")
    limit, time = checked_limit(request.limit), f"{request.by}_at"
    where = _owned(db, request)
    for field in ("cwd", "source", "agent", "host", "parent"):
        where.given(f"{field} = ?", getattr(request, field))
    where.given("metadata ->> 'continues' = ?", request.continues)
    for name in (*facets.VALUED, *facets.FLAGS):
        if (value := getattr(request, name)) not in (None, False):
            where.add(f"id {AMONG}", to_json(facets.sessions_with(db, name, str(value))))
    if not request.subagents:
        # One whose parent was never imported has nowhere to fold.
        where.add("NOT EXISTS (SELECT 1 FROM sessions WHERE id = s.parent)")
    where.given("updated_at >= ?", request.since)
    where.given("created_at < ?", request.until)
    folded = {} if request.subagents or request.agent else _fold_reviews(db, where, time)
    if request.cursor:
        where.add(f"({time}, key) < (?, ?)", *from_cursor(request.cursor, tuple[Column, Column]))
    query = f"{sessions.SELECT} WHERE {where} ORDER BY {time} DESC, key DESC LIMIT ? OFFSET ?"
    rows: list[Any] = db.execute(query, [*where.values, limit + 1, request.offset]).fetchall()
    page = rows[:limit]
    cursor = (
        to_cursor((page[-1][sessions.FIELDS.index(time)], page[-1][-1])) if page and rows[limit:] else None
    )
    found = [facets.describe(db, row[-1], sessions.from_row(row)) for row in page]
    return Sessions(found, cursor, {each.id: folded[each.id] for each in found if each.id in folded})


def _fold_reviews(db: apsw.Connection, where: Where, time: str) -> dict[str, int]:
    """Narrow `where` to each project's newest review, and count the others by that one's id."""
    query = f"""SELECT id, max({time}), count(*) - 1, json_group_array(id)
        FROM sessions s INDEXED BY sessions_by_parent
        WHERE {where} AND parent NOT NULL AND agent = 'review' GROUP BY project, host HAVING count(*) > 1"""
    groups = list(db.execute(query, where.values))
    if hidden := [id for newest, _, _, ids in groups for id in from_json(ids) if id != newest]:
        where.add(f"id NOT {AMONG}", to_json(hidden))
    return {newest: count for newest, _, count, _ in groups}
