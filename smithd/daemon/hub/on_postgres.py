"""A hub on PostgreSQL."""

import json
import math
import os
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import psycopg

from smithd.daemon.hub.server import CONNECT_SECONDS, PAGE, Changes, HistoryServer, Sealed, Shared

# One transaction. The lock keeps two first machines apart.
_SCHEMA = """
    SELECT pg_advisory_xact_lock(1936553064);
    CREATE TABLE IF NOT EXISTS smith_settings (name text PRIMARY KEY, value text NOT NULL);
    CREATE TABLE IF NOT EXISTS smith_counter (one boolean PRIMARY KEY, change bigint NOT NULL);
    INSERT INTO smith_counter VALUES (true, 0) ON CONFLICT DO NOTHING;
    CREATE TABLE IF NOT EXISTS smith_shared (
        name text COLLATE "C" PRIMARY KEY, version text NOT NULL, previous text NOT NULL,
        change bigint NOT NULL, data bytea);
    CREATE INDEX IF NOT EXISTS smith_shared_by_change ON smith_shared (change, name);
    CREATE TABLE IF NOT EXISTS smith_log (
        machine text, number bigint, tag bytea NOT NULL, data bytea, PRIMARY KEY (machine, number));
    ALTER TABLE smith_log ALTER data SET STORAGE EXTERNAL;
    CREATE INDEX IF NOT EXISTS smith_log_by_tag ON smith_log (tag) WHERE data IS NOT NULL"""

# The counter's row stays locked until the commit, so changes become visible in the order of their numbers.
_SWAP = """
    WITH counter AS (UPDATE smith_counter SET change = change + 1 RETURNING change)
    INSERT INTO smith_shared
    SELECT name, version, previous, change, data
    FROM counter, unnest(%b::text[], %b::text[], %b::bytea[], %b::text[])
        AS given (name, version, data, previous)
    ON CONFLICT (name) DO UPDATE
    SET version = excluded.version, previous = excluded.previous,
        change = excluded.change, data = excluded.data
    WHERE smith_shared.version = excluded.previous
    RETURNING name"""

_CHANGES = """
    SELECT counter.change, s.change, s.name, s.version, s.data FROM smith_counter counter LEFT JOIN (
        SELECT * FROM smith_shared WHERE (change, name) > (%s, %s) ORDER BY change, name LIMIT %s) s ON true
    ORDER BY 2, 3"""

# It steps from machine to machine in the index.
_HEADS = """
    WITH RECURSIVE heads AS (
        (SELECT machine, number FROM smith_log ORDER BY machine DESC, number DESC LIMIT 1)
        UNION ALL SELECT next.* FROM heads, LATERAL (
            SELECT machine, number FROM smith_log WHERE machine < heads.machine
            ORDER BY machine DESC, number DESC LIMIT 1) next)
    SELECT * FROM heads"""

_ENTRIES = """
    SELECT number, tag, data FROM (
        SELECT *, sum(octet_length(data))
            OVER (ORDER BY number ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
        FROM (SELECT * FROM smith_log WHERE machine = %s AND number > %s ORDER BY number LIMIT %s) next) sized
    WHERE coalesce(before, 0) < %s ORDER BY number"""

_PURGE = """
    UPDATE smith_log log SET data = NULL FROM unnest(%b::text[], %b::bigint[]) AS read (machine, number)
    WHERE tag = ANY (%b) AND data IS NOT NULL AND log.machine = read.machine AND log.number <= read.number"""


class Postgres(HistoryServer):
    errors = (psycopg.Error,)
    _db: psycopg.Connection[Any] | None = None

    def connect(self) -> None:
        # Behind a pooler such as PgBouncer, a prepared statement's name may be another client's.
        self._db = psycopg.connect(
            self.url, autocommit=True, connect_timeout=CONNECT_SECONDS, prepare_threshold=None
        )
        self._deadline, self._closed = math.inf, threading.Event()
        wire = socket.socket(fileno=os.dup(self._db.fileno()))
        threading.Thread(target=self._cut_when_late, args=(wire, self._closed), daemon=True).start()
        if self._run("SELECT to_regclass('smith_log_by_tag')") == [(None,)]:
            self._run(_SCHEMA)

    def close(self) -> None:
        if self._db:
            self._closed.set()
            self._db.close()

    def _cut_when_late(self, wire: socket.socket, closed: threading.Event) -> None:
        """psycopg would wait for ever for a server that hangs."""
        with wire, suppress(OSError):  # The connection may just have ended.
            while (left := self._deadline - time.monotonic()) > 0:
                if closed.wait(min(left, self.seconds)):
                    return
            wire.shutdown(socket.SHUT_RDWR)

    def _run(self, statement: Any, *values: object) -> list[Any]:
        assert self._db
        self._deadline = time.monotonic() + self.seconds
        try:
            cursor = self._db.execute(statement, values or None, binary=bool(values))
            return cursor.fetchall() if cursor.description else []
        except psycopg.OperationalError:
            if time.monotonic() >= self._deadline:
                raise TimeoutError(f"no answer in {self.seconds:g} seconds") from None
            raise
        finally:
            self._deadline = math.inf

    def settle(self, name: str, proposed: str) -> str:
        self._run("INSERT INTO smith_settings VALUES (%s, %s) ON CONFLICT DO NOTHING", name, proposed)
        return str(self._run("SELECT value FROM smith_settings WHERE name = %s", name)[0][0])

    def now(self) -> int:
        return int(self._run("SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint")[0][0])

    def swap(self, rows: list[tuple[str, Shared]]) -> list[Shared]:
        columns = map(list, zip(*((*row, previous) for previous, row in rows), strict=True))
        written = {name for (name,) in self._run(_SWAP, *columns)}
        others = [row.name for _, row in rows if row.name not in written]
        query = "SELECT name, version, data FROM smith_shared WHERE name = ANY (%s)"
        return [Shared(*row) for row in self._run(query, others)] if others else []

    def changes(self, cursor: str) -> Changes:
        place = json.loads(cursor) if cursor else [0, ""]
        found = self._run(_CHANGES, *place, PAGE)
        if found[0][0] < place[0]:
            return Changes([], None, False)
        rows = [Shared(*row[2:]) for row in found if row[2]]
        return Changes(rows, json.dumps(found[-1][1:3]) if rows else cursor, len(rows) == PAGE)

    def heads(self) -> dict[str, int]:
        return dict(self._run(_HEADS))

    def append(self, machine: str, entries: list[Sealed]) -> bool:
        insert = "INSERT INTO smith_log SELECT %s, * FROM unnest(%b::bigint[], %b::bytea[], %b::bytea[])"
        try:
            self._run(insert, machine, *map(list, zip(*entries, strict=True)))
        except psycopg.errors.UniqueViolation:
            return False
        return True

    def entries(self, machine: str, after: int, enough_bytes: int) -> list[Sealed]:
        return [Sealed(*row) for row in self._run(_ENTRIES, machine, after, PAGE, enough_bytes)]

    def purge(self, tags: list[bytes], cursors: dict[str, int]) -> None:
        self._run(_PURGE, [*cursors], [*cursors.values()], tags)


SERVER = Postgres
