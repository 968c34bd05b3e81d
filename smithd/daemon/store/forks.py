"""What a fork begins with. A trace that several sessions share is stored once, and the others inherit it."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import apsw
from msgspec.structs import replace

from smithd.daemon.store import entries, fingerprints, sessions, tombstones
from smithd.daemon.store.entries import Stored
from smithd.daemon.store.values import AMONG, to_json
from smithd.daemon.store.writer import Transaction


class Link(NamedTuple):
    """A fork's `trace` is stored as `original` in the session `holder`."""

    trace: str
    holder: str
    original: str


def links_of(db: apsw.Connection, session: str) -> list[Link]:
    query = "SELECT trace, holder, original FROM inherited WHERE session = ?"
    return [Link(*row) for row in db.execute(query, (session,))]


def originals(db: apsw.Connection, links: Iterable[Link]) -> list[tuple[Link, Stored]]:
    """Those that are stored here, in the order of the conversation."""
    by_holder: dict[str, dict[str, Link]] = {}
    for link in links:
        by_holder.setdefault(link.holder, {})[link.original] = link
    found = [
        (wanted[stored.entry.id], stored)
        for holder, wanted in by_holder.items()
        if (key := sessions.key_of(db, holder))
        for stored in entries.with_ids(db, key, wanted, traces=True)
    ]
    return sorted(found, key=lambda pair: (pair[1].entry.created_at, pair[1].position))


def inherit(tx: Transaction, session: str, links: list[Link]) -> int:
    """Note the links, and drop the session's own copies of their originals. Return how many those were.

    A trace stays its session's own if the holder lacks it, as when two machines have decided differently.
    """
    key = sessions.key_of(tx.db, session)
    own = (
        {one.entry.id: one for one in entries.with_ids(tx.db, key, [x.trace for x in links], True)}
        if key
        else {}
    )
    doubled = [link for link, _ in originals(tx.db, [link for link in links if link.trace in own])]
    sound = [link for link in links if link.trace not in own and link.holder != session] + doubled
    before = tx.db.total_changes()
    tx.db.executemany("INSERT OR IGNORE INTO inherited VALUES (?, ?, ?, ?)", [(session, *x) for x in sound])
    if tx.db.total_changes() > before:
        tombstones.send_whole(tx, session)
    _redirect(tx, session, doubled)
    if key and doubled:
        entries.remove(tx, [own[link.trace] for link in doubled])
        sessions.refresh(tx, key, -len(doubled))
    return len(doubled)


def _redirect(tx: Transaction, holder: str, links: list[Link]) -> None:
    """Those who inherit the holder's `trace` find it at the link's end from now on."""
    query = "UPDATE inherited SET holder = ?3, original = ?4 WHERE holder = ?1 AND original = ?2"
    tx.db.executemany(query, [(holder, *link) for link in links])
    query = "DELETE FROM inherited WHERE session = ?1 AND trace = ?2 AND holder = ?1"
    tx.db.executemany(query, [(link.holder, link.original) for link in links])


def heirs(db: apsw.Connection, holders: Collection[str]) -> list[str]:
    """The other stored forks that begin with traces of these, the earliest first."""
    query = f"""SELECT id FROM sessions WHERE id IN (SELECT session FROM inherited WHERE holder {AMONG})
        AND metadata ->> 'continues' IS NULL ORDER BY created_at, id"""
    return [id for (id,) in db.execute(query, (to_json(list(holders)),)) if id not in holders]


def beginnings(db: apsw.Connection, ids: Collection[str]) -> list[str]:
    """The other stored sessions that hold what these begin with, the earliest first."""
    query = f"""SELECT id FROM sessions WHERE id IN (SELECT holder FROM inherited WHERE session {AMONG})
        ORDER BY created_at, id"""
    return [id for (id,) in db.execute(query, (to_json(list(ids)),)) if id not in ids]


def hand_over(tx: Transaction, holders: Collection[str]) -> None:
    """Before these sessions go, move what their forks begin with into those forks.

    A continuation is the same conversation, and so loses its beginning.
    """
    query = f"""DELETE FROM inherited WHERE holder {AMONG}
        AND (SELECT metadata ->> 'continues' FROM sessions WHERE id = session) NOT NULL"""
    tx.db.execute(query, (to_json(list(holders)),))
    for heir in heirs(tx.db, holders):
        moving = originals(tx.db, [link for link in links_of(tx.db, heir) if link.holder in holders])
        key = sessions.existing_key(tx.db, heir)
        first = tx.db.execute("SELECT coalesce(min(position), 0) FROM entries WHERE session = ?", (key,)).get
        entries.remove(tx, [stored for _, stored in moving])
        copies = [entries.prepare(replace(one.entry, id=link.trace, run=None)) for link, one in moving]
        entries.insert(tx, [(key, place, copy) for place, copy in enumerate(copies, first - len(copies))])
        sessions.refresh(tx, key, len(copies))
        for link, _ in moving:
            _redirect(tx, link.holder, [Link(link.original, heir, link.trace)])
        fingerprints.pass_on(tx.db, {link.holder for link, _ in moving}, heir)
        tombstones.send_whole(tx, heir)
