"""Taking over what another store has deleted. It bars what may come, and deletes nothing that is here."""

from smithd.daemon.memory import rows as memory_rows
from smithd.daemon.store import graves, sessions, tombstones, traces
from smithd.daemon.store.graves import Grave
from smithd.daemon.store.values import now_micros
from smithd.daemon.store.writer import Transaction
from smithd.protocol.imports import Buried
from smithd.text import counted


def adopt(tx: Transaction, buried: Buried) -> str | None:
    """Name what this store has of it, if anything."""
    db = tx.db
    if buried.memory:
        if memory_rows.find(db, buried.memory):
            return f"the memory {buried.memory}"
        db.execute("INSERT OR IGNORE INTO gone_memories VALUES (?, ?, NULL)", (buried.memory, now_micros()))
        _add_new_tombstones(tx, tombstones.of_memory(buried.memory), [tombstones.ERASED])
    if not (session := buried.session):
        return None
    key = sessions.key_of(db, session)
    if key and buried.whole is not None:
        return f"the session {session}"
    here = traces.stored_among(db, key, buried.traces) if key else {}
    gone = {id: twin for id, twin in buried.traces.items() if id not in here}
    _add_new_tombstones(tx, session, [*gone, *([] if buried.whole is None else [tombstones.WHOLE])])
    graves.take(db, session, [Grave(id, twin, None) for id, twin in gone.items() if twin])
    whole = enumerate((buried.whole or {}).items())
    graves.take(db, session, [Grave(id, twin, position) for position, (id, twin) in whole])
    return f"what {counted(len(here), 'trace')} of the session {session} said" if here else None


def _add_new_tombstones(tx: Transaction, session: str, traces: list[str]) -> None:
    known = tombstones.lives_in(tx.db, session)
    if new := [id for id in traces if known.get(id, tombstones.LOCAL) == tombstones.LOCAL]:
        tombstones.add(tx, session, new)
