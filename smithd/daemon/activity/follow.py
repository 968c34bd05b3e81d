"""Following new traces.

A revision gives a trace a new change number, but keeps its position. So a follower also carries, for each
recent session, the position that it has reached. That is `seen`, and the daemon remembers nothing.
"""

import asyncio
import heapq
from functools import partial

import apsw
from msgspec import Struct
from msgspec.structs import asdict

from smithd.daemon.store import state, traces
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import Column, checked_limit, from_cursor, now_micros, to_cursor
from smithd.errors import ConflictError, ValidationError
from smithd.protocol.activity import Followed, FollowTraces, LiveTrace

# A trace that is older on arrival is history that is being imported, and no news.
NEWS_MICROS = 15 * 60 * 10**6


class Seen(Struct, array_like=True):
    # The time of the oldest trace that is still news. It waits for a follower that falls behind.
    horizon: Column
    next_positions: dict[str, Column] = {}


@serves(FollowTraces, "wait")
async def follow(store: Store, request: FollowTraces) -> Followed:
    if request.seen and request.after is None:
        raise ValidationError("`seen` needs the `after` that came with it")
    deadline = asyncio.get_running_loop().time() + request.wait_ms / 1000
    page = await store.read(partial(_page, request, request.after, request.seen))
    while not page.traces and await store.changed(page.change, deadline):
        page = await store.read(partial(_page, request, page.change, page.seen))
    return page


def _page(request: FollowTraces, after: int | None, token: str | None, db: apsw.Connection) -> Followed:
    scope, limit = Scope(db, request), checked_limit(request.limit)
    change: int = state.get(db, "change")
    horizon = now_micros() - NEWS_MICROS if scope.since is None else scope.since
    if after is None:
        latest = _last(scope, checked_limit(request.last))
        return _reply(db, request, latest, change, _all_seen(scope, horizon))
    if after > change:
        raise ConflictError(f"`after` is {after}, but the store is at change {change}: it is another store")
    seen = _seen_from(db, token, after) if token else Seen(horizon)
    new = _new(scope, after, seen)
    if len(new) <= limit:
        seen = _all_seen(scope, max(horizon, seen.horizon))
    else:
        # A trace that was revised before it was given comes late by change, so the page ends by position.
        change = new[limit - 1].change
        for one in new[:limit]:
            seen.next_positions[one.session] = max(one.position + 1, seen.next_positions.get(one.session, 0))
        new = [one for one in new if one.position < seen.next_positions.get(one.session, 0)]
    new.sort(key=lambda one: (one.created_at, one.session, one.position))
    return _reply(db, request, [one.key for one in new], change, seen)


def _seen_from(db: apsw.Connection, token: str, after: int) -> Seen:
    try:
        seen = from_cursor(token, Seen)
    except ValidationError:
        raise ValidationError("`seen` is not one that this method gave") from None
    # A session that was deleted and begun again counts from zero.
    for (id,) in db.execute("SELECT session FROM tombstones WHERE change > ? AND trace = ''", (after,)):
        seen.next_positions.pop(id, None)
    return seen


def _all_seen(scope: Scope, horizon: int) -> Seen:
    query = f"SELECT id, next_position FROM sessions s WHERE updated_at >= ? AND {scope.of_sessions}"
    return Seen(horizon, dict(scope.db.execute(query, [horizon, *scope.of_sessions.values])))


class _Place(Struct, gc=False):
    change: int
    created_at: int
    session: str
    position: int
    key: int


def _new(scope: Scope, after: int, seen: Seen) -> list[_Place]:
    query = f"""
        SELECT e.change, e.created_at, s.id, e.position, e.key FROM sessions s INDEXED BY sessions_by_change
        CROSS JOIN entries e INDEXED BY entries_in_order ON e.session = s.key
        WHERE s.change > ? AND e.change > ? AND e.created_at >= ? AND e.position NOT NULL
            AND {scope.of_sessions} AND {scope.where}
        ORDER BY e.change"""
    values = [after, after, seen.horizon, *scope.of_sessions.values, *scope.where.values]
    places = (_Place(*row) for row in scope.db.execute(query, values))
    return [one for one in places if one.position >= seen.next_positions.get(one.session, 0)]


def _last(scope: Scope, count: int) -> list[int]:
    """The keys of the latest traces, oldest first."""
    sessions = f"SELECT key, updated_at FROM sessions s WHERE {scope.of_sessions} ORDER BY updated_at DESC"
    query = f"""
        SELECT created_at, session, position, key FROM entries e INDEXED BY entries_in_order
        WHERE session = ? AND position NOT NULL AND {scope.where}
        ORDER BY created_at DESC, position DESC LIMIT ?"""
    latest: list[tuple[int, ...]] = []
    for session, updated_at in scope.db.execute(sessions, scope.of_sessions.values):
        if len(latest) == count and (not latest or updated_at < latest[0][0]):
            break
        for row in scope.db.execute(query, [session, *scope.where.values, count]):
            heapq.heappush(latest, row)
            if len(latest) > count:
                heapq.heappop(latest)
    return [row[-1] for row in sorted(latest)]


def _reply(db: apsw.Connection, request: FollowTraces, keys: list[int], change: int, seen: Seen) -> Followed:
    found = []
    for key in keys:
        trace = traces.with_key(db, key, request.max_chars)
        query = "SELECT source, project, parent FROM sessions WHERE id = ?"
        source, project, parent = db.execute(query, (trace.session,)).get
        found.append(LiveTrace(**asdict(trace), source=source, project=project, parent=parent))
    return Followed(found, change, to_cursor(seen))
