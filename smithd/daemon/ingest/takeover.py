"""A session that another format has stored, from another file, and that its own format now gives."""

from smithd.daemon.ingest import outlines
from smithd.daemon.ingest.batch import SessionPart
from smithd.daemon.store import entries, sessions, state, tombstones, traces
from smithd.daemon.store.kept import logs
from smithd.daemon.store.writer import Transaction


def prepare(tx: Transaction, part: SessionPart, key: int | None) -> None:
    """Remove that format's traces, and bar those that stand for a deleted one."""
    db = tx.db
    source, log = db.execute("SELECT source, log FROM sessions WHERE key = ?", (key,)).get or (None, None)
    if key and (source not in part.passed_for or log == part.path):
        return
    theirs = (
        traces.stored_among(db, key, logs.traces_from_logs(db, part.id) - part.traces.keys()) if key else {}
    )
    if key and (unedited := {id: one for id, one in theirs.items() if not one.entry.updated_at}):
        tombstones.add(tx, part.id, [*map(tombstones.of_misreading, unedited)])
        entries.remove(tx, list(unedited.values()))
        sessions.refresh(tx, key, -len(unedited))
    # The ids differ, so only the words tell which of the new traces were deleted.
    if marks := [each.mark for each in outlines.deleted_from(db, part.id) if each.id not in part.traces]:
        secret = state.get(db, "fingerprint_key")
        barred = [
            id for id, x in part.traces.items() if outlines.of_entry(secret, x.entry, False).mark in marks
        ]
        tombstones.add_local(tx, part.id, barred)
