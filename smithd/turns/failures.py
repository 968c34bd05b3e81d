"""What became of each failure. It takes the calls of any number of sessions, in the order of time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from smithd.protocol.turns import Call, Failure
from smithd.turns.builder import BuiltTurn
from smithd.turns.jobs import Job
from smithd.turns.verdicts import Verdict

# A pass is compared with this many of its program's latest failures, which keeps the time linear.
COMPARED_FAILURES = 50


class Attempt(NamedTuple):
    """A call in its place."""

    session: str
    turn: BuiltTurn
    call: Call
    verdict: Verdict

    @property
    def label(self) -> str:
        return self.verdict.label or self.call.command or self.call.tool or "tool"


@dataclass(eq=False)
class Course:
    """A failed call, and the run that has shown it cured. `places` are theirs among the attempts."""

    failed: Attempt
    place: int
    cure: Attempt | None = None
    cure_place: int = 0
    in_doubt: bool = False
    # Either set must become empty.
    unproven: list[set[Job]] = field(default_factory=list)
    unseen: list[set[Job]] = field(default_factory=list)


def attempts_in(sessions: Iterable[tuple[str, Iterable[BuiltTurn]]]) -> list[Attempt]:
    found = [
        Attempt(session, turn, call, verdict)
        for session, turns in sessions
        for turn in turns
        for call, verdict in zip(turn.calls, turn.verdicts, strict=True)
    ]
    return sorted(found, key=lambda attempt: attempt.call.created_at)


def follow(attempts: list[Attempt]) -> list[Course]:
    courses: list[Course] = []
    waiting: dict[str, dict[Job, list[Course]]] = {}
    for place, attempt in enumerate(attempts):
        verdict = attempt.verdict
        for job in (*verdict.passed, *verdict.quiet) if waiting else ():
            if its := waiting.get(job.program):
                _take_pass(its, job, attempt, place)
        if verdict.failed:
            # A program that was missing is proven by any of its runs.
            parts = [Job(f"{verdict.missing} *")] if verdict.missing else verdict.parts
            ways = [way for way in (verdict.failed, parts) if way]
            courses.append(Course(attempt, place, unproven=[*map(set, ways)], unseen=[*map(set, ways)]))
            for job in {*verdict.failed, *parts}:
                its = waiting.setdefault(job.program, {})
                its[job] = its.pop(job, [])
                its[job].append(courses[-1])
    return courses


def _take_pass(waiting: dict[Job, list[Course]], job: Job, attempt: Attempt, place: int) -> None:
    is_proof = job in attempt.verdict.passed
    for failed in list(islice(reversed(waiting), COMPARED_FAILURES)):
        covers = job.covers(failed) or failed.name == f"{job.program} *"
        # A program that has since been of use in another way was not left failing, though nothing was cured.
        if not covers and (job.is_check or job.name != failed.name):
            continue
        for course in waiting.pop(failed) if covers and is_proof else waiting[failed][-COMPARED_FAILURES:]:
            for jobs in (*course.unseen, *(course.unproven if covers and is_proof else ())):
                jobs.discard(failed)
            if course.cure is None and not all(course.unproven):
                course.cure, course.cure_place = attempt, place
            course.in_doubt |= not (all(course.unseen) and job.is_check)
            course.in_doubt &= course.cure is None


def tries_again(attempt: Attempt, failed: Attempt) -> bool:
    new, old = attempt.verdict, failed.verdict
    return any(
        job.repeats(part) for job in (*new.failed, *new.passed, *new.quiet) for part in old.failed + old.parts
    )


def got_further(attempt: Attempt, failed: Attempt) -> bool:
    """Whether a run that failed too has got past what had failed: the start, the build, or those tests."""
    new, old = attempt.verdict, failed.verdict
    if not new.parts or new.piped or old.piped:
        return False
    if not old.parts:  # The runner had not even started.
        return attempt.call.error != failed.call.error and tries_again(attempt, failed)
    if not all(part.tests for part in new.parts):
        return False
    still = {test for part in new.parts for test in part.tests}
    return all(
        (part.tests or part.name in ("go build", "go vet"))
        and still.isdisjoint(part.tests)
        and any(job.covers(part) for job in new.failed)
        for part in old.parts
    )


def is_new_form(attempt: Attempt, failed: Attempt) -> bool:
    """Whether it was run in a way that may explain its passing. A wider choice of tests does not."""
    new, old = attempt.verdict, failed.verdict
    if new.setting != old.setting:
        return True
    if old.parts or (all(job.is_check for job in old.failed) and not {*old.failed} <= {*new.passed}):
        return False
    return any(
        new.forms.get(job.name, old.forms.get(job.name)) != old.forms.get(job.name) for job in old.failed
    )


def failures_of(courses: Iterable[Course]) -> list[tuple[Course, Failure]]:
    """One for each thing that failed, where it last did. An open one stands for those that it repeats."""
    groups: dict[tuple[frozenset[Job], bool], list[Course]] = {}
    for course in courses:
        key = frozenset(course.failed.verdict.failed), course.failed.verdict.look_up
        groups[key] = groups.pop(key, [])
        groups[key].append(course)
    found: list[tuple[Course, Failure]] = []
    still_open: list[tuple[Course, Failure]] = []
    for group in reversed(groups.values()):
        course, failure = _told(group)
        wider = (told for later, told in still_open[-COMPARED_FAILURES:] if _includes(later, course))
        if failure.is_open and (same := next(wider, None)):
            same.count += failure.count
            continue
        found.append((course, failure))
        still_open += found[-1:] if failure.is_open else []
    return found[::-1]


def _told(group: list[Course]) -> tuple[Course, Failure]:
    """The last of a command's failures speaks for all, unless an earlier one is still open."""
    course = next((each for each in reversed(group) if not (each.cure or each.in_doubt)), group[-1])
    failed, cure = course.failed, course.cure
    return course, Failure(
        command=failed.label,
        error=failed.call.error or "",
        resolved=cure is not None,
        trace=failed.call.results[-1] if failed.call.results else failed.call.trace,
        count=len(group),
        passed_as=None if cure is None or _read_alike(cure, failed) else cure.label,
        look_up=failed.verdict.look_up,
        in_doubt=course.in_doubt,
    )


def _read_alike(one: Attempt, other: Attempt) -> bool:
    command = one.call.command or "…"
    return one.label == other.label or (command == other.call.command and not command.endswith("…"))


def _includes(later: Course, earlier: Course) -> bool:
    new, old = later.failed.verdict, earlier.failed.verdict
    ways = (way for way in (old.failed, old.parts) if way)
    return any(all(any(job.repeats(part) for job in new.failed) for part in way) for way in ways)
