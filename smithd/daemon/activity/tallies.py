"""Each session's counts and cost by day, model and tool. They are kept for as long as its turns are."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from importlib.metadata import version
from typing import Any, NamedTuple, cast

import apsw
import msgspec

from smithd.config import Price
from smithd.daemon.activity.days import ordinal_sql, zone_named
from smithd.daemon.prices import COLUMNS, HAS_TOKENS, Prices
from smithd.daemon.store import workers
from smithd.daemon.store.entries import digest
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.store import Store
from smithd.daemon.store.turns import IS_STALE, marks_in
from smithd.daemon.store.values import AMONG, Where, to_json
from smithd.daemon.store.writer import Transaction
from smithd.protocol.activity import GetStats
from smithd.zone import local_zone

# The day, model, tool and cost; then traces, prompts, calls, failures, and the four counts of tokens.
Row = tuple[Any, ...]
# What to keep for a session: the basis, its rows, its key and its change.
Kept = tuple[int, bytes, int, int]

_SESSIONS_A_STEP = 500
# `total` cannot overflow, as `sum` can.
_QUERY = f"""
    SELECT e.session, {{day}}, nullif(e.model, ''), iif(e.kind IN ('tool_call', 'tool_result'), e.name, NULL),
        sum(CASE WHEN {HAS_TOKENS} THEN price({COLUMNS}) END),
        count(*),
        total(e.role = 'user' AND e.session || ' ' || e.id {AMONG}),
        total(e.kind = 'tool_call'),
        total(e.kind = 'tool_result' AND e.session || ' ' || e.id {AMONG}),
        total(input_tokens), total(output_tokens), total(cache_read_tokens), total(cache_write_tokens)
    FROM entries e INDEXED BY entries_in_order
    WHERE e.session {AMONG} AND e.position NOT NULL AND {{where}}
    GROUP BY 1, 2, 3, 4"""
_TIME_OF = """(SELECT created_at FROM entries INDEXED BY entries_in_order
    WHERE session = s.key AND position NOT NULL ORDER BY created_at {} LIMIT 1)"""
_decode = msgspec.msgpack.Decoder(list[Row]).decode


@cache
def _price_list() -> str:
    return version("genai-prices")


class Basis(NamedTuple):
    """What the rows depend on besides the traces."""

    zone: str
    prices: dict[str, Price]
    digest: int

    @staticmethod
    def of(store: Store, zone: str) -> "Basis":
        own = store.settings.current().prices
        return Basis(zone, own, digest(to_json([zone, own, _price_list()])))


def tallies(
    scope: Scope, keys: list[int], basis: Basis, whole: bool
) -> tuple[dict[int, list[Row]], list[Kept]]:
    """The rows of these sessions within the scope, and those of them that are new and worth keeping.

    `whole` says that it selects traces by nothing but their session and time.
    """
    db, found = scope.db, dict[int, list[Row]]()
    inside, cut = _by_period(scope, keys)
    if not whole:
        return _counted(db, inside + cut, basis, scope.where), []
    query = f"""SELECT key, s.change, iif(basis = ?, tallies, NULL) FROM sessions s
        CROSS JOIN turn_builds ON session = key WHERE key {AMONG} AND NOT {IS_STALE}"""
    changes = {}
    for key, change, rows in db.execute(query, (basis.digest, to_json(inside))):
        if rows is None:
            changes[key] = change
        else:
            found[key] = _decode(rows)
    found |= _counted(db, [key for key in inside if key not in found] + cut, basis, scope.where)
    kept = [
        (basis.digest, msgspec.msgpack.encode(found.get(key, [])), key, at) for key, at in changes.items()
    ]
    return found, kept


def _by_period(scope: Scope, keys: list[int]) -> tuple[list[int], list[int]]:
    """The sessions that lie wholly within the scope's period, and those that do in part."""
    if scope.since is None and scope.until is None:
        return keys, []
    since, until = (
        -(2**63) if scope.since is None else scope.since,
        2**63 if scope.until is None else scope.until,
    )
    query = f"SELECT key, {_TIME_OF.format('')}, {_TIME_OF.format('DESC')} FROM sessions s WHERE key {AMONG}"
    inside, cut = list[int](), list[int]()
    for key, first, last in scope.db.execute(query, (to_json(keys),)):
        if first is not None and last >= since and first < until:
            (inside if first >= since and last < until else cut).append(key)
    return inside, cut


def _counted(db: apsw.Connection, keys: list[int], basis: Basis, where: Where) -> dict[int, list[Row]]:
    zone, found = zone_named(basis.zone), defaultdict[int, list[Row]](list)
    db.create_scalar_function("price", cast(Any, Prices(basis.prices).of))
    query = _QUERY.format(day=ordinal_sql("e.created_at", zone), where=where) if keys else ""
    # A few at a time, so that what is sorted stays small.
    for start in range(0, len(keys), _SESSIONS_A_STEP):
        some, requests, failures = keys[start : start + _SESSIONS_A_STEP], [], []
        for key, request, failed in marks_in(db, some):
            requests += [f"{key} {request}"] if request else []
            failures += [f"{key} {id}" for id in failed]
        for row in db.execute(query, [*map(to_json, (requests, failures, some)), *where.values]):
            found[row[0]].append((*row[1:5], *map(int, (min(count, 2**53) for count in row[5:]))))
    return found


async def keep(store: Store, kept: list[Kept]) -> None:
    def save(some: list[Kept], tx: Transaction) -> None:
        tx.db.executemany(
            "UPDATE turn_builds SET basis = ?, tallies = ? WHERE session = ? AND change = ?", some
        )

    for start in range(0, 0 if store.damage else len(kept), 4 * _SESSIONS_A_STEP):
        await store.write(partial(save, kept[start : start + 4 * _SESSIONS_A_STEP]))


async def prepare(store: Store, keys: list[int]) -> None:
    """Count these sessions ahead, for a caller in the daemon's zone. A worker loads the prices."""
    job = keys, Basis.of(store, local_zone())
    await workers.read_store(__name__, store.path, job, list[Kept], partial(keep, store))


def _count_ahead(db: apsw.Connection, job: tuple[list[int], Basis]) -> Iterator[list[Kept]]:
    keys, basis = job
    for start in range(0, len(keys), _SESSIONS_A_STEP):
        some = keys[start : start + _SESSIONS_A_STEP]
        with db:
            _, kept = tallies(Scope(db, GetStats()), some, basis, whole=True)
        yield kept


if __name__ == "__main__":
    workers.serve_reading(_count_ahead, tuple[list[int], Basis])
