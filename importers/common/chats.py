"""The reader of all generic logs, whose records are conversations or single messages.

Such logs seldom have ids, so each session is a `Guess`, which the store compares with what it has. The ids
come from the content, and should change as seldom as they can: they are all that an export or a hub has of
what was forgotten. A conversation with no id and no times is named after all that it says, since many start
alike, and the state remembers how long it was. A file of single messages is named after its opening exchange.
"""

import functools
from collections.abc import Iterator
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Any

from smithd.formats import Guess, Record, Source, State
from smithd.model import JsonObject
from smithd.repository import project_of

from .chat_ids import UNIQUE_ID_LENGTH, instant_of, link_of, traces_in_turn
from .conversations import Conversations
from .fields import BadRecord, as_object, digest, keep_newest
from .logs import convert_each
from .messages import MESSAGE_LISTS, SESSION, Fields, Message, is_turn, read_message
from .requests import as_conversation, messages_of
from .users import Users

# How many of a conversation's messages tell it from others.
_TELLING_MESSAGES = 1000
# How many of a file's conversations can grow in place.
_GROWING_CONVERSATIONS = 1000
_REMEMBERED_SESSIONS = 5000
_UNNAMED = "unnamed"


def _listed(record: Any) -> list[Any]:
    return Fields(as_object(record)).take(MESSAGE_LISTS, list) or []


def has_turns(record: JsonObject) -> bool:
    """Whether it is a message, a conversation or a list of conversations."""
    record = as_conversation(record)
    return is_turn(record) or any(is_turn(one) or any(map(is_turn, _listed(one))) for one in _listed(record))


def read(source: Source, state: State) -> Iterator[Record]:
    reader = _Reader(source, state)
    yield from convert_each(source, reader.convert)
    yield from reader.unnamed_session()
    reader.conversations.threads.trim()
    for table in ("last", "spans", "projects", "users"):
        keep_newest(state[table], _REMEMBERED_SESSIONS)


def _names_sessions(messages: list[Any]) -> bool:
    return all(Fields(as_object(message)).label(*SESSION) for message in messages)


def _is_reply(message: Message) -> bool:
    return message.role == "assistant" and any(piece.kind == "message" for piece in message.pieces)


def _opening(messages: list[Message]) -> int | None:
    """How many messages there are up to the first reply to a prompt, if that has come."""
    asked = False
    for number, message in enumerate(messages, 1):
        if asked and _is_reply(message):
            return number
        asked = asked or message.role == "user"
    return None


@functools.lru_cache(maxsize=256)
def _around(folder: str) -> list[str]:
    """Digests of a folder's project, and then of the folders above that."""
    project = PurePosixPath(project_of(folder)[0])
    return [digest(str(each)) for each in (project, *project.parents)]


class _Reader:
    def __init__(self, source: Source, state: State) -> None:
        self._source = source
        self._state = state
        # The suffix and the first and last time of each session that a rewritten file had before.
        self._earlier: dict[str, list[Any]] = {}
        if not (source.resumable and source.offset and state):
            self._earlier = state.pop("spans", {})
            # `last` has each session's last link and stamp, and `sizes` what each conversation was.
            state.update(last={}, calls={}, count=0, suffixes={}, projects={}, sizes=state.get("sizes", {}))
            state.update(users={}, threads={}, leads={})
        state.setdefault("spans", {})
        state.setdefault("projects", {})
        self._users = Users(state.setdefault("users", {}))
        self.conversations = Conversations(source, state, self._identity)
        self._announced: dict[str, dict[str, Any]] = {}
        # Messages that name no session, until they tell which one they are.
        self._waiting: list[Message] = []

    def convert(self, record: JsonObject) -> list[Record]:
        fields = Fields(record := as_conversation(record))
        if not fields.keys(MESSAGE_LISTS, list) or is_turn(record | {"choices": None}):
            return [x for one in messages_of(record) for x in self._single(read_message(self._source, one))]
        listed = _listed(record)
        # A list of conversations, or of the messages of several, only wraps them.
        if listed and ((_listed(listed[0]) and not is_turn(listed[0])) or _names_sessions(listed)):
            return [each for item in listed for each in self._item(item)]
        return self.conversations.convert(record)

    def _item(self, item: Any) -> list[Record]:
        try:
            return self.convert(as_object(item))
        except BadRecord as error:
            self._source.skip(str(error))
            return []

    def _single(self, message: Message) -> list[Record]:
        if not message.pieces:
            return []
        suffixes, name = self._state["suffixes"], message.session
        if name is None:
            if _UNNAMED in suffixes:
                return self._continue(self._suffixed("chat", _UNNAMED, message), message)
            self._waiting.append(message)
            opened = _is_reply(message) and _opening(self._waiting)
            return self.unnamed_session() if opened or len(self._waiting) >= _TELLING_MESSAGES else []
        if name.isdigit() or name == "default":  # Any other file may use these too.
            if (key := digest(name)) not in suffixes:
                suffixes[key] = self._earlier_suffix(key, message) or link_of("", message)
            name = self._suffixed(name, key, message)
        return self._continue(self._of_its_project(name, message), message)

    def _of_its_project(self, id: str, message: Message) -> str:
        """One file may hold the sessions of several projects under one name. The first keeps it bare."""
        folder, key = message.about.get("project") or message.about.get("cwd"), digest(id)
        if len(id) >= UNIQUE_ID_LENGTH or not (folder or key in self._state["projects"]):
            return id
        first, latest = self._state["projects"].pop(key, (None, None))
        if folder:
            around = _around(folder)
            first = first or around[0]
            latest = next((each for each in (first, latest) if each in around), around[0])
        self._state["projects"][key] = first, latest
        return id if latest == first else f"{id}-{latest}"

    def unnamed_session(self) -> list[Record]:
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return []
        suffix = self._earlier_suffix(_UNNAMED, waiting[0]) or self._identity(0, waiting)
        self._state["suffixes"][_UNNAMED] = suffix
        return [record for message in waiting for record in self._single(message)]

    def _earlier_suffix(self, key: str, first: Message) -> str | None:
        """A session that now starts within the times it had before has only lost its head."""
        if key not in self._earlier or (instant := instant_of(first)) is None:
            return None
        suffix, start, end = self._earlier[key]
        return str(suffix) if start <= instant <= end else None

    def _suffixed(self, name: str, key: str, message: Message) -> str:
        """The id of a session whose name alone is not unique. Its span of times takes the message in."""
        suffix, spans = self._state["suffixes"][key], self._state["spans"]
        if (instant := instant_of(message)) is not None:
            _, start, end = spans.pop(key, (suffix, instant, instant))
            spans[key] = [suffix, min(start, instant), max(end, instant)]
        return f"{name}-{suffix}"

    def _continue(self, session: str, message: Message) -> list[Record]:
        session, user = self._users.place(session, message)
        key, about = digest(session), dict(message.about, user=user) if user else message.about
        last = self._state["last"][key] = self._state["last"].pop(key, ["", ""])
        records: list[Record] = []
        if key not in self._announced or (about and about != self._announced[key]):
            records.append(Guess(id=session, name=message.session or "chat", **about))
            self._announced[key] = about
        calls = self._state["calls"].pop(key, {})
        records += traces_in_turn(session, message, last, calls, message.session is not None)
        if calls:
            self._state["calls"][key] = calls
            keep_newest(self._state["calls"], _REMEMBERED_SESSIONS)
        return records

    def _identity(self, place: int, messages: list[Message]) -> str:
        """The digest that names the conversation at this place in the file."""
        telling = [message for message in messages if message.pieces][:_TELLING_MESSAGES]
        dated = any(message.role == "user" and instant_of(message) for message in telling)
        end = _opening(telling) if dated else None
        links = list(accumulate(telling[:end], link_of, initial=""))
        size, link, identity = self._state["sizes"].get(str(place), (0, None, ""))
        if links[size : size + 1] != [link]:
            identity = links[-1]
        if place <= _GROWING_CONVERSATIONS:
            self._state["sizes"][str(place)] = [len(links) - 1, links[-1], identity]
        return str(identity)
