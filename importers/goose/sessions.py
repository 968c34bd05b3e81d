"""Goose's sessions. Two machines make the same ids, so smith's begin with a digest of the starting time."""

import re
from typing import Any

from smithd.formats import NewSession
from smithd.model import JsonObject

from ..common.fields import as_text, digest
from ..common.times import parse_time

_DATE_AND_COUNTER = re.compile(r"\d{8}_\d{1,5}")
_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_DEFAULT_TITLES = ("CLI Session", "New Chat", "New session", "Delegated task")


def session_of(info: JsonObject, first_message_at: Any) -> NewSession:
    """`info` is a row of `sessions`, or an old file's header."""
    created = parse_time(info.get("created_at"))
    # Of a session that began as a file, the database knows only when that file was last replaced.
    began = created if _DATE_AND_COUNTER.fullmatch(info["id"]) else parse_time(first_message_at)
    title = as_text(info.get("name")) or as_text(info.get("description"))
    return NewSession(
        id=f"{digest(str(began))[:8]}-{info['id']}",
        title=None if title in _DEFAULT_TITLES else title,
        cwd=as_text(info.get("working_dir")),
        created_at=created,
    )


def own_id(id: str) -> str:
    """The id by which Goose knows the session."""
    return _PREFIX.sub("", id)
