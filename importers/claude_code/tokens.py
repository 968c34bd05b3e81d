"""Counting each reply's tokens once, though its lines repeat them and a log may repeat its lines."""

from typing import Any

from smithd.formats import Amendment, NewTrace, State, Usage
from smithd.model import JsonObject

from ..common.fields import as_count, as_list, as_object, digest, keep_newest

# The lines of one reply are close together, but those of parallel subagents can come between them.
_RECENT_REPLIES = 16
_KEYS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Tokens:
    """The state has, for each recent reply, the tokens counted (`replies`) and digests of its `lines`. `owed`
    are those on no trace yet, by session, and `advice` is the latest reply with an advisor's answer.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._replies: dict[str, list[int]] = state.setdefault("replies", {})
        self._lines: dict[str, list[str]] = state.setdefault("lines", {})
        self._owed: dict[str, list[int]] = state.setdefault("owed", {})

    def is_repeat(self, reply: str, trace_id: str) -> bool:
        """An older line needs no telling: it counts as it did the first time."""
        lines, mark = self._lines.setdefault(reply, []), digest(trace_id)
        if mark in lines:
            return True
        lines.append(mark)
        keep_newest(self._lines, _RECENT_REPLIES)
        return False

    def count(self, session: str, reply: str, usage: Any, advice: NewTrace | None) -> list[Amendment]:
        """Every line of a reply repeats its usage, early ones in part, so a line owes only the increase."""
        if advice and self._state.get("advice", [None])[0] != reply:
            self._state["advice"] = [reply, advice.id]
        if not isinstance(usage, dict):
            return []
        counts, amendments = [as_count(usage.get(key)) for key in _KEYS], []
        if steps := as_list(usage.get("iterations")):
            # The totals lack these. An advisor is another model, so its tokens go on its answer.
            advised = _spent(steps, "advisor_message")
            advised_reply, answer = self._state.get("advice", (None, ""))
            counts = _sum(counts, _spent(steps, "compaction"))
            if advised_reply != reply:
                counts = _sum(counts, advised)
            elif any(advised):
                amendments.append(Amendment(session=session, id=answer, usage=Usage(*advised)))
        counted = self._replies.get(reply)
        if counted is None:
            self._replies[reply] = counts
            keep_newest(self._replies, _RECENT_REPLIES)
        else:
            self._replies[reply] = highest = list(map(max, counts, counted))
            counts = [now - before for now, before in zip(highest, counted, strict=True)]
        if any(counts):
            self._owed[session] = _sum(self._owed[session], counts) if session in self._owed else counts
        return amendments

    def pay(self, session: str, traces: list[NewTrace]) -> None:
        if session in self._owed and (trace := next((x for x in traces if not is_advice(x)), None)):
            trace.usage = Usage(*self._owed.pop(session))


def is_advice(trace: NewTrace) -> bool:
    return trace.kind == "tool_result" and trace.name == "advisor"


def _spent(steps: list[Any], kind: str) -> list[int]:
    own: list[JsonObject] = [step for step in map(as_object, steps) if step.get("type") == kind]
    return [sum(as_count(step.get(key)) for step in own) for key in _KEYS]


def _sum(one: list[int], other: list[int]) -> list[int]:
    return [a + b for a, b in zip(one, other, strict=True)]
