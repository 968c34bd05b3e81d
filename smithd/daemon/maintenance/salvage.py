"""Saving what a damaged file still holds: by SQL as far as that goes, and then page by page."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw

from smithd.daemon.maintenance.pages import rows_in
from smithd.daemon.store.connection import PAGE_BYTES
from smithd.daemon.store.values import now_micros

# Each of these has a number of columns of its own, which tells its rows from all others.
RECORDS = ("sessions", "entries", "runs", "memories", "tasks")
# The rest is recreated. With no record of how far the logs were read, an import fills the gaps.
_TABLES = (
    "project_records",  # Before the records, whose triggers would recreate it.
    *RECORDS,
    *("earlier_steps", "state", "tombstones", "gone_memories", "namespaces", "locks", "sources", "vectors"),
    *("inherited", "log_sessions", "graves", "fingerprints"),
    *("kept_logs", "kept_frames", "kept_sessions"),
)
# A row that release 0.1.0 wrote lacks the column that was added since.
_COLUMNS_OF_FIRST_ENTRIES = 31
JSON_COLUMNS = ("record", "metadata", "parts", "paths", "labels", "result", "earlier")
# Of a trace that was moved or deleted, an old copy may have turned up.
_SETTLE = """
    DELETE FROM entries WHERE position NOT NULL AND key NOT IN (
        SELECT key FROM (SELECT key, max(change) FROM entries WHERE position NOT NULL GROUP BY session, id));
    DELETE FROM entries WHERE key IN (
        SELECT e.key FROM tombstones t JOIN sessions s ON s.id = t.session
        JOIN entries e ON e.session = s.key AND e.id = t.trace);
    UPDATE state SET value = max(value, (SELECT coalesce(max(change), 0) FROM entries)) WHERE name = 'change';
    UPDATE state SET value = max(value, ?) WHERE name = 'token'"""


class _Table:
    def __init__(self, db: apsw.Connection, name: str) -> None:
        self._db = db
        self.name = name
        self.columns = [row[1] for row in db.execute(f"PRAGMA table_info({name})")]
        places = [f"?{number}" for number in range(1, len(self.columns) + 1)]
        json = [place for place, column in zip(places, self.columns, strict=True) if column in JSON_COLUMNS]
        sound = " AND ".join(f"coalesce(json_valid({place}), 1)" for place in json) or "1"
        way = "REPLACE" if name == "state" else "IGNORE"
        self._insert = f"INSERT OR {way} INTO {name} SELECT {', '.join(places)} WHERE {sound}"

    def add(self, row: Any) -> None:
        with suppress(apsw.ConstraintError, apsw.MismatchError):  # The damage has garbled it.
            self._db.execute(self._insert, row)


def salvage(damaged: Path, new: apsw.Connection) -> None:
    """Fill a new store from a copy of the damaged one, which this changes."""
    _mend_header(damaged, new)
    with new:
        broken = [table for name in _TABLES if not _copy(damaged, table := _Table(new, name))]
        # Tombstones have no key, and so lie in another kind of page.
        wanted = {
            (len(each.columns), each.name in RECORDS): each
            for each in broken
            if each.name in (*RECORDS, "tombstones")
        }
        for key, fields in rows_in(damaged) if wanted else ():
            if len(fields) == _COLUMNS_OF_FIRST_ENTRIES:
                fields = [*fields, None]
            if found := wanted.get((len(fields), key is not None)):
                # A row's own key is stored apart from its fields.
                found.add(fields if found.name in ("runs", "tombstones") else [key, *fields[1:]])
        new.execute(_SETTLE, (now_micros(),))
        # Without all that tells whose its records are, a kept log would be out of forgetting's reach.
        if any(table.name == "kept_sessions" for table in broken):
            new.execute("DELETE FROM kept_logs")
        if any(table.name == "state" for table in broken):  # No key can have spilled further than this.
            new.execute("UPDATE state SET value = (SELECT count(*) FROM entries) WHERE name = 'drift'")


def _mend_header(damaged: Path, new: apsw.Connection) -> None:
    """SQLite reads nothing of a file whose header is gone, or that is shorter than its header says."""
    sound = new.serialize("main")
    with damaged.open("r+b") as file:
        if file.read(24) != sound[:24]:
            file.seek(0)
            file.write(sound[:32] + bytes(8) + sound[40:100])
        file.seek(28)
        file.write((damaged.stat().st_size // PAGE_BYTES).to_bytes(4))


def _copy(damaged: Path, table: _Table) -> bool:
    """Tell whether all of it could be read. Closing the file moves the WAL's pages into it."""
    try:
        with closing(apsw.Connection(str(damaged))) as old:
            for row in old.execute(f"SELECT {', '.join(table.columns)} FROM {table.name} NOT INDEXED"):
                table.add(row)
    except (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, UnicodeDecodeError):
        return False
    return True
