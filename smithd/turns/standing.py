"""Whether a session needs its user, by how its last turn ends."""

import re
from datetime import timedelta
from typing import Literal

from smithd.model import STILL_WAITING, SessionState
from smithd.turns.builder import IDLE, IDLE_IN_COMMAND, BuiltTurn

# The last three are for a turn that goes on: in a call that takes no time, in any other, or in none.
Ending = Literal["asked", "answered", "stopped", "quick call", "slow call", "thought"]

# The tools by which agents ask the user, or have a plan approved.
_ASKING = re.compile(r"ask_?(?:user|question|followup)|request_user_input|exit_?plan_?mode|^question$", re.I)
# No log records a permission prompt. But reading or editing a file takes no longer than this.
_QUICK = timedelta(seconds=20)


def ending_of(turn: BuiltTurn) -> Ending:
    if turn.answer:
        return "asked" if turn.question else "answered"
    if turn.outcome != "unfinished":
        return "stopped"
    if not (pending := [call for call in turn.calls if call.outcome == "pending"]):
        return "thought"
    if any(_ASKING.search(call.tool or "") for call in pending):
        return "asked"
    is_quick = all(call.action in ("read", "edit") and not call.command for call in pending)
    return "quick call" if is_quick else "slow call"


def state_of(ending: Ending | None, silence: timedelta) -> SessionState:
    """`silence` is the time since the last trace of the session and its subagents."""
    if ending == "thought":
        return "running" if silence < IDLE else "stopped"
    if ending in ("quick call", "slow call"):
        if silence < (_QUICK if ending == "quick call" else IDLE_IN_COMMAND):
            return "running"
        return "waiting" if silence < STILL_WAITING else "stopped"
    return "waiting" if ending == "asked" else "stopped" if ending == "stopped" else "done"
