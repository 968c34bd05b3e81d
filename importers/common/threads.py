"""Logs in which each record repeats its conversation so far: which one it continues, and what is new in it.

A record that names no conversation continues one only if it begins with all of that, and of the same user.
So two that begin alike part as soon as they differ. The state has only digests and ids.
"""

from collections.abc import Callable
from itertools import accumulate
from typing import Any, TypedDict

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from smithd.formats import Usage

from .fields import digest, keep_newest
from .messages import Message, Piece
from .overlap import overlap
from .tools import parsed_arguments

# How many conversations can be continued: within one reading, and by lines that are appended later.
_OPEN, _REMEMBERED = 20_000, 1000
_COMPARED_PIECES = 100
# Shorter replies may be stock ones, and then only the system prompt tells two conversations apart.
_TELLING_CHARACTERS = 60

_encode = msgspec.json.Encoder(order="sorted").encode


class Thread(TypedDict):
    id: str
    name: str
    # Digests: of all that was said, of its last pieces if it is named, and of the system prompts.
    tip: str
    said: list[str]
    system: list[str]
    is_telling: bool
    # The calls whose results came apart from the messages.
    answered: list[str]
    # For the reader, which makes the traces.
    last: list[Any]
    calls: dict[str, Any]


class Snapshot(Struct, kw_only=True):
    """A conversation as one record has it."""

    messages: list[Message]
    # How many of them, at the end, are the response to a request.
    replies: int = 0
    usage: Usage | None = None
    # What all of a conversation's records share, such as its user, and whether that alone tells which it is.
    scope: tuple[str | None, ...] = ()
    is_named: bool = False
    # The ids of the response, and of an earlier one whose conversation the server has kept.
    response: str | None = None
    previous: str | None = None

    @property
    def history(self) -> list[Message]:
        """The messages up to the last reply before this one: earlier records had those at first hand."""
        end = len(self.messages) - self.replies
        while not self.replies and end and self.messages[end - 1].role == "assistant":
            end -= 1
        while end and self.messages[end - 1].role != "assistant":
            end -= 1
        return self.messages[:end]


def digest_of(*values: Any) -> str:
    return digest(_encode(values).decode())


def _key(message: Message, piece: Piece) -> str:
    """It is the same in a response and in the requests that repeat it."""
    if piece.kind == "tool_call":
        return digest_of(piece.name, parsed_arguments(piece.content))
    return digest_of("tool" if piece.kind == "tool_result" else message.role, piece.content.strip())


def _is_said(message: Message, piece: Piece) -> bool:
    """Programs change their system prompt, and drop thoughts, so neither marks a place."""
    return message.role != "system" and piece.kind != "thinking"


class Threads:
    def __init__(self, state: dict[str, Any]) -> None:
        self._threads: dict[str, Thread] = state.setdefault("threads", {})
        # The ids of the threads that a digest leads to.
        self._leads: dict[str, list[str]] = state.setdefault("leads", {})

    def trim(self, limit: int = _REMEMBERED) -> None:
        keep_newest(self._threads, limit)
        keep_newest(self._leads, 4 * limit)

    def __contains__(self, id: str) -> bool:
        return id in self._threads

    def found_by(self, lead: str) -> list[Thread]:
        return [self._threads[id] for id in self._leads.get(lead, ()) if id in self._threads]

    def note(self, lead: str, thread: Thread) -> None:
        others = [id for id in self._leads.pop(lead, []) if id != thread["id"]]
        self._leads[lead] = [*others[-_COMPARED_PIECES:], thread["id"]]

    def begin(self, id: str, name: str) -> Thread:
        thread = self._threads[id] = Thread(
            id=id,
            name=name,
            tip="",
            said=[],
            system=[],
            is_telling=False,
            answered=[],
            last=["", ""],
            calls={},
        )
        return thread

    def follow(self, snapshot: Snapshot, begin: Callable[[], Thread]) -> tuple[Thread, list[Message]]:
        """Its thread, which is begun if need be, and its messages with only the pieces that are new."""
        messages, scope = snapshot.messages, digest_of(*snapshot.scope)
        asked = messages[: len(messages) - snapshot.replies]
        said = [_key(one, piece) for one in messages for piece in one.pieces if _is_said(one, piece)]
        sent = sum(_is_said(one, piece) for one in asked for piece in one.pieces)
        system = [_key(one, piece) for one in asked if one.role == "system" for piece in one.pieces]
        tips = list(accumulate(said, lambda tip, key: digest(tip + key), initial=scope))
        if snapshot.previous and (found := self.found_by(digest(scope + snapshot.previous))):
            thread, known = found[-1], 0
        elif snapshot.is_named:
            thread = next(iter(self.found_by(scope)), None) or begin()
            known = overlap(thread["said"], said, is_answered=len(thread["said"]) > 1)
            if known > sent:  # The same request had the same answer. One lone prompt was said twice.
                known = sent if sent > 1 else 0
        else:
            ends = range(sent if snapshot.replies else sent - 1, 0, -1)
            found_at = ((one, end) for end in ends for one in self._ending_in(tips[end], system))
            thread, known = next(found_at, None) or (begin(), 0)
        news = _news(snapshot, known, thread)
        replied = (x.content for one in messages if one.role == "assistant" for x in one.pieces)
        thread["is_telling"] = sum(len(str(text)) for text in replied) >= _TELLING_CHARACTERS
        thread["tip"], thread["system"] = tips[-1], system or thread["system"]
        if snapshot.is_named:
            thread["said"] = (thread["said"] + said[known:])[-_COMPARED_PIECES:]
        self.note(scope if snapshot.is_named else tips[-1], thread)
        if snapshot.response:
            self.note(digest(scope + snapshot.response), thread)
        self._threads[thread["id"]] = self._threads.pop(thread["id"])
        self.trim(_OPEN)
        return thread, news

    def _ending_in(self, tip: str, system: list[str]) -> list[Thread]:
        found = [thread for thread in self.found_by(tip) if thread["tip"] == tip]
        return [x for x in found if x["system"] == system] or [x for x in found if x["is_telling"]]


def _news(snapshot: Snapshot, known: int, thread: Thread) -> list[Message]:
    """What follows the first `known` pieces that were said, and any new system prompt. With the tokens."""
    news, first_reply = [], len(snapshot.messages) - snapshot.replies
    for number, message in enumerate(snapshot.messages):
        pieces = []
        for piece in message.pieces:
            if message.role == "system" and number < first_reply:
                is_new = _key(message, piece) not in thread["system"]
            elif known:
                is_new, known = False, known - _is_said(message, piece)
            elif piece.kind == "tool_result" and piece.call_id and piece.call_id in thread["answered"]:
                is_new = False
                thread["answered"].remove(piece.call_id)
            else:
                is_new = True
            pieces += [piece] if is_new else []
        if pieces:
            news.append(message if len(pieces) == len(message.pieces) else replace(message, pieces=pieces))
    if news:
        news[-1].usage = news[-1].usage or snapshot.usage
    return news
