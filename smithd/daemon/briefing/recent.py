"""The brief's account of a project's last sessions, and of the work that they left open."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

import apsw

from smithd.daemon.store import listing
from smithd.daemon.store.turns import turns_of_family
from smithd.daemon.summary.note import summarize
from smithd.ids import short_id
from smithd.markdown import code_span
from smithd.model import STILL_WAITING, Session
from smithd.protocol.search import NO_USER
from smithd.protocol.sessions import ListSessions, Summary
from smithd.text import counted, one_line
from smithd.times import age
from smithd.turns.builder import BuiltTurn
from smithd.turns.failures import attempts_in, failures_of, follow
from smithd.turns.gist import shortened
from smithd.turns.requests import is_go_ahead

# What has lain longer has been dropped, or was settled where no log shows it.
_FRESH = timedelta(days=7)
# Beside the latest session, older ones describe code that has changed since.
_RECENT = timedelta(days=14)
_MAX_ITEMS = 3
_OUTCOME_WIDTH = 220
# A shorter answer, such as "Pushed.", does not tell what was done.
_TELLING = 80
_ASKS_TO_GO_ON = re.compile(r"[\w ]{0,30}\b(?:to|proceed|continue|go ahead|go on)\?")


class Past(NamedTuple):
    session: Session
    family: dict[str, list[BuiltTurn]]
    note: Summary

    @property
    def name(self) -> str:
        return f"session {one_line(short_id(self.session.id), 100)}"

    @property
    def branch(self) -> str | None:
        """The one that it made last, or else the one that its log names."""
        branch = self.note.branches[-1] if self.note.branches else self.session.branch
        return None if branch == "HEAD" else branch


def past_of(db: apsw.Connection, session: Session) -> Past:
    family = turns_of_family(db, session.id)
    return Past(session, family, summarize(session, family))


def latest(db: apsw.Connection, project: str) -> list[Session]:
    wanted = ListSessions(project=project, user=NO_USER, subagents=False, by="updated", limit=20)
    return [each for each in listing.list_sessions(db, wanted) if each.trace_count > 1]


def with_work(db: apsw.Connection, sessions: list[Session], count: int, now: datetime) -> list[Past]:
    """The first ones in which an agent did anything. Reviews that another session asked for are left out."""
    found = (past_of(db, each) for each in sessions if not each.parent)
    worked = (x for x in found if any(turn.answer or turn.calls for turn in x.family[x.session.id]))
    pasts = list(islice(worked, count))
    return pasts[:1] + [each for each in pasts[1:] if now - each.session.updated_at <= _RECENT]


def story(past: Past, now: datetime) -> str:
    session, note, since = past.session, past.note, age(past.session.updated_at, now)
    facts = [
        "active now" if since == "now" else f"{since} ago",
        past.name,
        past.branch and f"on {one_line(past.branch, 60)}",
        note.commits and counted(len(note.commits), "commit"),
        note.pull_requests and one_line(note.pull_requests[-1], 100),
    ]
    title = one_line(session.title or session.opening or "Untitled", 90)
    about = ", ".join(fact for fact in facts if isinstance(fact, str))
    return f"- {title} ({about})\n  {_outcome(note)}"


def _outcome(note: Summary) -> str:
    """Its commits say what a session did. Its last answer then mostly says that they were pushed."""
    if subjects := [
        *dict.fromkeys(shortened(commit.subject, 80) for commit in note.commits if commit.subject)
    ]:
        return f"Committed: {'…; ' * bool(subjects[_MAX_ITEMS:])}{'; '.join(subjects[-_MAX_ITEMS:])}"
    answers = [each.answer for each in reversed(note.exchanges) if each.answer][:3]
    last = answers[0] if answers else "It gave no answer."
    return shortened(next((answer for answer in answers if len(answer) >= _TELLING), last), _OUTCOME_WIDTH)


def own_story(past: Past) -> str:
    """The hand-over note, behind the request in hand, which a cut would otherwise take first."""
    asked = [f"Last request: {each.request}" for each in past.note.exchanges[-1:] if each.request]
    # The note's last paragraph has the models and the tokens, which help no agent.
    return "\n".join([*asked, *past.note.summary.split("\n\n")[:-1]])


def open_work(pasts: list[Past], now: datetime, own: Past | None) -> Iterator[str]:
    """`pasts` are the latest first. The asker's `own` session counts only for what it has since cured."""
    fresh = [each for each in pasts if now - each.session.updated_at <= _FRESH]
    # If the user moved on to another session, the question is stale.
    if fresh and not own:
        name, note = fresh[0].name, fresh[0].note
        if note.question and not _ASKS_TO_GO_ON.fullmatch(note.question):
            yield f"- {name} asked: {shortened(note.question, 200)}"
        elif (
            note.cut_off and not is_go_ahead(request := note.exchanges[-1].request) and request[:1] not in "/"
        ):
            yield f"- {name} has not answered: {shortened(request, 200)}"
    yield from list(_failing(fresh, now, own))[-_MAX_ITEMS:]
    for n, past in enumerate(fresh):
        # A later session that changed the same branch has taken the work over.
        is_taken = any(each.branch == past.branch and each.note.files for each in fresh[:n])
        if not is_taken and (todos := past.note.todos):
            items = [one_line(todo, 100) for todo in todos[:_MAX_ITEMS]]
            items += [f"{len(todos) - _MAX_ITEMS} more"] if todos[_MAX_ITEMS:] else []
            yield f"- {past.name} had still to do: {'; '.join(items)}"


def waiting(sessions: list[Session], now: datetime) -> list[str]:
    return [
        f"- session {one_line(short_id(each.id), 100)}: {one_line(each.title or each.opening or '', 90)}"
        for each in sessions
        if each.state == "waiting" and not each.parent and now - each.updated_at <= STILL_WAITING
    ][:_MAX_ITEMS]


def _failing(pasts: list[Past], now: datetime, own: Past | None) -> Iterator[str]:
    """The tests, builds and deliveries that no session has since seen to pass. Other commands were tries."""
    names = {each.session.id: each.name for each in pasts}
    families = [pair for each in [*pasts, *([own] if own else [])] for pair in each.family.items()]
    courses = [course for course in follow(attempts_in(families)) if course.failed.session in names]
    for course, failure in failures_of(courses):
        failed = course.failed
        matters = failed.call.command and any(job.is_check or job.delivers for job in failed.verdict.failed)
        if failure.is_open and matters and now - failed.call.created_at <= _FRESH:
            command = code_span(one_line(failure.command, 120))
            yield f"- {names[failed.session]} left {command} failing: {failure.error}"
