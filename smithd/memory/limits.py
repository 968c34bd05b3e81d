"""Which memories have to go when there are too many."""

from smithd.memory import rows
from smithd.protocol.memory import Memory
from smithd.store import state
from smithd.store.values import now_micros
from smithd.store.writer import Transaction


def evicted_by(tx: Transaction, new: Memory) -> list[Memory]:
    """The least valuable of a user's others of this type, beyond its limit. The caller removes them."""
    limit = getattr(tx.settings.current().memory, f"max_{new.type}")
    # No count can be above the highest key, which is far quicker to get.
    if not limit or (tx.db.execute("SELECT max(key) FROM memories").get or 0) <= limit:
        return []
    condition, values = "type = ? AND user IS ?", [new.type, new.user]
    surplus = tx.db.execute(f"SELECT count(*) FROM memories WHERE {condition}", values).get - limit
    if surplus <= 0:
        return []
    state.add(tx.db, "evicted", surplus)
    condition += f" AND id != ? ORDER BY superseded_by IS NULL, {rows.VALUE} LIMIT ?"
    return rows.select(tx.db, condition, [*values, new.id, now_micros(), surplus])
