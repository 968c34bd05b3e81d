"""Turns that were taken back, in a log that is written anew each time and so just loses them."""

from collections.abc import Iterator

from smithd.formats import Amendment, NewTrace, State, Usage


def dropped(state: State, session: str, traces: list[NewTrace], *, recounted: bool) -> Iterator[Amendment]:
    """What becomes of the traces that the last reading gave and this one does not.

    Those at the end were taken back, unless a new summary stands for them. The others were cut to save room.
    With `recounted`, the log still counts their tokens, and `traces` now bear those.
    """
    given = state.setdefault("traces", {})
    before, now = given.get(session, []), {trace.id for trace in traces}
    given[session] = [trace.id for trace in traces]
    summaries = {trace.id for trace in traces if trace.kind == "summary"}
    is_tail = summaries.issubset(before)
    for id in reversed(before):
        if id in now:
            is_tail = False
        elif is_tail or recounted:
            usage = Usage() if recounted else None
            yield Amendment(session=session, id=id, other_branch=is_tail or None, usage=usage)
