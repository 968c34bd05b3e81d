"""A fork repeats its parent's traces. They stay with the earlier session, whichever was imported first."""

from typing import Any

from smithd.store import entries, sessions, tombstones
from smithd.store.values import AMONG, from_json, to_json
from smithd.store.writer import Transaction

# Sessions of the same source that hold one of this session's messages, by the time of the first.
_RELATED = """
    SELECT theirs.session FROM entries ours INDEXED BY entries_in_order
    CROSS JOIN entries theirs INDEXED BY messages_by_time
        ON theirs.kind = 'message' AND theirs.created_at = ours.created_at AND theirs.key != ours.key
    CROSS JOIN sessions ON sessions.key = theirs.session
    WHERE ours.session = ?1 AND ours.created_at >= ?2 AND theirs.session != ?1 AND theirs.id = ours.id
        AND source IS (SELECT source FROM sessions WHERE key = ?1)
    GROUP BY theirs.session ORDER BY min(ours.created_at)"""

_SHARED = """
    SELECT json_group_array(ours.id), max(ours.created_at)
    FROM entries ours CROSS JOIN entries theirs INDEXED BY entries_by_id USING (id_digest, id, created_at)
    WHERE ours.session = ? AND theirs.session = ?"""

_STANDING = """
    SELECT id, parent NOT NULL, metadata ->> 'forked_from',
        (SELECT min(created_at) FROM entries WHERE session = ?1 AND created_at > ?2 AND position NOT NULL),
        (SELECT modified_at FROM log_files WHERE path = log)
    FROM sessions WHERE key = ?1"""


def settle_forks(tx: Transaction, id: str, since: int, modified_at: int) -> tuple[int, set[str]]:
    """Remove the second copies of a session's traces. Return their number, and the sessions left empty."""
    if (ours := sessions.key_of(tx.db, id)) is None:
        return 0, set()
    traces, losers = 0, set()
    for (theirs,) in list(tx.db.execute(_RELATED, (ours, since))):
        ids, last = tx.db.execute(_SHARED, (ours, theirs)).get
        our_standing, their_standing = (tx.db.execute(_STANDING, (key, last)).get for key in (ours, theirs))
        our_rank = _rank((*our_standing[:-1], modified_at), their_standing[0])
        loser = theirs if our_rank < _rank(their_standing, id) else ours
        copies = entries.with_ids(tx.db, loser, from_json(ids), traces=True)
        entries.remove(tx, copies)
        # So that a later reading neither brings them back nor decides anew.
        # Another machine may decide the other way, so it is not told.
        loser_id = our_standing[0] if loser == ours else their_standing[0]
        tombstones.bury_locally(tx, loser_id, [copy.entry.id for copy in copies])
        sessions.refresh(tx, loser, -len(copies))
        traces += len(copies)
        losers.add(loser)
    # The same log under another name has nothing of its own.
    query = f"SELECT key, id FROM sessions WHERE key {AMONG} AND trace_count = 0"
    empty = list(tx.db.execute(query, (to_json(losers),)))
    for key, _ in empty:
        sessions.remove(tx, key)
    return traces, {id for _, id in empty}


def _rank(standing: tuple[Any, ...], rival: str) -> tuple[Any, ...]:
    """Lower for the earlier session. Both begin alike, so it is the one that stopped, or went on first."""
    id, is_subagent, forked_from, went_on_at, modified_at = standing
    return forked_from == rival, is_subagent, went_on_at or 0, modified_at or 0, id
