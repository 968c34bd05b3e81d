"""Which of Copilot CLI's events hold nothing, have come before, or were taken back."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile, takewhile

from smithd.formats import Amendment, NewTrace, Record, State
from smithd.model import JsonObject

from ..common.fields import as_list, keep_newest

_EMPTY_NAMES = """
    assistant.turn_end assistant.turn_start session.auto_mode_resolved session.autopilot_objective_changed
    session.binary_asset session.compaction_start session.completion_receipt session.context_cleared
    session.handoff session.info session.mode_changed session.mode_notice_delivered session.model_deselected
    session.permission_recovery session.permissions_changed session.plan_changed
    session.remote_steerable_changed session.session_limits_changed session.truncation
    session.usage_checkpoint session.warning session.workspace_file_changed skill.invoked subagent.completed
    subagent.configured subagent.deselected subagent.failed subagent.selected system.message
    system.notification tool.execution_start tool_search.activated"""
_EMPTY = frozenset(_EMPTY_NAMES.split())
_EMPTY_FAMILIES = (
    "assistant.fusion_",
    "external_tool.",
    "hook.",
    "permission.",
    "session.canvas.",
    "session.fusion_",
    "session.schedule_",
)
# So many are known to the next reading.
_RECENT = 500


def is_empty(kind: str) -> bool:
    return kind in _EMPTY or kind.startswith(_EMPTY_FAMILIES)


class Events:
    """The state's `events` has the traces of each, as pairs: `/AGENT` or nothing, and the id."""

    def __init__(self, state: State) -> None:
        self._state = state

    @property
    def _known(self) -> dict[str, list[list[str]]]:
        known: dict[str, list[list[str]]] = self._state.setdefault("events", {})
        return known

    def has(self, id: str | None) -> bool:
        return id in self._known

    def add(self, id: str | None, records: Sequence[Record]) -> None:
        if id:
            start = len(self._state["session"])
            self._known[id] = [[x.session[start:], x.id or ""] for x in records if isinstance(x, NewTrace)]

    def rewind(self, data: JsonObject) -> list[Amendment]:
        ids = as_list(data.get("eventIds")) or dropwhile(
            lambda id: id != data.get("upToEventId"), self._known
        )
        return self._taken_back(self._known.get(id, []) for id in ids)

    def finish(self, earlier: dict[str, list[list[str]]]) -> list[Amendment]:
        """Mark what the log has lost from its end since it had the `earlier` events."""
        lost = list(takewhile(lambda id: not self.has(id), reversed(earlier)))
        keep_newest(self._known, _RECENT)
        return self._taken_back(earlier[id] for id in lost) if "session" in self._state else []

    def _taken_back(self, events: Iterable[list[list[str]]]) -> list[Amendment]:
        return [
            Amendment(session=self._state["session"] + agent, id=id, other_branch=True)
            for traces in events
            for agent, id in traces
        ]
