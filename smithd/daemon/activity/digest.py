"""A period's work by project and day."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import partial

import apsw

from smithd.daemon.activity.days import day_of, zone_named
from smithd.daemon.activity.roots import Root, roots
from smithd.daemon.prices import Cost, Prices
from smithd.daemon.store import sessions
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.store import Store
from smithd.daemon.store.turns import turns_of
from smithd.daemon.store.values import AMONG, checked_limit, to_json, to_micros
from smithd.errors import ValidationError
from smithd.model import Session
from smithd.protocol.activity import Digest, GetDigest, ProjectDay, ProjectDigest, SessionDay
from smithd.protocol.search import Filtered
from smithd.protocol.sessions import Exchange
from smithd.protocol.turns import Commit, Edit, Failure
from smithd.turns import totals
from smithd.turns.builder import BuiltTurn
from smithd.turns.failures import attempts_in, failures_of, follow

_FILTERS = ("session", "project", "cwd", "source", "user", "agent", "host")

Span = tuple[datetime, datetime]


@serves(GetDigest, "read")
async def digest(store: Store, request: GetDigest) -> Digest:
    return await store.read(partial(_digest, request, Prices(store.settings.current().prices)))


def _digest(request: GetDigest, prices: Prices, db: apsw.Connection) -> Digest:
    zone, until = zone_named(request.zone), request.until or datetime.now(UTC)
    if request.since >= until:
        raise ValidationError(f"`since` must be before {'`until`' if request.until else 'now'}")
    period = request.since.astimezone(UTC), until.astimezone(UTC)
    result = Digest(
        since=period[0],
        until=period[1],
        zone=request.zone,
        first_day=day_of(period[0], zone),
        last_day=day_of(period[1] - timedelta(microseconds=1), zone),
    )
    scope = Scope(db, Filtered(**{name: getattr(request, name) for name in _FILTERS}))
    active, limit = list(_active(scope, period).items()), checked_limit(request.limit)
    result.left_out_sessions = len(active[limit:])
    result.left_out_traces = sum(sum(counts.values()) for _, counts in active[limit:])
    chosen: dict[str | None, list[tuple[str, list[tuple[int, str]]]]] = defaultdict(list)
    subagents = Counter[str | None]()
    for root, counts in active[:limit]:
        subagents[root.project] += sum(id != root.id or root.is_subagent for _, id in counts)
        chosen[root.project].append((root.id, list(counts)))
    for name, families in chosen.items():
        project = _Project(period, zone)
        for id, members in families:
            project.add(sessions.get(db, id), {member: turns_of(db, key) for key, member in members})
            for time_spent, model, usd in prices.in_sessions(db, (key for key, _ in members)):
                project.day(id, time_spent).cost.add(model, usd)
        if days := project.days():
            result.projects.append(ProjectDigest(name, days, subagents[name]))
    result.projects.sort(key=lambda each: -sum(one.active_ms for day in each.days for one in day.sessions))
    return result


def _active(scope: Scope, period: Span) -> dict[Root, dict[tuple[int, str], int]]:
    """The latest first, each session with the period's number of traces for each member of its family."""
    query = f"""
        SELECT s.key, s.id, count(*) FROM sessions s
        CROSS JOIN entries e INDEXED BY entries_in_order ON e.session = s.key
        WHERE s.updated_at >= ?1 AND e.created_at >= ?1 AND e.created_at < ?2 AND e.position NOT NULL
            AND s.key {AMONG}
        GROUP BY s.key ORDER BY max(e.created_at) DESC, s.id"""
    root_of = roots(scope)
    found: dict[Root, dict[tuple[int, str], int]] = defaultdict(dict)
    for key, id, count in scope.db.execute(query, (*map(to_micros, period), to_json(list(root_of)))):
        found[root_of[key]][key, id] = count
    return found


@dataclass
class _Day:
    """One session's."""

    spans: list[Span] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    branches: list[str] = field(default_factory=list)
    pull_requests: list[str] = field(default_factory=list)
    failing: list[Failure] = field(default_factory=list)
    question: str | None = None
    cost: Cost = field(default_factory=Cost)

    def told(self, session: Session) -> SessionDay:
        files = totals.files(self.edits, session.cwd or session.project or "")
        return SessionDay(
            session=session.id,
            title=session.title or session.opening,
            source=session.source,
            parent=session.parent,
            active_ms=totals.active_ms(self.spans),
            exchanges=self.exchanges,
            files=[path for path, done in files.items() if done],
            commits=totals.commits(self.commits),
            branches=list(dict.fromkeys(self.branches)),
            pull_requests=list(dict.fromkeys(self.pull_requests)),
            failing=self.failing,
            question=self.question,
            **self.cost.fields,
        )


class _Project:
    """Takes one project's sessions."""

    def __init__(self, period: Span, zone: tzinfo) -> None:
        self._since, self._until = period
        self._zone = zone
        self._sessions: dict[str, Session] = {}
        self._turns: dict[str, list[BuiltTurn]] = {}
        self._days: dict[tuple[date, str], _Day] = defaultdict(_Day)

    def add(self, session: Session, family: dict[str, list[BuiltTurn]]) -> None:
        self._sessions[session.id] = session
        for member, turns in family.items():
            self._turns[member] = [
                x for x in turns if x.ended_at >= self._since and x.started_at < self._until
            ]
            for turn in self._turns[member]:
                self._add_work(session.id, turn)
                if member == session.id:
                    self._add_words(session.id, turn)

    def day(self, session: str, instant: datetime) -> _Day:
        """What lies outside the period goes to a day that is thrown away."""
        if not self._since <= instant < self._until:
            return _Day()
        return self._days[day_of(instant, self._zone), session]

    def _add_work(self, session: str, turn: BuiltTurn) -> None:
        for span in self._by_day(turn.spans):
            self.day(session, span[0]).spans.append(span)
        for edit in turn.edits:
            self.day(session, edit.created_at).edits.append(edit)
        for commit in turn.commits:
            self.day(session, commit.created_at).commits.append(commit)
        last = self.day(session, turn.worked_until)
        last.branches += turn.branches
        last.pull_requests += turn.pull_requests

    def _add_words(self, session: str, turn: BuiltTurn) -> None:
        """A request stands on its own day, and the answer on that of the work's end."""
        first, last = self.day(session, turn.started_at), self.day(session, turn.worked_until)
        whole = totals.exchange(turn)
        if first is not last and turn.answer:
            first.exchanges.append(Exchange(whole.request, None, whole.trace, whole.created_at))
            last.exchanges.append(Exchange("", whole.answer, turn.answer_trace or "", turn.worked_until))
        else:
            first.exchanges.append(whole)
        first.question, last.question = None, turn.question

    def _by_day(self, spans: Iterable[Span]) -> Iterator[Span]:
        for start, end in spans:
            start, end = max(start, self._since), min(end, self._until)
            while start < end and day_of(start, self._zone) < day_of(end, self._zone):
                midnight = datetime.combine(day_of(start, self._zone) + timedelta(1), time(), self._zone)
                yield start, (start := midnight.astimezone(UTC))
            if start <= end:
                yield start, end

    def days(self) -> list[ProjectDay]:
        # A pass in any session of the project fixes a failure in another. A subagent's are left out.
        attempts = [
            x for x in attempts_in(self._turns.items()) if self._since <= x.call.created_at < self._until
        ]
        courses = (course for course in follow(attempts) if course.failed.session in self._sessions)
        for course, failure in failures_of(courses):
            if failure.is_open:
                self.day(course.failed.session, course.failed.call.created_at).failing.append(failure)
        days: dict[date, list[SessionDay]] = defaultdict(list)
        in_order = sorted(self._days.items(), key=lambda item: (item[0][0], sorted(item[1].spans)[:1]))
        for (day, id), work in in_order:
            told = work.told(self._sessions[id])
            if told.exchanges or told.files or told.commits or told.failing or told.cost_usd or told.unpriced:
                days[day].append(told)
        return [ProjectDay(day, told) for day, told in days.items()]
