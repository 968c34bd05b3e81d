"""A hand-over note for a session, made from its turns alone."""

from itertools import takewhile

from smithd.daemon.prices import Cost
from smithd.daemon.summary.note_text import note_text
from smithd.model import Session
from smithd.protocol.sessions import Summary
from smithd.protocol.turns import Call
from smithd.turns import todos, totals
from smithd.turns.builder import BuiltTurn, total_usage
from smithd.turns.failures import attempts_in, failures_of, follow

_SHORT = 80


def summarize(session: Session, family: dict[str, list[BuiltTurn]], cost: Cost | None = None) -> Summary:
    """`family` has the turns of the session and of its subagents."""
    folder, own = session.cwd or session.project or "", family[session.id]
    everything = sorted(
        (turn for turns in family.values() for turn in turns), key=lambda turn: turn.started_at
    )
    files = totals.files((edit for turn in everything for edit in turn.edits), folder)
    attempts = attempts_in(family.items())
    # A subagent's failures are left out, but its passes count.
    courses = [course for course in follow(attempts) if course.failed.session == session.id]
    refused = (each.call for each in attempts if each.call.outcome == "refused")
    summary = Summary(
        summary="",
        session=session.id,
        exchanges=[totals.exchange(turn) for turn in own],
        files=[path for path, done in files.items() if done],
        failed_edits=[path for path, done in files.items() if not done],
        commits=totals.commits(commit for turn in everything for commit in turn.commits),
        branches=list(dict.fromkeys(branch for turn in everything for branch in turn.branches)),
        pull_requests=list(dict.fromkeys(url for turn in everything for url in turn.pull_requests)),
        failures=[failure for _, failure in failures_of(courses)],
        refused=list(
            dict.fromkeys(_described(call, folder) for call in refused if call.tool or call.command)
        ),
        todos=_todos(own),
        recap=next((turn.recap for turn in reversed(own) if turn.recap), None),
        active_ms=totals.active_ms(span for turn in everything for span in turn.spans),
        usage=total_usage(turn.usage for turn in everything),
        models=list(dict.fromkeys(model for turn in everything for model in turn.models)),
        **(cost or Cost()).fields,
    )
    if own:
        summary.question, summary.cut_off = own[-1].question, own[-1].answer is None
    if summary.cut_off:
        pending = (call for call in reversed(own[-1].calls) if call.outcome == "pending")
        summary.pending = next((_described(call, folder) for call in pending), None)
    summary.summary = note_text(session, summary, _telling_the_outcome(own))
    return summary


def _telling_the_outcome(turns: list[BuiltTurn]) -> list[int]:
    """The last answer may be a bare "Pushed.", or to a side question. Then the last work is told too."""
    answered = [turn for turn in reversed(turns) if turn.answer]
    if not answered or _has_edited(answered[0]):
        return [turn.number for turn in answered[:1]]
    before = [turn for turn in answered if _has_edited(turn)] or answered[1:] * (
        len(answered[0].answer or "") < _SHORT
    )
    return [turn.number for turn in (answered[0], *before[:1])]


def _todos(turns: list[BuiltTurn]) -> list[str]:
    """None, if the agent has since finished other work without touching its list."""
    since = takewhile(lambda turn: not turn.plans, reversed(turns))
    if any(turn.answer and turn.edits for turn in since):
        return []
    return todos.still_open(plan for turn in turns for plan in turn.plans)


def _has_edited(turn: BuiltTurn) -> bool:
    return bool({edit.trace for edit in turn.edits} - {commit.trace for commit in turn.commits})


def _described(call: Call, folder: str) -> str:
    return call.command or " ".join(
        [call.tool or "tool", *(totals.relative(x, folder) for x in call.paths[:3])]
    )
