"""What a session's name says about whether two logs hold one conversation."""

import hashlib
import os
import re
from typing import NamedTuple

import apsw

from smithd.daemon.store import entries, sessions, tombstones
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.writer import Transaction

# A UUID, or a long stretch in which letters and digits alternate.
_UNIQUE = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![a-z0-9])(?=[a-z0-9]{12})(?:[a-z]*+\d++[a-z]++){3}",
    re.I,
)
# What a program calls its session when nobody has chosen a name.
_STOCK = re.compile(
    r"(?:.{0,2}|(?:my|new|the)?[ _-]?(?:main|default|current|session|sess|chat|conversation|conv|thread|run"
    r"|test|demo|debug|dev|local|temp|tmp|agent|worker|bot|user|cli|none|null|unknown|untitled))"
    r"[ _-]?\d{0,2}",
    re.IGNORECASE,
)
_DIGEST = re.compile(r"-[0-9a-f]{16}$")


def is_unique(name: str) -> bool:
    """Whether no other conversation can have it. A digest of the opening does not make it so."""
    return bool(_UNIQUE.search(_DIGEST.sub("", name)))


def is_plain(name: str) -> bool:
    """Whether it tells nothing of what was said."""
    return not _UNIQUE.search(name) and not _DIGEST.search(name)


def is_chosen(name: str) -> bool:
    return not _STOCK.fullmatch(name)


def are_rotations(log: str, other: str) -> bool:
    """Whether two files are one log at different times, as `a.jsonl.1` or `a-2026-03-01.jsonl` are."""
    return os.path.dirname(log) == os.path.dirname(other) and _stem(log) == _stem(other)


def _stem(log: str) -> str:
    return re.sub(r"\.(?:gz|zst|old|bak)|\.\d+|[._-]?\d{4}-?\d\d-?\d\d[\dT_-]*", "", os.path.basename(log))


def with_digest(name: str, *of: object) -> str:
    return f"{name[:1000]}-{hashlib.blake2b(repr(of).encode(), digest_size=8).hexdigest()}"


def is_taken(db: apsw.Connection, id: str) -> bool:
    return sessions.key_of(db, id) is not None or bool(tombstones.deleted_among(db, [id]))


def make_way(tx: Transaction, id: str) -> None:
    """Give a session the id that another store would give it, since a different one has its name."""
    db, key = tx.db, sessions.existing_key(tx.db, id)
    new = with_digest(id, *db.execute("SELECT host, log, created_at FROM sessions WHERE key = ?", (key,)).get)
    entries.remove(tx, entries.select(db, "session = ? AND position IS NULL", (key,)))
    entries.unindex(tx, stored := entries.select(db, "session = ?", (key,)))
    db.execute("UPDATE sessions SET id = ?, change = ? WHERE key = ?", (new, tx.next_change(), key))
    for table in (
        "tombstones",
        "graves",
        "fingerprints",
        "inherited",
        "log_sessions",
        "kept_sessions",
        "tasks",
    ):
        db.execute(f"UPDATE {table} SET session = ? WHERE session = ?", (new, id))
    db.execute("UPDATE inherited SET holder = ? WHERE holder = ?", (new, id))
    db.execute("UPDATE runs SET record = json_set(record, '$.session', ?) WHERE session = ?", (new, key))
    entries.reindex(tx, stored)
    sessions.index_documents(tx, key)


class Beginning(NamedTuple):
    """Where and when another store's session began."""

    host: str | None
    log: str | None
    start: int | None


def is_another(db: apsw.Connection, id: str, origin: Beginning, theirs: dict[str, Entry]) -> bool:
    """Whether another store's session, with these traces, only has the name of one here."""
    if is_unique(id):
        return False
    here = db.execute("SELECT host, log, created_at FROM sessions WHERE id = ?", (id,)).get
    if here == origin or not (here or origin.log):
        return False
    query = """SELECT id, iif(updated_at IS NULL, digest, NULL) FROM entries
        WHERE session = (SELECT key FROM sessions WHERE id = ?1) AND position NOT NULL AND kind != 'summary'
        UNION ALL SELECT trace, NULL FROM graves WHERE session = ?1 AND position NOT NULL"""
    ours = dict(db.execute(query, (id,)))
    shared = ours.keys() & theirs.keys()
    if any(ours[each] not in (None, theirs[each].digest) and not theirs[each].updated_at for each in shared):
        return True
    if origin.log is None and shared:  # Two programs have carried on one session.
        return False
    if origin.log and here and here[:2] == origin[:2] and not shared:  # It is a later part of the same log.
        return False
    return len(shared) < min(len(ours), len(theirs))
