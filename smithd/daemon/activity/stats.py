"""Counts and cost by day, agent, project, session, model and tool."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import partial
from operator import add
from typing import Any, cast

import apsw
from msgspec.structs import asdict

from smithd.daemon.activity.days import ordinal_sql, zone_named
from smithd.daemon.activity.roots import Root, roots
from smithd.daemon.prices import COLUMNS, HAS_TOKENS, Cost, Prices
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.store import Store
from smithd.daemon.store.turns import marks_in
from smithd.daemon.store.values import to_json
from smithd.model import Usage
from smithd.protocol.activity import GetStats, SessionTally, Stats, Tally

_SESSIONS = 200

# `total` cannot overflow, as `sum` can.
_QUERY = f"""
    SELECT e.session, {{day}}, e.model, iif(e.kind IN ('tool_call', 'tool_result'), e.name, NULL),
        sum(CASE WHEN {HAS_TOKENS} THEN price({COLUMNS}) END),
        count(*),
        total(e.role = 'user' AND e.session || ' ' || e.id IN (SELECT value FROM json_each(?))),
        total(e.kind = 'tool_call'),
        total(e.kind = 'tool_result' AND e.session || ' ' || e.id IN (SELECT value FROM json_each(?))),
        total(input_tokens), total(output_tokens), total(cache_read_tokens), total(cache_write_tokens)
    FROM json_each(?) span
    CROSS JOIN entries e NOT INDEXED ON e.key BETWEEN span.value ->> 0 AND span.value ->> 1
    WHERE e.position NOT NULL AND e.session IN (SELECT value FROM json_each(?)) AND {{where}}
    GROUP BY 1, 2, 3, 4"""


class _Sum:
    def __init__(self) -> None:
        self.sessions: set[str] = set()
        self.subagents: set[int] = set()
        self.counts = [0.0] * 8
        self.cost = Cost()

    def count(self, root: Root, key: int, is_subagent: bool) -> None:
        if is_subagent:
            self.subagents.add(key)
        if not root.is_subagent:
            self.sessions.add(root.id)

    def add(self, counts: Sequence[float], model: str | None, usd: float | None) -> None:
        if any(counts[4:]):
            self.cost.add(model, usd)
        self.counts = list(map(add, self.counts, counts))

    def tally(self, name: str | None) -> Tally:
        traces, prompts, calls, failed, *tokens = (min(int(count), 2**53) for count in self.counts)
        counts = len(self.sessions), traces, prompts, calls, failed
        return Tally(name, *counts, Usage(*tokens), subagents=len(self.subagents), **self.cost.fields)


@serves(GetStats, "read")
async def stats(store: Store, request: GetStats) -> Stats:
    return await store.read(partial(_stats, request, Prices(store.settings.current().prices)))


def _stats(request: GetStats, prices: Prices, db: apsw.Connection) -> Stats:
    db.create_scalar_function("price", cast(Any, prices.of))
    scope = Scope(db, request)
    root_of = roots(scope)
    query = _QUERY.format(day=ordinal_sql("e.created_at", zone_named(request.zone)), where=scope.where)
    values = [
        *_marked(db, list(root_of)),
        to_json(scope.key_ranges()),
        to_json(list(root_of)),
        *scope.where.values,
    ]
    subagents = {key for (key,) in db.execute("SELECT key FROM sessions WHERE parent NOT NULL")}
    total = _Sum()
    days: dict[int, _Sum] = defaultdict(_Sum)
    sources, projects, models, tools = (defaultdict[str | None, _Sum](_Sum) for _ in range(4))
    sessions = defaultdict[str, _Sum](_Sum)
    for session, day, model, tool, usd, *counts in db.execute(query, values):
        root = root_of[session]
        sums = [total, days[day], sources[root.source], projects[root.project], sessions[root.id]]
        # Tokens whose model is not known are listed too, so that the models add up to the total.
        if model or any(counts[4:]):
            sums.append(models[model or None])
        if tool:
            sums.append(tools[tool])
        for each in sums:
            each.count(root, session, session in subagents)
            each.add(counts, model, usd)
    return Stats(
        zone=request.zone,
        total=total.tally(None),
        days=[days[day].tally(date.fromordinal(day).isoformat()) for day in sorted(days)],
        sources=_ranked(sources),
        projects=_ranked(projects),
        models=_ranked(models),
        tools=_ranked(tools),
        sessions=_dearest(db, sessions),
    )


def _dearest(db: apsw.Connection, sums: dict[str, _Sum]) -> list[SessionTally]:
    ids = sorted((id for id in sums if sums[id].cost.usd), key=lambda id: (-(sums[id].cost.usd or 0), id))
    query = "SELECT coalesce(title, opening) FROM sessions WHERE id = ?"
    return [
        SessionTally(**asdict(sums[id].tally(id)), title=db.execute(query, (id,)).get)
        for id in ids[:_SESSIONS]
    ]


def _marked(db: apsw.Connection, keys: list[int]) -> tuple[str, str]:
    """The traces that are requests, and those that are failures, each behind its session's key."""
    requests, failures = [], []
    for key, request, failed in marks_in(db, keys):
        requests += [f"{key} {request}"] if request else []
        failures += [f"{key} {id}" for id in failed]
    return to_json(requests), to_json(failures)


def _ranked(sums: dict[str | None, _Sum]) -> list[Tally]:
    tallies = (each.tally(name) for name, each in sums.items())
    return sorted(tallies, key=lambda tally: (-tally.traces, tally.name or ""))
