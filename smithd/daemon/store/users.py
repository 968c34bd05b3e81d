"""Whose a session is. A subagent that names no user belongs to its parent's."""

import apsw

from smithd.daemon.store.values import AMONG, Where, to_json


def heirs(db: apsw.Connection) -> dict[str, str]:
    """The sessions that have a user only through a parent, each with that user."""
    query = """
        WITH RECURSIVE heirs (id, user) AS (
            SELECT child.id, parent.user FROM sessions child INDEXED BY sessions_by_parent
            CROSS JOIN sessions parent ON parent.id = child.parent
            WHERE child.parent NOT NULL AND coalesce(child.user, '') = '' AND parent.user > ''
            UNION
            SELECT child.id, heirs.user FROM heirs JOIN sessions child ON child.parent = heirs.id
            WHERE coalesce(child.user, '') = '')
        SELECT id, user FROM heirs"""
    return dict(db.execute(query)) if names(db, 1) else {}


def names(db: apsw.Connection, limit: int) -> list[str]:
    """The users who have a session."""
    query = "SELECT DISTINCT user FROM sessions WHERE user > '' LIMIT ?"
    return [user for (user,) in db.execute(query, (limit,))]


def keep_to(where: Where, db: apsw.Connection, user: str) -> list[str]:
    """Keep `sessions s` to a user's, or with `NO_USER` to nobody's.

    Return the ids of the subagents that their own `user` would have put on the wrong side.
    """
    ids = [id for id, owner in heirs(db).items() if owner == user or not user]
    if user:
        where.add(f"(s.user IS ? OR s.id {AMONG})", user, to_json(ids))
    else:
        where.add(f"coalesce(s.user, '') = '' AND s.id NOT {AMONG}", to_json(ids))
    return ids
