"""A reading that replaces an earlier version's: what it may change, and what goes. This runs on the writer.

Traces are compared by the line that gave them. A store from before logs were kept knows no lines, and goes
by their times.
"""

from bisect import bisect_left
from collections import defaultdict

import apsw
from msgspec.structs import astuple

from smithd.daemon.ingest.batch import Again, FileDone, KeptPart, SessionPart
from smithd.daemon.ingest.renaming import rename
from smithd.daemon.store import deleting, forks, graves, sessions, tombstones, traces
from smithd.daemon.store.blanking import BLANK
from smithd.daemon.store.kept import logs
from smithd.daemon.store.kept.logs import FIELDS, Origins
from smithd.daemon.store.kept.records import NOT_KEPT
from smithd.daemon.store.values import from_json
from smithd.daemon.store.writer import Transaction

_EDITED = """SELECT e.id, coalesce(logged_at, e.created_at) FROM sessions s
    CROSS JOIN entries e ON e.session = s.key
    WHERE s.id = ? AND touched_at NOT NULL AND position NOT NULL AND e.updated_at NOT NULL"""


def is_named_rightly(part: SessionPart, again: Again) -> bool:
    """A kept copy may have lost the text that a session's id is made of."""
    return not (again.from_kept and _has_gaps(part.id))


def _has_gaps(value: object) -> bool:
    return isinstance(value, str) and (NOT_KEPT in value or BLANK in value)


def _by_line(origins: Origins | list[tuple[int, str]]) -> dict[int, list[str]]:
    found = defaultdict[int, list[str]](list)
    for line, id in dict.fromkeys(origins):
        if id != FIELDS:
            found[line].append(id)
    return found


def prepare(tx: Transaction, part: SessionPart, key: int | None, kept: KeptPart) -> None:
    """Change a part so that storing it undoes nothing of the user's, and loses nothing to a copy's gaps."""
    db, again = tx.db, kept.again
    assert again
    part.arrived_at, part.corrects = None, True
    old = _by_line(logs.origins(db, again.replaces, part.id)) if again.replaces else {}
    if again.from_kept:
        _restore_ids(db, part, key, old, kept)
        _yield_where_incomplete(db, part, key)
    if key:
        _spare_fields(db, part, key, again)
    _bar_successors(tx, part, key, old, kept)
    if revived := tombstones.misread_among(tombstones.lives_in(db, part.id)) & part.traces.keys():
        tombstones.add(tx, part.id, [*map(tombstones.of_misreading, revived)])


def _restore_ids(
    db: apsw.Connection, part: SessionPart, key: int | None, old: dict[int, list[str]], kept: KeptPart
) -> None:
    """An id may be made of a text that the copy has only masked. Then the line and the order tell it."""
    assert kept.again
    known, ids = {id for each in old.values() for id in each}, {id: id for id in part.traces}
    for line, new in _by_line(part.origins).items() if part.name is None else ():
        if line in kept.again.lost or line in kept.again.masked or kept.log.layout == "rows":
            theirs = [id for id in old.get(line, ()) if id not in part.traces and id not in ids.values()]
            ours = [id for id in new if id not in known and ids.get(id) == id]
            if ours and len(ours) == len(theirs) and (kept.log.layout != "rows" or _is_marked(part, ours)):
                stored = traces.stored_among(db, key, theirs) if key else {}
                theirs.sort(key=lambda id: stored[id].position or 0 if id in stored else 0)
                ids |= zip(ours, theirs, strict=True)
    rename(part, ids)
    if key and (kept.again.masked or kept.again.lost):  # So may the ids in calls and links.
        stored = traces.stored_among(db, key, part.traces)
        calls = {part.traces[id].entry.call_id: one.entry.call_id for id, one in stored.items()}
        for entry in (one.entry for one in part.traces.values() if one.entry.call_id):
            entry.call_id = calls.get(entry.call_id) or entry.call_id
        part.links = [link for link, _ in forks.originals(db, part.links)]


def _is_marked(part: SessionPart, ids: list[str]) -> bool:
    texts = [part.traces[id].entry.content for id in ids]
    return any(_has_gaps(text) or "[masked:" in text for text in texts)


def _yield_where_incomplete(db: apsw.Connection, part: SessionPart, key: int | None) -> None:
    """What is stored was read with the text that the copy lacks."""
    found = {id: one.entry for id, one in part.traces.items() if any(map(_has_gaps, astuple(one.entry)))}
    stored = traces.stored_among(db, key, found) if key else {}
    part.copies |= stored.keys()
    empty = {
        id for id, entry in found.items() if id not in stored and (NOT_KEPT in entry.content or _has_gaps(id))
    }
    part.traces = {id: trace for id, trace in part.traces.items() if id not in empty}
    part.origins = [pair for pair in part.origins if pair[1] not in empty]
    part.given = {name: value for name, value in part.given.items() if not _has_gaps(value)}
    part.defaults = {name: value for name, value in part.defaults.items() if not _has_gaps(value)}


def _spare_fields(db: apsw.Connection, part: SessionPart, key: int, again: Again) -> None:
    query = "SELECT stamps, touched_at, summary, log FROM sessions WHERE key = ?"
    stamps, touched_at, summary, log = db.execute(query, (key,)).get
    stamps = from_json(stamps, {})
    # Of the fields that were set up to the last edit, nothing tells which the user set.
    spared = {
        name for name, stamp in stamps.items() if touched_at and stamp <= stamps.get("touched_at", stamp)
    }
    spared |= {"summary"} if summary else set()
    # The copy cannot tell which folders are still there, nor which of a session's logs is the latest.
    spared |= {"project"} if again.from_kept and not part.given.get("cwd") else set()
    spared |= {"log"} if again.from_kept and log else set()
    part.given = {name: value for name, value in part.given.items() if name not in spared}


def _bar_successors(
    tx: Transaction, part: SessionPart, key: int | None, old: dict[int, list[str]], kept: KeptPart
) -> None:
    """What was deleted or edited must not return under a new id, so its line gives nothing new."""
    db, again = tx.db, kept.again
    assert again
    lives = {id: life for id, life in tombstones.lives_in(db, part.id).items() if id >= " "}
    edited = dict(db.execute(_EDITED, (part.id,)))
    if not (lives or edited):
        return
    stored = traces.stored_among(db, key, part.traces) if key else {}
    # Elsewhere, one line may stand for a whole conversation.
    gone = (lives.keys() | edited.keys()) - (set() if kept.log.layout == "lines" else part.traces.keys())
    if again.replaces:
        pairs = [(id, other) for line, id in part.origins for other in gone.intersection(old.get(line, ()))]
    elif (times := _barred_times(db, part.id)) is not None:
        by_time = {time: id for id, time in times.items() if id in gone}
        pairs = [
            (id, by_time[at]) for id, one in part.traces.items() if (at := one.entry.created_at) in by_time
        ]
    else:
        last = db.execute("SELECT modified_at FROM log_files WHERE path = ?", (part.path,)).get or 0
        pairs = [(id, "") for id, one in part.traces.items() if one.entry.created_at <= last]
    new = {id: other for id, other in pairs if id in part.traces and id not in stored and id not in lives}
    local = [id for id, other in new.items() if not other or lives.get(other) == tombstones.LOCAL]
    tombstones.add_local(tx, part.id, local)
    if everywhere := [*(new.keys() - local)]:
        tombstones.add(tx, part.id, everywhere)
        graves.add_entries(db, part.id, [part.traces[id].entry for id in everywhere], whole=False)


def _barred_times(db: apsw.Connection, session: str) -> dict[str, int] | None:
    """Of its deleted and edited traces. Retention leaves no time, and nor did release 0.1.0."""
    query = """SELECT trace, logged_at FROM tombstones LEFT JOIN graves USING (session, trace)
        WHERE session = ? AND trace >= ' '"""
    times = dict(db.execute(query, (session,))) | dict(db.execute(_EDITED, (session,)))
    return None if None in times.values() else times


def finish(tx: Transaction, done: FileDone, kept: KeptPart) -> set[str]:
    """Remove what only the old reading made. Return the sessions that went with that."""
    db, again, log = tx.db, kept.again, kept.log
    assert again
    # A format may find its messages beside the log, where they may be no longer.
    done.broke |= again.from_kept and not done.sessions
    if done.broke:
        if again.from_kept and again.replaces:
            for session in logs.sessions_in(db, log.key):
                logs.add_origins(db, again.replaces, session, logs.origins(db, log.key, session))
            logs.remove(db, log.key)
        return set()
    query = "SELECT id FROM sessions WHERE log = ?"
    ids = (
        logs.sessions_in(db, again.replaces)
        if again.replaces
        else [x for (x,) in db.execute(query, (log.path,))]
    )
    emptied = set()
    # A line that lacks some text may be the one that names a session, unless it is another's message.
    olds = {id: logs.origins(db, again.replaces, id) if again.replaces else set() for id in ids}
    headers = again.lost - {line for old in olds.values() for line, id in old if id != FIELDS}
    for session in ids:
        new = logs.origins(db, log.key, session)
        old = olds[session]
        is_unnamed = not new and (headers or again.lost.intersection(line for line, _ in old))
        wrong = (
            _misread(db, session, old, new, kept) if not (is_unnamed or session in again.excluded) else set()
        )
        made = {id for _, id in new}
        logs.add_origins(db, log.key, session, {x for x in old if x[1] not in made and x[1] not in wrong})
        # One that another log gave too goes when that one has been read again.
        wrong -= logs.traces_from_logs(db, session, but=again.replaces) if wrong else set()
        if wrong and (key := sessions.key_of(db, session)):
            known = tombstones.misread_among(tombstones.lives_in(db, session))
            tombstones.add(tx, session, [*map(tombstones.of_misreading, wrong - known)])
            emptied |= {session} if deleting.remove_misread(tx, key, wrong) else set()
    if again.replaces:
        query = (
            "UPDATE kept_logs SET current = 1 WHERE key = ? AND (SELECT current FROM kept_logs WHERE key = ?)"
        )
        db.execute(query, (log.key, again.replaces))
        logs.remove(db, again.replaces)
    return emptied


def _misread(db: apsw.Connection, session: str, old: Origins, new: Origins, kept: KeptPart) -> set[str]:
    """The stored traces that the log no longer gives, although it has their lines."""
    again, key = kept.again, sessions.key_of(db, session)
    assert again
    if key is None:
        return set()
    if again.replaces:
        # The line of a deleted or edited trace has given nothing in the place of its others.
        barred = tombstones.lives_in(db, session)
        held = _doubtful_lines(old, new, kept) | {line for line, id in new if id in barred}
        ids = {id for _, id in old} - {id for line, id in old if line in held}
    elif (times := _barred_times(db, session)) is not None:
        query = """SELECT id, coalesce(logged_at, created_at) FROM entries INDEXED BY entries_in_order
            WHERE session = ? AND position NOT NULL"""
        logged = again.times - {*times.values()}
        ids = {id for id, time in db.execute(query, (key,)) if time in logged}
    else:
        return set()
    if not (ids := ids - {id for _, id in new}):
        return set()
    return traces.stored_among(db, key, ids).keys() - dict(db.execute(_EDITED, (session,)))


def _doubtful_lines(old: Origins, new: Origins, kept: KeptPart) -> set[int]:
    """Those that may have given nothing this time because they could not be read, or lack some text."""
    again, lines = kept.again, {line for line, _ in old}
    assert again
    doubtful = lines & again.skipped
    if not again.from_kept:
        return doubtful
    before = {id for _, id in old}
    renewed = {line for line, id in new if id not in before}
    if kept.log.layout == "rows":  # It may lack a column that is read now, and its lines shift.
        return set() if renewed and not (again.lost or again.skipped) else lines
    if kept.log.layout == "text":
        ends = sorted(lines)
        return doubtful | {ends[at] for x in again.lost if (at := bisect_left(ends, x)) < len(ends)}
    last = max(again.sound | again.lost, default=0)
    return doubtful | {x for x in lines - again.sound - renewed if x <= last or again.lost}
