"""Keeping forgotten text out of what a session's log goes on to say, and out of its forks."""

import apsw

from smithd.daemon.ingest.batch import SessionPart
from smithd.daemon.store import entries, fingerprints, forks, graves, names
from smithd.daemon.store.blanking import BLANK, hidden_in
from smithd.daemon.store.entries import Entry, Stored
from smithd.daemon.store.hiding import hidden
from smithd.daemon.store.values import AMONG, from_json, to_json

_FIRST_MESSAGES = 20


def has_any(db: apsw.Connection) -> bool:
    """Whether any text may have been forgotten."""
    edited = "SELECT 1 FROM entries INDEXED BY edited_by_time WHERE updated_at NOT NULL"
    return bool(db.execute(f"SELECT EXISTS (SELECT 1 FROM fingerprints) OR EXISTS ({edited})").get)


def blank(db: apsw.Connection, part: SessionPart, stored: dict[str, Stored]) -> None:
    """`stored` are the part's traces that its session has already."""
    for id, old in stored.items():
        if new := part.traces.get(id):
            fingerprints.learn(db, part.id, old.entry, new.entry)
            fingerprints.learn(db, part.id, new.entry, old.entry)
    fingerprints.pass_on(db, _relatives(db, part), part.id)
    if (blanker := fingerprints.blanker_of(db, part.id)) is None:
        return
    for id, trace in part.traces.items():
        stands = id in stored and (stored[id].entry.updated_at or 0) >= (trace.entry.updated_at or 1)
        if not stands and (entry := hidden(blanker, trace.entry)) is not trace.entry:
            part.traces[id] = entries.prepare(entry)


def _relatives(db: apsw.Connection, part: SessionPart) -> set[str]:
    """Its parent, and the sessions that it was forked from."""
    query = "SELECT parent, metadata FROM sessions WHERE id = ?"
    parent, metadata = db.execute(query, (part.id,)).get or (
        part.given.get("parent"),
        part.given.get("metadata"),
    )
    found = {parent, from_json(metadata, {}).get("forked_from")}
    found |= {link.holder for link in (*part.links, *forks.links_of(db, part.id))}
    # A fork need not have copied the exact trace that had the text.
    said = [trace.entry for trace in part.traces.values() if trace.entry.kind == "message"][:_FIRST_MESSAGES]
    query = """SELECT s.id FROM entries e INDEXED BY messages_by_text
        CROSS JOIN sessions s ON s.key = e.session WHERE kind = 'message' AND digest = ? AND e.created_at = ?
        UNION ALL SELECT session FROM graves WHERE twin = ? LIMIT 50"""
    probes = [
        (one.digest, one.created_at, graves.twin_of(one.id, one.logged_at or one.created_at)) for one in said
    ]
    found |= {id for (id,) in db.executemany(query, probes)}
    by_time: dict[int, list[Entry]] = {}
    for trace in part.traces.values():
        by_time.setdefault(trace.entry.created_at, []).append(trace.entry)
    edited = (
        f"SELECT key FROM entries INDEXED BY edited_by_time WHERE updated_at NOT NULL AND created_at {AMONG}"
    )
    for old in entries.select(db, f"key IN ({edited}) AND position NOT NULL", (to_json(list(by_time)),)):
        holder = db.execute("SELECT id FROM sessions WHERE key = ?", (old.session,)).get
        for new in by_time[old.entry.created_at] if holder != part.id else ():
            if new.id == old.entry.id or hidden_in(old.entry.content, new.content):
                found.add(holder)
                # A trace that was blanked whole may stand for any text.
                if old.entry.content != BLANK or names.is_unique(new.id):
                    fingerprints.learn(db, holder, old.entry, new)
    return {id for id in found if isinstance(id, str)}
