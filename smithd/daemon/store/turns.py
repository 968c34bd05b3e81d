"""The stored turns. Those that are missing or outdated are built on demand, so a reader never waits."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import apsw
import msgspec
from msgspec import Struct

from smithd.daemon.store import entries, parts, sessions, traces, users
from smithd.daemon.store.values import AMONG, from_json, from_micros, to_json, to_micros
from smithd.daemon.store.writer import Transaction
from smithd.model import Trace
from smithd.turns.builder import VERSION, BuiltTurn, build
from smithd.turns.facets import Facet, facets_of
from smithd.turns.standing import Ending, ending_of

# Whether the session `s` has traces that its stored turns do not show.
IS_STALE = f"""NOT EXISTS (
    SELECT 1 FROM turn_builds b WHERE b.session = s.key AND b.change = s.change AND b.version = {VERSION})"""
FACET = "f.turn, f.kind, f.name, f.value, f.trace, f.created_at"

_ENDS = 50_000
# Files, diffs and thoughts are most of a history's bulk, and a turn needs none of them.
_IS_BULK = """kind = 'thinking' OR (success IS NOT 0 AND action IN ('read', 'search', 'edit', 'fetch')
    AND (kind = 'tool_result' OR paths NOT NULL))"""
_LIGHT = {
    "content": f"""CASE WHEN {_IS_BULK} THEN '' WHEN octet_length(content) <= {2 * _ENDS} THEN content
        ELSE substr(content, 1, {_ENDS}) || char(10) || substr(substr(content, {_ENDS + 1}), -{_ENDS}) END""",
    "parts": f"iif(kind != 'tool_call' OR {_IS_BULK}, NULL, {parts.WHOLE})",
    "masked": "NULL",
}
_TRACES = f"""
    SELECT position, {", ".join(_LIGHT.get(name, name) for name in entries.Entry.__struct_fields__)}
    FROM entries INDEXED BY entries_in_order WHERE session = ? AND position NOT NULL
    ORDER BY created_at, position LIMIT -1 OFFSET ?"""
_decode = msgspec.msgpack.Decoder(BuiltTurn).decode


class Row(NamedTuple):
    number: int
    place: int
    first_trace: str
    reach: int
    waits: bool
    request: str | None
    failed: str
    ending: Ending
    record: bytes


class Outline(NamedTuple):
    request: str | None
    ending: Ending


class Update(Struct):
    """The rows that replace a session's from `number` on, as long as it is at this `change`."""

    session: int
    change: int
    number: int
    rows: list[Row]
    # The columns of the table `facets` that follow the session.
    facets: list[tuple[int, int, str, str, str, str, int]]


def _news(db: apsw.Connection, session: int) -> tuple[int, list[BuiltTurn]]:
    """The number up to which the stored turns hold, and the turns from there on."""
    is_stale = db.execute(f"SELECT {IS_STALE} FROM sessions s WHERE key = ?", (session,)).get
    number, _, new = _built_anew(db, session) if is_stale else (2**62, 0, [])
    return number, new


def turns_of(db: apsw.Connection, session: int) -> list[BuiltTurn]:
    number, new = _news(db, session)
    query = "SELECT record FROM turns WHERE session = ? AND number < ? ORDER BY number"
    return [_decode(zlib.decompress(record)) for (record,) in db.execute(query, (session, number))] + new


def turns_back_from(db: apsw.Connection, session: int, last: int = 2**62) -> Iterator[BuiltTurn]:
    """The turn with this number and those before it, each unpacked when it is reached."""
    number, new = _news(db, session)
    yield from (turn for turn in reversed(new) if turn.number <= last)
    query = "SELECT record FROM turns WHERE session = ? AND number < ? ORDER BY number DESC"
    for (record,) in db.execute(query, (session, min(number, last + 1))):
        yield _decode(zlib.decompress(record))


def turns_of_family(db: apsw.Connection, id: str) -> dict[str, list[BuiltTurn]]:
    """A session's own turns, and then those of its subagents that are of the same user."""
    family = sessions.family(db, id)
    heirs = users.heirs(db) if family[1:] else {}
    owners = [
        db.execute("SELECT user FROM sessions WHERE key = ?", (key,)).get or heirs.get(member)
        for key, member in family
    ]
    return {
        member: turns_of(db, key)
        for (key, member), owner in zip(family, owners, strict=True)
        if owner == owners[0]
    }


def _built_anew(db: apsw.Connection, session: int) -> tuple[int, int, list[BuiltTurn]]:
    """The turns from the first that may have changed, with its number and place."""
    id, folder = db.execute(
        "SELECT id, coalesce(cwd, project, '') FROM sessions WHERE key = ?", (session,)
    ).get
    query = """
        SELECT number, place, first_trace FROM turns JOIN turn_builds USING (session)
        WHERE session = ?1 AND version = ?2
            AND (waits OR number = (SELECT max(number) FROM turns WHERE session = ?1))
        ORDER BY number LIMIT 1"""
    number, place, first_trace = db.execute(query, (session, VERSION)).get or (1, 0, None)
    rest = _traces(db, session, id, place)
    first = next(rest, None)
    if first and first.id == first_trace:
        return number, place, build(chain([first], rest), folder, number)
    # A trace has come that is dated before that turn.
    return 1, 0, build(_traces(db, session, id, 0), folder)


def _traces(db: apsw.Connection, session: int, id: str, place: int) -> Iterator[Trace]:
    return (traces.from_row(id, row) for row in db.execute(_TRACES, (session, place)))


def update_for(db: apsw.Connection, session: int) -> Update | None:
    """None if the session has gone."""
    if (change := db.execute("SELECT change FROM sessions WHERE key = ?", (session,)).get) is None:
        return None
    number, place, turns = _built_anew(db, session)
    query = "SELECT coalesce(max(reach), -9e18) FROM turns WHERE session = ? AND number = ?"
    reached = int(db.execute(query, (session, number - 1)).get)
    places = accumulate((turn.trace_count for turn in turns), initial=place)
    rows = []
    for turn, place in zip(turns, places, strict=False):
        reached = max(reached, to_micros(turn.ended_at))
        waits = not all(call.results for call in turn.calls)
        request, failed = _marks(turn)
        record = zlib.compress(msgspec.msgpack.encode(turn))
        about = request, to_json(failed), ending_of(turn)
        rows.append(Row(turn.number, place, turn.first_trace, reached, waits, *about, record))
    facets, models = [], set[str]()
    for turn in turns:
        # A model is noted where it first appears, and not with every turn.
        news = (x for x in facets_of(turn) if x.kind != "model" or x.name not in models)
        facets += [
            (x.turn, n, x.kind, x.name, x.value, x.trace, to_micros(x.created_at)) for n, x in enumerate(news)
        ]
        models.update(turn.models)
    return Update(session, change, number, rows, facets)


def facets_in(db: apsw.Connection, session: int, *kinds: str) -> list[Facet]:
    """A session's facets of these kinds, in their order."""
    number, new = _news(db, session)
    query = (
        f"SELECT {FACET} FROM facets f WHERE session = ? AND turn < ? AND +kind {AMONG} ORDER BY turn, number"
    )
    stored = [to_facet(row) for row in db.execute(query, (session, number, to_json(kinds)))]
    return stored + [facet for turn in new for facet in facets_of(turn) if facet.kind in kinds]


def to_facet(row: Sequence[Any]) -> Facet:
    return Facet(row[0], row[1], row[2], row[3], row[4], from_micros(row[5]))


def outline_of(db: apsw.Connection, session: int) -> list[Outline]:
    """A little of each turn, without unpacking the stored ones."""
    number, new = _news(db, session)
    query = "SELECT request, ending FROM turns WHERE session = ? AND number < ? ORDER BY number"
    stored = [Outline(*row) for row in db.execute(query, (session, number))]
    return stored + [Outline(_marks(turn)[0], ending_of(turn)) for turn in new]


def _marks(turn: BuiltTurn) -> tuple[str | None, list[str]]:
    """The traces that count as a prompt, and as failures."""
    failed = [call.results[-1] for call in turn.calls if call.outcome == "failed" and call.results]
    return turn.request_trace if turn.by_person else None, failed


def marks_in(db: apsw.Connection, keys: list[int]) -> Iterator[tuple[int, str | None, list[str]]]:
    """The same for each turn of these sessions, without unpacking the stored ones."""
    among = f"FROM sessions s WHERE key {AMONG} AND"
    for (key,) in db.execute(f"SELECT key {among} {IS_STALE}", (to_json(keys),)):
        yield from ((key, *_marks(turn)) for turn in turns_of(db, key))
    query = f"SELECT session, request, failed FROM turns WHERE session IN (SELECT key {among} NOT {IS_STALE})"
    for key, request, failed in db.execute(query, (to_json(keys),)):
        yield key, request, [] if failed == "[]" else from_json(failed)


def save(tx: Transaction, updates: list[Update]) -> None:
    for update in updates:
        # Its traces may have been forgotten since they were read.
        if tx.db.execute("SELECT change FROM sessions WHERE key = ?", (update.session,)).get != update.change:
            continue
        tx.db.execute("DELETE FROM turns WHERE session = ? AND number >= ?", (update.session, update.number))
        rows = ((update.session, *row) for row in update.rows)
        tx.db.executemany("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        facets = ((update.session, *row) for row in update.facets)
        tx.db.executemany("INSERT INTO facets VALUES (?, ?, ?, ?, ?, ?, ?, ?)", facets)
        built = (update.session, update.change, VERSION)
        tx.db.execute("INSERT OR REPLACE INTO turn_builds (session, change, version) VALUES (?, ?, ?)", built)
