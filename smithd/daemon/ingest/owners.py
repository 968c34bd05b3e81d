"""Whether a log says that its conversation is of another project or user than a stored one."""

import os

import apsw

from smithd.daemon.ingest.batch import SessionPart
from smithd.daemon.store.blanking import BLANK
from smithd.daemon.store.values import from_json

_OWNERS = """
    SELECT cwd, project, metadata, (
        SELECT metadata FROM entries INDEXED BY entries_in_order
        WHERE session = s.key AND position NOT NULL ORDER BY created_at, position LIMIT 1)
    FROM sessions s WHERE id = ?"""


def is_anothers(db: apsw.Connection, session: str, part: SessionPart, is_its_own: bool = False) -> bool:
    """Whether it has another user than the part. A log's own session goes on after it was handed over."""
    if (user := part.defaults.get("user")) is None:
        return False
    query = "SELECT user, touched_at FROM sessions WHERE id = ?"
    owner, touched_at = db.execute(query, (session,)).get or (None, None)
    return owner not in (None, user) and not (is_its_own and part.keeps_its_user and touched_at)


def differ(db: apsw.Connection, session: str, part: SessionPart) -> bool:
    cwd, project, *metadata = db.execute(_OWNERS, (session,)).get or (None, None)
    given = part.defaults | part.given
    first = next((trace.entry.metadata for trace in part.traces.values()), None)
    users = {_user(*metadata), _user(given.get("metadata"), first)}
    if len(users - {None, BLANK}) == 2:
        return True
    if not (project and given.get("project")) or project == given["project"] or BLANK in f"{project} {cwd}":
        return False
    outer, inner = sorted((f"{given.get('cwd', given['project'])}/", f"{cwd or project}/"), key=len)
    return not inner.startswith(outer)


def is_by_place(part: SessionPart) -> bool:
    """Whether its folder is only where its log lies, as with aider."""
    return part.given.get("cwd") == os.path.dirname(part.path)


def _user(*metadata: str | None) -> str | None:
    named = (from_json(each, {}).get(key) for each in metadata for key in ("user", "user_id", "userId"))
    return next((str(name) for name in named if name is not None), None)
