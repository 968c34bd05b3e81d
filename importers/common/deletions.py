"""Turns that were taken back, in a program that deletes their rows."""

from collections.abc import Sequence

from smithd.formats import NewTrace, State

from .fields import keep_newest

# The state is written at every change, so it holds only the ends of the sessions that were read last.
_SESSIONS = 16
_TRACES = 500


def deleted_since(state: State, session: str, traces: Sequence[NewTrace]) -> list[str]:
    """The ids that a session had at its last reading, and that are not among its `traces` now."""
    recent, ids = state.setdefault("recent", {}), [trace.id for trace in traces]
    before, present = recent.pop(session, []), set(ids)
    recent[session] = ids[-_TRACES:]
    keep_newest(recent, _SESSIONS)
    return [id for id in before if id not in present]
