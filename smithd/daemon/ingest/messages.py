"""Storing what is new in a conversation that a program sends again and again, as its list of messages.

A trace's id is a digest of what it says, and a count. So the stored ids are the conversation's outline,
whatever was masked, edited or deleted since.
"""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from hashlib import blake2b
from itertools import count, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from smithd.daemon.store import entries, sessions, traces
from smithd.daemon.store.handlers import writes
from smithd.daemon.store.values import to_json
from smithd.daemon.store.writer import Transaction
from smithd.errors import ValidationError
from smithd.formats import Source
from smithd.model import NewTrace
from smithd.protocol.traces import Added, LogMessages

if TYPE_CHECKING:
    from importers.common import fields, messages, responses
    from importers.common.overlap import overlap
else:
    from smithd.importers.common import fields, messages, responses
    from smithd.importers.common.overlap import overlap

_OWN_ID = re.compile(r"(m[0-9a-f]{16})-(\d+)")
# The count of a trace that marks no place in the list.
_ASIDE = 0


class _Given(NamedTuple):
    key: str
    name: str
    trace: NewTrace


@writes(LogMessages)
def log_messages(tx: Transaction, request: LogMessages) -> Added:
    stored = _Outline(tx, request.session)
    query = "SELECT trace, change FROM tombstones WHERE session = ?"
    buried: dict[str, int] = dict(tx.db.execute(query, (request.session,)))
    given = [_Given(stored.key_of(x, name := _name_of(x)), name, x) for x in _traces_of(request)]
    given = _without_deleted(given, stored, buried)
    _match_bare_questions(tx, given, stored)
    said = [n for n, (key, _, x) in enumerate(given) if _is_said(x.role, x.kind) and key not in stored.aside]
    keys = [given[place].key for place in said]
    known = overlap(stored.without_dropped_tools({*keys}), keys, stored.is_answered)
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


class _Question(Struct):
    key: str
    entry: int
    # The key of the assistant's last message before the next question.
    answer: str | None = None


class _Outline:
    """A session's traces, each by a key that is the same for two that say the same."""

    def __init__(self, tx: Transaction, session: str) -> None:
        self.said: list[str] = []
        self.keys: set[str] = set()
        self.aside: set[str] = set()
        self.ids: set[str] = set()
        self.is_answered = False
        self.questions: list[_Question] = []
        # The change that last added to what was said.
        self.grown = 0
        self._tools: set[str] = set()
        self._by_text: dict[tuple[object, ...], str] = {}
        query = """SELECT key, iif(updated_at OR revised_at, 0, change), id, role, kind, digest, call_id
            FROM entries INDEXED BY entries_in_order
            WHERE session = ? AND position NOT NULL ORDER BY created_at, position"""
        for entry, change, id, *text in tx.db.execute(query, (sessions.key_of(tx.db, session),)):
            own = _OWN_ID.fullmatch(id)
            first = self._by_text.setdefault(tuple(text), own[1] if own else id)
            self.keys.add(key := own[1] if own else first)
            if own and int(own[2]) == _ASIDE:
                self.aside.add(key)
            elif _is_said(*text[:2]):
                self._add_said(key, entry, *text[:2])
                self.grown = max(self.grown, change)
            self.ids.add(id)
            self.is_answered |= text[:2] == ["assistant", "message"]

    def _add_said(self, key: str, entry: int, role: str, kind: str) -> None:
        self.said.append(key)
        if kind != "message":
            self._tools.add(key)
        elif role == "user":
            self.questions.append(_Question(key, entry))
        elif self.questions:
            self.questions[-1].answer = key

    def without_dropped_tools(self, given: set[str]) -> list[str]:
        """Many programs keep only the words of a finished turn."""
        end = max((n for n, key in enumerate(self.said) if key not in self._tools), default=0)
        return [key for n, key in enumerate(self.said) if n > end or key in given or key not in self._tools]

    def key_of(self, trace: NewTrace, name: str) -> str:
        """The stored text finds a trace that was logged in another way, or read back masked."""
        text = trace.role, trace.kind, entries.digest(trace.content), trace.call_id
        return name if name in self.keys else self._by_text.get(text, name)


def _without_deleted(given: list[_Given], stored: _Outline, buried: dict[str, int]) -> list[_Given]:
    """The same words may appear in other places too, or be said again."""
    deleted, lately, asides = Counter[str](), set[str](), set[str]()
    for id, change in buried.items():
        if id not in stored.ids and (own := _OWN_ID.fullmatch(id)):
            deleted[own[1]] += 1
            lately |= {own[1]} if change > stored.grown else set()
            asides |= {own[1]} if int(own[2]) == _ASIDE else set()
    if not any(each.name in deleted for each in given):
        return given
    matcher = SequenceMatcher(None, stored.said, [each.key for each in given], autojunk=False)
    blocks = matcher.get_matching_blocks()[:-1]
    matched = {place for block in blocks for place in range(block.b, block.b + block.size)}
    # With no matching neighbour, it may be the deleted one that matches the same words elsewhere.
    counts = Counter(each.name for each in given)
    alone = {block.b for block in blocks if block.size == 1}
    matched -= {place for place in alone if counts[given[place].name] <= deleted[given[place].name]}
    if blocks:
        goes_on = blocks[-1].a + blocks[-1].size == len(stored.said)
    else:
        goes_on = any(each.key not in stored.keys and each.name not in deleted for each in given)
    kept, end = [], blocks[-1].b + blocks[-1].size if blocks else 0
    for place, each in enumerate(given):
        # What was deleted before the conversation last grew cannot be what follows its end.
        is_new = goes_on and place >= end and each.name not in lately and each.name not in asides
        if place in matched or is_new or not deleted[each.name]:
            kept.append(each)
        else:
            deleted[each.name] -= 1
    return kept


def _match_bare_questions(tx: Transaction, given: list[_Given], stored: _Outline) -> None:
    """A program may send a question with retrieved text around it, and keep it bare in its list."""
    present = {each.key for each in given}
    missing = [each for each in stored.questions if each.key not in present]
    messages = [(n, x) for n, x in enumerate(given) if x.trace.kind == "message" and x.trace.role != "system"]
    asked = [number for number, (_, each) in enumerate(messages) if each.trace.role == "user"]
    for first, end in pairwise([*asked, len(messages)]):
        (place, bare), answer = messages[first], messages[end - 1][1].key
        if bare.key in stored.keys or end == first + 1:
            continue
        # One exchange alone may be a new one that gets a stock answer.
        rivals = [each for each in missing if each.answer == answer and len(messages) > 2]
        rivals += [each for each in missing[-1:] if each is stored.questions[-1] and not each.answer]
        for question in rivals:
            sent = tx.db.execute("SELECT content FROM entries WHERE key = ?", (question.entry,)).get
            texts = {bare.trace.content, tx.masker.text(bare.trace.content)}
            if any(_has_words(sent, text) for text in texts):
                given[place] = bare._replace(key=question.key)
                missing.remove(question)
                break


def _has_words(text: str, words: str) -> bool:
    return any(not (x[-1:].isalnum() or y[:1].isalnum()) for x, y in pairwise(text.split(words)))
