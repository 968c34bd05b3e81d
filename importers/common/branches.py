"""Turns that were taken back, in a log that only grows and whose lines name their parents.

A prompt that does not follow the latest turn has left the turns between on another branch. Lines within a
turn may fork too, as parallel tool calls do, so only prompts count.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from smithd.formats import Amendment, NewTrace, Record, Source, State
from smithd.model import JsonObject

from .fields import digest
from .logs import convert_each

Convert = Callable[[JsonObject], Sequence[Record]]
# A line's id and its parent's. None for a line that is no part of the tree, such as a subagent's.
Link = Callable[[JsonObject], tuple[str | None, str | None] | None]
Each = Callable[[Source, State, Convert], Iterator[Record]]

# So many of the last lines are known to the next reading.
_TIP = 8


@dataclass(eq=False)
class _Turn:
    before: "_Turn | None"
    traces: list[tuple[str, str]] = field(default_factory=list)
    was_left: bool = False


def read_branching(
    source: Source,
    state: State,
    converter: Callable[[Source, State], Convert],
    link: Link,
    each: Each = lambda source, _, convert: convert_each(source, convert),
) -> Iterator[Record]:
    """What `converter` makes, and then an `Amendment` for each trace that has changed its branch."""
    tree = _Tree(link, state.get("tip", []) if source.offset else None)
    yield from each(source, state, tree.watching(converter(source, state)))
    if tree.is_partial and tree.has_forked:
        # The state cannot hold the whole tree. A rewind is rare enough to go through the log again.
        again, fresh, tree = Source(source.path), State(), _Tree(link, None)
        for _ in each(again, fresh, tree.watching(converter(again, fresh))):
            pass
    if not tree.is_partial:
        yield from tree.amendments()
    state["tip"] = tree.tip()


class _Tree:
    def __init__(self, link: Link, tip: list[str] | None) -> None:
        self._link = link
        self.is_partial = tip is not None
        self.has_forked = False
        self._tip = tip or []
        self._latest = self._first = _Turn(None)
        # Where a line of an earlier reading lies, unless it is one of the `tip`.
        self._unknown = _Turn(None)
        self._turns = [self._first]
        self._turn_of: dict[str, _Turn] = {}

    def watching(self, convert: Convert) -> Convert:
        def watched(line: JsonObject) -> Sequence[Record]:
            records = convert(line)
            if (ids := self._link(line)) and ids[0] and ids[0] not in self._turn_of:
                self._add(ids[0], ids[1], [each for each in records if isinstance(each, NewTrace)])
            return records

        return watched

    def _add(self, id: str, parent: str | None, traces: list[NewTrace]) -> None:
        turn = self._turn_of.get(parent or "")
        if turn is None and parent and self.is_partial:
            turn = self._first if digest(parent) in self._tip else self._unknown
        # A line with no parent, as after a compaction, takes nothing back.
        turn = turn or self._latest
        if any(each.role == "user" and each.kind == "message" for each in traces):
            if turn is not self._latest:
                self.has_forked = True
                for left in _line_of(self._latest) - _line_of(turn):
                    left.was_left = True
            self._turns.append(turn := _Turn(turn))
            self._latest = turn
        self._turn_of[id] = turn
        turn.traces += [(each.session, each.id or "") for each in traces]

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
