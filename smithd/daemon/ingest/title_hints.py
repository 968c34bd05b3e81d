"""Titles that one log gives for the session of another, which may come later."""

import os

import apsw

from smithd.daemon.ingest.batch import FileDone
from smithd.daemon.store import entries, fingerprints, sessions
from smithd.daemon.store.writer import Transaction


def keep(db: apsw.Connection, done: FileDone) -> None:
    """It is not known yet whose they are, so they lose what was forgotten from any session."""
    blanker = fingerprints.blanker_of(db, None) if done.title_hints else None
    hints = [
        (
            os.path.dirname(done.file.path),
            trace,
            entries.digest(trace),
            blanker.text(title) if blanker else title,
        )
        for trace, title in done.title_hints
    ]
    db.executemany("INSERT OR REPLACE INTO title_hints VALUES (?, ?, ?, ?)", hints)


def apply(tx: Transaction, paths: list[str]) -> None:
    """Give the waiting titles to the sessions that they describe, in the folders of these logs."""
    query = """
        SELECT hint.trace, hint.title, sessions.key,
            blanked_at IS NULL AND (sessions.title IS NULL OR sessions.title IS opening)
        FROM sessions
        CROSS JOIN title_hints hint ON folder = ?1
        CROSS JOIN entries INDEXED BY entries_by_id
            ON entries.session = sessions.key
            AND entries.id_digest = hint.id_digest AND entries.id = hint.trace
        WHERE substr(log, 1, length(?1) + 1) = ?1 || '/'
        ORDER BY entries.created_at"""
    for folder in set(map(os.path.dirname, paths)):
        if not tx.db.execute("SELECT 1 FROM title_hints WHERE folder = ? LIMIT 1", (folder,)).get:
            continue
        for trace, title, key, untitled in list(tx.db.execute(query, (folder,))):
            if untitled:
                sessions.update(tx, key, {"title": title})
            tx.db.execute("DELETE FROM title_hints WHERE folder = ? AND trace = ?", (folder, trace))
