"""Which session, and which project, a subagent's work counts for."""

from typing import NamedTuple

import apsw

from smithd.daemon.store.checkouts import from_column
from smithd.daemon.store.scope import Scope


class Root(NamedTuple):
    id: str
    source: str | None
    project: str | None
    # A subagent is a root if its parent is missing, or out of scope.
    is_subagent: bool


def roots(scope: Scope) -> dict[int, Root]:
    """For the key of each session in scope, and of its subagents, the topmost such session."""
    query = (
        f"SELECT id, key, parent, source, project, remote, {scope.of_sessions} FROM sessions s ORDER BY key"
    )
    keys, parents, in_scope = {}, {}, {}
    # Clones of one remote are one project, which goes by the folder that was stored first.
    folders: dict[str, str] = {}
    clones: dict[str | None, str] = {}
    for id, key, parent, source, project, remote, wanted in scope.db.execute(query, scope.of_sessions.values):
        keys[id], parents[id] = key, parent
        if wanted:
            in_scope[id] = Root(id, source, project, parent is not None)
            if remote and project:
                clones.setdefault(project, folders.setdefault(remote, project))
    moved = _moved(scope.db)
    found = {}
    for id, key in keys.items():
        lineage = {id: None}
        while (id := parents[id]) in keys and id not in lineage:  # The parents may form a cycle.
            lineage[id] = None
        if top := next((in_scope[each] for each in reversed(lineage) if each in in_scope), None):
            project = moved.get(top.id, top.project)
            found[key] = top._replace(project=clones.get(project, project))
    return found


def _moved(db: apsw.Connection) -> dict[str, str]:
    """For the sessions of a repository that has moved since, the folder in which it was seen last."""
    records = "FROM project_records WHERE type = 'session'"
    columns = [
        column for (column,) in db.execute(f"SELECT checkout {records} GROUP BY 1 ORDER BY max(rowid) DESC")
    ]
    seen = {column: checkout for column in columns if (checkout := from_column(column))}
    found: dict[str, str] = {}
    for column, checkout in seen.items():
        last = next(each for each in seen.values() if each.continues(checkout))
        if last.top != checkout.top:
            query = f"SELECT id {records} AND project = ? AND checkout = ?"
            found |= {id: last.top for (id,) in db.execute(query, (checkout.top, column))}
    return found
