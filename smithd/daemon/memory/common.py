"""What is done to memories of any type: reading, editing, deleting, counting, and keeping to the limits."""

from typing import Any

import apsw
from msgspec import UNSET
from msgspec.structs import asdict, replace

from smithd.daemon.memory import claims, facts, limits, rows, steps, working
from smithd.daemon.store import state
from smithd.daemon.store.projects import find_project
from smithd.daemon.store.values import (
    AMONG,
    Column,
    Where,
    checked_limit,
    from_cursor,
    from_micros,
    to_cursor,
    to_json,
    to_micros,
)
from smithd.daemon.store.writer import Transaction
from smithd.errors import ValidationError
from smithd.protocol import memory as protocol
from smithd.protocol.memory import Chosen, Episode, Fact, Memory, MemoryType, Owned, Working
from smithd.protocol.search import NO_USER
from smithd.protocol.sessions import Deleted

TYPES: tuple[MemoryType, ...] = ("working", "episodic", "semantic")
# A page of long tasks ends early, and has a cursor.
_PAGE_BYTES = 32 << 20
_OTHER_NAMES = {"episode": "episodic", "fact": "semantic"}


def types_of(request: Chosen[Any]) -> list[str]:
    given = [request.type] if isinstance(request.type, str) else request.type
    return list(TYPES) if given is None else [_OTHER_NAMES.get(name, name) for name in given]


def selected(db: apsw.Connection, request: Owned[Any], shared: bool = False) -> Where:
    """With `shared`, the memories of no agent or project pass those filters, and shared facts a user's."""
    where = Where()
    own = "coalesce(user, '') = ?" if request.user == NO_USER else "user = ?"
    where.given(f"({own} OR user IS NULL AND record ->> 'shared')" if shared else own, request.user)
    where.given(f"(agent = ? OR {shared} AND agent IS NULL)", request.agent)
    if request.project is not None:
        project = find_project(db, request.project)
        where.add(f"(project {AMONG} OR {shared} AND project IS NULL)", to_json(project.names))
        where.add(f"id NOT {AMONG}", to_json(project.strangers))
    if isinstance(request, Chosen):
        where.add(f"+type {AMONG}", to_json(types_of(request)))
        where.given("created_at >= ?", request.since)
        where.given("created_at < ?", request.until)
        where.add("importance >= ?", request.min_importance)
    return where


def use(tx: Transaction, ids: list[str]) -> None:
    for memory in rows.abridged(tx.db, f"id {AMONG}", (to_json(ids),)):
        memory.access_count, memory.accessed_at = memory.access_count + 1, rows.now()
        rows.save(tx, memory, changed=False)


def get(tx: Transaction, request: protocol.GetMemory) -> Memory:
    use(tx, [request.id])
    return rows.get(tx.db, request.id)


def update(tx: Transaction, request: protocol.UpdateMemory) -> Memory:
    memory = rows.get(tx.db, request.id, whole=False)
    given = {name: value for name, value in asdict(request).items() if value is not UNSET}
    if isinstance(memory, Fact) and "confidence" in given and memory.importance == memory.confidence:
        given.setdefault("importance", given["confidence"])
    for name, value in given.items():
        if not hasattr(memory, name) or (name == "text" and not isinstance(memory, Fact)):
            raise ValidationError(f"`{name}` cannot be set on a memory of the type {memory.type}")
        setattr(memory, name, value)
    memory.updated_at = rows.now()
    if isinstance(memory, Episode) and "outcome" in given:
        memory.idle = False
    if not isinstance(memory, Fact):
        return steps.whole(tx.db, rows.save(tx, memory))
    facts.check_evidence(tx.db, given.get("evidence", []))
    facts.check_supersedes(tx.db, memory, given.get("supersedes", []))
    if "text" in given:
        facts.check_is_no_copy(tx, memory)
    if "text" in given or given.get("supersedes"):
        memory.stated_at = memory.updated_at
    return facts.keep(tx, memory)


def delete(tx: Transaction, request: protocol.DeleteMemory) -> Deleted:
    if memory := rows.find(tx.db, request.id):
        facts.remove(tx, [memory])
    return Deleted(memory is not None)


def clear(tx: Transaction, request: protocol.ClearMemory) -> protocol.Cleared:
    where, deleted = selected(tx.db, request), 0
    while memories := rows.abridged(tx.db, f"{where} LIMIT 2000", where.values):
        facts.remove(tx, memories)
        deleted += len(memories)
    if "working" in types_of(request):
        # A paused task must start over too, though its episode was not asked for.
        where = selected(tx.db, replace(request, type="episodic"))
        for paused in rows.abridged(tx.db, f"{where} AND topic != ?", [*where.values, rows.ENDED]):
            rows.save(tx, replace(paused, started_at=None, updated_at=rows.now()))
    return protocol.Cleared(deleted)


def list_memories(db: apsw.Connection, request: protocol.ListMemory) -> protocol.Memories:
    limit, where = checked_limit(request.limit), selected(db, request)
    for tag in request.tags:
        where.add("? IN (SELECT value FROM json_each(record, '$.tags'))", tag)
    if request.current_only:
        where.add("superseded_by IS NULL")
    if request.key:
        where.add("topic = ?", rows.topic_of_key(request.key))
    where.given("coalesce(record ->> 'pinned', 0) = ?", request.pinned)
    if request.id_prefix:
        where.add("id >= ? AND id < ? || char(0x10ffff)", request.id_prefix, request.id_prefix)
    if request.cursor:
        where.add("(created_at, key) < (?, ?)", *from_cursor(request.cursor, tuple[Column, Column]))
    found = rows.abridged(
        db, f"{where} ORDER BY created_at DESC, key DESC LIMIT ?", [*where.values, limit + 1]
    )
    page, size = protocol.Memories([]), 0
    for memory in found[:limit]:
        page.memories.append(steps.whole(db, memory))
        if page[-1] is not memory and (size := size + steps.bytes_aside(db, memory.id)) > _PAGE_BYTES:
            break
    if page and found[len(page) :]:
        query = "SELECT created_at, key FROM memories WHERE id = ?"
        page.cursor = to_cursor(db.execute(query, (page[-1].id,)).get)
    return page


def stats(db: apsw.Connection, request: protocol.GetMemoryStats) -> protocol.MemoryStats:
    where, superseded = selected(db, request), 0
    types = {type: protocol.TypeStats(0, 0, 0) for type in TYPES}
    query = f"""SELECT type, count(*), avg(importance), sum(octet_length(record)), count(superseded_by)
        FROM memories WHERE {where} GROUP BY type"""
    for type, count, importance, size, outdated in db.execute(query, where.values):
        types[type] = protocol.TypeStats(count, round(importance, 4), size)
        superseded += outdated
    query = f"SELECT id, access_count FROM memories WHERE {where} AND access_count ORDER BY 2 DESC LIMIT 10"
    most = [protocol.Accessed(*row) for row in db.execute(query, where.values)]
    count, last, evicted = (state.get(db, name) for name in ("consolidated", "consolidated_at", "evicted"))
    return protocol.MemoryStats(types, superseded, most, count, from_micros(last) if last else None, evicted)


def make_room(tx: Transaction, new: Memory) -> None:
    """Keep to the limit of this memory's type. A working memory that has to go is paused."""
    evicted = limits.evicted_by(tx, new)
    for each in evicted:
        if isinstance(each, Working):
            working.end(tx, each, None, [])
    if evicted and not isinstance(new, Working):
        facts.remove(tx, evicted)


def sweep(tx: Transaction, now: int) -> None:
    """Delete what has expired, and pause the working memories that have gone idle."""
    for memory in rows.abridged(tx.db, "due_at <= ?", (now,)):
        if memory.expires_at and memory.expires_at <= from_micros(now):
            facts.remove(tx, [memory])
        elif until := claims.claimed_until(tx.db, memory, now):
            query = "UPDATE memories SET due_at = ? WHERE id = ?"
            ends = [until, *([to_micros(memory.expires_at)] if memory.expires_at else [])]
            tx.db.execute(query, (min(ends), memory.id))
        else:
            working.end(tx, memory, None, [])
