"""A session's traces as `matching` compares them: its own, those that it inherits, and the deleted ones."""

from operator import itemgetter

import apsw

from smithd.daemon.ingest.matching import Said
from smithd.daemon.store import forks, state
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.fingerprints import mark_of
from smithd.daemon.store.graves import MARKED
from smithd.daemon.store.values import AMONG, to_json

_SELECT = f"""SELECT id, created_at, position, key, coalesce(logged_at, created_at), updated_at, {MARKED}
    FROM entries WHERE position NOT NULL AND (kind != 'summary' OR metadata ->> 'through' IS NULL)"""
# Of a deleted trace only the mark is left, so it counts as long.
_DELETED_SIZE = 1 << 30


def of_entry(secret: bytes, entry: Entry, dated: bool) -> Said:
    size = len(entry.content.encode())
    mark = mark_of(secret, entry.role, entry.kind, entry.digest, size)
    return Said(
        entry.id, mark, (entry.logged_at or entry.created_at) if dated else None, size, entry.role == "system"
    )


def of_session(db: apsw.Connection, id: str) -> list[Said]:
    """In order. One that was deleted whole still has its outline. A model's summaries are in no log."""
    rows = list(db.execute(f"{_SELECT} AND session = (SELECT key FROM sessions WHERE id = ?)", (id,)))
    if names := {one.key: link.trace for link, one in forks.originals(db, forks.links_of(db, id))}:
        inherited = db.execute(f"{_SELECT} AND key {AMONG}", (to_json(list(names)),))
        rows += [(names[row[3]], *row[1:]) for row in inherited]
    secret = state.get(db, "fingerprint_key")
    found = [
        Said(trace, mark_of(secret, role, kind, digest, size), time, size, role == "system", key, bool(edit))
        for trace, _, _, key, time, edit, role, kind, digest, size in sorted(rows, key=itemgetter(1, 2))
    ]
    return found + _graves(db, id, "position NOT NULL ORDER BY position")


def deleted_from(db: apsw.Connection, id: str) -> list[Said]:
    """The traces that were deleted one by one, in no order."""
    return _graves(db, id, "position IS NULL")


def _graves(db: apsw.Connection, id: str, condition: str) -> list[Said]:
    query = f"SELECT trace, mark, logged_at FROM graves WHERE session = ? AND {condition}"
    return [Said(trace, mark, time, _DELETED_SIZE) for trace, mark, time in db.execute(query, (id,))]
