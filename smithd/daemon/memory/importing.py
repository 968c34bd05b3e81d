"""Taking in the runs and memories of another store. Of two versions, the one changed later wins."""

from typing import Literal

import apsw
from msgspec.structs import replace

from smithd.daemon.memory import facts, limits, rows, runs, steps
from smithd.daemon.store import tombstones
from smithd.daemon.store.values import to_micros
from smithd.daemon.store.writer import Transaction
from smithd.protocol.memory import Episode, Fact, Memory
from smithd.protocol.runs import NEXT_STATUSES, Run

# `known` changes nothing, and a `gone` memory was deleted or evicted here.
Effect = Literal["new", "revised", "known", "gone"]


def merge_run(tx: Transaction, run: Run) -> Effect:
    if tombstones.exists(tx.db, run.session, tombstones.of_run(run.id)) and not runs.find(tx.db, run.id):
        return "known"
    if old := runs.find(tx.db, run.id):
        if _run_rank(run) <= _run_rank(old):
            return "known"
        # Saving leaves a stored run's session and start as they are.
        run = replace(run, session=old.session, agent_type=old.agent_type, created_at=old.created_at)
    runs.save(tx, run)
    return "revised" if old else "new"


def _run_rank(run: Run) -> tuple[object, ...]:
    # A copy expires by the clock here, although the run itself may have ended in time.
    return run.status not in (*NEXT_STATUSES, "expired"), run.updated_at


def effect_of(db: apsw.Connection, memory: Memory, restore: bool) -> tuple[Effect, Memory | None]:
    """What importing a memory would do, and the stored one that it is a version of."""
    if memory.expires_at and memory.expires_at <= rows.now():
        # An older version that is stored must end too.
        old = rows.find(db, memory.id)
        return ("revised", old) if old and _is_later(memory, old) else ("known", None)
    if old := rows.find(db, memory.id):
        return "revised" if _is_later(memory, old) else "known", old
    gone = db.execute("SELECT touched_at, merged_into FROM gone_memories WHERE id = ?", (memory.id,)).get
    if gone and gone[0] >= to_micros(memory.updated_at):
        if gone[1] and rows.find(db, gone[1]):
            return "known", None
        if not restore:
            return "gone", None
    twin = facts.twin_of(db, memory) if isinstance(memory, Fact) else None
    return "revised" if twin else "new", twin


def merge_memory(tx: Transaction, memory: Memory, restore: bool) -> Effect:
    limits.check_size(memory)
    if isinstance(memory, Fact):
        memory.text = tx.masker.text(memory.text)
        memory.supersedes = list(dict.fromkeys(_present_id(tx.db, id) for id in memory.supersedes))
    else:
        # Its text is made again, and the steps that it comes with are all that it has.
        memory.text, memory.omitted = "", 0
    effect, old = effect_of(tx.db, memory, restore)
    if effect == "new":
        _store(tx, memory)
    elif isinstance(old, Fact) and isinstance(memory, Fact) and old.id != memory.id:
        _merge_twin(tx, old, memory)
    elif old and effect == "revised":
        limits.check_size(memory := steps.joined(_with_uses(memory, old), old))
        if _owner(old) != _owner(memory) or isinstance(old, Fact) != isinstance(memory, Fact):
            facts.remove(tx, [old])
        _store(tx, memory)
    elif old and (joined := steps.joined(old, memory)) != old:
        limits.check_size(joined)
        rows.save(tx, _with_uses(joined, memory))
        return "revised"
    elif old and (used := _with_uses(old, memory)) != old:
        rows.save(tx, used, changed=False)
    return effect


def _store(tx: Transaction, memory: Memory) -> None:
    if isinstance(memory, Fact):
        facts.keep(tx, memory)
    else:
        rows.save(tx, memory)


def _owner(memory: Memory) -> tuple[str | None, ...]:
    return memory.user, memory.agent, memory.project


def _is_later(new: Memory, old: Memory) -> bool:
    # A copy of a working memory goes idle here, while the work goes on where it came from.
    if isinstance(old, Episode) and old.idle and not isinstance(new, Fact):
        if isinstance(new, Episode):
            return not new.idle or new.updated_at > old.updated_at
        return new.action_count > old.action_count or new.updated_at > old.updated_at
    if isinstance(new, Episode) and new.idle and isinstance(old, Episode):
        return False
    return new.updated_at > old.updated_at


def _with_uses(memory: Memory, other: Memory) -> Memory:
    """A use changes no `updated_at`, so either version may know of more."""
    return replace(
        memory,
        access_count=max(memory.access_count, other.access_count),
        accessed_at=max(filter(None, (memory.accessed_at, other.accessed_at)), default=None),
    )


def _present_id(db: apsw.Connection, id: str) -> str:
    return db.execute("SELECT merged_into FROM gone_memories WHERE id = ?", (id,)).get or id


def _merge_twin(tx: Transaction, known: Fact, other: Fact) -> None:
    """Add what a fact of another id knows to the stored one that says the same."""
    later = other if other.updated_at > known.updated_at else known
    high, low = sorted((known.confidence, other.confidence), reverse=True)
    follows = known.importance == known.confidence and other.importance == other.confidence
    merged = replace(
        _with_uses(known, other),
        confidence=high,
        times_stated=max(known.times_stated, other.times_stated),
        source=later.source or known.source or other.source,
        tags=list(dict.fromkeys(known.tags + other.tags)),
        evidence=facts.joined(known.evidence, other.evidence),
        supersedes=[id for id in dict.fromkeys(known.supersedes + other.supersedes) if id != known.id],
        stated_at=max(known.stated_at, other.stated_at),
        updated_at=later.updated_at,
        expires_at=later.expires_at,
        pinned=later.pinned,
        shared=later.shared,
    )
    assert isinstance(merged, Fact)
    # One that was said several times may have this store's own sayings in it, so only a single one adds up.
    if other.times_stated == 1 and _present_id(tx.db, other.id) != known.id:
        merged.times_stated = known.times_stated + 1
        merged.confidence = high + (1 - high) * low / 2
        merged.access_count = known.access_count + other.access_count
    merged.importance = merged.confidence if follows else max(known.importance, other.importance)
    limits.check_size(merged)
    facts.keep(tx, merged)
    row = other.id, to_micros(other.updated_at), known.id
    tx.db.execute("INSERT OR REPLACE INTO gone_memories VALUES (?, ?, ?)", row)
