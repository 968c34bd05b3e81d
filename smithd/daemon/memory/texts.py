"""Memories in words: their text, what is searchable of them, and the lessons of a task's actions."""

from collections.abc import Iterable, Iterator
from typing import Any

from smithd.daemon.store.values import to_json
from smithd.protocol.memory import Episode, Fact, Memory, Step, Working
from smithd.text import one_line

# An episode's text goes into prompts, so of many lessons it has so many at each end.
_LESSONS_AT_AN_END = 20
# Of each kind, such as observations.
_SEARCHABLE_CHARACTERS = 200_000


def text_of(memory: Memory) -> str:
    if isinstance(memory, Fact):
        return memory.text
    if isinstance(memory, Working):
        return f"Working on: {memory.task}" + (f"\nGoal: {memory.goal}" if memory.goal else "")
    lessons = list(memory.lessons)
    if between := _between_the_ends(lessons):
        lessons[_LESSONS_AT_AN_END:-_LESSONS_AT_AN_END] = [f"({len(between):,} more)"]
    return "\n".join([f"{memory.task} ({memory.outcome})", *(f"- {lesson}" for lesson in lessons)])


def _between_the_ends(lessons: list[str]) -> list[str]:
    return lessons[_LESSONS_AT_AN_END:-_LESSONS_AT_AN_END]


def searchable(memory: Memory) -> str:
    """Each kind is given from its latest on."""
    kinds: dict[str, Iterable[str]] = {"Tags": reversed(memory.tags)}
    if isinstance(memory, Fact):
        kinds["Evidence"] = (each for each in reversed(memory.evidence) if isinstance(each, str))
    else:
        if isinstance(memory, Episode):
            kinds["Learned"] = reversed(_between_the_ends(memory.lessons))
            kinds["Goal"] = [memory.goal] if memory.goal else []
        kinds["Context"] = [_plain(memory.context)] if memory.context else []
        kinds["Saw"] = (_plain(each.data) for each in reversed(memory.observations))
        kinds["Did"] = (f"{_named(each)}{_result(each)}" for each in reversed(memory.actions))
    lines = [f"{name}: {line}" for name, texts in kinds.items() if (line := _latest(texts))]
    return "\n".join([with_key(memory), *lines])


def with_key(memory: Memory) -> str:
    return f"{memory.key}: {memory.text}" if isinstance(memory, Fact) and memory.key else memory.text


def _latest(newest_first: Iterable[str]) -> str:
    texts, room = [], _SEARCHABLE_CHARACTERS
    for text in newest_first:
        texts.append(text[:room])
        if (room := room - len(text) - len("; ")) <= 0:
            break
    return "; ".join(reversed(texts))


def lessons_of(actions: list[Step]) -> Iterator[str]:
    """For each thing that failed, what then worked. The latest comes first."""
    # The successes after the action in hand, from the last one back, and where the nearest of each type is.
    later, nearest, told = list[Step](), dict[str, int](), set[str]()
    for action in reversed(actions):
        if action.success:
            nearest[action.type] = len(later)
            later.append(action)
        elif (failure := f"{_named(action)} failed{_result(action)}.") not in told:
            told.add(failure)
            yield f"{failure} {_cure(action, later, nearest.get(action.type))}"


def _cure(action: Step, later: list[Step], again: int | None) -> str:
    """The next success of the same type is the cure, with whatever was done just before it."""
    if again is None:
        return f"What worked next: {_listed(later[-3:][::-1])}." if later else "Nothing worked after that."
    between = _listed(later[again + 1 : again + 4][::-1])
    if later[again].parameters != action.parameters:
        return f"Then {_named(later[again])} worked{f', after {between}' if between else ''}."
    return f"It worked after {between}." if between else "It worked on another try."


def what_worked(actions: list[Step]) -> list[str]:
    return [f"What worked: {_listed(actions[-5:])}."] if actions else []


def _listed(actions: list[Step]) -> str:
    return ", ".join(dict.fromkeys(map(_named, actions)))


def _named(action: Step) -> str:
    bare = action.parameters in (None, "", [], {})
    return action.type if bare else f"{action.type} ({_plain(action.parameters)})"


def _result(action: Step) -> str:
    return "" if action.result in (None, "") else f": {_plain(action.result).rstrip('.')}"


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        value = ", ".join(
            f"{key}={each if isinstance(each, str) else to_json(each)}" for key, each in value.items()
        )
    return one_line(value if isinstance(value, str) else to_json(value), 300)
