"""Bringing what stored sessions derive under today's rules, also where their logs are gone."""

import socket

from smithd.daemon.store import sessions, state, worktrees
from smithd.daemon.store.writer import Transaction
from smithd.repository import project_of

# Raise it with each change to a session's opening, or to the project of a folder that is gone.
RULES = 1


def upgrade_sessions(tx: Transaction) -> None:
    db, host = tx.db, socket.gethostname()
    if state.get(db, "session_rules") == RULES:
        return
    for (key,) in list(db.execute("SELECT key FROM sessions WHERE opening NOT NULL")):
        sessions.refresh_opening(tx, key)
    query = """SELECT key, cwd FROM sessions
        WHERE log NOT NULL AND host = ? AND project = cwd AND cwd GLOB '*worktrees/*'"""
    for key, folder in list(db.execute(query, (host,))):
        sessions.update(tx, key, {"project": project_of(folder)[0]})
    query = "SELECT DISTINCT remote FROM sessions WHERE remote NOT NULL AND log NOT NULL AND host = ?"
    for (remote,) in list(db.execute(query, (host,))):
        worktrees.gather(tx, remote, host)
    state.put(db, "session_rules", RULES)
