"""What an export says, by id alone, of the traces that it does not hold: inherited ones, and deleted ones."""

from collections.abc import Iterator

from smithd.daemon.export.history import is_exported
from smithd.daemon.store import graves, tombstones
from smithd.daemon.store.scope import Scope
from smithd.model import JsonObject
from smithd.protocol.imports import Export


def forks(
    scope: Scope, request: Export, after: tuple[str, str] | None
) -> Iterator[tuple[tuple[str, str], JsonObject]]:
    query = "SELECT DISTINCT session, holder FROM inherited WHERE (session, holder) > (?, ?) ORDER BY 1, 2"
    for session, holder in () if request.inherited else scope.db.execute(query, after or ("", "")):
        if not scope.narrowed or (is_exported(scope, session) and is_exported(scope, holder)):
            query = "SELECT trace, original FROM inherited WHERE session = ? AND holder = ? ORDER BY trace"
            traces = dict(scope.db.execute(query, (session, holder)))
            yield (session, holder), {"type": "fork", "session": session, "holder": holder, "traces": traces}


def buried_in_sessions(scope: Scope, request: Export, after: str | None) -> Iterator[tuple[str, JsonObject]]:
    """Nothing tells whose a deleted session was, so only an export with no filters names it."""
    db = scope.db
    # Ids below a space are smith's own marks, and a life below zero is for this machine alone.
    query = """SELECT session, max(trace = '' AND barred) FROM tombstones
        WHERE session > max(?, ' ') AND life >= 0 GROUP BY session ORDER BY session"""
    for session, barred in db.execute(query, (after or "",)):
        whole = bool(barred) and not db.execute("SELECT 1 FROM sessions WHERE id = ?", (session,)).get
        if scope.narrowed and not is_exported(scope, session):
            continue
        dug = graves.of_session(db, session)
        twins = {grave.trace: grave.twin for grave in dug}
        query = "SELECT trace FROM tombstones WHERE session = ? AND trace >= ' ' AND life >= 0 ORDER BY trace"
        record: JsonObject = {"type": "forgotten", "session": session}
        if traces := {id: twins.get(id) for (id,) in db.execute(query, (session,))}:
            record["traces"] = traces
        if whole:
            record["whole"] = {grave.trace: grave.twin for grave in dug if grave.position is not None}
        elif not traces:
            continue
        yield session, record


def buried_memories(scope: Scope, request: Export, after: str | None) -> Iterator[tuple[str, JsonObject]]:
    if scope.narrowed in ([], ["type:memory"]):
        query = """SELECT id FROM gone_memories WHERE id > ? AND EXISTS (
            SELECT 1 FROM tombstones WHERE session = ? || id) ORDER BY id"""
        for (id,) in scope.db.execute(query, (after or "", tombstones.of_memory(""))):
            yield id, {"type": "forgotten", "memory": id}
