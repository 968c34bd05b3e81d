"""How large a memory may be, and which have to go when there are too many."""

import msgspec

from smithd.daemon.memory import rows, steps
from smithd.daemon.store import state
from smithd.daemon.store.values import now_micros
from smithd.daemon.store.writer import Transaction
from smithd.errors import LimitError
from smithd.protocol.memory import Fact, Memory, Observation, Step

MAX_BYTES = 1 << 20
# Of one observation or action that is added to a task, and of all that a task has.
MAX_STEP_BYTES, MAX_STEPS_BYTES = 10_000, 8 << 20

# What callers fill. The other fields are short, or follow from these.
_OF_FACTS = ("text", "source", "evidence", "tags", "supersedes")
_OF_TASKS = ("task", "goal", "context", "state", "lessons", "earlier_lessons", "tags")
_TOO_LARGE = f"a memory may have at most {MAX_BYTES >> 20} MiB of JSON; a trace can hold more"


def size_of(value: object) -> int:
    return len(msgspec.json.encode(value))


def check_request(request: object) -> None:
    if size_of(request) > MAX_BYTES:
        raise LimitError(_TOO_LARGE)


def check_step(step: Observation | Step, fields: str) -> None:
    if size_of(step) > MAX_STEP_BYTES:
        raise LimitError(f"{fields} may have at most {MAX_STEP_BYTES:,} bytes of JSON; a trace can hold more")


def room_in(memory: Memory) -> int:
    """How many more bytes it may have, apart from observations and actions."""
    names = _OF_FACTS if isinstance(memory, Fact) else _OF_TASKS
    return MAX_BYTES - sum(size_of(value) for name in names if (value := getattr(memory, name, None)))


def check_size(memory: Memory, bytes_aside: int = 0) -> None:
    sizes = [size_of(step) for name in steps.LISTS for step in getattr(memory, name, ())]
    labels = size_of([memory.user, memory.agent, memory.project])
    if room_in(memory) < 0 or max([labels, *sizes]) > MAX_BYTES:
        raise LimitError(_TOO_LARGE)
    if sum(sizes) + bytes_aside > MAX_STEPS_BYTES:
        raise LimitError(
            f"a task's observations and actions may have at most {MAX_STEPS_BYTES >> 20} MiB of JSON; "
            "finish it, which keeps them in its episode, and begin it again"
        )


def evicted_by(tx: Transaction, new: Memory) -> list[Memory]:
    """The least valuable of a user's others of this type, beyond its limit. The caller removes them."""
    limit = getattr(tx.settings.current().memory, f"max_{new.type}")
    # No count can be above the highest key, which is far quicker to get.
    if not limit or (tx.db.execute("SELECT max(key) FROM memories").get or 0) <= limit:
        return []
    condition, values = "type = ? AND user IS ?", [new.type, new.user]
    if new.type == "episodic":  # A paused task may go on.
        condition += f" AND +topic = '{rows.ENDED}'"
    surplus = tx.db.execute(f"SELECT count(*) FROM memories WHERE {condition}", values).get - limit
    if surplus <= 0:
        return []
    condition += " AND id != ? AND (superseded_by NOT NULL OR record ->> 'pinned' IS NOT 1)"
    condition += f" ORDER BY superseded_by IS NULL, {rows.VALUE} LIMIT ?"
    evicted = rows.abridged(tx.db, condition, [*values, new.id, now_micros(), surplus])
    state.add(tx.db, "evicted", len(evicted))
    return evicted
