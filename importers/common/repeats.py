"""Lines that are written again, in a log whose lines have times but no ids."""

from datetime import datetime
from hashlib import blake2b
from itertools import takewhile

import msgspec

from smithd.formats import Source, State
from smithd.model import JsonObject

_MAX_MARKS = 8


class Repeats:
    """The state has the `time` of the last new line, and the `marks` of the lines with that time."""

    def __init__(self, source: Source, state: State) -> None:
        self._source = source
        self._state = state
        self._seen: set[str] = set(state.setdefault("marks", []))
        self._earlier_lines = source.line if source.offset else 0

    def is_repeat(self, line: JsonObject, written: datetime | None) -> bool:
        """Whether the log has had this very line. With no time, the same may well have been said twice."""
        if written is None:
            return False
        state, time, mark = self._state, written.timestamp(), _mark(line)
        if self._earlier_lines and time < state.get("time", 0):
            # The state cannot hold every line. Time goes back rarely enough to go through the log again.
            again = Source(self._source.path)
            self._seen.update(
                map(_mark, takewhile(lambda _: again.line <= self._earlier_lines, again.records()))
            )
            self._earlier_lines = 0
        if mark in self._seen:
            return True
        self._seen.add(mark)
        state["marks"] = [*state["marks"], mark][-_MAX_MARKS:] if time == state.get("time") else [mark]
        state["time"] = time
        return False


def _mark(line: JsonObject) -> str:
    return blake2b(msgspec.json.encode(line), digest_size=8).hexdigest()
