"""Deleted traces, as they are known again in another session's log: a later fork's, or a moved one.

A tombstone bars an id within its session. A grave also has digests of the trace, and no text.
"""

import hashlib
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import apsw

from smithd.daemon.store import state
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.fingerprints import mark_of
from smithd.daemon.store.values import AMONG, to_json

# What `mark_of` takes.
MARKED = "role, kind, digest, octet_length(content)"
# With the 37 bits of its time, a twin stays below 2**53.
_IDS = 1 << 16


class Grave(NamedTuple):
    """What other stores get of one. It has a `position` if it went with its whole session."""

    trace: str
    twin: int
    position: int | None


def twin_of(id: str, logged_at: int) -> int:
    """The same for a trace and for a fork's copy of it. It tells nothing of the text, so exports have it."""
    return twins_at(logged_at)[0] + zlib.crc32(id.encode()) % _IDS


def twins_at(logged_at: int) -> tuple[int, int]:
    """The lowest and highest twin of an instant, for copies that have new ids."""
    lowest = (int.from_bytes(hashlib.blake2b(str(logged_at).encode(), digest_size=5).digest()) >> 3) * _IDS
    return lowest, lowest + _IDS - 1


def add_stored(db: apsw.Connection, session: int, keys: Iterable[int] | None = None) -> None:
    """Before some of a session's traces are deleted, or all."""
    id, log = db.execute("SELECT id, log FROM sessions WHERE key = ?", (session,)).get
    if log is None:  # No log repeats what was only written to the socket.
        return
    query = f"SELECT id, coalesce(logged_at, created_at), {MARKED} FROM entries WHERE position NOT NULL AND"
    if keys is None:
        rows = db.execute(f"{query} session = ? ORDER BY created_at, position", (session,))
    else:
        rows = db.execute(f"{query} key {AMONG}", (to_json(list(keys)),))
    key = state.get(db, "fingerprint_key")
    graves = [
        (id, trace, twin_of(trace, time), mark_of(key, *said), time, number if keys is None else None)
        for number, (trace, time, *said) in enumerate(rows)
    ]
    db.executemany("INSERT OR REPLACE INTO graves VALUES (?, ?, ?, ?, ?, ?)", graves)


def add_entries(db: apsw.Connection, session: str, found: list[Entry], whole: bool) -> None:
    """For a log's traces that are left out. A grave that came from another store so gets its mark."""
    key = state.get(db, "fingerprint_key")
    first = db.execute("SELECT coalesce(max(position), -1) + 1 FROM graves WHERE session = ?", (session,)).get
    marks = [mark_of(key, one.role, one.kind, one.digest, len(one.content.encode())) for one in found]
    rows = [
        (session, one.id, twin_of(one.id, one.created_at), mark, one.created_at, place if whole else None)
        for place, (one, mark) in enumerate(zip(found, marks, strict=True), first)
    ]
    query = """INSERT INTO graves VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET mark = excluded.mark, logged_at = excluded.logged_at WHERE mark IS NULL"""
    db.executemany(query, rows)


def of_session(db: apsw.Connection, session: str) -> list[Grave]:
    query = "SELECT trace, twin, position FROM graves WHERE session = ? ORDER BY position"
    return [Grave(*row) for row in db.execute(query, (session,))]


def take(db: apsw.Connection, session: str, graves: Iterable[Grave]) -> None:
    query = "INSERT OR IGNORE INTO graves (session, trace, twin, position) VALUES (?, ?, ?, ?)"
    db.executemany(query, [(session, *grave) for grave in graves])


def clear(db: apsw.Connection, sessions: Iterable[str]) -> None:
    """When deleted sessions are restored. What was deleted from them before stays so."""
    db.execute(f"DELETE FROM graves WHERE session {AMONG} AND position NOT NULL", (to_json(list(sessions)),))
