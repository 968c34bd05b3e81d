"""Deleting sessions and traces."""

from collections.abc import Collection

from smithd.daemon.store import entries, forks, graves, sessions, tombstones, traces
from smithd.daemon.store.handlers import writes
from smithd.daemon.store.kept import forgetting
from smithd.daemon.store.values import now_micros
from smithd.daemon.store.writer import Transaction
from smithd.protocol.sessions import Deleted, DeleteSession
from smithd.protocol.traces import DeleteTrace


def remove_sessions(tx: Transaction, ids: Collection[str]) -> None:
    """Their stored forks stay whole, and later ones come without what has gone."""
    forgetting.before_sessions(tx.db, ids)
    forks.hand_over(tx, ids)
    for id in ids:
        graves.add_stored(tx.db, key := sessions.existing_key(tx.db, id))
        sessions.remove(tx, key)


def remove_misread(tx: Transaction, key: int, ids: Collection[str]) -> bool:
    """Remove stored traces that an importer made wrongly. Return whether the emptied session went too."""
    id, count = tx.db.execute("SELECT id, trace_count FROM sessions WHERE key = ?", (key,)).get
    if count == len(ids):  # The session itself was a misreading, and the true one may look like its fork.
        forks.hand_over(tx, [id])
    entries.remove(tx, list(traces.stored_among(tx.db, key, ids).values()))
    sessions.refresh(tx, key, -len(ids))
    query = """SELECT trace_count = 0 AND summary IS NULL AND touched_at IS NULL
        AND NOT EXISTS (SELECT 1 FROM runs WHERE session = ?1) FROM sessions WHERE key = ?1"""
    if is_empty := bool(tx.db.execute(query, (key,)).get):
        sessions.remove(tx, key)
    return is_empty


@writes(DeleteSession)
def delete_session(tx: Transaction, request: DeleteSession) -> Deleted:
    if sessions.key_of(tx.db, request.id) is None:
        return Deleted(False)
    remove_sessions(tx, family := {id for _, id in sessions.family(tx.db, request.id)})
    for id in family:
        tombstones.add(tx, id, [tombstones.WHOLE])
    return Deleted(True)


@writes(DeleteTrace)
def delete_trace(tx: Transaction, request: DeleteTrace) -> Deleted:
    key = sessions.key_of(tx.db, request.session)
    if key is None or not (stored := [*traces.stored_among(tx.db, key, [request.id]).values()]):
        return Deleted(False)
    graves.add_stored(tx.db, key, [stored[0].key])
    entries.remove(tx, stored)
    tombstones.add(tx, request.session, [request.id])
    sessions.update(tx, key, {"touched_at": now_micros()})
    sessions.refresh(tx, key, -1)
    forgetting.after_traces(tx.db, request.session, [stored[0].entry])
    return Deleted(True)
