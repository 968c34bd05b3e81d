"""The rows and columns that a format reads of a database, and a database that has only those."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import apsw
import msgspec

from smithd.model import JsonObject, NewSession, NewTrace

# By table and column: its type, and whether an index begins with it.
Tables = dict[str, dict[str, tuple[str, bool]]]

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[()?]|\bfrom\b""", re.IGNORECASE)
_COUNTS = re.compile(r"\b(?:count|total|sum|avg|min|max)\s*\(", re.IGNORECASE)
_JOIN = re.compile(r"\bjoin\b", re.IGNORECASE)
_REFERENCE = re.compile(r"(?:^|_)(?:id|hash)$")
_OWNER = re.compile(r"(?:session|conversation|thread|chat)_?id", re.IGNORECASE)
_RELATIVE = re.compile("parent|fork")


@dataclass(eq=False)
class _Row:
    table: str
    rowid: int
    values: JsonObject
    # The number of the statement that read it.
    statement: int
    is_claimed: bool = False


class RowsRead:
    """A row is kept only once it is known whose it is, since it must go when that session does."""

    def __init__(self) -> None:
        self.tables: Tables = {}
        # False after a statement whose rows could not be told.
        self.is_whole = True
        self._prepared: dict[str, set[str]] = {}
        self._columns: dict[str, dict[str, set[str]]] = {}
        self._is_ours = False
        self._statements = 0
        self._by_value: dict[str, list[_Row]] = {}
        # What the format has looked up since it last yielded.
        self._looked_up: list[_Row] = []

    def listen_to(self, db: apsw.Connection) -> None:
        db.authorizer, db.exec_trace = self._authorize, self._execute

    def claim(self, record: NewSession | NewTrace) -> Iterator[bytes]:
        """The rows that name the record's session or hold its text, and those that were looked up for it."""
        session = str(record.session if isinstance(record, NewTrace) else record.id)
        own = session.rpartition("/")[2]
        values = [session, own, own.partition("-")[2], getattr(record, "content", None) or ""]
        named = [row for value in values for row in self._by_value.pop(value, ())]
        # The other rows of those statements are other sessions'.
        lists = {row.statement for row in named}
        rows = [*named, *(row for row in self._looked_up if row.statement not in lists)]
        self._looked_up = []
        for row in rows:
            if not row.is_claimed:
                yield msgspec.json.encode({"table": row.table, "rowid": row.rowid, "row": row.values})
                row.is_claimed, row.values = True, {}

    def _authorize(self, action: int, table: str | None, column: str | None, *_: object) -> int:
        is_data = table and not table.startswith(("sqlite_", "pragma_", "json_"))
        if action == apsw.SQLITE_READ and table and is_data and not self._is_ours:
            self._prepared.setdefault(table, set()).update({column or "ROWID"} - {"ROWID"})
        return apsw.SQLITE_OK

    def _execute(self, cursor: apsw.Cursor, sql: str, bindings: Any) -> bool:
        if self._is_ours:
            return True
        # A statement that was cached is not prepared again.
        read = self._columns[sql] = self._prepared or self._columns.get(sql, {})
        self._prepared, self._is_ours = {}, True
        try:
            for table, columns in read.items():
                self._describe(cursor.connection, table, columns)
            if read:
                self._note(cursor.connection, sql, bindings, read)
        finally:
            self._is_ours = False
        return True

    def _describe(self, db: apsw.Connection, table: str, columns: set[str]) -> None:
        query = """SELECT name, type, pk = 1 OR name IN (
            SELECT i.name FROM pragma_index_list(?1) l, pragma_index_info(l.name) i WHERE seqno = 0)
            FROM pragma_table_info(?1)"""
        if not columns <= (known := self.tables.setdefault(table, {})).keys():
            known |= {
                name: (type, bool(key)) for name, type, key in db.execute(query, (table,)) if name in columns
            }

    def _note(self, db: apsw.Connection, sql: str, bindings: Any, read: dict[str, set[str]]) -> None:
        """Ask the same again, for the numbers of the rows."""
        selected, rest, bound = _split(sql)
        if _COUNTS.search(selected):
            return
        self._statements += 1
        given = bindings[bound:] if isinstance(bindings, tuple | list) else bindings
        for table, columns in read.items():
            # Numbers and references tie rows together, also if another statement has read them.
            values = ", ".join(
                _value(name) if name in columns or _REFERENCE.search(name) else _number(name)
                for name in self.tables[table]
            )
            aliases = re.findall(rf'\b{re.escape(table)}"?\s+(?:as\s+)?(\w+)', rest, re.IGNORECASE)
            for name in (table, *aliases):
                with suppress(apsw.SQLError, apsw.BindingsError):  # It goes by another name.
                    rowids = [rowid for (rowid,) in db.execute(f"SELECT {_quoted(name)}.rowid {rest}", given)]
                    break
            else:
                # A table that only a condition looks into gives no rows.
                self.is_whole &= len(read) > 1 and table not in selected and not _JOIN.search(rest)
                continue
            query = f"""SELECT rowid, {values or "NULL"} FROM {_quoted(table)}
                WHERE rowid IN (SELECT value FROM json_each(?))"""
            encoding = db.pragma("encoding")
            for rowid, *row in db.execute(query, (msgspec.json.encode(rowids).decode(),)):
                fields = {
                    name: value.decode(encoding, "replace") if isinstance(value, bytes) else value
                    for name, value in zip(self.tables[table], row, strict=False)
                    if value is not None
                }
                self._hold(_Row(table, rowid, fields, self._statements), looked_up=bool(bindings))

    def _hold(self, row: _Row, looked_up: bool) -> None:
        owners = [str(value) for name, value in row.values.items() if _OWNER.fullmatch(name)]
        others = (value for name, value in row.values.items() if not _RELATIVE.search(name))
        for value in owners or others:
            if value and isinstance(value, str):
                self._by_value.setdefault(value, []).append(row)
        if looked_up and not owners:
            self._looked_up.append(row)


def _split(sql: str) -> tuple[str, str, int]:
    """What stands before a statement's own FROM, the rest, and how many values the former takes."""
    depth = bound = 0
    for token in _TOKEN.finditer(sql):
        depth += (token[0] == "(") - (token[0] == ")")
        bound += token[0] == "?"
        if token[0].lower() == "from" and not depth:
            return sql[: token.start()], sql[token.start() :], bound
    return "", "", 0


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _value(name: str) -> str:
    """As bytes, since one bad byte in a text would end the whole query."""
    return "iif(typeof({0}) = 'text', CAST({0} AS BLOB), {0})".format(_quoted(name))


def _number(name: str) -> str:
    return "iif(typeof({0}) IN ('integer', 'real'), {0}, NULL)".format(_quoted(name))


def database_of(tables: Tables, records: Iterable[JsonObject]) -> apsw.Connection:
    """It lies in memory, so that no file has its text."""
    db = apsw.Connection(":memory:")
    for table, columns in tables.items():
        declared = ", ".join(
            f"{_quoted(name)} {_quoted(type or 'BLOB')}" for name, (type, _) in columns.items()
        )
        db.execute(f"CREATE TABLE {_quoted(table)} ({declared or 'unread'})")
        for name in (name for name, (_, is_indexed) in columns.items() if is_indexed):
            db.execute(f"CREATE INDEX {_quoted(f'{table} {name}')} ON {_quoted(table)} ({_quoted(name)})")
    for record in records:
        table, rowid, row = _quoted(record["table"]), record["rowid"], record["row"]
        db.execute(f"INSERT OR IGNORE INTO {table} (rowid) VALUES (?)", (rowid,))
        if row:
            assignments = ", ".join(f"{_quoted(name)} = ?" for name in row)
            db.execute(f"UPDATE {table} SET {assignments} WHERE rowid = ?", (*row.values(), rowid))
    return db
