"""What became of each failure. It takes the calls of any number of sessions, in the order of time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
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
    """A failed call, and the run that has shown it cured. A `place` is one among the attempts."""

    failed: Attempt
    place: int
    # The jobs that must still pass, and those that have not even run without an error. Either set will do.
    unproven: list[set[Job]]
    unseen: list[set[Job]]
    cure: Attempt | None = None
    cure_place: int = 0
    in_doubt: bool = False


def attempts_in(sessions: Iterable[tuple[str, Iterable[BuiltTurn]]]) -> list[Attempt]:
    found = [
        Attempt(session, turn, call, verdict)
        for session, turns in sessions
        for turn in turns
        for call, verdict in zip(turn.calls, turn.verdicts, strict=True)
    ]
    return sorted(found, key=lambda attempt: attempt.call.created_at)


def follow(attempts: list[Attempt]) -> list[Course]:
    follower = _Follower()
    for place, attempt in enumerate(attempts):
        if follower.courses:
            follower.take_news(attempt, place)
        if attempt.verdict.failed:
            follower.take_failure(attempt, place)
    return follower.courses


class _Follower:
    def __init__(self) -> None:
        self.courses: list[Course] = []
        # By program, the failures that wait for each job.
        self._waiting: dict[str, dict[Job, list[Course]]] = defaultdict(dict)
        # By runner and folder, failed tests of an unknown package. Any package that passes may be theirs.
        self._unplaced: dict[tuple[str, str], list[Course]] = defaultdict(list)
        # By session, runs of some program to see what it does. A commit in a later turn leaves them behind.
        self._trials: dict[str, list[Course]] = defaultdict(list)

    def take_failure(self, attempt: Attempt, place: int) -> None:
        verdict = attempt.verdict
        # A program that was missing is proven by any of its runs.
        parts = [Job(f"{verdict.missing} *")] if verdict.missing else verdict.parts
        ways = [way for way in (verdict.failed, parts) if way]
        self.courses.append(course := Course(attempt, place, [*map(set, ways)], [*map(set, ways)]))
        if verdict.runner:
            self._unplaced[verdict.runner, verdict.failed[0].folder].append(course)
        if not verdict.parts and not any(job.is_check or job.delivers for job in verdict.failed):
            self._trials[attempt.session].append(course)
        for job in {*verdict.failed, *parts}:
            its = self._waiting[job.program]
            its[job] = its.pop(job, [])
            its[job].append(course)

    def take_news(self, attempt: Attempt, place: int) -> None:
        verdict, doubted = attempt.verdict, list[Course]()
        for job in (*verdict.passed, *verdict.quiet):
            if its := self._waiting.get(job.program):
                _take_pass(its, job, attempt, place)
            if not job.tests:
                doubted += self._unplaced.pop((job.name, job.folder), [])
        trials = self._trials[attempt.session]
        if trials and any(commit.trace == attempt.call.trace for commit in attempt.turn.commits):
            doubted += [course for course in trials if course.failed.turn is not attempt.turn]
            trials[:] = [course for course in trials if course.failed.turn is attempt.turn]
        for course in doubted:
            course.in_doubt = course.cure is None


def _take_pass(waiting: dict[Job, list[Course]], job: Job, attempt: Attempt, place: int) -> None:
    is_proof = job in attempt.verdict.passed
    for failed in list(islice(reversed(waiting), COMPARED_FAILURES)):
        covers = job.covers(failed) or failed.name == f"{job.program} *"
        # A program that has since been of use in another way was not left failing, though nothing was cured.
        if not covers and not (job.may_cover(failed) if job.is_check else job.name == failed.name):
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
