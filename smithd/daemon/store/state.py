"""The store's single values, in the table `state`.

change, token        the last change number and fencing token that were given (writer.py)
drift                how far a key has spilled at most (keys.py)
index_version        how the index's words were prepared (words.py)
fingerprint_key      the key of fingerprints and marks (fingerprints.py)
model                the embedding model, while one is on (recall/meaning.py)
environment          the variables that move other tools' logs (ingest/sources.py)
consolidated,
consolidated_at,
evicted              counters for `memory.stats`
memory_rules         by which rules the memories' topics and marks were made (memory/upgrading.py)
tasks_masked         where the tasks of release 0.1.0 have been masked so far (tasks/upgrading.py)
erasing              set while old bytes are still to be erased (maintenance/erasing.py, hub/sharing.py)
diary FOLDER         when that diary was last indexed (briefing/lessons.py)
hub, syncing         the hub that has this history, and whether changes are noted for it (hub/history.py)
cursor               in hub.db: how far the shared rows have been read (hub/shared_writer.py)
"""

from typing import Any

import apsw


def get(db: apsw.Connection, name: str) -> Any:
    """None if it is not set."""
    return db.execute("SELECT value FROM state WHERE name = ?", (name,)).get


def put(db: apsw.Connection, name: str, value: int | str) -> None:
    """Writes nothing if it has that value already."""
    db.execute(
        "INSERT INTO state VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2",
        (name, value),
    )


def add(db: apsw.Connection, name: str, amount: int) -> None:
    db.execute("UPDATE state SET value = value + ? WHERE name = ?", (amount, name))


def drop(db: apsw.Connection, name: str) -> None:
    db.execute("DELETE FROM state WHERE name = ?", (name,))


def mark_for_erasing(db: apsw.Connection, store_only: bool = False) -> None:
    """Unless `store_only`, smith's safety copies and its log go too."""
    if not (store_only and get(db, "erasing")):
        put(db, "erasing", "store" if store_only else "everything")
