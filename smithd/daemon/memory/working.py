"""Working memory, and the episode that it ends in. Left alone it is paused, as an episode that can go on."""

from datetime import datetime, timedelta
from typing import Any

import apsw
from msgspec import UNSET
from msgspec.structs import asdict

from smithd.daemon.memory import claims, limits, rows, steps
from smithd.daemon.memory.texts import lessons_of, text_of, what_worked
from smithd.daemon.store import state
from smithd.daemon.store.values import now_micros, to_micros
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import keys, titles
from smithd.errors import NotFoundError
from smithd.masking import Masker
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
from smithd.protocol.tasks import Task
from smithd.text import one_line

Named = UpdateWorking | GetWorking | Observe | Act | Finish


def _name(masker: Masker, request: Named) -> tuple[str, str | None]:
    """The task's name as it is stored, and its digest if that hides a secret."""
    task = masker.text(request.task)
    return task, None if task == request.task else keys.digest(titles.normalized(request.task))


def _find(db: apsw.Connection, task: str, digest: str | None, request: Named) -> Working | None:
    owned = "topic = ? AND +type != 'semantic' AND +user IS ? AND agent IS ? AND project IS ?"
    values = titles.normalized(task), request.user, request.agent, request.project
    # The first that was stored, so that an imported one does not take a running task's place.
    # One that release 0.1.0 or `redact` has masked has no digest.
    condition = f"""{owned} AND coalesce(record ->> 'task_digest', ?5) IS ?5
        ORDER BY record ->> 'task_digest' IS NULL, +key LIMIT 1"""
    found = rows.abridged(db, condition, (*values, digest))
    if not found and not digest:  # The masked name will do while it can mean only one.
        found = rows.abridged(db, f"{owned} LIMIT 2", values)
    return _resumed(db, found[0]) if len(found) == 1 else None


def _resumed(db: apsw.Connection, memory: Working | Episode) -> Working:
    if isinstance(memory, Working):
        return memory
    working = Working(**_shared(memory, Working))
    working.created_at, working.text = memory.started_at or memory.created_at, text_of(working)
    # Those that its actions teach are drawn again at the end, when more may have worked.
    drawn = set(lessons_of(steps.whole(db, memory).actions))
    working.earlier_lessons = [lesson for lesson in memory.lessons if lesson not in drawn]
    return working


def _shared(memory: Working | Episode, other: type[Working | Episode]) -> dict[str, Any]:
    return {name: value for name, value in asdict(memory).items() if name in other.__struct_fields__}


def _existing(db: apsw.Connection, masker: Masker, request: Named) -> Working:
    task, digest = _name(masker, request)
    if (working := _find(db, task, digest, request)) is None:
        raise NotFoundError(f"`task`: this agent has no working memory for {task[:200]!r}")
    return working


def get(db: apsw.Connection, masker: Masker, request: Named) -> Working:
    return steps.whole(db, _existing(db, masker, request))


def _in_hand(tx: Transaction, request: Named) -> Working:
    task, digest = _name(tx.masker, request)
    working = _find(tx.db, task, digest, request) or Working(**rows.begun(request), task=task)
    working.task_digest = digest or working.task_digest
    working.updated_at = rows.now()
    return working


def update(tx: Transaction, request: UpdateWorking) -> Working:
    working = _in_hand(tx, request)
    for name, value in asdict(request).items():
        if value is not UNSET and name != "task":
            setattr(working, name, rows.masked_field(tx, name, value))
    return rows.put(tx, working)


def observe(tx: Transaction, request: Observe) -> Working:
    seen = Observation(request.data, request.type, request.importance, rows.now())
    limits.check_step(seen, "`data`")
    working = _in_hand(tx, request)
    working.observations += rows.masked_field(tx, "observations", [seen])
    return rows.put(tx, working)


def act(tx: Transaction, request: Act) -> Working:
    step = Step(request.type, request.parameters, request.result, request.success, rows.now())
    limits.check_step(step, "`parameters` and `result`")
    working = _in_hand(tx, request)
    working.actions += rows.masked_field(tx, "actions", [step])
    working.action_count += 1
    return rows.put(tx, working)


def finish(tx: Transaction, request: Finish) -> Episode:
    working = _existing(tx.db, tx.masker, request)
    return steps.whole(tx.db, end(tx, working, request.outcome, request.lessons))


def end(tx: Transaction, working: Working, outcome: Outcome | None, lessons: list[str]) -> Episode:
    """With no outcome, it is paused."""
    now, actions = rows.now(), steps.whole(tx.db, working).actions
    episode = Episode(**_shared(working, Episode), outcome=outcome or "partial", idle=outcome is None)
    episode.started_at, episode.created_at = working.created_at, now
    # Left alone, it is no newer than its last step, so that work on another machine still counts.
    episode.updated_at = now if outcome else working.updated_at
    episode.duration_ms = _milliseconds(working.created_at, episode.updated_at)
    episode.lessons = lessons + working.earlier_lessons
    _draw_lessons(episode, actions)
    if outcome:
        episode.importance = _importance(episode, actions, working.importance)
        episode.expires_at = None
    if tx.db.execute("SELECT type FROM memories WHERE id = ?", (working.id,)).get == "working":
        state.add(tx.db, "consolidated", 1)
        state.put(tx.db, "consolidated_at", to_micros(now))
    return rows.save(tx, episode)


def add_episode(tx: Transaction, request: AddEpisode) -> Episode:
    episode = Episode(**asdict(request) | rows.begun(request), action_count=len(request.actions))
    _draw_lessons(episode, request.actions)
    if request.importance is None:
        episode.importance = _importance(episode, request.actions, 0.5)
    return steps.whole(tx.db, rows.save(tx, episode))


def task_ended(tx: Transaction, task: Task) -> None:
    """End the working memory that is surely this task's, and that no other claim goes on with."""
    condition = "topic = ? AND +type != 'semantic' AND (agent IS NULL OR agent = ?)"
    found = rows.abridged(tx.db, condition, (titles.normalized(task.title or task.key), task.owner))
    own = [each for memory in found if claims.is_own(tx.db, task, each := _resumed(tx.db, memory))]
    # If the owner has one under its name, that of no agent is somebody else's.
    own = [each for each in own if each.agent] or own
    if len(own) == 1 and not claims.claimed_until(tx.db, own[0], now_micros()):
        lessons = [f"It failed: {one_line(task.reason, 1000)}"] if task.reason else []
        episode = end(tx, own[0], "success" if task.status == "done" else "failure", lessons)
        rows.remove(tx, limits.evicted_by(tx, episode))


def _milliseconds(start: datetime, end: datetime) -> int:
    return max((end - start) // timedelta(milliseconds=1), 0)


def _draw_lessons(episode: Episode, actions: list[Step]) -> None:
    """Add as many as there is room for, so that a task can always end. The actions themselves all stay."""
    room, drawn = limits.room_in(episode) - len("[]"), []
    for lesson in lessons_of(actions):
        if (room := room - limits.size_of(lesson) - len(",")) < 0:
            break
        drawn.append(lesson)
    episode.lessons = list(dict.fromkeys(episode.lessons + drawn[::-1]))
    if not episode.lessons and episode.outcome == "success":
        episode.lessons = [each for each in what_worked(actions) if limits.size_of(each) <= room]


def _importance(episode: Episode, actions: list[Step], start: float) -> float:
    """A known outcome, something learned from a failure, and much work each add to it."""
    learned = episode.outcome == "failure" or not all(action.success for action in actions)
    much = episode.action_count > 10 or episode.duration_ms > 300_000
    return round(min(start + 0.1 * (episode.outcome != "partial") + 0.2 * learned + 0.1 * much, 1), 6)
