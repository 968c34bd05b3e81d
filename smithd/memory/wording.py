"""Memories in words: their text, what is searchable of them, and the lessons of a task's actions."""

from typing import Any

from smithd.protocol.memory import Episode, Fact, Memory, Step, Working
from smithd.store.values import to_json
from smithd.text import one_line

MAX_LESSONS = 20
_SEARCHABLE_CHARACTERS = 20_000


def text_of(memory: Memory) -> str:
    if isinstance(memory, Fact):
        return memory.text
    if isinstance(memory, Working):
        return f"Working on: {memory.task}" + (f"\nGoal: {memory.goal}" if memory.goal else "")
    return "\n".join([f"{memory.task} ({memory.outcome})", *(f"- {lesson}" for lesson in memory.lessons)])


def searchable(memory: Memory) -> str:
    more: dict[str, list[str]]
    if isinstance(memory, Fact):
        more = {"Evidence": [each for each in memory.evidence if isinstance(each, str)]}
    else:
        more = {
            "Goal": [memory.goal] if memory.goal and isinstance(memory, Episode) else [],
            "Context": [_plain(memory.context)] if memory.context else [],
            "Saw": [_plain(each.data) for each in memory.observations],
            "Did": [f"{_named(each)}{_result(each)}" for each in memory.actions],
        }
    lines = [f"{name}: {'; '.join(texts)}" for name, texts in ({"Tags": memory.tags} | more).items() if texts]
    return f"{memory.text}\n" + "\n".join(lines)[:_SEARCHABLE_CHARACTERS] if lines else memory.text


def lessons_of(actions: list[Step]) -> list[str]:
    """For each thing that failed, what then worked."""
    lessons: dict[str, str] = {}
    for place, action in enumerate(actions):
        if action.success:
            continue
        later = [each for each in actions[place + 1 :] if each.success]
        failure = f"{_named(action)} failed{_result(action)}."
        # The next success of the same kind is the cure, with whatever was done in between.
        again = next((number for number, each in enumerate(later) if each.type == action.type), None)
        if again is None:
            after = f"What worked next: {_listed(later[:3])}." if later else "Nothing worked after that."
            lessons[failure] = f"{failure} {after}"
        elif later[again].parameters != action.parameters:
            between = f", after {_listed(later[:again][-3:])}" if again else ""
            lessons[failure] = f"{failure} Then {_named(later[again])} worked{between}."
        else:
            how = f"after {_listed(later[:again][-3:])}" if again else "on another try"
            lessons[failure] = f"{failure} It worked {how}."
    return list(lessons.values())[-MAX_LESSONS:]


def what_worked(actions: list[Step]) -> list[str]:
    return [f"What worked: {_listed(actions[-5:])}."] if actions else []


def _listed(actions: list[Step]) -> str:
    return ", ".join(dict.fromkeys(map(_named, actions)))


def _named(action: Step) -> str:
    return f"{action.type} ({_plain(action.parameters)})" if action.parameters else action.type


def _result(action: Step) -> str:
    return "" if action.result in (None, "") else f": {_plain(action.result).rstrip('.')}"


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        value = ", ".join(
            f"{key}={each if isinstance(each, str) else to_json(each)}" for key, each in value.items()
        )
    return one_line(value if isinstance(value, str) else to_json(value), 300)
