"""Turns that were taken back, in a log that only grows and whose lines name their parents.

A line that does not follow the latest one has left those between on another branch.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from smithd.formats import Amendment, NewTrace, Record, Source, State
from smithd.model import JsonObject

from .fields import as_text, digest
from .logs import from_first_message

Convert = Callable[[JsonObject], Sequence[Record]]
# A line's id and its parent's. None for a line that is no part of the tree, such as a subagent's.
Link = Callable[[JsonObject], tuple[str | None, str | None] | None]
Each = Callable[[Source, State, Convert], Iterator[Record]]

# So many of the last lines are known to the next reading.
_TIP = 8
_START = "the start"


def link_by(line: JsonObject, id: str, parent: str) -> tuple[str | None, str | None]:
    """For a log in which a null parent means the start, as after an edit of the first prompt."""
    return as_text(line.get(id)), _START if line.get(parent, "") is None else as_text(line.get(parent))


@dataclass(eq=False)
class _Turn:
    """Lines between which the log cannot fork."""

    before: "_Turn | None"
    traces: list[tuple[str, str]] = field(default_factory=list)
    was_left: bool = False


def read_branching(
    source: Source,
    state: State,
    converter: Callable[[Source, State], Convert],
    link: Link,
    each: Each = from_first_message,
    by_prompts: bool = False,
) -> Iterator[Record]:
    """What `converter` makes, and then an `Amendment` for each trace that has changed its branch.

    `by_prompts` is for a log whose lines also fork within a turn, as for parallel calls.
    """
    tree = _Tree(link, by_prompts, state.get("tip", []) if source.offset else None)
    yield from each(source, state, tree.watching(converter(source, state)))
    if tree.is_partial and tree.has_forked:
        # The state cannot hold the whole tree. A rewind is rare enough to go through the log again.
        again, fresh, tree = Source(source.path), State(), _Tree(link, by_prompts, None)
        for _ in each(again, fresh, tree.watching(converter(again, fresh))):
            pass
    if not tree.is_partial:
        yield from tree.amendments()
    state["tip"] = tree.tip()


class _Tree:
    def __init__(self, link: Link, by_prompts: bool, tip: list[str] | None) -> None:
        self._link, self._by_prompts = link, by_prompts
        self.is_partial = tip is not None
        self.has_forked = self._is_chained = False
        self._tip = tip or []
        self._latest = self._first = _Turn(None)
        # Where a line of an earlier reading lies, unless it is one of the `tip`.
        self._unknown = _Turn(None)
        self._turns = [self._first]
        self._turn_of = {} if self.is_partial else {_START: self._first}

    def watching(self, convert: Convert) -> Convert:
        def watched(line: JsonObject) -> Sequence[Record]:
            records = convert(line)
            if (ids := self._link(line)) and ids[0]:
                traces = [each for each in records if isinstance(each, NewTrace)]
                turn = self._turn_of.get(ids[0]) or self._add(ids[0], ids[1], traces)
                turn.traces += [(each.session, each.id or "") for each in traces]
            return records

        return watched

    def _add(self, id: str, parent: str | None, traces: list[NewTrace]) -> _Turn:
        turn = self._turn_of.get(parent or "")
        if turn is None and parent and self.is_partial:
            turn = self._first if digest(parent) in self._tip else self._unknown
        if parent == _START and self._by_prompts and not self.is_partial:
            # A log in which no line names a parent, or two logs in one file, take nothing back.
            sessions = {session for session, _ in self._latest.traces[:1]}
            turn = turn if self._is_chained and sessions == {x.session for x in traces} else None
        self._is_chained |= parent != _START and turn is not None
        # A line with no parent, as after a compaction, takes nothing back.
        turn = turn or self._latest
        if any(not self._by_prompts or (x.role, x.kind) == ("user", "message") for x in traces):
            if turn is not self._latest:
                self.has_forked = True
                for left in _line_of(self._latest) - _line_of(turn):
                    left.was_left = True
            self._turns.append(turn := _Turn(turn))
            self._latest = turn
        self._turn_of[id] = turn
        return turn

    def amendments(self) -> Iterator[Amendment]:
        live = _line_of(self._latest) if self.has_forked else set()
        for turn in self._turns:
            for session, id in turn.traces if turn.was_left else ():
                yield Amendment(session=session, id=id, other_branch=turn not in live)

    def tip(self) -> list[str]:
        own = [id for id, turn in self._turn_of.items() if turn is self._latest][-_TIP:]
        return [*(self._tip if self._latest is self._first else []), *map(digest, own)][-_TIP:]


def _line_of(turn: _Turn | None) -> set[_Turn]:
    found = set()
    while turn:
        found.add(turn)
        turn = turn.before
    return found
