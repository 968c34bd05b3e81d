"""A hand-over note for a session, made from its traces alone."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import pairwise

from smithd.daemon.summary.note_text import note_text
from smithd.model import Session, Trace, Usage
from smithd.protocol.sessions import Summary
from smithd.turns.conversation import turns
from smithd.turns.gist import closing_question
from smithd.turns.work import Work

# A longer gap between two traces is a break. A command gets longer, but not without end: the log does not
# tell a slow build from a permission prompt that nobody was there to answer.
IDLE = timedelta(minutes=5)
IDLE_IN_COMMAND = timedelta(minutes=10)


def summarize(session: Session, traces: Iterable[Trace]) -> Summary:
    """Sum up a session. `traces` are its own, oldest first, and then those of its subagents."""
    everything = list(traces)
    work = Work(session, everything)
    conversation = turns([trace for trace in everything if trace.session == session.id])
    summary = Summary(
        summary="",
        session=session.id,
        exchanges=[turn.exchange() for turn in conversation],
        files=work.files,
        failed_edits=[path for path, done in work.edited.items() if not done],
        commits=work.commits,
        failures=work.failures.all(),
        refused=list(work.refused),
        todos=work.todos,
        active_ms=active_ms(everything),
        usage=total_usage(everything),
        models=list(dict.fromkeys(trace.model for trace in everything if trace.model)),
    )
    last = next((turn for turn in reversed(conversation) if not turn.is_local), None)
    if last and last.answered:
        summary.question = closing_question(last.words)
    elif last:
        summary.cut_off = True
        summary.pending = next(map(work.describe, reversed(last.open_calls.values())), None)
    summary.summary = note_text(session, summary)
    return summary


def active_ms(traces: list[Trace]) -> int:
    total = timedelta()
    for earlier, later in pairwise(sorted(traces, key=lambda trace: trace.created_at)):
        gap = later.created_at - earlier.created_at
        ran = later.kind == "tool_result" and later.action == "run" and not later.stopped
        if gap <= (IDLE_IN_COMMAND if ran else IDLE):
            total += gap
    return total // timedelta(milliseconds=1)


def total_usage(traces: list[Trace]) -> Usage | None:
    usages = [trace.usage for trace in traces if trace.usage]
    if not usages:
        return None
    # A sum past the range of a count would make the whole reply invalid.
    return Usage(
        *(min(sum(getattr(usage, name) for usage in usages), 2**53) for name in Usage.__struct_fields__)
    )
