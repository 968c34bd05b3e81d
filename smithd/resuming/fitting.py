"""Cutting a conversation to an agent's window: first old tool output, then old calls, then early turns."""

from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from smithd.formats import Called, Said, Step
from smithd.text import counted
from smithd.turns.gist import gist
from smithd.turns.requests import request_line

# Of the room, the summary may take a fifth, and calls get at least a quarter.
_SUMMARY, _CALLS = 5, 4
# The share of the calls' room for the latest ones, which stay whole.
_WHOLE = 0.7
# What is left of an old call's output and of each of its arguments.
_OLD_OUTPUT = 400
# A call's id, name and brackets.
_OVERHEAD = 100


class Fitted(NamedTuple):
    steps: list[Step]
    shortened: int = 0
    left_out: int = 0
    summed_up: int = 0

    @property
    def told(self) -> str:
        """What was cut, if anything."""
        cuts = [
            self.summed_up and f"{counted(self.summed_up, 'early turn')} given as a summary",
            self.left_out and f"{counted(self.left_out, 'old tool call')} left out",
            self.shortened and f"{counted(self.shortened, 'long text')} shortened",
        ]
        return " and ".join(cut for cut in cuts if isinstance(cut, str))


def fit(steps: list[Step], room: int) -> Fitted:
    if sum(map(_size, steps)) <= room:
        return Fitted(steps)
    # One huge paste or log must not push out all the rest.
    capped = [_shortened(step, room // 10) for step in steps]
    most = room - room // _SUMMARY
    # What was said cannot be had again by running a command, so old calls make way for it.
    for_calls = max(most - sum(_size(step) for step in capped if isinstance(step, Said)), room // _CALLS)
    kept, used, in_calls = dict[int, Step](), 0, 0
    for place, step in reversed([*enumerate(capped)]):
        if isinstance(step, Called):
            step = _shortened(step, _OLD_OUTPUT) if in_calls + _size(step) > for_calls * _WHOLE else step
            if (in_calls := in_calls + _size(step)) > for_calls:
                continue
        if (used := used + _size(step)) > most:
            break
        kept[place] = step
    places = sorted(kept)
    if used > most:
        # From a turn's start, unless one turn takes most of the room.
        start = next((n for n in places[: len(places) // 2] if _is_prompt(kept[n])), places[0])
        places = [n for n in places if n >= start]
    early = steps[: places[0]] if used > most else []
    summary = _summary(early, room // _SUMMARY, not _is_prompt(kept[places[0]]))
    return Fitted(
        steps=[*summary, *(kept[n] for n in places)],
        shortened=sum(kept[n] != steps[n] for n in places),
        left_out=len(steps) - len(early) - len(places),
        summed_up=sum(map(_is_prompt, early)),
    )


def _is_prompt(step: Step) -> bool:
    return isinstance(step, Said) and step.role == "user"


def _size(step: Step) -> int:
    """In bytes, since scripts beyond Latin take more tokens a character."""
    texts = step.text if isinstance(step, Said) else (step.command, step.arguments, step.output)
    return _OVERHEAD + len(msgspec.json.encode(texts))


def _shortened(step: Step, most: int) -> Step:
    if isinstance(step, Said):
        return replace(step, text=_ends(step.text, most))
    arguments = _cut(step.arguments, most)
    if len(whole := msgspec.json.encode(arguments).decode()) > 4 * most:
        arguments = {"input": _ends(whole, most)}
    return replace(
        step, command=_cut(step.command, most), arguments=arguments, output=_ends(step.output, most)
    )


def _cut(value: Any, most: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut(item, most) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, most) for item in value]
    return _ends(value, most) if isinstance(value, str) else value


def _ends(text: str, most: int) -> str:
    if len(data := text.encode()) <= most + 50:
        return text
    start, end = (part.decode(errors="ignore") for part in (data[: most // 2], data[-most // 2 :]))
    return f"{start}\n[smith cut {len(text) - len(start) - len(end):,} characters]\n{end}"


def _summary(early: list[Step], room: int, is_mid_turn: bool) -> list[Step]:
    """The first prompt, each request and answer in a line, and the prompt that the kept steps serve."""
    turns: list[list[Said]] = []
    for step in early:
        if isinstance(step, Said):
            turns += [[]] if step.role == "user" or not turns else []
            turns[-1].append(step)
    if not turns:
        return []
    lines = []
    for number, (asked, *answers) in enumerate(turns, 1):
        answer = f"\n   → {gist(answers[-1].text)}" if answers else ""
        lines.append(f"{number}. {request_line(asked.text)}{answer}")
    text = "\n".join(
        ["[smith has cut the early turns to fit. Each request, and what was last said:]", *lines]
    )
    first, last = turns[0][0], turns[-1][0]
    summary = [_shortened(first, room // 4), Said("assistant", _ends(text, room // 2), first.time)]
    return [*summary, _shortened(last, room // 5)] if is_mid_turn and last is not first else summary
