"""Working memory, and the episode that it ends in."""

from datetime import datetime, timedelta
from typing import Any

import apsw
from msgspec import UNSET
from msgspec.structs import asdict

from smithd.errors import LimitError, NotFoundError
from smithd.memory import limits, rows
from smithd.memory.wording import MAX_LESSONS, lessons_of, what_worked
from smithd.protocol.memory import (
    Act,
    AddEpisode,
    Episode,
    Finish,
    GetWorking,
    Observation,
    Observe,
    Outcome,
    Step,
    UpdateWorking,
    Working,
)
from smithd.protocol.tasks import Task, key_of
from smithd.store import state
from smithd.store.values import to_json, to_micros
from smithd.store.writer import Transaction
from smithd.text import one_line

OBSERVATIONS, ACTIONS = 20, 50
# So that the latest of them always fit into one memory.
_MAX_NOTE_BYTES = 10_000

Named = UpdateWorking | GetWorking | Observe | Act | Finish


def _find(db: apsw.Connection, type: str, task: str, request: Named) -> Any:
    return next(iter(rows.about(db, type, key_of(task), request, 1)), None)


def get(db: apsw.Connection, task: str, request: Named) -> Working:
    working: Working | None = _find(db, "working", task, request)
    if working is None:
        raise NotFoundError(f"`task`: this agent has no working memory for {task[:200]!r}")
    return working


def _in_hand(tx: Transaction, request: Named) -> Working:
    task = tx.masker.text(request.task)
    working: Working = _find(tx.db, "working", task, request) or Working(**rows.begun(request), task=task)
    working.updated_at = rows.now()
    return working


def update(tx: Transaction, request: UpdateWorking) -> Working:
    working = _in_hand(tx, request)
    for name, value in asdict(request).items():
        if value is not UNSET and name != "task":
            setattr(working, name, value)
    return rows.save(tx, working)


def observe(tx: Transaction, request: Observe) -> Working:
    working = _in_hand(tx, request)
    seen = Observation(request.data, request.type, request.importance, working.updated_at)
    _check_size(seen, "`data`")
    working.observations = [*working.observations, seen][-OBSERVATIONS:]
    return rows.save(tx, working)


def act(tx: Transaction, request: Act) -> Working:
    working = _in_hand(tx, request)
    step = Step(request.type, request.parameters, request.result, request.success, working.updated_at)
    _check_size(step, "`parameters` and `result`")
    working.actions.append(step)
    working.action_count += 1
    if len(working.actions) > ACTIONS:
        # What the oldest taught outlasts it.
        kept = lessons_of(working.actions[1:])
        taught = [lesson for lesson in lessons_of(working.actions) if lesson not in kept]
        working.earlier_lessons = (working.earlier_lessons + taught)[-MAX_LESSONS:]
        del working.actions[0]
    return rows.save(tx, working)


def _check_size(note: Observation | Step, fields: str) -> None:
    if len(to_json(note).encode()) > _MAX_NOTE_BYTES:
        raise LimitError(
            f"{fields} may have at most {_MAX_NOTE_BYTES:,} bytes of JSON; a trace can hold more"
        )


def finish(tx: Transaction, request: Finish) -> Episode:
    task = tx.masker.text(request.task)
    last: Episode | None = _find(tx.db, "episodic", task, request)
    if _find(tx.db, "working", task, request) or not (last and last.idle):
        return end(tx, get(tx.db, task, request), request.outcome, request.lessons)
    last.outcome, last.idle, last.updated_at = request.outcome, False, rows.now()
    last.lessons, last.importance = request.lessons + last.lessons, max(last.importance, _importance(last))
    return rows.save(tx, last)


def end(tx: Transaction, working: Working, outcome: Outcome | None, lessons: list[str]) -> Episode:
    """With no outcome, the working memory was left alone."""
    now = rows.now()
    kept = {name: value for name, value in asdict(working).items() if name in Episode.__struct_fields__}
    episode = Episode(**kept, outcome=outcome or "partial", idle=outcome is None)
    episode.duration_ms = _milliseconds(working.created_at, now if outcome else working.updated_at)
    # Left alone, it is no newer than its last step, so that work on another machine still counts.
    episode.created_at, episode.updated_at = now, now if outcome else working.updated_at
    episode.lessons = _lessons(episode, lessons + working.earlier_lessons)
    episode.importance = _importance(episode, working.importance, bool(working.earlier_lessons))
    episode.expires_at = None
    rows.remove(tx, [working])
    state.add(tx.db, "consolidated", 1)
    state.put(tx.db, "consolidated_at", to_micros(now))
    return rows.save(tx, episode)


def add_episode(tx: Transaction, request: AddEpisode) -> Episode:
    episode = Episode(**asdict(request) | rows.begun(request), action_count=len(request.actions))
    episode.lessons = _lessons(episode, request.lessons)
    episode.importance = _importance(episode) if request.importance is None else request.importance
    return rows.save(tx, episode)


def task_ended(tx: Transaction, task: Task) -> None:
    """End the working memory that a claim's owner, or no agent in particular, keeps under its title."""
    condition = "topic = ? AND +type = 'working' AND (agent IS NULL OR agent = ?)"
    for working in rows.select(tx.db, condition, (key_of(task.title or task.key), task.owner)):
        lessons = [f"It failed: {one_line(task.reason, 1000)}"] if task.reason else []
        episode = end(tx, working, "success" if task.status == "done" else "failure", lessons)
        rows.remove(tx, limits.evicted_by(tx, episode))


def claimed_until(db: apsw.Connection, working: Working, now: int) -> int | None:
    """The end of a live lease on its task, which shows that the work goes on."""
    query = """
        SELECT max(ends_at) FROM namespaces CROSS JOIN tasks ON namespace = name
        WHERE key = ? AND status = 'pending' AND ends_at > ? AND owner IS coalesce(?, owner)"""
    until: int | None = db.execute(query, (key_of(working.task), now, working.agent)).get
    return until


def _milliseconds(start: datetime, end: datetime) -> int:
    return max((end - start) // timedelta(milliseconds=1), 0)


def _lessons(episode: Episode, given: list[str]) -> list[str]:
    lessons = list(dict.fromkeys(given + lessons_of(episode.actions)))
    return lessons or (what_worked(episode.actions) if episode.outcome == "success" else [])


def _importance(episode: Episode, start: float = 0.5, learned: bool = False) -> float:
    """A known outcome, something learned from a failure, and much work each add to it."""
    learned |= episode.outcome == "failure" or not all(action.success for action in episode.actions)
    much = episode.action_count > 10 or episode.duration_ms > 300_000
    return round(min(start + 0.1 * (episode.outcome != "partial") + 0.2 * learned + 0.1 * much, 1), 6)
