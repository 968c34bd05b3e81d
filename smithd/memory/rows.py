"""Memories as they are stored: a row each, and an entry in the index."""

import os
from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

import apsw
import msgspec

from smithd.errors import LimitError, NotFoundError
from smithd.memory.statements import statement
from smithd.memory.wording import searchable, text_of
from smithd.protocol.memory import Fact, Memory, Owned, Working
from smithd.protocol.tasks import key_of
from smithd.store import entries
from smithd.store.entries import OUTDATED
from smithd.store.values import Where, from_micros, now_micros, to_json, to_micros
from smithd.store.writer import Transaction

M = TypeVar("M", bound=Memory)

MAX_BYTES = 1 << 20
# An entry's name, by which the index knows a memory's type.
NAMES = {"working": "working memory", "episodic": "episode", "semantic": "fact"}

_DECODER = msgspec.json.Decoder(Memory)
# They name things, and so come back as they were given.
_NEVER_MASKED = ("id", "type", "user", "agent", "project", "supersedes", "superseded_by", "contradicts")
_MONTH_MICROS = 30 * 86_400 * 10**6
# What a memory is worth apart from any query, from 0 to 1. It takes the time.
VALUE = f"""(0.6 * importance + 0.2 * access_count / (access_count + 5.0)
    + 0.2 / (1 + max(? - touched_at, 0) / {_MONTH_MICROS}.0))"""


def now() -> datetime:
    return from_micros(now_micros())


def begun(owner: Owned[Any]) -> dict[str, Any]:
    """The fields that a new memory starts with."""
    time = now()
    fields = {"id": os.urandom(8).hex(), "text": "", "created_at": time, "updated_at": time}
    return fields | {"user": owner.user, "agent": owner.agent, "project": owner.project}


def select(db: apsw.Connection, condition: str, values: Sequence[Any]) -> list[Any]:
    query = f"SELECT record FROM memories WHERE {condition}"
    return [_DECODER.decode(record) for (record,) in db.execute(query, values)]


def find(db: apsw.Connection, id: str) -> Memory | None:
    return next(iter(select(db, "id = ?", (id,))), None)


def get(db: apsw.Connection, id: str, field: str = "id") -> Memory:
    if (memory := find(db, id)) is None:
        raise NotFoundError(f"`{field}`: there is no memory {id!r}")
    return memory


def about(db: apsw.Connection, type: str, topic: str, owner: Owned[Any] | Memory, limit: int) -> list[Any]:
    """This very owner's memories of a topic, the last touched first."""
    where = Where()
    where.add("topic = ? AND +type = ?", topic, type)
    where.add("+user IS ? AND agent IS ? AND project IS ?", owner.user, owner.agent, owner.project)
    return select(db, f"{where} ORDER BY touched_at DESC LIMIT ?", [*where.values, limit])


def masked(tx: Transaction, memory: M) -> M:
    fields = msgspec.to_builtins(memory)
    kept = {name: fields.pop(name) for name in _NEVER_MASKED if name in fields}
    return msgspec.convert(tx.masker.json(fields) | kept, type(memory))


def save(tx: Transaction, memory: M, changed: bool = True) -> M:
    """Store a memory, and return it as stored. If its words have not `changed`, the index is left alone."""
    for name in ("created_at", "updated_at", "expires_at"):
        if instant := getattr(memory, name):
            setattr(memory, name, from_micros(to_micros(instant)))
    if changed:
        memory = masked(tx, memory)
        memory.text = text_of(memory)
        if len(to_json(memory).encode()) > MAX_BYTES:
            raise LimitError(f"a memory may have at most {MAX_BYTES >> 20} MiB of JSON")
    row = {name: getattr(memory, name) for name in ("id", "type", "user", "agent", "project")} | {
        "topic": statement(memory.text).topic if isinstance(memory, Fact) else key_of(memory.task),
        "created_at": to_micros(memory.created_at),
        "touched_at": to_micros(max(memory.updated_at, memory.accessed_at or memory.updated_at)),
        "due_at": _due(tx, memory),
        "importance": memory.importance,
        "access_count": memory.access_count,
        "superseded_by": memory.superseded_by if isinstance(memory, Fact) else None,
        "supersedes": to_json(memory.supersedes) if isinstance(memory, Fact) and memory.supersedes else None,
        "record": to_json(memory),
    }
    tx.db.execute(
        f"INSERT INTO memories ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) "
        f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in [*row][5:])}",
        [*row.values()],
    )
    if changed:
        _unindex(tx, [memory])
        entries.insert(tx, [(None, None, entries.prepare(_entry(memory)))])
    return memory


def remove(tx: Transaction, memories: Sequence[Memory]) -> None:
    _unindex(tx, memories)
    tx.db.executemany("DELETE FROM memories WHERE id = ?", [(memory.id,) for memory in memories])
    tx.next_change()


def _due(tx: Transaction, memory: Memory) -> int | None:
    ends = [to_micros(memory.expires_at)] if memory.expires_at else []
    if isinstance(memory, Working):
        idle_ms = memory.idle_ms or tx.settings.current().memory.idle_minutes * 60_000
        ends.append(to_micros(memory.updated_at) + int(idle_ms * 1000))
    return min(ends, default=None)


def _entry(memory: Memory) -> entries.Entry:
    text = searchable(memory)
    time = memory.stated_at if isinstance(memory, Fact) else memory.updated_at
    entry = entries.Entry("memory", memory.id, to_micros(time), entries.digest(text), content=text)
    entry.name = OUTDATED if isinstance(memory, Fact) and memory.superseded_by else NAMES[memory.type]
    entry.labels = entries.labels(project=memory.project, user=memory.user, agent=memory.agent)
    return entry


def _unindex(tx: Transaction, memories: Sequence[Memory]) -> None:
    stored = entries.with_ids(tx.db, None, [memory.id for memory in memories], traces=False)
    entries.remove(tx, [one for one in stored if one.entry.type == "memory"])
