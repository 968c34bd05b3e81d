"""Turns that were taken back, in a program that deletes them from its log."""

from collections.abc import Sequence
from itertools import takewhile

from smithd.formats import Amendment, NewTrace, State, Usage

from .fields import keep_newest

# A database's state is written at every change, so it holds only the ends of the sessions read last.
_SESSIONS = 16
_TRACES = 500


def deleted_since(state: State, session: str, traces: Sequence[NewTrace]) -> list[str]:
    """The ids that a session had at its last reading, and that are not among its `traces` now."""
    present = {trace.id for trace in traces}
    return [id for id in _swap(state, session, traces, _TRACES) if id not in present]


def dropped(
    state: State, session: str, traces: Sequence[NewTrace], *, recounted: bool, most: int | None = None
) -> list[Amendment]:
    """What becomes of those, in a program that also deletes to save room.

    Those at the end were taken back, unless a new summary stands for them. With `recounted`, the log still
    counts the tokens of all, and `traces` now bear those. Only the last `most` ids are remembered.
    """
    before, now = _swap(state, session, traces, most), {trace.id for trace in traces}
    is_compacted = any(x.kind == "summary" and x.id not in before for x in traces[-(most or len(traces)) :])
    tail = set() if is_compacted else set(takewhile(lambda id: id not in now, reversed(before)))
    return [
        Amendment(
            session=session, id=id, other_branch=id in tail or None, usage=Usage() if recounted else None
        )
        for id in before
        if id not in now and (recounted or id in tail)
    ]


def _swap(state: State, session: str, traces: Sequence[NewTrace], most: int | None) -> list[str]:
    recent = state.setdefault("recent", {})
    before: list[str] = recent.pop(session, [])
    recent[session] = [trace.id for trace in traces[-(most or len(traces)) :]]
    keep_newest(recent, _SESSIONS)
    return before
