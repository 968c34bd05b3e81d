"""Storing a batch. This runs on the writer."""

import os

import apsw
import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from smithd.ingest import echoes
from smithd.ingest.batch import Batch, FileDone, Progress, SessionPart
from smithd.ingest.discovery import PROGRESS_COLUMNS
from smithd.ingest.forks import settle_forks
from smithd.ingest.merging import Merged, preview_items, store_items
from smithd.ingest.reading import amended
from smithd.protocol.sessions import UpdateSession
from smithd.store import entries, sessions, tombstones, traces
from smithd.store.entries import Prepared, Stored
from smithd.store.values import AMONG, to_json
from smithd.store.writer import Transaction

# Above this much text, a batch leaves its words for the vocabulary's next scan.
_BULK_CHARACTERS = 200_000

# What an edit can clear. A summary is left, since it may have been made here.
_CLEARED = dict.fromkeys(set(UpdateSession.__struct_fields__) - {"id", "mask", "summary"})

_DECODER = msgspec.msgpack.Decoder(Batch)
_SAVE_PROGRESS = (
    f"INSERT OR REPLACE INTO log_files ({PROGRESS_COLUMNS}) "
    f"VALUES ({', '.join('?' * len(Progress.__struct_fields__))})"
)


class Outcome(Struct):
    files: list[FileDone]
    bytes_read: int
    bulk: bool = False
    new_sessions: set[str] = set()
    lost_sessions: set[str] = set()
    traces: int = 0
    revised: int = 0
    left_out: set[str] = set()
    merged: Merged | None = None


def store_batch(tx: Transaction, encoded: bytes, restore: bool) -> Outcome:
    batch = _DECODER.decode(encoded)
    outcome = Outcome(batch.files, batch.bytes_read, left_out=_left_out(tx, batch, restore))
    new: dict[int, list[Prepared]] = {}
    for id, part in batch.sessions.items():
        if id in outcome.left_out:
            continue
        had_traces = bool(part.traces)
        _drop_buried(tx.db, id, part)
        if (key := sessions.key_of(tx.db, id)) is not None:
            news = _news(tx.db, key, part)
            sessions.update(tx, key, news, part.defaults)
            echoes.leave_out_answers(tx.db, key, part)
            outcome.revised += _revise(tx, key, part)
        elif part.traces or (part.given and not had_traces):
            key = sessions.create(tx, id, part.defaults | part.given)
            outcome.new_sessions.add(id)
        if key is not None and part.traces:
            new[key] = list(part.traces.values())
            outcome.traces += len(part.traces)
    outcome.bulk = bool(new) and batch.characters > _BULK_CHARACTERS
    traces.append(tx, new, outcome.bulk)
    if batch.items:
        outcome.merged = store_items(tx, batch.items, restore)
    for done in batch.files:
        for id, since in done.forkable.items():
            lost_traces, lost_sessions = settle_forks(tx, id, since, done.file.modified_at)
            outcome.traces -= lost_traces
            outcome.lost_sessions |= lost_sessions
        if not done.file.transient:
            tx.db.execute(_SAVE_PROGRESS, astuple(done.progress))
        folder = os.path.dirname(done.file.path)
        hints = [(folder, trace, entries.digest(trace), title) for trace, title in done.title_hints]
        tx.db.executemany("INSERT OR REPLACE INTO title_hints VALUES (?, ?, ?, ?)", hints)
    return outcome


def preview_batch(db: apsw.Connection, encoded: bytes, restore: bool) -> Outcome:
    """What storing the batch would add, with a fork's copies counted in."""
    batch = _DECODER.decode(encoded)
    outcome = Outcome(batch.files, batch.bytes_read)
    outcome.left_out = set() if restore else tombstones.deleted_among(db, batch.sessions)
    for id, part in batch.sessions.items():
        if id not in outcome.left_out:
            key = sessions.key_of(db, id)
            _drop_buried(db, id, part)
            outcome.traces += len(part.traces) - (
                len(traces.stored_among(db, key, part.traces)) if key else 0
            )
            if key is None:
                outcome.new_sessions.add(id)
    outcome.merged = preview_items(db, batch.items, restore)
    return outcome


def _news(db: apsw.Connection, key: int, part: SessionPart) -> sessions.Columns:
    """The columns to set. Between a session and its export, the later edit stands."""
    touched, blanked = db.execute("SELECT touched_at, blanked_at FROM sessions WHERE key = ?", (key,)).get
    if not part.whole:
        # The log still has the words that were forgotten.
        part.defaults = {} if blanked else part.defaults
        return {} if blanked else part.given
    here = max(touched or 0, blanked or 0)
    there = max(part.given.get("touched_at", 0), part.given.get("blanked_at", 0))
    if there == here:
        return part.given
    summary = {"summary": None} if part.given.get("blanked_at", 0) > (blanked or 0) else {}
    return _CLEARED | summary | part.given if there > here else {}


def _drop_buried(db: apsw.Connection, session: str, part: SessionPart) -> None:
    for (trace,) in db.execute("SELECT trace FROM tombstones WHERE session = ?", (session,)):
        part.traces.pop(trace, None)


def _left_out(tx: Transaction, batch: Batch, restore: bool) -> set[str]:
    """The batch's sessions that were deleted, or whose parent was."""
    parents = {id: part.given.get("parent") for id, part in batch.sessions.items()}
    deleted = tombstones.deleted_among(tx.db, [*parents, *parents.values()])
    if restore:
        query = f"""UPDATE tombstones SET barred = 0
            WHERE session {AMONG} AND trace = '' """
        tx.db.execute(query, (to_json(deleted),))
        return set()
    # A later batch of such a subagent would not name the parent again.
    orphans = {id for id, parent in parents.items() if parent in deleted} - deleted
    for id in orphans:
        tombstones.bury_locally(tx, id, [tombstones.WHOLE])
    return (deleted & parents.keys()) | orphans


def _revise(tx: Transaction, session: int, part: SessionPart) -> int:
    """Update the part's traces that are stored already, and take them out of it."""
    stored = traces.stored_among(
        tx.db, session, [*part.traces, *(amendment.id for amendment in part.amendments)]
    )
    revised: list[tuple[Stored, Prepared]] = []
    wanted = {id: old.entry for id, old in stored.items()}
    for amendment in part.amendments:
        if amendment.id in wanted:
            wanted[amendment.id] = amended(wanted[amendment.id], amendment)
    for id, old in stored.items():
        entry = wanted[id]
        if (new := part.traces.pop(id, None)) and id not in part.copies:
            entry = new.entry
            if id in part.undated:
                entry.created_at = old.entry.created_at
        # An edit stands, unless an export brings a later one.
        undoes = old.entry.updated_at is not None and (entry.updated_at or 0) <= old.entry.updated_at
        if entry != old.entry and not undoes:
            revised.append((old, entries.prepare(entry)))
    if revised:
        entries.replace(tx, revised)
        sessions.refresh(tx, session, 0)
    return len(revised)


def apply_title_hints(tx: Transaction, paths: list[str]) -> None:
    """Give the waiting titles to the sessions that they describe, in the folders of these logs."""
    query = """
        SELECT hint.trace, hint.title, sessions.key,
            blanked_at IS NULL AND (sessions.title IS NULL OR sessions.title IS opening)
        FROM sessions
        CROSS JOIN title_hints hint ON folder = ?1
        CROSS JOIN entries INDEXED BY entries_by_id
            ON entries.session = sessions.key
            AND entries.id_digest = hint.id_digest AND entries.id = hint.trace
        WHERE substr(log, 1, length(?1) + 1) = ?1 || '/'
        ORDER BY entries.created_at"""
    for folder in set(map(os.path.dirname, paths)):
        if not tx.db.execute("SELECT 1 FROM title_hints WHERE folder = ? LIMIT 1", (folder,)).get:
            continue
        for trace, title, key, untitled in list(tx.db.execute(query, (folder,))):
            if untitled:
                sessions.update(tx, key, {"title": title})
            tx.db.execute("DELETE FROM title_hints WHERE folder = ? AND trace = ?", (folder, trace))
