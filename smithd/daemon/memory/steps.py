"""A task's observations and actions. The latest are in its memory's row, and the others in a row each."""

from typing import TypeVar

import apsw
import msgspec
from msgspec.structs import replace

from smithd.protocol.memory import Episode, Fact, Memory, Observation, Step, Working

M = TypeVar("M", bound=Memory)
S = TypeVar("S", Observation, Step)

LISTS = ("observations", "actions")
# Of each list, so much stays in the memory's row, which each write rewrites.
_LATEST, _LATEST_BYTES = 100, 200_000


def put_aside(db: apsw.Connection, memory: M) -> M:
    """Store its earlier steps, and return it without them. If it has `omitted` none, they replace all."""
    if isinstance(memory, Fact):
        return memory
    assert isinstance(memory, Working | Episode)
    if not memory.omitted:
        db.execute("DELETE FROM earlier_steps WHERE memory = ?", (memory.id,))
    place, rows, latest = bytes_aside(db, memory.id), [], {}
    for name in LISTS:
        records = list(map(msgspec.json.encode, steps := getattr(memory, name)))
        start = max(len(records) - _LATEST, 0)
        size = sum(map(len, records[start:]))
        while size > _LATEST_BYTES:
            size, start = size - len(records[start]), start + 1
        rows += [(memory.id, place := place + len(each), name, each.decode()) for each in records[:start]]
        latest[name] = steps[start:]
    db.executemany("INSERT INTO earlier_steps VALUES (?, ?, ?, ?)", rows)
    return replace(memory, **latest, omitted=memory.omitted + len(rows))


def bytes_aside(db: apsw.Connection, id: str) -> int:
    return db.execute("SELECT max(place) FROM earlier_steps WHERE memory = ?", (id,)).get or 0


def whole(db: apsw.Connection, memory: M) -> M:
    """With the steps that were put aside."""
    if not isinstance(memory, Working | Episode) or not memory.omitted:
        return memory

    def earlier(name: str) -> str:
        query = "SELECT record FROM earlier_steps WHERE memory = ? AND list = ? ORDER BY place"
        return f"[{','.join(record for (record,) in db.execute(query, (memory.id, name)))}]"

    return replace(
        memory,
        observations=msgspec.json.decode(earlier("observations"), type=list[Observation])
        + memory.observations,
        actions=msgspec.json.decode(earlier("actions"), type=list[Step]) + memory.actions,
        omitted=0,
    )


def joined(memory: M, other: Memory) -> M:
    """With the steps that only another version of it has, as when a task went on in two stores."""
    if not isinstance(memory, Working | Episode) or isinstance(other, Fact):
        return memory
    actions = _joined(memory.actions, other.actions)
    return replace(
        memory,
        observations=_joined(memory.observations, other.observations),
        actions=actions,
        action_count=max(memory.action_count, len(actions)),
    )


def _joined(ours: list[S], theirs: list[S]) -> list[S]:
    # A step is known by its time and not its words, so that none returns with words that were forgotten.
    times = {each.created_at for each in ours}
    if not (missing := [each for each in theirs if each.created_at and each.created_at not in times]):
        return ours
    return sorted(ours + missing, key=lambda each: each.created_at.timestamp() if each.created_at else 0)
