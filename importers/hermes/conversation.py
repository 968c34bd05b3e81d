"""A session's messages without the copies that Hermes makes of them.

A compaction writes the first messages again, then a summary, then the last messages. A branch begins with
its parent's. Copies get new ids and often new times, so only their place and their words tell them.
"""

from collections import Counter
from typing import NamedTuple

from smithd.formats import Inherits, NewTrace, Source
from smithd.model import JsonObject

from ..common.fields import digest
from ..common.tools import OpenCalls
from ..common.turns import Turn
from .messages import Message, add_message, message_of

# Copies are written in one go, so a prompt that comes this many seconds later is the person's own.
_PAUSE = 1


class Original(NamedTuple):
    key: str
    session: str
    traces: list[str]
    is_undone: bool


class Conversation:
    def __init__(self, session: str, model: str | None, is_subagent: bool) -> None:
        self.session = session
        self.traces: list[NewTrace] = []
        self.originals: list[Original] = []
        self.inherited: dict[str, Inherits] = {}
        self._model = model
        self._is_subagent = is_subagent
        self._calls = OpenCalls({})
        self._numbers = Counter[str]()
        self._undone: set[str] = set()
        # While copies come: the first of the `originals` that the next one may repeat.
        self._next: int | None = None

    def follow(self, parent: list[Original]) -> None:
        self.originals, self._next = list(parent), 0

    def read(self, source: Source, rows: list[JsonObject]) -> None:
        messages = [message for row in rows if (message := message_of(source, row))]
        dated: dict[tuple[str, float], Original] = {}
        latest = 0.0
        for number, message in enumerate(messages):
            time = message.time.timestamp() if message.time else 0.0
            if message.role == "user" and latest and time > latest + _PAUSE:
                self._next = None
            latest = max(latest, time)
            if message.summary:
                self._add_summary(message)
            if message.summary or (self._next is None and self._begins_again(messages, number)):
                self._next = 0
            if message.is_empty:
                continue
            if original := self._repeated(message) or dated.get((message.key, time)):
                self._note_copy(original, message)
                continue
            turn = self._turn(message.key, message)
            add_message(turn, self._calls, message, self._is_subagent)
            self._keep(message.key, turn, message.is_undone)
            if message.row.get("compacted"):  # Some versions let a copy keep its time.
                dated[message.key, time] = self.originals[-1]
        for trace in self.traces:
            if trace.id in self._undone:
                trace.metadata = (trace.metadata or {}) | {"other_branch": True}

    def _begins_again(self, messages: list[Message], start: int) -> bool:
        """Whether the first messages are repeated from here up to a summary."""
        for offset, original in enumerate(self.originals):
            if start + offset + 1 >= len(messages) or messages[start + offset].key != original.key:
                break
            if messages[start + offset + 1].summary:
                return True
        return False

    def _repeated(self, message: Message) -> Original | None:
        places = () if self._next is None else range(self._next, len(self.originals))
        alike = [each for each in places if self.originals[each].key == message.key]
        # A prompt that was taken back is often sent again.
        place = min(alike, key=lambda each: self.originals[each].is_undone, default=None)
        self._next = None if place is None else place + 1
        return None if place is None else self.originals[place]

    def _note_copy(self, original: Original, copy: Message) -> None:
        if original.session == self.session:
            self._undone.update(original.traces if copy.is_undone else ())
        elif not copy.is_undone:
            inherits = Inherits(session=self.session, holder=original.session, traces={})
            links = self.inherited.setdefault(original.session, inherits).traces
            links |= {f"{digest(original.session)}:{id}": id for id in original.traces}

    def _add_summary(self, message: Message) -> None:
        key = digest(message.summary)
        if original := next((each for each in self.originals if each.key == key), None):
            self._note_copy(original, message)
            return
        turn = self._turn(key, message)
        turn.say("system", message.summary, "summary")
        self._keep(key, turn, False)

    def _turn(self, key: str, message: Message) -> Turn:
        """Its id is the same when Hermes writes the rows again, and in the session's files."""
        self._numbers[key] += 1
        return Turn(self.session, f"{key}.{self._numbers[key]}", message.time, self._model)

    def _keep(self, key: str, turn: Turn, is_undone: bool) -> None:
        ids = [trace.id or "" for trace in turn.traces]
        self.traces += turn.traces
        self.originals.append(Original(key, self.session, ids, is_undone))
        self._undone.update(ids if is_undone else ())
