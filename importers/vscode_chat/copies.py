"""Chats that are in several files: forks, and those that the editor has copied or converted."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from smithd.formats import Source
from smithd.model import JsonObject

from ..common.fields import as_integer, as_object, as_text
from ..common.logs import UUID
from .edits import apply, requests_of


def latest_file(path: Path) -> Path:
    """Of the files that hold this one's chat. Saving a workspace, or a new version, leaves the old one."""
    if path.parent.name != "chatSessions" or not UUID.fullmatch(path.stem):
        return path
    ranks = {}
    for ending in (".json", ".jsonl"):
        for each in path.parents[2].glob(f"*/chatSessions/{path.stem}{ending}"):
            with suppress(FileNotFoundError):  # The editor has just deleted it.
                ranks[each] = ending, each.stat().st_mtime_ns, each == path
    return max(ranks, key=ranks.__getitem__, default=path)


def forked_requests(chat: JsonObject) -> list[JsonObject]:
    """Those that a fork has copied. They get bare ids, and the fork's own time plus their number."""
    start = as_integer(chat.get("creationDate"))
    return [
        request
        for number, request in enumerate(requests_of(chat))
        if start is not None
        and request.get("timestamp") == start + number
        and UUID.fullmatch(str(request.get("requestId")))
    ]


def originals(source: Source, copies: list[JsonObject]) -> dict[str, list[Any]]:
    """For each copy's id, the id and time of its original, if a chat in the same folder still has that."""
    found = {}
    marks = (as_object(as_object(each.get("result")).get("metadata")).get("responseId") for each in copies)
    mark = next(filter(as_text, marks), None)
    for chat in _chats_with(source, mark.encode()) if mark else ():
        its_copies = forked_requests(chat)
        for copy, request in zip(copies, requests_of(chat), strict=False):
            is_same = all(copy.get(key) == request.get(key) for key in ("message", "result"))
            if is_same and request not in its_copies:
                found[copy["requestId"]] = [request.get("requestId"), request.get("timestamp")]
    return found


def _chats_with(source: Source, mark: bytes) -> Iterator[JsonObject]:
    for path in source.path.parent.glob("*.json*"):
        try:
            if path != source.path and mark in path.read_bytes():
                other, chat = Source(path), dict[str, Any]()
                for record in other.records():
                    apply(other, chat, record)
                yield chat
        except (OSError, LookupError, TypeError, ValueError) as error:
            source.warn(f"it may be a fork of {path.name}, which cannot be read: {error}")
