"""The stored vectors, and the search for the nearest. sqlite-vec measures the distances."""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import apsw

from smithd.daemon.store import entries, sessions, state
from smithd.daemon.store.handlers import writes
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import Where, to_json
from smithd.daemon.store.writer import Transaction
from smithd.errors import ConflictError, NotFoundError, ValidationError
from smithd.protocol.recall import AddVectors
from smithd.protocol.traces import Added

# The signs choose this many, which are then compared in full.
_SHORTLIST = 600


class Packed(NamedTuple):
    signs: bytes
    vector: bytes


def pack(numbers: Sequence[float]) -> Packed:
    """A vector's direction, which is all that cosine needs, in a quarter of the space."""
    largest = max(map(abs, numbers))
    if not largest or not all(map(math.isfinite, numbers)):
        raise ValidationError("a `vector` must have finite numbers, and not only zeros")
    signs = int("".join(["1" if number > 0 else "0" for number in numbers]), 2)
    rounded = array("b", [round(number / largest * 127) for number in numbers])
    return Packed(signs.to_bytes((len(numbers) + 7) // 8), rounded.tobytes())


def dimensions(db: apsw.Connection) -> int | None:
    found: int | None = db.execute("SELECT length(vector) FROM vectors LIMIT 1").get
    return found


def _check_length(vector: Packed, expected: int | None) -> None:
    if expected not in (None, len(vector.vector)):
        raise ValidationError(f"`vector` has {len(vector.vector)} numbers, and the others have {expected}")


def put(tx: Transaction, key: int, passages: list[Packed]) -> None:
    tx.db.execute("DELETE FROM vectors WHERE key = ?", (key,))
    query = "INSERT INTO vectors SELECT key, coalesce(session, 0), ?, ?, ? FROM entries WHERE key = ?"
    tx.db.executemany(query, [(*vector, number, key) for number, vector in enumerate(passages)])


def nearest(scope: Scope, vector: Packed) -> dict[int, tuple[float, int]]:
    """The nearest entries in scope, nearest first, each with a cosine and that passage's number."""
    _check_length(vector, dimensions(scope.db))
    shortlist = _shortlist(scope, vector, exact=False)
    if scope.narrowed or scope.where.conditions:
        allowed = {key for (key,) in scope.among("e.key", list(set(shortlist.values())))}
        passed = {row: key for row, key in shortlist.items() if key in allowed}
        # Most filters drop little here, and then they need not be asked of every entry.
        enough = len(passed) >= _SHORTLIST // 4 or len(shortlist) < _SHORTLIST
        shortlist = passed if enough else _shortlist(scope, vector, exact=True)
    query = """
        SELECT v.key, max(1 - vec_distance_cosine(vec_int8(vector), vec_int8(?))) AS cosine, passage
        FROM json_each(?) CROSS JOIN vectors v ON v.rowid = value GROUP BY v.key ORDER BY cosine DESC"""
    rows = scope.db.execute(query, (vector.vector, to_json(list(shortlist))))
    return {key: (cosine, passage) for key, cosine, passage in rows}


def _shortlist(scope: Scope, vector: Packed, exact: bool) -> dict[int, int]:
    """The keys of entries, by the rows of their vectors."""
    tables, where = "vectors v INDEXED BY vectors_by_session", Where()
    if scope.type == "memory":
        where.add("v.session = 0")
    elif scope.of_sessions.conditions:
        chosen = f"v.session IN (SELECT key FROM sessions s WHERE {scope.of_sessions} UNION ALL SELECT 0)"
        where.add(chosen, *scope.of_sessions.values)
    if scope.since is not None or scope.until is not None:
        ranges = scope.key_ranges()
        where.add(f"({' OR '.join(['v.key BETWEEN ? AND ?'] * len(ranges))})", *sum(ranges, ()))
    if exact:
        join, conditions = scope.exactly()
        tables += f" CROSS JOIN entries e ON e.key = v.key{join}"
        where.add(str(conditions), *conditions.values)
    query = f"""
        SELECT v.rowid, v.key FROM {tables} WHERE {where}
        ORDER BY vec_distance_hamming(vec_bit(signs), vec_bit(?)) LIMIT ?"""
    return dict(scope.db.execute(query, [*where.values, vector.signs, _SHORTLIST]))


@writes(AddVectors)
def add_vectors(tx: Transaction, request: AddVectors) -> Added:
    if state.get(tx.db, "model"):
        raise ConflictError("smith makes the vectors itself; to bring your own, run `smith semantic disable`")
    expected = dimensions(tx.db)
    for given in request.vectors:
        vector = pack(given.vector)
        _check_length(vector, expected)
        expected = len(vector.vector)
        found = entries.with_ids(tx.db, sessions.existing_key(tx.db, given.session), [given.id], traces=True)
        if not found:
            raise NotFoundError(f"the session {given.session!r} has no trace {given.id!r}")
        put(tx, found[0].key, [vector])
    return Added(len(request.vectors))
