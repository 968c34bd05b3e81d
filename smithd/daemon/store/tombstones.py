"""What was deleted, by id alone, so that no import or sync brings it back.

An id can be used again. A tombstone's `life` counts its deletions from 0, and a record that stands beside
one is in the life after that. So two machines agree on whether a deletion came before a record or after.
"""

from collections.abc import Iterable

import apsw

from smithd.daemon.store.values import AMONG, now_micros, to_json
from smithd.daemon.store.writer import Transaction

# In the place of a trace: the session itself, and a mark whose life is when words were last erased from it.
WHOLE, ERASED = "", "\x01erased"
# The life of a deletion that holds on this machine alone.
LOCAL = -1
_MISREAD = "\x01misread "

_ADD = """INSERT INTO tombstones (session, trace, change, life) VALUES (?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET change = excluded.change, barred = 1, life = """


def of_run(id: str) -> str:
    return f"\x01run {id}"


def of_misreading(id: str) -> str:
    """A trace that an importer made wrongly. Unlike a deletion, a later `life` can undo this."""
    return f"{_MISREAD}{id}"


def misread_among(lives: dict[str, int]) -> set[str]:
    return {x.removeprefix(_MISREAD) for x, life in lives.items() if x.startswith(_MISREAD) and not life % 2}


def of_memory(id: str) -> str:
    """In the place of a session."""
    return f"\x01{id}"


def add(tx: Transaction, session: str, traces: list[str]) -> None:
    """The session "" is for what belongs to none, and is never synced."""
    change = tx.next_change()
    tx.db.executemany(f"{_ADD} life + 1", [(session, id, change, 0) for id in traces])
    if session:
        send_whole(tx, session)


def add_local(tx: Transaction, session: str, traces: list[str]) -> None:
    tx.db.executemany(f"{_ADD} life", [(session, id, tx.change, LOCAL) for id in traces])


def raise_lives(tx: Transaction, session: str, lives: dict[str, int]) -> None:
    rows = [(session, id, tx.next_change(), life) for id, life in lives.items()]
    tx.db.executemany(f"{_ADD} max(life + 1, excluded.life)", rows)


def mark_erased(tx: Transaction, session: str) -> None:
    """Have other machines, and the hub, erase their old bytes of it too."""
    raise_lives(tx, session, {ERASED: now_micros()})
    send_whole(tx, session)


def send_whole(tx: Transaction, name: str) -> None:
    tx.db.execute(
        "INSERT OR REPLACE INTO unsent SELECT ?, random() FROM state WHERE name = 'syncing' AND value",
        (name,),
    )


def lives_in(db: apsw.Connection, session: str) -> dict[str, int]:
    return dict(db.execute("SELECT trace, life FROM tombstones WHERE session = ?", (session,)))


def exists(db: apsw.Connection, session: str, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM tombstones WHERE session = ? AND trace = ?", (session, name)).get)


def deleted_among(db: apsw.Connection, sessions: Iterable[str | None]) -> set[str]:
    """Those that no import may bring."""
    query = f"""SELECT session FROM tombstones
        WHERE session {AMONG} AND trace = '' AND barred"""
    return {id for (id,) in db.execute(query, (to_json(list(sessions)),))}
