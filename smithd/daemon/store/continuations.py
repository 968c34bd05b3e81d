"""Sessions that go on from a log which smith wrote. Like forks, they inherit their beginning."""

import zlib
from collections.abc import Collection
from typing import NamedTuple

import apsw

from smithd.daemon.store import forks, sessions, traces
from smithd.daemon.store.forks import Link
from smithd.daemon.store.handlers import writes
from smithd.daemon.store.values import to_json, to_micros
from smithd.daemon.store.writer import Transaction
from smithd.errors import ConflictError
from smithd.model import Session
from smithd.protocol.sessions import ExpectSession
from smithd.repository import project_of


class Expected(NamedTuple):
    session: str
    origin: str
    through_time: int
    through_position: int
    cwd: str
    written_at: int
    is_fork: int
    path: str | None


@writes(ExpectSession)
def expect_session(tx: Transaction, request: ExpectSession) -> Session:
    if expected(tx.db, request.id) or sessions.key_of(tx.db, request.id) is not None:
        raise ConflictError(f"the session {request.id!r} exists already")
    last = traces.get(tx.db, request.origin, request.through)
    place = to_micros(last.created_at), last.position
    row = request.id, request.origin, *place, request.cwd, to_micros(request.written_at), request.fork
    tx.db.execute("INSERT INTO written_logs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, request.path))
    return sessions.get(tx.db, request.origin)


def expected(db: apsw.Connection, session: str) -> Expected | None:
    row = db.execute("SELECT * FROM written_logs WHERE session = ?", (session,)).get
    return Expected(*row) if row else None


def logs_written_of(db: apsw.Connection, ids: Collection[str]) -> list[str]:
    """The files that repeat these sessions, or a conversation that began with them."""
    query = """WITH RECURSIVE chain (id, path) AS (
            SELECT value, NULL FROM json_each(?)
            UNION SELECT session, w.path FROM chain CROSS JOIN written_logs w ON origin = id)
        SELECT path FROM chain WHERE path NOT NULL"""
    return [path for (path,) in db.execute(query, (to_json(list(ids)),))]


def beginning(db: apsw.Connection, written: Expected) -> list[Link]:
    query = """SELECT id FROM entries INDEXED BY entries_in_order
        WHERE session = (SELECT key FROM sessions WHERE id = ?) AND position NOT NULL
            AND (created_at, position) <= (?, ?)"""
    own = db.execute(query, (written.origin, written.through_time, written.through_position))
    held = [(x.holder, x.original) for x in forks.links_of(db, written.origin)]
    held += [(written.origin, id) for (id,) in own]
    return [Link(f"{zlib.crc32(holder.encode()):08x}:{id}", holder, id) for holder, id in held]


def columns(db: apsw.Connection, written: Expected) -> sessions.Columns:
    """What its log told before anything new was said, and what it takes from its origin."""
    project, remote = project_of(written.cwd)
    query = "SELECT title, user FROM sessions WHERE id = ?"
    title, user = db.execute(query, (written.origin,)).get or (None, None)
    metadata = {"forked_from" if written.is_fork else "continues": written.origin}
    found = {"cwd": written.cwd, "project": project, "remote": remote, "title": title, "user": user}
    return found | {"metadata": to_json(metadata)}


def conversation(db: apsw.Connection, id: str) -> list[str]:
    """The sessions that `smith show` reads as one with this one."""
    query = """WITH RECURSIVE chain (id) AS (
            SELECT ? UNION SELECT metadata ->> 'continues' FROM chain CROSS JOIN sessions USING (id))
        SELECT id FROM chain WHERE typeof(id) = 'text'"""
    return [each for (each,) in db.execute(query, (latest(db, id),))]


def latest(db: apsw.Connection, id: str) -> str:
    """The session in which a conversation stands now. One that went on by itself afterwards is its own."""
    query = """SELECT later.id FROM sessions own CROSS JOIN sessions later
        WHERE own.id = ?1 AND later.id IN (SELECT DISTINCT session FROM inherited WHERE holder = ?1)
            AND later.metadata ->> 'continues' = ?1
            AND NOT EXISTS (SELECT 1 FROM entries INDEXED BY entries_in_order
                WHERE session = own.key AND created_at > later.created_at AND position NOT NULL)
        ORDER BY later.updated_at DESC LIMIT 1"""
    seen = {id}
    while (later := db.execute(query, (id,)).get) and later not in seen:
        seen.add(id := later)
    return id
