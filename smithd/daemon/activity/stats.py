"""Counts and cost by day, agent, project, session, model and tool."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import partial
from operator import itemgetter
from typing import Any

import apsw
from msgspec.structs import asdict

from smithd.daemon.activity.roots import roots
from smithd.daemon.activity.tallies import Basis, Kept, Row, keep, tallies
from smithd.daemon.prices import Cost
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.store import Store
from smithd.model import Usage
from smithd.protocol.activity import GetStats, SessionTally, Stats, Tally

_SESSIONS = 200
_OF_TRACES = ("type", "role", "kind", "tool", "metadata", "success_only", "failed_only")
# The places in a row. Those from `_ROOT` on are added here.
_DAY, _MODEL, _TOOL, _USD, _COUNTS, _TOKENS = 0, 1, 2, 3, 4, 8
_ROOT, _SOURCE, _PROJECT, _SESSION, _SUBAGENT = range(12, 17)


@serves(GetStats, "read")
async def stats(store: Store, request: GetStats) -> Stats:
    result, kept = await store.read(partial(_stats, request, Basis.of(store, request.zone)))
    if kept:
        store.spawn(keep(store, kept))
    return result


def _stats(request: GetStats, basis: Basis, db: apsw.Connection) -> tuple[Stats, list[Kept]]:
    scope = Scope(db, request)
    root_of = roots(scope)
    whole = all(getattr(request, name) in (None, False) for name in _OF_TRACES)
    found, kept = tallies(scope, list(root_of), basis, whole)
    subagents = {key for (key,) in db.execute("SELECT key FROM sessions WHERE parent NOT NULL")}
    rows: list[Row] = []
    for key, its in found.items():
        root = root_of[key]
        counted = None if root.is_subagent else root.id, key if key in subagents else None
        whose = root.id, root.source, root.project, *counted
        rows += [row + whose for row in its]
    days = _grouped(rows, _DAY)
    # Tokens whose model is not known are listed too, so that the models add up to the total.
    with_model = (row for row in rows if row[_MODEL] or any(row[_TOKENS:_ROOT]))
    return Stats(
        zone=request.zone,
        total=_tally(None, rows),
        days=[_tally(date.fromordinal(day).isoformat(), days[day]) for day in sorted(days)],
        sources=_ranked(rows, _SOURCE),
        projects=_ranked(rows, _PROJECT),
        models=_ranked(with_model, _MODEL),
        tools=_ranked(filter(itemgetter(_TOOL), rows), _TOOL),
        sessions=_dearest(db, _grouped(rows, _ROOT)),
    ), kept


def _grouped(rows: Iterable[Row], place: int) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[place]].append(row)
    return groups


def _tally(name: str | None, rows: list[Row]) -> Tally:
    def column(place: int) -> Iterable[Any]:
        return map(itemgetter(place), rows)

    cost = Cost()
    for model in {row[_MODEL] for row in rows if row[_USD] is None and any(row[_TOKENS:_ROOT])}:
        cost.add(model, None)
    if priced := [usd for usd in column(_USD) if usd is not None]:
        cost.add(None, sum(priced))
    traces, prompts, calls, failed, *tokens = (min(sum(column(n)), 2**53) for n in range(_COUNTS, _ROOT))
    sessions, subagents = (len(set(column(place)) - {None}) for place in (_SESSION, _SUBAGENT))
    return Tally(
        name, sessions, traces, prompts, calls, failed, Usage(*tokens), subagents=subagents, **cost.fields
    )


def _ranked(rows: Iterable[Row], place: int) -> list[Tally]:
    found = (_tally(name, its) for name, its in _grouped(rows, place).items())
    return sorted(found, key=lambda tally: (-tally.traces, tally.name or ""))


def _dearest(db: apsw.Connection, sessions: dict[str, list[Row]]) -> list[SessionTally]:
    costs = {id: sum(row[_USD] or 0 for row in its) for id, its in sessions.items()}
    ids = sorted(filter(costs.get, costs), key=lambda id: (-costs[id], id))[:_SESSIONS]
    query = "SELECT coalesce(title, opening) FROM sessions WHERE id = ?"
    return [
        SessionTally(**asdict(_tally(id, sessions[id])), title=db.execute(query, (id,)).get) for id in ids
    ]
