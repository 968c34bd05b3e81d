"""Earlier failures like an error, and what cured them. The turns tell which were cured."""

import re
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import apsw
from msgspec.structs import replace

from smithd.daemon.fixes import errors, telling
from smithd.daemon.fixes.matching import SAME, Match, matches
from smithd.daemon.store import sessions, traces
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.store import Store
from smithd.daemon.store.turns import turns_of_family
from smithd.daemon.store.values import checked_limit, to_micros
from smithd.daemon.store.vocabulary import WordList
from smithd.masking import Masker, masker_for
from smithd.model import Trace
from smithd.protocol.advice import FindFixes, Fix, Fixes, Unresolved
from smithd.turns.failures import Attempt, Course, attempts_in, follow, got_further, is_new_form, tries_again
from smithd.turns.output import output_ends
from smithd.turns.pairing import Pair
from smithd.turns.products import is_scratch
from smithd.turns.shell import names
from smithd.turns.shell import steps as steps_of
from smithd.turns.totals import relative
from smithd.turns.verdicts import judge

# How many failures are followed to a cure.
_FOLLOWED_UP = 20
_MAX_STEPS = 30
# With more changes, nobody can tell which was the cure.
_FEW_CHANGES = 6
_MAX_CHARS = 16_000
# These get past an error without curing it.
_FORCED = re.compile(r"\s(?:--force|-f|--no-verify|--insecure|--break-system-packages)(?![\w-])")
# A lock that was stale then may be in use now.
_BREAKS_A_LOCK = re.compile(r"\b(?:rm|unlink)\s[^;&|\n]*\.(?:lock|pid)\b")
_REWRITING = names("node perl python ruby") | {
    f"git {name}" for name in names("apply checkout reset restore revert stash switch")
}


@serves(FindFixes, "read")
async def find_fixes(store: Store, request: FindFixes) -> Fixes:
    masker = masker_for(store.settings.current().masking)
    return await store.read(lambda db: _find(db, request, store.vocabulary.lists(), masker))


def _find(db: apsw.Connection, request: FindFixes, lists: tuple[WordList, ...], masker: Masker) -> Fixes:
    limit, known = checked_limit(request.limit), dict[str, _History]()
    fixes: dict[tuple[str, str], tuple[Match, Fix]] = {}
    unresolved: dict[str, Unresolved] = {}
    if request.command and _is_an_answer(request.command, request.error):
        return Fixes([], [], "")
    request.confident_only |= request.reusable_only
    # What is stored has lost its secrets.
    found = matches(db, request, masker.text(output_ends(request.error)), lists)
    for match in found[: max(_FOLLOWED_UP, limit)]:
        best = [earlier.likeness for earlier, fix in fixes.values() if fix.confident]
        if len(fixes) >= limit and (
            len(best) >= limit or match.likeness < min(x.likeness for x, _ in fixes.values())
        ):
            break
        history = known[match.session] = known.get(match.session) or _History(db, match.session)
        if (course := history.courses.get(match.trace)) is None:
            continue
        cure = match.session, course.cure.call.trace if course.cure else ""
        if cure in fixes and not _says_more(course, match, fixes[cure][0]):
            continue
        if course.cure and (fix := history.fix(course, match, request.reusable_only)):
            if request.reusable_only and (
                history.took_edits(course)
                or errors.points_at_code(match.asked)
                or any(_BREAKS_A_LOCK.search(step.command or "") for step in fix.steps)
            ):
                continue
            if fix.confident or not request.confident_only:
                fixes[cure] = match, fix
        elif cure in fixes:
            continue
        elif len(unresolved) < limit and not request.confident_only and match.session not in unresolved:
            unresolved[match.session] = history.unresolved(course, match)
    ranked = sorted(fixes.values(), key=lambda x: (x[0].likeness, x[1].confident, x[1].passed), reverse=True)
    cured = [fix for _, fix in ranked[:limit]]
    rest = list(unresolved.values())[: limit - len(cured)]
    both: list[Fix | Unresolved] = [*cured, *rest]
    for each in both:
        each.label = telling.label(each)
        each.text = masker.text(telling.story(each, known[each.session].folder))
    return Fixes(cured, rest, telling.record(both, request.budget))


def _is_an_answer(command: str, error: str) -> bool:
    """Whether the error is a probe's "no", judged as that of a stored call is."""
    code = re.match(r"Exit code (\d{1,3})\b", error)
    call = Trace(
        id="", session="", role="assistant", content="", command=command, created_at=datetime.now(UTC)
    )
    result = replace(call, content=error, success=False, metadata={"exit_code": int(code[1])} if code else {})
    return judge(Pair(call, [result]), steps_of(command), "").outcome == "negative"


def _says_more(course: Course, match: Match, earlier: Match) -> bool:
    """What was tried before the same refusal came again did not cure it. With a test, it may have helped."""
    is_again = match.likeness == earlier.likeness and match.created_at > earlier.created_at
    return is_again and not any(job.is_check for job in course.failed.verdict.failed)


class _History:
    """One session's calls with those of its subagents, and what became of its failures."""

    def __init__(self, db: apsw.Connection, id: str) -> None:
        self._db, self._session = db, sessions.get(db, id)
        self.folder = self._session.cwd or self._session.project or ""
        self._attempts = attempts_in(turns_of_family(db, id).items())
        own = (course for course in follow(self._attempts) if course.failed.session == id)
        self.courses = {result: course for course in own for result in course.failed.call.results}

    def fix(self, course: Course, match: Match, is_terse: bool) -> Fix | None:
        """None if the run was only repeated. One that `is_terse` lacks what was said after the cure."""
        assert course.cure
        failed, end = course.failed, self._end(course)
        closing = self._attempts[end]
        changes = [each for each in self._attempts[course.place + 1 : end + 1] if each.verdict.changes]
        # A retry of the command that failed is no change, though it may be one that changes things.
        changes = [each for each in changes if not tries_again(each, failed) or each.verdict.prepares]
        if not changes and not is_new_form(closing, failed):
            return None
        # The diagnosis comes right after the failure, and the account of the cure right after that.
        said = self._words_after(failed, before=closing)
        said += [] if is_terse else self._words_after(course.cure, before=None)
        calls = {id(each): each for each in (*changes[-_MAX_STEPS:], closing, course.cure)}.values()
        steps = sorted([*map(self._call, calls), *said], key=lambda step: (step.created_at, step.position))
        passed = closing is course.cure
        commands = [step.command for step in steps if step.command]
        forced = any(map(_FORCED.search, commands[-1:])) and not _FORCED.search(
            self._call(failed).command or ""
        )
        # A throwaway script that was written again is of no use as a fix.
        is_sound = not forced and not any(job.is_trial for job in failed.verdict.failed)
        return Fix(
            **self._about(course, match),
            steps=steps,
            explanation="\n\n".join(trace.content[:2000] for trace in said) or None,
            passed=passed,
            confident=passed and len(changes) <= _FEW_CHANGES and is_sound and _is_the_same(match, commands),
            omitted_steps=max(len(changes) - _MAX_STEPS, 0),
        )

    def took_edits(self, course: Course) -> bool:
        """An edit fixed the code as it was then. When its error comes again, other code is at fault."""
        between = self._attempts[course.place + 1 : course.cure_place + 1]
        if any(each.call.action == "edit" and each.verdict.changes for each in between):
            return True
        # A command that writes a scratch file, such as a log, has fixed nothing.
        calls = {each.call.trace for each in between}
        turns = {id(each.turn): each.turn for each in between}.values()
        edits = (edit for turn in turns for edit in turn.edits if edit.done and edit.trace in calls)
        if any(not is_scratch(relative(edit.path, self.folder)) for edit in edits):
            return True
        # A script or git may have changed the code under test, with no edit to show for it.
        jobs = (job for each in between for job in (*each.verdict.passed, *each.verdict.quiet))
        is_check = any(job.is_check for job in course.failed.verdict.failed)
        return is_check and any(job.name in _REWRITING for job in jobs)

    def _end(self, course: Course) -> int:
        """The place of the first run that got past the error, though it may have met another."""
        places = range(course.place + 1, course.cure_place)
        return next((n for n in places if got_further(self._attempts[n], course.failed)), course.cure_place)

    def unresolved(self, course: Course, match: Match) -> Unresolved:
        later = self._attempts[course.place + 1 : course.cure_place if course.cure else None]
        changes = (each for each in later if each.verdict.changes and each.turn is course.failed.turn)
        followed = [
            *self._words_after(course.failed, before=course.cure),
            *map(self._call, islice(changes, 3)),
        ]
        followed.sort(key=lambda step: (step.created_at, step.position))
        return Unresolved(**self._about(course, match), followed=followed, passed_again=bool(course.cure))

    def _call(self, attempt: Attempt) -> Trace:
        return traces.get(self._db, attempt.session, attempt.call.trace, _MAX_CHARS)

    def _words_after(self, attempt: Attempt, before: Attempt | None) -> list[Trace]:
        """The agent's next message after a call's result: before another call, or else before any."""
        last = traces.get(self._db, attempt.session, (attempt.call.results or [attempt.call.trace])[-1], 0)
        query = """
            SELECT key, kind = 'message' AND role = 'assistant' AND created_at <= ? FROM entries
            INDEXED BY entries_in_order WHERE session = ? AND (created_at, position) > (?, ?)
                AND ((kind = 'message' AND role != 'system') OR (kind = 'tool_call' AND ?))
            ORDER BY created_at, position LIMIT 1"""
        until = to_micros(before.call.created_at if before else attempt.turn.ended_at)
        place = sessions.existing_key(self._db, attempt.session), to_micros(last.created_at), last.position
        key, is_its = self._db.execute(query, (until, *place, before is None)).get or (0, False)
        return [traces.with_key(self._db, key, 4000)] if is_its else []

    def _about(self, course: Course, match: Match) -> dict[str, Any]:
        return {
            "session": match.session,
            "failure": traces.get(self._db, match.session, match.trace, _MAX_CHARS),
            "error": match.line.text,
            "command": self._call(course.failed).command or course.failed.call.command,
            "similarity": round(match.similarity, 3),
            "project": self._session.project,
        }


def _is_the_same(match: Match, commands: list[str]) -> bool:
    asked, line = match.asked, match.line
    # Installing one missing module is no cure for another.
    is_for_another = any(name in " ".join(commands).lower() for name in line.names - asked.names)
    return (
        min(match.similarity, errors.similarity(line, asked)) >= SAME
        and (len(asked.words) >= 3 or (match.similarity == 1 and (bool(asked.names) or match.verbatim > 0)))
        and errors.missing_files(asked) == errors.missing_files(line)
        and not is_for_another
    )
