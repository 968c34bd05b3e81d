"""Storing what is new in a conversation that a program sends again and again, as its list of messages.

A trace's id is a digest of what it says, and a count. So the stored ids are the conversation's outline,
whatever was masked, edited or deleted since.
"""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from hashlib import blake2b
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from smithd.daemon.store import entries, sessions, tombstones, traces
from smithd.daemon.store.handlers import writes
from smithd.daemon.store.values import to_json
from smithd.daemon.store.writer import Transaction
from smithd.errors import ValidationError
from smithd.formats import Source
from smithd.model import NewTrace
from smithd.protocol.traces import Added, LogMessages

if TYPE_CHECKING:
    from importers.common import fields, messages, responses
else:
    from smithd.importers.common import fields, messages, responses

_OWN_ID = re.compile(r"(m[0-9a-f]{16})-(\d+)")
# The count of a trace that marks no place in the list.
_ASIDE = 0
# Fewer equal messages in the midst of a conversation may be a stock exchange that is said again.
_TELLING = 3


@writes(LogMessages)
def log_messages(tx: Transaction, request: LogMessages) -> Added:
    stored = _Outline(tx, request.session)
    buried = tombstones.lives_in(tx.db, request.session)
    deleted = Counter(own[1] for id in buried if id not in stored.ids and (own := _OWN_ID.fullmatch(id)))
    given = []
    for trace in _traces_of(request):
        name = _name_of(trace)
        deleted[name] -= 1
        if deleted[name] < 0:
            given.append((stored.key_of(trace, name), name, trace))
    said = [n for n, (key, _, x) in enumerate(given) if _is_said(x.role, x.kind) and key not in stored.aside]
    known = _overlap(stored.said, [given[place][0] for place in said], stored.is_answered)
    start, new, taken = said[known - 1] + 1 if known else 0, [], stored.ids | buried.keys()
    going_on = set(said[known:])
    for place, (key, name, trace) in enumerate(given):
        # Before the new end, there may be a changed system prompt or a summary. Old output is only trimmed.
        if place in going_on or (key not in stored.keys and (place >= start or trace.kind == "message")):
            numbers = count(1 if place in going_on else _ASIDE)
            trace.id = next(id for n in numbers if (id := f"{name}-{n}") not in taken)
            taken.add(trace.id)
            stored.keys.add(key)
            new.append(trace)
    return Added(traces.add(tx, new))


def _traces_of(request: LogMessages) -> Iterator[NewTrace]:
    source, calls = Source(Path("messages")), dict[str, object]()
    for number, record in enumerate(request.messages):
        for item in responses.items_of(record):
            try:
                message = messages.read_message(source, item)
            except fields.BadRecord as error:
                raise ValidationError(f"`messages[{number}]`: {error}") from None
            # The SDKs' objects have many fields that are not set.
            message.metadata = {name: x for name, x in (message.metadata or {}).items() if x not in ([], {})}
            for trace in messages.traces_of(message, request.session, "call", None, calls):
                trace.kind, trace.mask = trace.kind or "message", request.mask
                yield trace


def _name_of(trace: NewTrace) -> str:
    """A result knows its tool's name only while the list has its call."""
    tool = trace.name if trace.kind == "tool_call" else None
    said = to_json([trace.role, trace.kind, trace.content, tool, trace.parts, trace.call_id])
    return "m" + blake2b(said.encode(), digest_size=8).hexdigest()


def _is_said(role: str, kind: str | None) -> bool:
    """Programs repeat their system prompt, and drop thoughts, so neither marks a place in the list."""
    return role != "system" and kind != "thinking"


class _Outline:
    """A session's traces, each by a key that is the same for two that say the same."""

    def __init__(self, tx: Transaction, session: str) -> None:
        self.said: list[str] = []
        self.keys: set[str] = set()
        self.aside: set[str] = set()
        self.ids: set[str] = set()
        self.is_answered = False
        self._by_text: dict[tuple[object, ...], str] = {}
        query = """SELECT id, role, kind, digest, call_id FROM entries INDEXED BY entries_in_order
            WHERE session = ? AND position NOT NULL ORDER BY created_at, position"""
        for id, *text in tx.db.execute(query, (sessions.key_of(tx.db, session),)):
            own = _OWN_ID.fullmatch(id)
            first = self._by_text.setdefault(tuple(text), own[1] if own else id)
            self.keys.add(key := own[1] if own else first)
            if own and int(own[2]) == _ASIDE:
                self.aside.add(key)
            elif _is_said(*text[:2]):
                self.said.append(key)
            self.ids.add(id)
            self.is_answered |= text[:2] == ["assistant", "message"]

    def key_of(self, trace: NewTrace, name: str) -> str:
        """The stored text finds a trace that was logged in another way, or read back masked."""
        text = trace.role, trace.kind, entries.digest(trace.content), trace.call_id
        return name if name in self.keys else self._by_text.get(text, name)


def _overlap(stored: list[str], given: list[str], is_answered: bool) -> int:
    """How many of the given messages, from the first on, are old."""
    best = end = 0
    for place in (place for place, key in enumerate(given) if [key] == stored[-1:]):
        pairs = zip(reversed(given[: place + 1]), reversed(stored), strict=False)
        run = next((n for n, (x, y) in enumerate(pairs) if x != y), min(place + 1, len(stored)))
        # The list has grown, and may have lost its head or have a summary there.
        if run > best and (run > 1 or not place or len(stored) == 1):
            best, end = run, place + 1
    if end:
        return end
    # Or it goes on from an earlier point, as when an answer is generated again.
    for here, there, length in SequenceMatcher(None, stored, given, autojunk=False).get_matching_blocks():
        begins_alike = not (here or there) and length < len(given) and (length > 1 or not is_answered)
        if length >= _TELLING or begins_alike or (end and there == end):
            end = there + length
    return end
