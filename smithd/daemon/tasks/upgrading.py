"""Masking the tasks that release 0.1.0 stored with their secrets, once for each store."""

from smithd.daemon.store import state
from smithd.daemon.store.values import now_micros
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import rewriting, rows


def upgrade(tx: Transaction, had_hub: bool) -> bool:
    """Mask the store's own tasks. Return whether those on its hub are still to do."""
    if state.get(tx.db, "tasks_masked") is None:
        if mask_tasks(tx):
            state.mark_for_erasing(tx.db, store_only=True)
        state.put(tx.db, "tasks_masked", "store" if had_hub else "everything")
    return bool(state.get(tx.db, "tasks_masked") == "store")


def note_hub_masked(tx: Transaction, changed: bool) -> None:
    if changed:  # The index had their words.
        state.mark_for_erasing(tx.db, store_only=True)
    state.put(tx.db, "tasks_masked", "everything")


def mask_tasks(tx: Transaction, spare_held: bool = False) -> bool:
    """Return whether any changed. On a hub, a holder may still run that release, and would lose its key."""
    changed = False
    for (id,) in list(tx.db.execute("SELECT id FROM tasks")):
        for old in rows.select(tx.db, "id = ?", (id,)):
            if spare_held and old.status == "pending" and not old.is_over(now_micros()):
                continue
            if (new := rewriting.rewritten(old, tx.masker, blanking=False)) != old:
                rewriting.save(tx, old, new)
                changed = True
    return changed
