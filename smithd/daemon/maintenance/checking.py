"""Whether a store is sound, and rebuilding its derived data."""

from collections.abc import Iterator
from typing import get_args

import apsw

from smithd.daemon.maintenance import kept
from smithd.daemon.maintenance.salvage import JSON_COLUMNS, RECORDS
from smithd.daemon.memory import rows as memory_rows
from smithd.daemon.store import entries, keys, sessions, state
from smithd.daemon.store.connection import is_damage
from smithd.daemon.store.scope import any_of, quoted
from smithd.daemon.store.words import tag
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import rows as task_rows
from smithd.model import HitType, Kind

# Each entry has one of these words.
_EVERY_ENTRY = any_of(
    [quoted([tag("kind", kind)]) for kind in get_args(Kind)]
    + [quoted([tag("type", type)]) for type in get_args(HitType)]
)
_INDEXED = f"SELECT rowid FROM words('{_EVERY_ENTRY}')"
_COUNTED = "(SELECT count(*) FROM entries WHERE session = sessions.key AND position NOT NULL)"
_STRAYS = {
    "entries are missing from the search index": f"SELECT key FROM entries EXCEPT {_INDEXED}",
    "deleted entries are still in the search index": f"{_INDEXED} EXCEPT SELECT key FROM entries",
    "sessions have a wrong count of traces": f"SELECT 1 FROM sessions WHERE trace_count != {_COUNTED}",
    "sessions are missing for their traces": """
        SELECT session FROM entries WHERE session NOT NULL EXCEPT SELECT key FROM sessions""",
    "memories cannot be searched": """
        SELECT id FROM memories EXCEPT SELECT id FROM entries WHERE session IS NULL""",
    "vectors have no entry": "SELECT key FROM vectors EXCEPT SELECT key FROM entries",
}


def damage_in(db: apsw.Connection) -> str | None:
    """What SQLite finds wrong with the file and its indexes."""
    try:
        verdict = db.pragma("integrity_check", 1)
    except apsw.Error as error:
        if not is_damage(error) and not isinstance(error, apsw.SQLError):
            raise
        return str(error)
    return _garbled(db) if verdict == "ok" else " ".join(verdict.split())


def _garbled(db: apsw.Connection) -> str | None:
    """SQLite does not look inside a value."""
    for table in RECORDS:
        columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
        valid = " AND ".join(f"coalesce(json_valid({name}), 1)" for name in columns if name in JSON_COLUMNS)
        try:
            if columns and not all(row[0] for row in db.execute(f"SELECT {valid or 1}, * FROM {table}")):
                return f"a row of {table} has broken JSON"
        except UnicodeDecodeError:
            return f"a row of {table} has broken text"
    return None


def disagreements(db: apsw.Connection) -> Iterator[str]:
    for problem, query in _STRAYS.items():
        if count := db.execute(f"SELECT count(*) FROM ({query})").get:
            yield f"{count:,} {problem}"
    if count := len(kept.broken(db)):
        yield f"{count:,} kept logs are garbled"


def rebuild(tx: Transaction) -> None:
    db = tx.db
    kept.mend(db)
    for (key,) in list(db.execute(_STRAYS["sessions are missing for their traces"])):
        db.execute(
            "INSERT INTO sessions (key, id, created_at, updated_at, start_given, change) "
            "VALUES (?, ?, 0, 0, 0, 0)",
            (key, f"salvaged-{key}"),
        )
    db.execute("DELETE FROM runs WHERE session NOT IN (SELECT key FROM sessions)")
    db.execute("DELETE FROM entries WHERE type IN ('summary', 'task', 'memory')")
    db.execute("DELETE FROM turns; DELETE FROM turn_builds")
    entries.rebuild_index(tx)
    db.execute("DELETE FROM vectors WHERE key NOT IN (SELECT key FROM entries); DELETE FROM unembedded")
    if state.get(db, "model"):
        query = "INSERT INTO unembedded SELECT key FROM entries WHERE key < ? EXCEPT SELECT key FROM vectors"
        db.execute(query, (keys.SAID_END,))
    following = "(SELECT coalesce(max(position) + 1, 0) FROM entries WHERE session = sessions.key)"
    db.execute(
        f"UPDATE sessions SET trace_count = {_COUNTED}, next_position = max(next_position, {following})"
    )
    for (key,) in list(db.execute("SELECT key FROM sessions")):
        sessions.refresh(tx, key, 0)
        sessions.index_documents(tx, key)
    for memory in memory_rows.select(db, "1", ()):
        memory_rows.save(tx, memory)
    last = 0
    while tasks := task_rows.select(db, "id > ? AND status != 'pending' ORDER BY id LIMIT 2000", (last,)):
        task_rows.index(tx, tasks)
        last = tasks[-1].id or 0
    db.execute("INSERT OR IGNORE INTO namespaces (name) SELECT DISTINCT namespace FROM tasks")
