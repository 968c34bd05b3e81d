"""Tasks as they are stored."""

import hashlib
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import apsw
import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from smithd.daemon.store import entries, sessions
from smithd.daemon.store.values import AMONG, from_json, from_micros, to_json
from smithd.daemon.store.writer import Transaction
from smithd.masking import MARKER
from smithd.protocol.once import STREAMS, is_of_once
from smithd.protocol.tasks import Attempt, Status, Task

# So much of a result is searchable.
_INDEXED_CHARACTERS = 20_000


class Row(Struct, gc=False):
    id: int | None
    namespace: str
    key: str
    title: str
    status: Status
    token: int
    attempts: int
    created_at: int
    claimed_at: int
    updated_at: int
    lease_ms: int
    ttl_ms: int | None = None
    ends_at: int | None = None
    told: int = 0
    failures: int = 0
    owner: str | None = None
    request_id: str | None = None
    session: str | None = None
    attached: int | None = None
    reason: str | None = None
    earlier: str | None = None
    result: str | None = None

    def is_over(self, now: int) -> bool:
        """Whether its lease has lapsed, or its result has expired."""
        return self.ends_at is not None and self.ends_at <= now

    def attempts_before(self) -> list[Attempt]:
        return msgspec.json.decode(self.earlier, type=list[Attempt]) if self.earlier else []

    def attempt(self) -> Attempt:
        """The present attempt, as the next one remembers it."""
        return Attempt(
            status="lapsed" if self.status == "pending" else self.status,
            owner=self.owner,
            claimed_at=from_micros(self.claimed_at),
            ended_at=from_micros((self.status == "pending" and self.ends_at) or self.updated_at),
            result=from_json(self.result),
            reason=self.reason,
            request_id=self.request_id,
            expires_at=from_micros(self.ends_at) if self.status != "pending" and self.ends_at else None,
        )

    def last_done(self, now: int) -> Attempt | None:
        """The latest attempt that was done, unless it has expired."""
        if self.status != "pending" and self.is_over(now):
            return None
        # A claim of an expired task resets its attempts.
        latest_first = [self.attempt(), *reversed(self.attempts_before())][: self.attempts]
        done = next((one for one in latest_first if one.status == "done"), None)
        return None if done and done.expires_at and done.expires_at <= from_micros(now) else done

    def task(self, now: int) -> Task:
        pending, over = self.status == "pending", self.is_over(now)
        ends_at = None if self.ends_at is None else from_micros(self.ends_at)
        updated_at = from_micros(self.updated_at)
        return Task(
            namespace=self.namespace,
            key=self.key,
            title=self.title,
            status=self.status,
            owner=self.owner,
            attempts=self.attempts,
            failures=self.failures,
            result=from_json(self.result),
            reason=self.reason,
            session=self.session,
            created_at=from_micros(self.created_at),
            claimed_at=from_micros(self.claimed_at),
            updated_at=updated_at,
            finished_at=None if pending else updated_at,
            lease_ms=self.lease_ms,
            lease_until=ends_at if pending else None,
            ttl_ms=self.ttl_ms,
            expires_at=None if pending else ends_at,
            lapsed=pending and over,
            expired=not pending and over,
            # With its request id, anybody could ask for an attempt's token.
            earlier=[msgspec.structs.replace(one, request_id=None) for one in self.attempts_before()],
        )


COLUMNS = ", ".join(Row.__struct_fields__)
_FIND = f"SELECT {COLUMNS} FROM tasks WHERE namespace = ? AND key = ?"
_INSERT = f"INSERT INTO tasks ({COLUMNS}) VALUES ({', '.join('?' * len(Row.__struct_fields__))})"
# All but the id, the namespace and the key, whose index is then left alone.
_CHANGING = list(enumerate(Row.__struct_fields__, 1))[3:]
_UPDATE = f"UPDATE tasks SET {', '.join(f'{name} = ?{number}' for number, name in _CHANGING)} WHERE id = ?1"


def find(db: apsw.Connection, namespace: str, key: str) -> Row | None:
    row = db.execute(_FIND, (namespace, key)).get
    return Row(*row) if row else None


def select(db: apsw.Connection, condition: str, values: Sequence[Any]) -> list[Row]:
    return [Row(*row) for row in db.execute(f"SELECT {COLUMNS} FROM tasks WHERE {condition}", values)]


def save(tx: Transaction, row: Row) -> None:
    tx.db.execute(_INSERT if row.id is None else _UPDATE, astuple(row))


def delete(tx: Transaction, rows: list[Row]) -> None:
    unindex(tx, [row for row in rows if row.status != "pending"])
    tx.db.executemany("DELETE FROM tasks WHERE id = ?", [(row.id,) for row in rows])


def grave(namespace: str, key: str) -> str:
    """A forgotten task's name among the tombstones, which hold no text."""
    return "task:" + hashlib.sha256(f"{namespace}\0{key}".encode()).hexdigest()


def _entry_id(namespace: str, key: str, hashed: bool) -> str:
    return f"task:{quote(namespace, safe='')}/{hashlib.sha256(key.encode()).hexdigest() if hashed else key}"


def index(tx: Transaction, rows: list[Row]) -> None:
    """Make those searchable that are finished and still count. What is indexed of a result is masked."""
    new: list[tuple[int | None, int | None, entries.Prepared]] = []
    for row in rows if tx.indexes_tasks else ():
        if row.status == "pending" or row.told:
            continue
        # Release 0.1.0 left a title's secrets in its key.
        id = _entry_id(row.namespace, row.key, hashed=bool(MARKER.search(row.title)))
        result = from_json(row.result)
        if is_of_once(result):
            result = [result.get(name) for name in (*STREAMS, "command")]
        texts = [row.title or row.key, row.reason, *_texts(tx.masker.json(result))]
        content = tx.masker.text("\n".join(filter(None, texts)))[:_INDEXED_CHARACTERS]
        entry = entries.Entry("task", id, row.updated_at, entries.digest(content), content=content)
        entry.name, entry.success = row.namespace, int(row.status == "done")
        new.append(
            (sessions.key_of(tx.db, row.session) if row.session else None, None, entries.prepare(entry))
        )
    entries.insert(tx, new)


def unindex(tx: Transaction, rows: list[Row]) -> None:
    unindex_keys(tx, [(row.namespace, row.key) for row in rows])


def unindex_keys(tx: Transaction, keys: list[tuple[str, str]]) -> None:
    if keys:
        ids = {_entry_id(namespace, key, hashed) for namespace, key in keys for hashed in (False, True)}
        condition = f"type = 'task' AND id_digest {AMONG}"
        stored = entries.select(tx.db, condition, (to_json([entries.digest(id) for id in ids]),))
        entries.remove(tx, [one for one in stored if one.entry.id in ids])


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [
            text for item in (value.values() if isinstance(value, dict) else value) for text in _texts(item)
        ]
    return [str(value)] if type(value) in (str, int, float) else []
