"""A fork repeats its parent's traces. They stay with the earlier session, whichever was imported first."""

from collections.abc import Container
from itertools import takewhile
from typing import Any, NamedTuple

import apsw

from smithd.daemon.ingest import outlines
from smithd.daemon.ingest.batch import SessionPart
from smithd.daemon.ingest.matching import Said
from smithd.daemon.store import forks, graves, names, sessions, state
from smithd.daemon.store.forks import Link
from smithd.daemon.store.values import AMONG, to_json
from smithd.daemon.store.writer import Transaction

# Sessions of the same source, and of no other user, that have one of its messages, by the time of the first.
_RELATED = """
    SELECT sessions.id FROM entries ours INDEXED BY entries_in_order
    CROSS JOIN entries theirs ON theirs.key IN (
        SELECT key FROM entries INDEXED BY messages_by_text
        WHERE kind = 'message' AND digest = ours.digest AND created_at = ours.created_at AND session != ?1
        LIMIT 50)
    CROSS JOIN sessions ON sessions.key = theirs.session
    WHERE ours.session = ?1 AND ours.created_at >= ?2 AND ours.kind = 'message'
        AND source IS (SELECT source FROM sessions WHERE key = ?1)
        AND (user = (SELECT user FROM sessions WHERE key = ?1)) IS NOT FALSE
    GROUP BY theirs.session ORDER BY min(ours.created_at) LIMIT 50"""

_STANDING = """
    SELECT id, parent NOT NULL, metadata ->> 'forked_from', iif(start_given, created_at, 0), project,
        (SELECT min(created_at) FROM entries WHERE session = s.key AND created_at > ?2 AND position NOT NULL),
        (SELECT modified_at FROM log_files WHERE path = log)
    FROM sessions s WHERE id = ?1"""


class _Standing(NamedTuple):
    id: str
    is_subagent: bool
    forked_from: str | None
    start: int
    project: str | None
    went_on_at: int | None
    modified_at: int | None

    def rank(self, rival: str) -> tuple[Any, ...]:
        """Lower for the earlier session: of two that begin alike, the one that stopped or went on first."""
        went_on_at, modified_at = self.went_on_at or 0, self.modified_at or 0
        return self.forked_from == rival, self.is_subagent, self.start, went_on_at, modified_at, self.id


def settle_forks(
    tx: Transaction, id: str, since: int, modified_at: int, guessed: bool
) -> tuple[int, set[str]]:
    """Remove the second copies of a session's traces. Return their number, and the sessions left empty.

    With `guessed` ids, only a common beginning can show a fork.
    """
    db, removed, losers = tx.db, 0, set()
    key = sessions.key_of(db, id)
    for (other,) in list(db.execute(_RELATED, (key, since))) if key else ():
        ours, theirs = outlines.of_session(db, id), outlines.of_session(db, other)
        by_id = [] if guessed else _with_one_id(ours, theirs)
        if not (shared := by_id or list(takewhile(_is_copy, zip(ours, theirs, strict=False)))):
            continue
        last = max(one.time or 0 for one, _ in shared)
        we, they = (_Standing(*db.execute(_STANDING, (each, last)).get) for each in (id, other))
        we = we._replace(modified_at=modified_at)
        # Under new ids, they are copies if they are older than their session, or too many for chance.
        is_fork = by_id or last < max(we.start, they.start)
        if (
            not is_fork
            and guessed
            and we.project == they.project
            and len(shared) < max(len(ours), len(theirs))
        ):
            is_fork = _is_telling([one for one, _ in shared])
        if not is_fork:
            continue
        if guessed and len(shared) in (len(ours), len(theirs)):
            we_lose = len(shared) < len(ours)
        else:
            we_lose = we.rank(other) > they.rank(id)
        loser, winner = (id, other) if we_lose else (other, id)
        known = {link.trace: link for link in forks.links_of(db, winner)}
        pairs = [(one.id, twin.id) if we_lose else (twin.id, one.id) for one, twin in shared]
        links = [
            Link(copy, *known[kept][1:]) if kept in known else Link(copy, winner, kept)
            for copy, kept in pairs
        ]
        removed += forks.inherit(tx, loser, links)
        losers.add(loser)
    # The same log under another name has nothing of its own.
    empty = list(
        db.execute(f"SELECT key, id FROM sessions WHERE id {AMONG} AND trace_count = 0", (to_json(losers),))
    )
    for key, _ in empty:
        sessions.remove(tx, key)
    return removed, {id for _, id in empty}


def _is_copy(pair: tuple[Said, Said]) -> bool:
    one, other = pair
    return (one.mark, one.time) == (other.mark, other.time)


def _with_one_id(ours: list[Said], theirs: list[Said]) -> list[tuple[Said, Said]]:
    """Under an id such as a UUID the text may differ, by an edit or by other masking."""
    twins = {(one.id, one.time): one for one in theirs}
    pairs = [(one, twin) for one in ours if (twin := twins.get((one.id, one.time)))]
    return [pair for pair in pairs if _is_copy(pair) or pair[1].is_edited or names.is_unique(pair[0].id)]


def _is_telling(shared: list[Said]) -> bool:
    """Workers that start together may share an opening exchange, to the second."""
    said = [one for one in shared if not one.is_system]
    return len(said) > (1 if any((one.time or 0) % 10**6 for one in said) else 2)


def drop_copies_of_deleted(db: apsw.Connection, part: SessionPart, stored: Container[str]) -> None:
    """Take out of a fork what was deleted from the session that it copies."""
    secret = state.get(db, "fingerprint_key")
    new = [
        outlines.of_entry(secret, one.entry, True)
        for id, one in part.traces.items()
        if id not in part.undated
    ]
    twins = {graves.twin_of(one.id, one.time or 0): one for one in new} if part.name is None else {}
    query = f"SELECT twin, mark FROM graves WHERE twin {AMONG} AND session != ?"
    copies = {
        twins[twin].id
        for twin, mark in db.execute(query, (to_json(list(twins)), part.id))
        if mark in (None, twins[twin].mark) or names.is_unique(twins[twin].id)
    }
    query = "SELECT ?1, session FROM graves WHERE mark = ?2 AND logged_at = ?3 AND session != ?4 LIMIT 1"
    found = dict(db.executemany(query, [(one.id, one.mark, one.time, part.id) for one in new]))
    # Of another store's graves only the times are known. They will do for what is older than its session.
    query = "SELECT ?1 FROM graves WHERE twin BETWEEN ?2 AND ?3 AND mark IS NULL AND session != ?4 LIMIT 1"
    older = [one for one in new if part.name is None and (one.time or 0) < part.given.get("created_at", 0)]
    copies |= {
        id for (id,) in db.executemany(query, [(x.id, *graves.twins_at(x.time or 0), part.id) for x in older])
    }
    if renamed := [one for one in new if one.id in found]:
        kept = {(one.mark, one.time) for id in {*found.values()} for one in outlines.of_session(db, id)}
        shared = [one for one in new if one.id in found or (one.mark, one.time) in kept]
        is_older = (renamed[-1].time or 0) < part.given.get("created_at", 0)
        if is_older or (part.name is not None and _is_telling(shared)):
            copies |= found.keys()
    for id in copies:
        if id not in stored:
            del part.traces[id]
