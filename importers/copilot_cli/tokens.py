"""Copilot CLI's tokens. Newer versions record each request, and older ones mostly totals, at a clean exit."""

from collections.abc import Sequence

from msgspec.structs import astuple

from smithd.formats import Amendment, State, Usage
from smithd.model import JsonObject

from ..common.fields import as_count, as_object
from ..common.turns import Turn

_NONE = (0, 0, 0, 0)


class Tokens:
    """In the state:

    - `recorded`: by session, the tokens that wait for its next reply. Only logs with records have it
    - `carrier`: the id and tokens of the last reply, which takes what is left at an exit
    - `written`: the output tokens counted since the last `totals`
    """

    def __init__(self, state: State) -> None:
        self._state = state

    def record(self, session: str, usage: JsonObject) -> None:
        waiting = self._state.setdefault("recorded", {})
        waiting[session] = _sum(waiting.get(session, _NONE), _counts(usage))

    def spend(self, reply: Turn, written: int) -> None:
        if "recorded" in self._state:
            usage = Usage(*self._state["recorded"].pop(reply.session, _NONE))
        else:
            usage = Usage(output=written)
            self._state["written"] = self._state.get("written", 0) + written
        reply.spend(usage)
        if reply.traces and reply.session == self._state["session"]:
            self._state["carrier"] = [reply.id, list(astuple(usage))]

    def shutdown(self, data: JsonObject) -> list[Amendment]:
        if "carrier" not in self._state:
            return []
        if "recorded" in self._state:
            owed = _sum(*self._state["recorded"].values())
            self._state["recorded"] = {}
        else:
            owed = self._beyond_replies(_totals(data))
        if not any(owed):
            return []
        id, carried = self._state["carrier"]
        carried[:] = _sum(carried, owed)
        return [
            Amendment(session=self._state["session"], id=id, usage=Usage(*carried), metadata={"summed": True})
        ]

    def _beyond_replies(self, totals: list[int]) -> list[int]:
        """Replies tell only their output. The totals have the subagents' share in them."""
        if not any(totals):
            return totals
        written, before = self._state.pop("written", 0), self._state.get("totals", _NONE)
        self._state["totals"] = totals
        # After a resume the totals may start anew or run on. If they run on, they cover both runs' output.
        increase = [now - then for now, then in zip(totals, before, strict=True)]
        ran_on = min(increase) >= 0 and (increase[1] >= written > 0 or not any(increase))
        owed = increase if ran_on else list(totals)
        owed[1] = max(owed[1] - written, 0)
        return owed


def _sum(*counts: Sequence[int]) -> list[int]:
    return list(map(sum, zip(_NONE, *counts, strict=True)))


def _counts(usage: JsonObject) -> list[int]:
    """Input, output, cache reads and cache writes. Copilot's input includes the cache counts."""
    keys = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
    sent, written, cache_read, cache_write = (as_count(usage.get(key)) for key in keys)
    return [max(sent - cache_read - cache_write, 0), written, cache_read, cache_write]


def _totals(shutdown: JsonObject) -> list[int]:
    usages = [
        as_object(as_object(each).get("usage")) for each in as_object(shutdown.get("modelMetrics")).values()
    ]
    if any(usages):
        return _sum(*map(_counts, usages))
    details = as_object(shutdown.get("tokenDetails"))
    keys = ("input", "output", "cache_read", "cache_write")
    return [as_count(as_object(details.get(key)).get("tokenCount")) for key in keys]
