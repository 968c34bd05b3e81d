"""Tasks, locks and namespaces as the hub has them, and how they are applied to the daemon's copy."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import apsw
import msgspec

from smithd.daemon.hub.server import Shared
from smithd.daemon.store import state
from smithd.daemon.store.values import to_json
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import namespaces, rows
from smithd.daemon.tasks.rows import Row
from smithd.daemon.tasks.rules import TaskJob

# A table, and the key of a row in it.
Place = tuple[str, ...]

# The version of a row that the server no longer knows of.
LOST = "lost"
# A lock that nobody holds. It gets a new token when words are forgotten, so that each machine erases them.
ERASED = "\x01erased"
KEYS = {"tasks": ("namespace", "key"), "locks": ("name",), "namespaces": ("name",)}
# Each daemon keeps the rest for itself: which expiries it has reported, and its counters.
_SHARED = {
    "tasks": [name for name in Row.__struct_fields__ if name not in ("id", "told")],
    "locks": ["name", "token", "owner", "request_id", "attached", "lease_ms", "acquired_at", "lease_until"],
    "namespaces": ["name", "lease_ms", "ttl_ms", "max_attempts", "max_finished"],
}
_WHERE = {table: " AND ".join(f"{key} = ?" for key in keys) for table, keys in KEYS.items()}
_OBJECT = {
    table: f"json_object('table', '{table}', " + ", ".join(f"'{name}', {name}" for name in names) + ")"
    for table, names in _SHARED.items()
}


@dataclass
class News:
    """What a commit has changed, beyond the events of its own jobs."""

    step: TaskJob
    locks: set[str] = field(default_factory=set)
    # Tasks that are, or were, finished.
    tasks: list[Place] = field(default_factory=list)


def name_of(place: Place) -> str:
    """Short, and without the words of a task that may be forgotten."""
    return hashlib.sha256(to_json(place).encode()).hexdigest()[:32]


def digest(data: bytes | None) -> bytes | None:
    return hashlib.sha256(data).digest()[:16] if data else None


def data_at(db: apsw.Connection, place: Place) -> bytes | None:
    table, *key = place
    query = f"SELECT CAST({_OBJECT[table]} AS BLOB) FROM {table} WHERE {_WHERE[table]}"
    data: bytes | None = db.execute(query, key).get
    return data


def has_no_defaults(namespace: bytes | None) -> bool:
    return not namespace or not any(map(msgspec.json.decode(namespace).get, _SHARED["namespaces"][1:]))


def known(db: apsw.Connection, name: str) -> tuple[str, bytes | None]:
    """The version and the digest that the hub had when this daemon last saw it."""
    return db.execute("SELECT version, digest FROM shared_versions WHERE name = ?", (name,)).get or ("", None)


def remember(db: apsw.Connection, row: Shared, place: Place | None) -> None:
    values = row.name, row.version, digest(row.data), to_json(place) if row.data else None
    db.execute("INSERT OR REPLACE INTO shared_versions VALUES (?, ?, ?, ?)", values)


def take(news: News, row: Shared, quietly: bool = False) -> None:
    """Bring the copy up to date with the hub. Unless `quietly`, emit events for the changes."""
    db = news.step.tx.db
    version, stored = db.execute(
        "SELECT version, place FROM shared_versions WHERE name = ?", (row.name,)
    ).get or ("", None)
    if version == row.version:
        return
    fields = msgspec.json.decode(row.data) if row.data else None
    place = (fields["table"], *(fields[key] for key in KEYS[fields["table"]])) if fields else None
    remember(db, row, place)
    if place := place or (stored and tuple(msgspec.json.decode(stored))):
        put(news, place, fields and {name: fields.get(name) for name in _SHARED[place[0]]}, quietly)


def put(news: News, place: Place, fields: dict[str, Any] | None, quietly: bool) -> None:
    tx, (table, *key) = news.step.tx, place
    tx.follow_token((fields or {}).get("token", 0))
    if table == "tasks":
        _put_task(news, place, Row(None, **fields) if fields else None, quietly)
        return
    if fields is None:
        tx.db.execute(f"DELETE FROM {table} WHERE name = ?", key)
    else:
        changes = ", ".join(f"{name} = excluded.{name}" for name in fields)
        insert = f"INSERT INTO {table} ({', '.join(fields)}) VALUES ({', '.join('?' * len(fields))})"
        tx.db.execute(f"{insert} ON CONFLICT DO UPDATE SET {changes}", [*fields.values()])
    if table == "locks":
        news.locks.add(key[0])
    # A copy that is still being filled has no old bytes.
    if fields and place == ("locks", ERASED) and state.get(tx.db, "cursor"):
        state.put(tx.db, "erasing", fields["token"])


def announce_erasing(tx: Transaction) -> None:
    query = """INSERT OR REPLACE INTO locks (name, token, lease_ms, acquired_at, lease_until)
        VALUES (?, ?, 1, 0, 0)"""
    tx.db.execute(query, (ERASED, tx.next_token()))


def _put_task(news: News, place: Place, new: Row | None, quietly: bool) -> None:
    step, events = news.step, list[str]()
    old = rows.find(step.tx.db, *place[1:])
    if new:
        new.id = old.id if old else None
        if claimed := not old or old.token != new.token:
            events.append("claimed")
        if new.status != "pending" and (claimed or (old and old.status == "pending")):
            events.append(new.status)
        new.told = int(bool(old and old.told and old.ends_at == new.ends_at))
        step.save(new)
        namespaces.count(
            step.tx,
            new.namespace,
            claimed * max(new.attempts - (old.attempts if old else 0), 1),
            new.updated_at,
        )
    elif old:
        rows.delete(step.tx, [old])
        events.append("deleted")
    if any(row and row.status != "pending" for row in (old, new)):
        news.tasks.append(place)
    if (about := new or old) and not quietly:
        for event in events:
            step.tell(event, about)
