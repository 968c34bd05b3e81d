"""Whose conversation a generic log holds."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

from smithd.model import JsonObject

from .fields import as_object, digest
from .messages import Fields, Message, known_role

_ID_FIELDS = ("userid", "enduserid", "safetyidentifier")
# Beside one of these, `user` is a side of the dialogue.
_OTHER_SIDES = ("assistant", "ai", "bot")
_HANDLE = re.compile(r"@?\w(?:[\w.@+:|/=#'-]{0,198}[\w=])?").fullmatch
_NOBODY = ("none", "null", "undefined", "user")


def user_of(record: JsonObject, texts: Collection[Any] = ()) -> str | None:
    """The user that a record names. A field `user` may instead be an object, or one of its `texts`."""
    for fields in (Fields(record), Fields(as_object(record.get("metadata")))):
        fields.rest = {key: value for key, value in fields.rest.items() if not isinstance(value, bool)}
        if not (name := fields.label(*_ID_FIELDS)):
            name = fields.label("user")
            if not name or not _is_name(name) or name in texts or fields.keys(_OTHER_SIDES, str):
                continue
        if name.lower() not in _NOBODY:
            return unicodedata.normalize("NFC", name)
    return None


def _is_name(text: str) -> bool:
    # To a pattern, accents and many scripts' vowel signs are no letters.
    words = "".join(x for x in text if not unicodedata.category(x).startswith("M")).split(" ")
    is_full_name = len(words) <= 4 and words[0].istitle() and words[-1][:1].isupper()
    return all(map(_HANDLE, words)) and (len(words) == 1 or is_full_name)


class Users:
    """Keeps apart the users whose messages a log has under one session name. The first keeps the bare id."""

    def __init__(self, table: dict[str, Any]) -> None:
        # For each name: the suffix of each user's session, the latest one, and whether that awaits a reply.
        self._table = table

    def place(self, id: str, message: Message) -> tuple[str, str | None]:
        """The message's session, and its user if it names one. If not, it goes with the message before."""
        key, named = digest(id), user_of(message.metadata) if message.metadata else None
        if named is None and key not in self._table:
            return id, None
        suffixes, latest, is_asked = self._table.pop(key, ({}, "", False))
        if named and suffixes.get(who := digest(named)) is None:
            # On a reply, the field may name the bot; on a prompt, it may be the text.
            is_bot = who in suffixes or is_asked or known_role(named) == "assistant"
            if message.role != "user" and is_bot:
                suffixes[who], named = None, None
            elif named := user_of(message.metadata or {}, [piece.content for piece in message.pieces]):
                suffixes[who] = f"-{who}" if "" in suffixes.values() else ""
        latest = suffixes[digest(named)] if named else latest
        self._table[key] = suffixes, latest, message.role == "user"
        return id + latest, named
