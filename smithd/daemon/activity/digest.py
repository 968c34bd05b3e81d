"""A period's work by project and day, found with the means of the hand-over note."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta, tzinfo

import apsw
from msgspec.structs import replace

from smithd.daemon.activity.days import day_of, zone_named
from smithd.daemon.activity.roots import Root, roots
from smithd.daemon.store import sessions, traces
from smithd.daemon.store.handlers import reads
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import AMONG, checked_limit, to_json, to_micros
from smithd.daemon.summary.note import active_ms
from smithd.errors import ValidationError
from smithd.model import Session, Trace
from smithd.protocol.activity import Digest, GetDigest, ProjectDay, ProjectDigest, SessionDay
from smithd.protocol.search import Filtered
from smithd.turns.conversation import turns
from smithd.turns.work import Work

MAX_TRACES = 100_000

_FILTERS = ("session", "project", "cwd", "source", "user", "agent", "host")
_IN_PERIOD = "e.created_at >= ? AND e.created_at < ? AND e.position NOT NULL"

Period = tuple[int, int]


@reads(GetDigest)
def digest(db: apsw.Connection, request: GetDigest) -> Digest:
    zone, until = zone_named(request.zone), request.until or datetime.now(UTC)
    period = to_micros(request.since), to_micros(until)
    if period[0] >= period[1]:
        raise ValidationError(f"`since` must be before {'`until`' if request.until else 'now'}")
    result = Digest(
        since=request.since.astimezone(UTC),
        until=until.astimezone(UTC),
        zone=request.zone,
        first_day=day_of(request.since, zone),
        last_day=day_of(until.astimezone(UTC) - timedelta(microseconds=1), zone),
    )
    scope = Scope(db, Filtered(**{name: getattr(request, name) for name in _FILTERS}))
    limit, room = checked_limit(request.limit), MAX_TRACES
    chosen: dict[str | None, list[tuple[str, list[int], int]]] = defaultdict(list)
    for number, (root, counts) in enumerate(_active(scope, period).items()):
        taken = min(sum(counts.values()), room) if number < limit else 0
        room -= taken
        result.left_out_traces += sum(counts.values()) - taken
        if taken:
            chosen[root.project].append((root.id, list(counts), taken))
        else:
            result.left_out_sessions += 1
    for name, families in chosen.items():
        project = _Project(zone)
        for id, keys, taken in families:
            project.add(sessions.get(db, id), _latest(db, keys, period, taken))
        if days := project.days():
            result.projects.append(ProjectDigest(name, days))
    result.projects.sort(key=lambda each: -sum(one.active_ms for day in each.days for one in day.sessions))
    return result


def _active(scope: Scope, period: Period) -> dict[Root, dict[int, int]]:
    """The latest first, each session with the period's number of traces under each key of its family."""
    query = f"""
        SELECT s.key, count(*) FROM sessions s
        CROSS JOIN entries e INDEXED BY entries_in_order ON e.session = s.key
        WHERE s.updated_at >= ? AND s.key {AMONG} AND {_IN_PERIOD}
        GROUP BY s.key ORDER BY max(e.created_at) DESC, s.id"""
    root_of = roots(scope)
    found: dict[Root, dict[int, int]] = defaultdict(dict)
    for key, count in scope.db.execute(query, (period[0], to_json(list(root_of)), *period)):
        found[root_of[key]][key] = count
    return found


def _latest(db: apsw.Connection, keys: list[int], period: Period, count: int) -> Iterator[Trace]:
    """The last `count` traces that these sessions have in the period, oldest first."""
    places = f"""
        SELECT key FROM entries e INDEXED BY entries_in_order
        WHERE session {AMONG} AND {_IN_PERIOD}
        ORDER BY created_at DESC, session DESC, position DESC LIMIT ?"""
    wanted = db.execute(places, (to_json(keys), *period, count)).fetchall()
    for (key,) in reversed(wanted):
        trace = traces.with_key(db, key)
        # Files and diffs are most of a history's bulk, and a digest quotes none.
        if trace.action in ("read", "search", "edit", "fetch") and trace.success is not False:
            trace.content, trace.parts = "", None
        yield trace


class _Project:
    """Takes one project's sessions."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._days: dict[date, list[tuple[datetime, SessionDay]]] = defaultdict(list)
        self._steps: list[tuple[Trace, SessionDay]] = []

    def add(self, session: Session, found: Iterator[Trace]) -> None:
        for day, part in self._by_day(found).items():
            work = Work(session, part)
            asked = turns([trace for trace in part if trace.session == session.id])
            entry = SessionDay(
                session=session.id,
                title=session.title or session.opening,
                source=session.source,
                active_ms=active_ms(part),
                exchanges=[turn.exchange() for turn in asked if not turn.is_local],
                files=work.files,
                commits=work.commits,
            )
            self._days[day].append((part[0].created_at, entry))
            self._steps += [(t, entry) for t in part if t.kind.startswith("tool_") or t.role == "tool"]

    def _by_day(self, found: Iterator[Trace]) -> dict[date, list[Trace]]:
        """A result stays with its call, even past midnight."""
        parts: dict[date, list[Trace]] = defaultdict(list)
        called: dict[tuple[str, str | None], date] = {}
        for trace in found:
            day, call = day_of(trace.created_at, self._zone), (trace.session, trace.call_id)
            if trace.kind == "tool_call":
                called[call] = day
            elif trace.kind == "tool_result":
                day = called.pop(call, day)
            parts[day].append(trace)
        return parts

    def days(self) -> list[ProjectDay]:
        self._note_failures()
        days = []
        for day, timed in sorted(self._days.items()):
            ordered = (entry for _, entry in sorted(timed, key=lambda pair: pair[0]))
            if told := [one for one in ordered if one.exchanges or one.files or one.commits or one.failing]:
                days.append(ProjectDay(day, told))
        return days

    def _note_failures(self) -> None:
        """Replay all steps as one session's, so that a pass in any session mends a failure in another."""
        whole = Session(id="", created_at=datetime.now(UTC), updated_at=datetime.now(UTC))
        replay = [
            replace(
                trace,
                id=str(number),
                session=whole.id if trace.session == entry.session else trace.session,
                call_id=trace.call_id and f"{trace.session} {trace.call_id}",
            )
            for number, (trace, entry) in enumerate(self._steps)
        ]
        for failure in Work(whole, replay).failures.all():
            if not failure.resolved and not failure.look_up:
                trace, entry = self._steps[int(failure.trace)]
                entry.failing.append(replace(failure, trace=trace.id))
