"""The thread, turn and time of the current line, of which traces' ids are made."""

from datetime import datetime

from smithd.formats import State
from smithd.model import JsonObject

from ..common.fields import as_text, digest, keep_newest
from .text import labels
from .threads import Lineage

_MAX_MARKS = 200


class Position:
    """The state has the `turn`, how many `prompts` it has had, and the marks `seen` since the last one."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.seen: dict[str, int] = state.setdefault("seen", {})
        self.lineage = Lineage(state.setdefault("lineage", {}))
        self.session = ""
        self.time: datetime | None = None

    def follow(self, line: JsonObject, item: JsonObject, written: datetime | None) -> None:
        """Note the thread, turn and time of a line."""
        starts_turn = item.get("type") in ("task_started", "turn_started")
        turn = as_text((item if starts_turn else labels(item)).get("turn_id"))
        self.lineage.follow(line, turn or as_text(item.get("turn_id")), written)
        self.session, self.time = self.lineage.owner["session"], self.lineage.time(written)
        turn_now = self.state.get("turn")
        if not turn_now or turn_now[0] != self.session or (turn and turn != turn_now[1]):
            self.state["turn"], self.state["prompts"] = [self.session, turn], 0
            self.seen.clear()

    def count_prompt(self) -> None:
        self.state["prompts"] += 1
        self.seen.clear()

    def mark(self, what: str) -> str:
        return digest(f"{self.state['turn'][1]} {self.state['prompts']} {what}")

    def trace_id(self, what: str, *, from_event: bool = False) -> str:
        """An id from the turn and the content, since a fork's copy keeps neither times nor all lines.

        Events are counted apart from items, so that an event gets the id of the item that it repeats.
        """
        mark = self.mark(what)
        key = f"event {mark}" if from_event else mark
        repeats = self.seen.pop(key, 0)
        self.seen[key] = repeats + 1
        keep_newest(self.seen, _MAX_MARKS)
        return f"{mark}:{repeats}" if repeats else mark
