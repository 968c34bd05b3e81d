"""Showing traces as their turns have judged them."""

from collections.abc import Iterable
from datetime import datetime

from smithd.model import Trace
from smithd.protocol.turns import Turn


def stretches(traces: list[Trace]) -> list[tuple[str, datetime, datetime]]:
    """The sessions and times whose turns tell more about these traces. A fork shows several sessions'."""
    times: dict[str, list[Trace]] = {}
    for trace in traces:
        if trace.kind == "tool_result":
            times.setdefault(trace.session, []).append(trace)
    return [(id, its[0].created_at, its[-1].created_at) for id, its in times.items()]


def mark(traces: list[Trace], turns: Iterable[Turn]) -> None:
    """A `grep` with no match has not failed, and a test whose exit code a pipe hides may have."""
    calls = {call.results[-1]: call for turn in turns for call in turn.calls if call.results}
    for trace in traces:
        if trace.kind == "tool_result" and (call := calls.get(trace.id)):
            trace.success = {"failed": False, "ok": trace.success}.get(call.outcome)
