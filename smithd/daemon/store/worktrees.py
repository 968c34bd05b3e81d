"""A worktree that lay outside its repository and is gone. Only its remote tells whose it was."""

import re

from smithd.daemon.store import sessions
from smithd.daemon.store.writer import Transaction
from smithd.repository import git_folder

# As in `~/.codex/worktrees/1f3a/shop`, `shop-worktree2`, `wt/fix` or `~/conductor/workspaces/shop/oslo`.
_WORKTREE = re.compile(r"worktrees?[\\/]|[._-]worktree[-_]?\d*$|/\.?wt/|/conductor/workspaces/")


def join_repository(tx: Transaction, key: int) -> None:
    """For a new session, which may be a worktree's or the first one of the repository itself."""
    db = tx.db
    project, remote, host = db.execute("SELECT project, remote, host FROM sessions WHERE key = ?", (key,)).get
    if not (project and remote):
        return
    others = "SELECT 1 FROM sessions WHERE remote = ? AND project = ? AND host IS ? AND key != ? LIMIT 1"
    if not db.execute(others, (remote, project, host, key)).get:
        gather(tx, remote, host)


def gather(tx: Transaction, remote: str, host: str | None) -> None:
    """Give the sessions of a remote's lost worktrees the project that has most of its other sessions."""
    query = """SELECT project FROM sessions WHERE remote = ? AND host IS ? AND project NOT NULL
        GROUP BY project ORDER BY count(*) DESC, length(project), project"""
    projects = [project for (project,) in tx.db.execute(query, (remote, host))]
    lost = [project for project in projects if _WORKTREE.search(project) and not git_folder(project)]
    if repository := next((project for project in projects if project not in lost), None):
        query = "SELECT key FROM sessions WHERE remote = ? AND host IS ? AND project = ? AND project = cwd"
        for (key,) in [row for project in lost for row in tx.db.execute(query, (remote, host, project))]:
            sessions.update(tx, key, {"project": repository})
