"""Which of a stored session's fields a log or an export changes."""

import apsw

from smithd.daemon.ingest.batch import SessionPart
from smithd.daemon.store import sessions
from smithd.protocol.sessions import UpdateSession

# What an edit can clear. A summary is left, since it may have been made here.
_CLEARED = dict.fromkeys(set(UpdateSession.__struct_fields__) - {"id", "mask", "summary"})

_MARKS = ("given_title", "starred", "marked_at")


def news_of(db: apsw.Connection, key: int, part: SessionPart) -> sessions.Columns:
    """The columns to set. Between a session and its export, the later edit stands, and the later marks."""
    news = {name: value for name, value in _edits(db, key, part).items() if name not in _MARKS}
    query = "SELECT coalesce(marked_at, 0), given_title, coalesce(blanked_at, 0) FROM sessions WHERE key = ?"
    marked, title, blanked = db.execute(query, (key,)).get
    # Forgetting may have changed the title that was given, without a new mark.
    if max(part.given.get(name, 0) for name in ("marked_at", "blanked_at")) <= max(marked, blanked):
        return news
    if part.given.get("marked_at", 0) < marked or "marked_at" not in part.given:
        return news
    marks = {name: part.given.get(name) for name in _MARKS}
    return news | marks | ({"title": part.given.get("title")} if title and not marks["given_title"] else {})


def _edits(db: apsw.Connection, key: int, part: SessionPart) -> sessions.Columns:
    query = "SELECT touched_at, blanked_at, cwd, source FROM sessions WHERE key = ?"
    touched, blanked, cwd, source = db.execute(query, (key,)).get
    if not part.is_whole():
        # The log still has the words that were forgotten.
        part.defaults = {"user": part.defaults.get("user")} if blanked else part.defaults
        # A session that has moved belongs to its new folder's project.
        followed = ["project", "remote"] if cwd and part.given.get("cwd", cwd) != cwd else []
        defaults = {name: part.defaults[name] for name in followed if name in part.defaults}
        if source in part.passed_for and "source" in part.defaults:
            # The title too may be that format's misreading.
            defaults |= {"source": part.defaults["source"]} | ({} if touched else {"title": None})
        return {} if blanked else defaults | part.given
    here = max(touched or 0, blanked or 0)
    there = max(part.given.get("touched_at", 0), part.given.get("blanked_at", 0))
    if there == here:
        return part.given
    summary = {"summary": None} if part.given.get("blanked_at", 0) > (blanked or 0) else {}
    return _CLEARED | summary | part.given if there > here else {}
