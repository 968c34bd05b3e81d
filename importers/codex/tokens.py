"""Codex's running token totals, as usage on traces."""

from typing import Any

from smithd.formats import Amendment, NewTrace, State, Usage
from smithd.model import JsonObject

from ..common.fields import as_count, as_object

_KEYS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


class Tokens:
    """Puts each reply's tokens on the thread's latest reply, once.

    The state holds the running `total`, the id of the `carrier` trace, whether that `is_reply`, and the
    counts that it has `carried` so far. Counts that come before a turn's first reply rest on the prompt,
    in case none follows. `tier` is the service tier that the thread asks for.
    """

    def __init__(self, state: State) -> None:
        self.state = state

    def count(self, session: str, info: JsonObject, *, inherited: bool) -> list[Amendment]:
        """Take in a `token_count` event. Those that a fork `inherited` only set the total."""
        state = self.state
        if not isinstance(info.get("total_token_usage"), dict):
            return []
        before, total = state.get("total"), _counts(info["total_token_usage"])
        state["total"] = total
        # A thread that continues another's total may repeat its last event before any reply of its own.
        repeated = total == before or (
            before is None and state.get("continues") and not state.get("is_reply")
        )
        if inherited or repeated:
            return []
        if isinstance(info.get("last_token_usage"), dict):
            spent = _counts(info["last_token_usage"])
        elif before and total >= before:
            spent = [max(now - then, 0) for now, then in zip(total, before, strict=True)]
        else:
            spent = total
        if not any(spent):
            return []
        summed = {"summed": True} if state.get("carried") else None
        state["carried"] = [a + b for a, b in zip(state.get("carried") or [0] * 4, spent, strict=True)]
        if "carrier" not in state:
            return []
        return [
            Amendment(session=session, id=state["carrier"], usage=_usage(state["carried"]), metadata=summed)
        ]

    def carried_by(self, id: str | None) -> Usage | None:
        carried = self.state.get("carried")
        return _usage(carried) if carried and id == self.state.get("carrier") else None

    def offer(self, trace: NewTrace) -> list[Amendment]:
        """Make a new trace the carrier, if it is a reply or a prompt."""
        state = self.state
        if trace.role not in ("assistant", "user"):
            return []
        amendments = []
        if trace.role == "assistant" and state.get("tier") not in (None, "default"):
            trace.metadata = {**(trace.metadata or {}), "service_tier": state["tier"]}
        carried, is_reply = state.pop("carried", None), trace.role == "assistant"
        if carried and ("carrier" not in state or (is_reply and not state["is_reply"])):
            if "carrier" in state:
                amendments.append(Amendment(session=trace.session, id=state["carrier"], usage=Usage()))
            trace.usage, state["carried"] = _usage(carried), carried
        state["carrier"], state["is_reply"] = trace.id, is_reply
        return amendments


def _counts(usage: Any) -> list[int]:
    return [as_count(as_object(usage).get(key)) for key in _KEYS]


def _usage(counts: list[int]) -> Usage:
    """Codex counts cached tokens as part of the input, and smith does not."""
    all_input, output, cache_read, cache_write = counts
    return Usage(max(all_input - cache_read - cache_write, 0), output, cache_read, cache_write)
