"""Bringing stored memories under today's rules, when those that stored them were others."""

from datetime import timedelta

from smithd.daemon.memory import facts, rows
from smithd.daemon.store import state
from smithd.daemon.store.writer import Transaction
from smithd.protocol.memory import Episode

# Raise it with each change to `rows.topic_of`, or to which facts clash.
RULES = 2


def upgrade(tx: Transaction) -> None:
    if state.get(tx.db, "memory_rules") == RULES:
        return
    if state.get(tx.db, "memory_rules") is None:
        _pause_idle_episodes(tx)
    for (id,) in list(tx.db.execute("SELECT id FROM memories")):
        topic = rows.topic_of(rows.get(tx.db, id, whole=False))
        tx.db.execute("UPDATE memories SET topic = ? WHERE id = ?", (topic, id))
    marked = "SELECT id FROM memories WHERE superseded_by NOT NULL OR record ->> '$.contradicts[0]' NOT NULL"
    facts.settle_again(tx, [id for (id,) in tx.db.execute(marked)])
    state.put(tx.db, "memory_rules", RULES)


def _pause_idle_episodes(tx: Transaction) -> None:
    """An idle episode with no `started_at` can go on too, unless its task has been begun again since."""
    query = """SELECT id, max(iif(type = 'working', 1 << 62, created_at)), record ->> 'idle'
        FROM memories WHERE type != 'semantic' AND topic != ? GROUP BY topic, user, agent, project"""
    for id, _, idle in list(tx.db.execute(query, (rows.ENDED,))):
        if idle and isinstance(episode := rows.get(tx.db, id), Episode) and not episode.started_at:
            episode.started_at = episode.updated_at - timedelta(milliseconds=episode.duration_ms)
            rows.save(tx, episode, changed=False)
