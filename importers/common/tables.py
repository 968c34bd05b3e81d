"""Reading another program's SQLite tables, which may be missing, lack columns or hold bad bytes."""

from collections.abc import Iterator
from typing import Any

import apsw

from smithd.formats import State
from smithd.model import JsonObject

from .fields import digest


class TableReader:
    """The names of tables and columns, and the clauses, come from the importer and never from a file."""

    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self._encoding: str = db.execute("PRAGMA encoding").get
        self._columns: dict[str, set[str]] = {}

    def columns(self, table: str) -> set[str]:
        if table not in self._columns:
            names = self._db.execute("SELECT name FROM pragma_table_info(?)", (table,))
            self._columns[table] = {name for (name,) in names}
        return self._columns[table]

    def rows(self, table: str, wanted: str, clauses: str = "", *values: Any) -> Iterator[JsonObject]:
        """The `wanted` columns of each row, with None for one that this version of the table lacks."""
        if not (present := self.columns(table)):
            return
        names = wanted.split()
        # Text is fetched as bytes, since one bad byte would otherwise end the whole query.
        selected = ", ".join(
            f"iif(typeof({name}) = 'text', CAST({name} AS BLOB), {name})"
            if name in present or name == "rowid"
            else "NULL"
            for name in names
        )
        for row in self._db.execute(f"SELECT {selected} FROM {table} {clauses}", values):
            yield {
                name: value.decode(self._encoding, "replace") if isinstance(value, bytes) else value
                for name, value in zip(names, row, strict=True)
            }

    def row(self, table: str, wanted: str, clauses: str, *values: Any) -> JsonObject:
        """The first such row, or an empty one."""
        found = list(self.rows(table, wanted, f"{clauses} LIMIT 1", *values))
        return found[0] if found else {}

    def advance(self, table: str, state: State) -> int:
        """The last rowid that was read before, with the state moved on to the table's end.

        It is 0 if the rows up to there are no longer the same ones, as in a replaced database.
        """
        if not self.columns(table):
            return 0
        read, mark = state.get(table, (0, None))
        last = self.row(table, "rowid", "ORDER BY rowid DESC").get("rowid", 0)
        state[table] = [last, self._mark(table, last)]
        return int(read) if mark == self._mark(table, read) else 0

    def _mark(self, table: str, rowid: int) -> str:
        count = self._db.execute(f"SELECT count(*) FROM {table} WHERE rowid <= ?", (rowid,)).get
        first = self.row(table, "id", "WHERE rowid <= ? ORDER BY rowid", rowid)
        return digest(f"{count} {first} {self.row(table, 'id', 'WHERE rowid = ?', rowid)}")
