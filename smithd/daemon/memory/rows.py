"""Memories as they are stored: a row each, and an entry in the index."""

import os
from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

import apsw
import msgspec
from msgspec.structs import asdict, replace

from smithd.daemon.memory import steps
from smithd.daemon.memory.statements import statement
from smithd.daemon.memory.texts import searchable, text_of
from smithd.daemon.store import entries
from smithd.daemon.store.entries import OUTDATED
from smithd.daemon.store.values import from_micros, now_micros, to_json, to_micros
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import titles
from smithd.errors import NotFoundError, ValidationError
from smithd.protocol.memory import Episode, Fact, Memory, Owned, Working

M = TypeVar("M", bound=Memory)

# The topic of an episode that cannot go on.
ENDED = ""
# An entry's name, by which the index knows a memory's type.
NAMES = {"working": "working memory", "episodic": "episode", "semantic": "fact"}

_DECODER = msgspec.json.Decoder(Memory)
# They name things, and so come back as they were given.
_NEVER_MASKED = (
    "id",
    "outcome",
    "user",
    "agent",
    "project",
    "task_digest",
    "supersedes",
    "superseded_by",
    "contradicts",
)
_MONTH_MICROS = 30 * 86_400 * 10**6
# What a memory is worth apart from any query, from 0 to 1. It takes the time.
VALUE = f"""(0.6 * importance + 0.2 * access_count / (access_count + 5.0)
    + 0.2 / (1 + max(? - touched_at, 0) / {_MONTH_MICROS}.0))"""


def now() -> datetime:
    return from_micros(now_micros())


def begun(owner: Owned[Any]) -> dict[str, Any]:
    """The fields that a new memory starts with."""
    if owner.user == entries.ALL_USERS:
        raise ValidationError("`user`: that name is reserved for shared facts")
    time = now()
    fields = {"id": os.urandom(8).hex(), "text": "", "created_at": time, "updated_at": time}
    return fields | {"user": owner.user, "agent": owner.agent, "project": owner.project}


def abridged(db: apsw.Connection, condition: str, values: Sequence[Any]) -> list[Any]:
    """With only their latest observations and actions. Saving one leaves the others as they are."""
    query = f"SELECT record FROM memories WHERE {condition}"
    return [_DECODER.decode(record) for (record,) in db.execute(query, values)]


def select(db: apsw.Connection, condition: str, values: Sequence[Any]) -> list[Any]:
    return [steps.whole(db, memory) for memory in abridged(db, condition, values)]


def find(db: apsw.Connection, id: str) -> Memory | None:
    return next(iter(select(db, "id = ?", (id,))), None)


def get(db: apsw.Connection, id: str, field: str = "id", whole: bool = True) -> Memory:
    found: list[Memory] = (select if whole else abridged)(db, "id = ?", (id,))
    if not found:
        raise NotFoundError(f"`{field}`: there is no memory {id!r}")
    return found[0]


def topic_of(memory: Memory) -> str:
    if isinstance(memory, Fact):
        return topic_of_key(memory.key) if memory.key else statement(memory.text).topic
    goes_on = isinstance(memory, Working) or (memory.idle and memory.started_at)
    return titles.normalized(memory.task) if goes_on else ENDED


def topic_of_key(key: str) -> str:
    return "\x01" + " ".join(key.casefold().split())


def masked_field(tx: Transaction, name: str, value: Any) -> Any:
    def hide(value: Any) -> Any:
        if not tx.masker.suspects(to_json({name: value})):
            return value
        if isinstance(value, msgspec.Struct):
            return msgspec.convert(tx.masker.json(msgspec.to_builtins(value)), type(value))
        return tx.masker.json(value, name=name)

    if not value or name in _NEVER_MASKED:
        return value
    return list(map(hide, value)) if name in (*steps.LISTS, "evidence") else hide(value)


def masked_text(tx: Transaction, fact: Fact) -> str:
    """A key such as `password` gives its value away."""
    return str(tx.masker.json(fact.text, name=fact.key)) if fact.key else tx.masker.text(fact.text)


def save(tx: Transaction, memory: M, changed: bool = True) -> M:
    """Store a memory, and return it abridged. If its words have not `changed`, the index is left alone."""
    if changed:
        fields = {name: masked_field(tx, name, value) for name, value in asdict(memory).items()}
        memory = replace(
            memory, **fields | ({"text": masked_text(tx, memory)} if isinstance(memory, Fact) else {})
        )
    return put(tx, memory, changed)


def put(tx: Transaction, memory: M, changed: bool = True) -> M:
    """The same for one that is masked already."""
    for name in ("created_at", "updated_at", "expires_at"):
        if instant := getattr(memory, name):
            setattr(memory, name, from_micros(to_micros(instant)))
    if changed:
        memory.text = text_of(memory)
    memory = steps.put_aside(tx.db, memory)
    row = {name: getattr(memory, name) for name in ("id", "user", "agent", "project", "type")} | {
        "topic": topic_of(memory),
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
        f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in [*row][4:])}",
        [*row.values()],
    )
    if changed:
        _unindex(tx, [memory])
        # Indexing all steps of a running task at each of them would take quadratic time.
        indexed = steps.whole(tx.db, memory) if isinstance(memory, Episode) else memory
        entries.insert(tx, [(None, None, entries.prepare(_entry(indexed)))])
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
    user = entries.ALL_USERS if isinstance(memory, Fact) and memory.shared else memory.user
    entry.labels = entries.labels(project=memory.project, user=user, agent=memory.agent)
    return entry


def _unindex(tx: Transaction, memories: Sequence[Memory]) -> None:
    stored = entries.with_ids(tx.db, None, [memory.id for memory in memories], traces=False)
    entries.remove(tx, [one for one in stored if one.entry.type == "memory"])
