"""The method that gives turns to clients."""

import apsw

from smithd.daemon.store import sessions
from smithd.daemon.store.handlers import reads
from smithd.daemon.store.turns import turns_of_family
from smithd.daemon.store.values import checked_limit
from smithd.protocol.turns import ListTurns, Turn, Turns
from smithd.turns.failures import Course, attempts_in, failures_of, follow


@reads(ListTurns)
def list_turns(db: apsw.Connection, request: ListTurns) -> Turns:
    limit = checked_limit(request.limit)
    sessions.existing_key(db, request.session)
    family = turns_of_family(db, request.session)
    found = [
        turn
        for turn in family[request.session]
        if (not request.since or turn.ended_at >= request.since)
        and (not request.until or turn.started_at <= request.until)
    ]
    page = (found if request.order == "asc" else found[::-1])[request.offset :][:limit]
    turns = {
        turn.number: Turn(**{name: getattr(turn, name) for name in Turn.__struct_fields__}) for turn in page
    }
    courses: dict[int, list[Course]] = {number: [] for number in turns}
    for course in follow(attempts_in(family.items())):
        if course.failed.session == request.session and course.failed.turn.number in turns:
            courses[course.failed.turn.number].append(course)
    for number, turn in turns.items():
        turn.failures = [failure for _, failure in failures_of(courses[number])]
        if turn.answer_trace and any(failure.is_open for failure in turn.failures):
            turn.outcome = "failing"
    return Turns(list(turns.values()), len(found))
