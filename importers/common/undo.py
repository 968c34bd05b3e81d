"""Turns that were taken back, in a log that only grows and says how many of the last ones to undo."""

from collections.abc import Callable, Iterator

from smithd.formats import Amendment, NewTrace, Record, Source, State


class UndoStack:
    """The session and id of each trace of one reading, by turn."""

    def __init__(self) -> None:
        self._turns: list[list[tuple[str, str]]] = []
        self.undone: list[tuple[str, str]] = []
        self.was_used = False

    def begin_turn(self) -> None:
        self._turns.append([])

    def add(self, trace: NewTrace) -> None:
        if self._turns and trace.id:
            self._turns[-1].append((trace.session, trace.id))

    def undo(self, session: str, count: int) -> None:
        """What a fork takes back of its parent's turns still stands in the parent."""
        self.was_used = True
        for _ in range(min(count, len(self._turns))):
            self.undone += [trace for trace in self._turns.pop() if trace[0] == session]


def read_undoing(
    source: Source, state: State, read: Callable[[Source, State, UndoStack], Iterator[Record]]
) -> Iterator[Record]:
    """What `read` gives, and then an `Amendment` for each trace that was taken back."""
    is_partial, stack = source.offset > 0, UndoStack()
    yield from read(source, state, stack)
    if is_partial and stack.was_used:
        # The state cannot hold every turn. An undo is rare enough to go through the log again.
        for _ in read(Source(source.path), {}, stack := UndoStack()):
            pass
    for session, id in stack.undone:
        yield Amendment(session=session, id=id, other_branch=True)
