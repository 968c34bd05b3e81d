"""Reading a database in which one value holds both a chat and its keys.

smith keeps every value that a format selects from `source.database()`, and keeps it whole. So such a format
takes what it needs through a connection of its own, and shows smith only that extract, in a table in memory.
"""

from collections.abc import Callable, Iterator

import apsw
import msgspec

from smithd.formats import Source
from smithd.formats.lines import parse_json
from smithd.model import JsonObject

# Records, each with the id of its session.
Extract = Iterator[tuple[str, JsonObject]]


def read_extract(source: Source, table: str, extract: Callable[[apsw.Connection], Extract]) -> Extract:
    """What `extract` takes from the database. smith's copy has only `table`, which holds just that."""
    with source.database() as shown:
        if table in source.tables:
            for (number,) in shown.execute(f"SELECT rowid FROM {table} ORDER BY rowid"):
                yield _row(shown, table, number)
            return
        shown.execute(f"PRAGMA temp_store = MEMORY; CREATE TEMP TABLE {table} (session_id TEXT, data TEXT)")
        with Source(source.path).database() as db:
            for number, (session, record) in enumerate(extract(db), 1):
                row = number, session, msgspec.json.encode(record).decode()
                shown.execute(f"INSERT INTO {table} (rowid, session_id, data) VALUES (?, ?, ?)", row)
                yield _row(shown, table, number)
                shown.execute(f"DELETE FROM {table}")


def _row(db: apsw.Connection, table: str, number: int) -> tuple[str, JsonObject]:
    session, data = db.execute(f"SELECT session_id, data FROM {table} WHERE rowid = ?", (number,)).get
    return session, parse_json(data)
