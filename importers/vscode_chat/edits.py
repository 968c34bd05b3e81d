"""A chat's file: the whole chat as one object, or that object and then a log of edits to it."""

from typing import Any

from smithd.formats import Source
from smithd.model import JsonObject

from ..common.fields import BadRecord, as_integer, as_list, as_object

_WHOLE, _SET, _PUSH, _DELETE = range(4)


def is_chat(record: JsonObject) -> bool:
    chat = as_object(record.get("v")) if record.get("kind") == _WHOLE else record
    # Of a huge record only the beginning is known, which may end before the requests.
    return "responderUsername" in chat and ("requests" in chat or "initialLocation" in chat)


def apply(source: Source, chat: JsonObject, record: JsonObject) -> list[JsonObject]:
    """Change the chat as the record says. Return the requests that it adds or changes."""
    kind, path = record.get("kind"), as_list(record.get("k"))
    if kind == _WHOLE or "requests" in record:
        whole = record.get("v") if kind == _WHOLE else record
        if not isinstance(whole, dict):
            raise BadRecord("the chat is not an object")
        chat.clear()
        chat.update({"requests": []} | whole)
        return requests_of(chat)
    if kind not in (_SET, _PUSH, _DELETE):
        source.unknown(f"kind{kind}" if as_integer(kind) else kind)
        return []
    if not chat:
        raise BadRecord("the first line, which holds the chat that this one edits, is missing")
    holder: Any = chat
    for key in path[:-1]:
        holder = holder[key]
    if kind == _PUSH:
        items = holder.get(path[-1]) or []
        holder[path[-1]] = items[: as_integer(record.get("i"))] + as_list(record.get("v"))
    else:
        holder[path[-1]] = record.get("v") if kind == _SET else None
    if path[0] != "requests":
        return []
    changed = [chat["requests"][path[1]]] if path[1:] else as_list(record.get("v"))
    return [each for each in changed if isinstance(each, dict)]


def requests_of(chat: JsonObject) -> list[JsonObject]:
    return [each for each in as_list(chat.get("requests")) if isinstance(each, dict)]
