"""Counting each reply's tokens once, though its lines repeat them and a log may repeat its lines."""

from functools import reduce
from typing import Any

from smithd.formats import Amendment, NewTrace, State, Usage
from smithd.model import JsonObject

from ..common.fields import as_count, as_list, as_object, as_text, digest, keep_newest

# The lines of one reply are close together, but those of parallel subagents can come between them.
_RECENT_REPLIES = 16
# The model of what Claude Code writes itself.
SYNTHETIC = "<synthetic>"
_KEYS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Tokens:
    """The state has, for each recent reply, the tokens counted (`replies`) and digests of its `lines`. `owed`
    are those on no trace yet, by session, and `owed_for` their model and terms. `advice` is the latest
    reply with an advisor's answer.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._replies: dict[str, list[int]] = state.setdefault("replies", {})
        self._lines: dict[str, list[str]] = state.setdefault("lines", {})
        self._owed: dict[str, list[int]] = state.setdefault("owed", {})
        self._owed_for: dict[str, list[Any]] = state.setdefault("owed_for", {})

    def is_repeat(self, reply: str, trace_id: str) -> bool:
        """An older line needs no telling: it counts as it did the first time."""
        lines, mark = self._lines.setdefault(reply, []), digest(trace_id)
        if mark in lines:
            return True
        lines.append(mark)
        keep_newest(self._lines, _RECENT_REPLIES)
        return False

    def count(
        self, session: str, reply: str, message: JsonObject, advice: NewTrace | None
    ) -> list[Amendment]:
        """Every line of a reply repeats its usage, early ones in part, so a line owes only the increase."""
        if advice and self._state.get("advice", [None])[0] != reply:
            self._state["advice"] = [reply, advice.id]
        if not isinstance(usage := message.get("usage"), dict):
            return []
        counts, amendments = _counts(usage), []
        if steps := as_list(usage.get("iterations")):
            # The totals lack these. An advisor is another model, so its tokens go on its answer.
            advised = _spent(steps, "advisor_message")
            advised_reply, answer = self._state.get("advice", (None, ""))
            counts = _sum(counts, _spent(steps, "compaction"))
            if advised_reply != reply:
                counts = _sum(counts, advised)
            elif any(advised):
                spent, about = Usage(*advised[:4]), _pricing(advised)
                amendments.append(Amendment(session=session, id=answer, usage=spent, metadata=about))
        counted = self._replies.get(reply)
        if counted is None:
            self._replies[reply] = counts
            keep_newest(self._replies, _RECENT_REPLIES)
        else:
            self._replies[reply] = highest = list(map(max, counts, counted))
            counts = [now - before for now, before in zip(highest, counted, strict=True)]
        if any(counts):
            self._owed[session] = _sum(self._owed[session], counts) if session in self._owed else counts
            # The totals of a reply with an advisor or a search are those of several requests.
            model = as_text(message.get("model"))
            self._owed_for[session] = [
                None if model == SYNTHETIC else model,
                as_text(usage.get("speed")),
                len(steps) > 1,
            ]
        return amendments

    def pay(self, session: str, traces: list[NewTrace]) -> None:
        if session in self._owed and (trace := next((x for x in traces if not is_advice(x)), None)):
            counts, (model, *terms) = self._owed.pop(session), self._owed_for.pop(session)
            trace.usage, trace.model = Usage(*counts[:4]), trace.model or model
            trace.metadata = (trace.metadata or {}) | _pricing(counts, *terms) or None


def is_advice(trace: NewTrace) -> bool:
    return trace.kind == "tool_result" and trace.name == "advisor"


def _spent(steps: list[Any], kind: str) -> list[int]:
    own = [_counts(step) for step in map(as_object, steps) if step.get("type") == kind]
    return reduce(_sum, own, _counts({}))


def _counts(usage: JsonObject) -> list[int]:
    """Those of a `Usage`, and then the cache writes that last for an hour."""
    for_an_hour = as_object(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")
    return [*(as_count(usage.get(key)) for key in _KEYS), as_count(for_an_hour)]


def _pricing(counts: list[int], speed: str | None = None, summed: bool = False) -> JsonObject:
    """What the price depends on, where that is not the usual."""
    found = {"cache_write_1h": counts[4], "speed": speed != "standard" and speed, "summed": summed}
    return {key: value for key, value in found.items() if value}


def _sum(one: list[int], other: list[int]) -> list[int]:
    return [a + b for a, b in zip(one, other, strict=True)]
