"""Runs: their SQL, and the rules of their status."""

import uuid
from typing import Any

import apsw
import msgspec
from msgspec import UNSET
from msgspec.structs import asdict

from smithd.daemon.store import sessions, tombstones, traces
from smithd.daemon.store.values import (
    Column,
    Where,
    checked_limit,
    from_cursor,
    from_micros,
    now_micros,
    to_cursor,
    to_json,
    to_micros,
)
from smithd.daemon.store.writer import Transaction
from smithd.errors import ConflictError, NotFoundError
from smithd.protocol.runs import (
    NEXT_STATUSES,
    CreateRun,
    DeleteRun,
    GetRun,
    ListRuns,
    ListRunTraces,
    Run,
    RunError,
    Runs,
    UpdateRun,
)
from smithd.protocol.sessions import Deleted
from smithd.protocol.traces import ListTraces, Traces

_DECODER = msgspec.json.Decoder(Run)


def find(db: apsw.Connection, id: str) -> Run | None:
    record = db.execute("SELECT record FROM runs WHERE id = ?", (id,)).get
    return _DECODER.decode(record) if record else None


def get(db: apsw.Connection, request: GetRun | UpdateRun | ListRunTraces) -> Run:
    if (run := find(db, request.id)) is None:
        raise NotFoundError(f"`id`: there is no run {request.id!r}")
    return run


def save(tx: Transaction, run: Run) -> Run:
    if (session := sessions.key_of(tx.db, run.session)) is None:
        raise NotFoundError(f"`session`: there is no session {run.session!r}")
    run.config, run.metadata = tx.masker.json(run.config), tx.masker.json(run.metadata)
    if run.last_error:
        run.last_error.message = tx.masker.text(run.last_error.message)
    run.expires_at = run.expires_at and from_micros(to_micros(run.expires_at))
    due = to_micros(run.expires_at) if run.expires_at and run.status in NEXT_STATUSES else None
    tx.db.execute(
        "INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) "
        "ON CONFLICT (id) DO UPDATE SET status = ?3, due_at = ?6, record = ?7",
        (run.id, session, run.status, run.agent_type, to_micros(run.created_at), due, to_json(run)),
    )
    tx.db.execute("UPDATE sessions SET change = ? WHERE key = ?", (tx.next_change(), session))
    return run


def create(tx: Transaction, request: CreateRun) -> Run:
    now = from_micros(now_micros())
    run = Run(**asdict(request), created_at=now, updated_at=now)
    run.id = request.id or str(uuid.uuid4())
    if find(tx.db, run.id):
        raise ConflictError(f"`id`: the run {run.id!r} exists already")
    return save(tx, run)


def update(tx: Transaction, request: UpdateRun) -> Run:
    run = get(tx.db, request)
    given: dict[str, Any] = asdict(request)
    changed = {name: value for name, value in given.items() if value not in (UNSET, getattr(run, name))}
    following = NEXT_STATUSES.get(run.status, ())
    if not following and (fixed := sorted(changed.keys() - {"metadata"})):
        name = "status" if "status" in fixed else fixed[0]
        raise ConflictError(f"`{name}` cannot change: the run {run.id!r} has ended as {run.status}")
    if "status" in changed and request.status not in following:
        raise ConflictError(
            f"`status` cannot go from {run.status} to {request.status}, only to {', '.join(following)}"
        )
    if not changed:
        return run
    run = msgspec.structs.replace(run, **changed, updated_at=from_micros(now_micros()))
    if run.status == "in_progress":
        run.started_at = run.started_at or run.updated_at
    elif run.status not in NEXT_STATUSES:
        run.completed_at = run.completed_at or run.updated_at
    return save(tx, run)


def expire(tx: Transaction, now: int) -> None:
    for record, due in list(tx.db.execute("SELECT record, due_at FROM runs WHERE due_at <= ?", (now,))):
        run = _DECODER.decode(record)
        run.last_error = run.last_error or RunError("expired", f"it was still {run.status} when it expired")
        run.status = "expired"
        run.updated_at = run.completed_at = max(from_micros(due), run.updated_at)
        save(tx, run)


def delete(tx: Transaction, request: DeleteRun) -> Deleted:
    if run := find(tx.db, request.id):
        tx.db.execute("DELETE FROM runs WHERE id = ?", (run.id,))
        tombstones.add(tx, run.session, [tombstones.of_run(run.id)])
    return Deleted(run is not None)


def list_runs(db: apsw.Connection, request: ListRuns) -> Runs:
    limit, where = checked_limit(request.limit), Where()
    where.given("session = (SELECT key FROM sessions WHERE id = ?)", request.session)
    where.given("session IN (SELECT key FROM sessions WHERE user = ?)", request.user)
    where.given("status = ?", request.status)
    where.given("agent_type = ?", request.agent_type)
    if request.id_prefix:
        where.add("id >= ? AND id < ? || char(0x10ffff)", request.id_prefix, request.id_prefix)
    if request.cursor:
        where.add("(created_at, rowid) < (?, ?)", *from_cursor(request.cursor, tuple[Column, Column]))
    query = f"SELECT record, created_at, rowid FROM runs WHERE {where} ORDER BY 2 DESC, 3 DESC LIMIT ?"
    found = list(db.execute(query, [*where.values, limit + 1]))
    cursor = to_cursor(found[limit - 1][1:]) if limit and found[limit:] else None
    return Runs([_DECODER.decode(row[0]) for row in found[:limit]], cursor)


def list_traces(db: apsw.Connection, request: ListRunTraces) -> Traces:
    run = get(db, request)
    return traces.list_traces(db, ListTraces(run.session, request.limit, cursor=request.cursor, run=run.id))
