"""Earlier failures like an error, and what cured them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import apsw

from smithd.daemon.fixes import errors, telling
from smithd.daemon.fixes.errors import Line
from smithd.daemon.fixes.events import COLUMNS, Event, after, partner, scope_of, text_of, trace_of
from smithd.daemon.recall.english import STOP_WORDS
from smithd.daemon.recall.lookup import Lookup
from smithd.daemon.recall.question import Term, count_of
from smithd.daemon.search.tiers import TEXT
from smithd.daemon.store import keys
from smithd.daemon.store.entries import IN_A_FAILURE
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.scope import all_of
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import Where, checked_limit
from smithd.daemon.store.vocabulary import WordList
from smithd.daemon.store.words import split
from smithd.masking import Masker, masker_for
from smithd.protocol.advice import FindFixes, Fix, Fixes, Unresolved
from smithd.turns import jobs
from smithd.turns.output import OUTPUT_ENDS, names_an_error, output_ends
from smithd.turns.shell import decides_exit_code

# How alike two errors are: of one kind, the very same, and unchanged within one session.
_ALIKE, _SAME, _UNCHANGED = 0.7, 0.8, 0.97
# How many words of an error are looked up, and how many matches of each at most.
_TERMS, _RARE = 8, 400
# How many failures are compared with the error, and how many of them are followed to a cure.
_COMPARED, _FOLLOWED_UP = 90, 20
# How many traces after a failure its cure may come.
_HORIZON = 600
_MAX_STEPS = 30
_OUTPUT_ENDS_SQL = f"""iif(length({TEXT}) > {2 * OUTPUT_ENDS},
    substr({TEXT}, 1, {OUTPUT_ENDS}) || substr({TEXT}, -{OUTPUT_ENDS}), {TEXT})"""
_REFUSAL = re.compile(
    r"user doesn't want to|requested permissions to|requires approval|(?:denied|rejected) by (?:the )?user",
    re.I,
)


class _Failure(NamedTuple):
    similarity: float
    result: Event
    asked: Line
    line: Line


class _Course(NamedTuple):
    """What came after a failure, up to the call and result in which its error was gone, if there are such."""

    between: list[Event]
    end: tuple[Event, Event] | None


@serves(FindFixes, "read")
async def find_fixes(store: Store, request: FindFixes) -> Fixes:
    masker = masker_for(store.settings.current().masking)
    return await store.read(lambda db: _find(db, request, store.vocabulary.lists(), masker))


def _find(db: apsw.Connection, request: FindFixes, lists: tuple[WordList, ...], masker: Masker) -> Fixes:
    limit = checked_limit(request.limit)
    # What is stored has lost its secrets.
    asked = errors.telling_lines(masker.text(output_ends(request.error)))
    found = sorted(_failures(db, request, asked, lists), key=_likeliest) if asked else []
    fixes: dict[int, Fix] = {}
    unresolved: dict[int, Unresolved] = {}
    for failure in islice(_first_of_each(found), max(_FOLLOWED_UP, limit)):
        call = partner(db, failure.result) or failure.result
        if not _has_failed(db, call, failure.result):
            continue
        course = _course(db, call, failure)
        if course.end:
            fix = fixes.get(course.end[0].key) or _fix(db, call, failure, course)
            if fix.confident or not request.confident_only:
                fixes[course.end[0].key] = fix
        elif len(unresolved) < limit and not request.confident_only:
            unresolved.setdefault(call.session, _unresolved(db, call, failure, course))
        if sum(fix.passed for fix in fixes.values()) >= limit:
            break
    best = sorted(fixes.values(), key=lambda fix: (not fix.confident, not fix.passed))[:limit]
    rest = list(unresolved.values())[: limit - len(best)]
    return Fixes(best, rest, masker.text(telling.of_fixes(best, rest, request.budget)))


def _likeliest(failure: _Failure) -> tuple[float, int]:
    return -round(failure.similarity, 1), -failure.result.created_at


def _first_of_each(found: list[_Failure]) -> Iterator[_Failure]:
    """Where a session met one error again and again, its first time comes first: all that followed counts."""
    groups: dict[object, list[_Failure]] = {}
    for failure in found:
        groups.setdefault((failure.result.session, failure.line.essence), []).append(failure)
    for group in groups.values():
        yield group[-1]
    for group in groups.values():
        yield from reversed(group[:-1])


def _failures(
    db: apsw.Connection, request: FindFixes, asked: list[Line], lists: tuple[WordList, ...]
) -> Iterator[_Failure]:
    def terms_of(texts: list[str]) -> list[Term]:
        words = dict.fromkeys(word for text in texts for word in split(text))
        terms = [Term([word], count_of(word, lists)) for word in sorted(words)]
        terms.sort(key=lambda term: (term.forms[0] in STOP_WORDS, term.count))
        return [term for term in terms if term.count][:_TERMS]

    scope, columns = scope_of(db, request), f"{COLUMNS}, {_OUTPUT_ENDS_SQL}"
    terms = terms_of([word for line in asked for word in line.words | line.names])
    # Failures are a small part of all, and their words are listed apart.
    marked = [Term([IN_A_FAILURE + term.forms[0]], term.count // 20 + 1) for term in terms]
    compared = _COMPARED // 3 if request.confident_only else _COMPARED
    rows = list(scope.among(columns, Lookup(scope, marked, rare=_RARE).best_first()[:compared]))
    # A pipe hides an exit code, and some writers give none.
    if plain := terms_of(list(asked[0].words))[:4]:
        unflagged = Where()
        unflagged.add("e.kind = 'tool_result' AND e.success IS NOT 0 AND coalesce(e.action, 'run') = 'run'")
        work = keys.key_ranges(db, scope.since or 0, scope.until)[keys.WORK]
        rows += islice(scope.rows(columns, all_of([t.expression for t in plain]), unflagged, [work]), 30)
    for *row, text in rows:
        result = Event(*row)
        if not result.stopped and not _REFUSAL.search(text[:300]):
            score, one, line = errors.closest(asked, text)
            if score >= (_SAME if request.confident_only else _ALIKE):
                yield _Failure(score, result, one, line)


def _has_failed(db: apsw.Connection, call: Event, result: Event) -> bool:
    if result.success == 0:
        return True
    unknown = result.success is None or not all(decides_exit_code(call.steps))
    looks = call.action in ("read", "search", "fetch") or jobs.only_looks(call.steps)
    return unknown and not looks and names_an_error(text_of(db, result))


def _course(db: apsw.Connection, failed: Event, failure: _Failure) -> _Course:
    culprit = jobs.culprit(failed.steps, failure.line.text) if failed.steps else None
    output = text_of(db, failure.result) if culprit else ""
    calls: dict[str | None, Event] = {}
    between: list[Event] = []
    for event in after(db, failure.result, _HORIZON):
        if event.kind == "tool_call":
            if event.call_id is None and None in calls:  # Its writer records no result for it.
                between.append(calls[None])
            calls[event.call_id] = event
        elif event.kind == "message":
            if event.role == "assistant":
                between.append(event)
        elif event.kind == "tool_result" and not event.stopped:
            call = calls.pop(event.call_id, None) or event
            if culprit:
                again = culprit.name.partition(" ")[0] in (call.command or "") and any(
                    jobs.job(step).repeats(culprit, output) for step in call.steps
                )
            else:
                again = (call.name, call.paths) == (failed.name, failed.paths) and event.went_through
            if not again:
                if event.went_through:
                    between.append(call)
            # Output that a pipe has cut may only hide the error.
            elif errors.closest([failure.line], text_of(db, event))[0] < _UNCHANGED and (
                all(decides_exit_code(call.steps)) or not _has_failed(db, call, event)
            ):
                return _Course(between, (call, event))
    return _Course(between, None)


def _changes(event: Event) -> bool:
    if event.kind == "message" or event.action not in ("edit", "run", None):
        return False
    return not (event.steps and jobs.only_looks(event.steps))


def _fix(db: apsw.Connection, failed: Event, failure: _Failure, course: _Course) -> Fix:
    assert course.end
    call, result = course.end
    changes = [event for event in course.between if _changes(event)]
    # The diagnosis comes right after the failure, and the account of the cure right after that.
    said = [event for event in course.between if event.kind == "message"][:1]
    following = after(db, result, 1, "kind != 'thinking'")
    said += [event for event in following if (event.kind, event.role) == ("message", "assistant")]
    events = sorted([*changes[-_MAX_STEPS:], *said, call], key=lambda each: (each.created_at, each.position))
    passed = not _has_failed(db, call, result)
    # Installing one missing module is no cure for another.
    others = failure.line.names - failure.asked.names
    commands = " ".join(event.command or "" for event in changes).lower()
    same = (
        min(failure.similarity, errors.similarity(failure.line, failure.asked)) >= _SAME
        and (len(failure.asked.words) >= 3 or (failure.similarity == 1 and bool(failure.asked.names)))
        and errors.missing_files(failure.asked) == errors.missing_files(failure.line)
        and not any(name in commands for name in others)
    )
    return Fix(
        **_about(db, failed, failure),
        steps=[trace_of(db, event) for event in events],
        explanation="\n\n".join(text_of(db, event)[:2000] for event in said) or None,
        passed=passed,
        confident=same and passed and (0 < len(changes) <= 10 or call.command != failed.command),
        omitted_steps=max(len(changes) - _MAX_STEPS, 0),
    )


def _unresolved(db: apsw.Connection, failed: Event, failure: _Failure, course: _Course) -> Unresolved:
    followed = (event for event in course.between if event.kind == "message" or _changes(event))
    return Unresolved(
        **_about(db, failed, failure), followed=[trace_of(db, event) for event in islice(followed, 4)]
    )


def _about(db: apsw.Connection, failed: Event, failure: _Failure) -> dict[str, Any]:
    trace = trace_of(db, failure.result, 16_000)
    return {
        "session": trace.session,
        "failure": trace,
        "error": failure.line.text,
        "command": failed.command,
        "similarity": round(failure.similarity, 3),
        "project": db.execute("SELECT project FROM sessions WHERE key = ?", (failed.session,)).get,
    }
