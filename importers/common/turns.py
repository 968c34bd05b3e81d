"""For logs in which one record holds a whole turn: its thoughts, words, tool calls and tokens."""

from datetime import datetime
from typing import Any

from smithd.formats import PARENT_AGENT, NewTrace, Usage
from smithd.model import Action, Kind, Stopped

from .tools import OpenCalls, tool_call

_EMPTY_REPLY = "[empty reply]"


class Turn:
    """Collects a record's traces. The first gets the record's id, and the others that id with a number."""

    def __init__(self, session: str, id: str, time: datetime | None, model: str | None = None) -> None:
        self.session = session
        self.id = id
        self.time = time
        self.model = model
        self.traces: list[NewTrace] = []
        self._numbered = 0

    def _next_id(self) -> str:
        self._numbered += 1
        return self.id if self._numbered == 1 else f"{self.id}:{self._numbered - 1}"

    def say(self, role: str, text: Any, kind: Kind = "message", **fields: Any) -> None:
        """Add a trace, unless there is no text."""
        if isinstance(text, str) and text.strip():
            self.traces.append(
                NewTrace(
                    session=self.session,
                    id=self._next_id(),
                    created_at=self.time,
                    role=role,
                    kind=kind,
                    content=text,
                    model=self.model if role == "assistant" else None,
                    **fields,
                )
            )

    def prompt(self, text: Any, *, to_subagent: bool = False) -> None:
        self.say("user", text, name=PARENT_AGENT if to_subagent else None)

    def failure(self, text: str | None) -> None:
        self.say("system", text or "The request failed.", success=False)

    def interruption(self, text: str | None = None) -> None:
        self.say("system", text or "The request was interrupted.", stopped="interrupted")

    def call(
        self, name: str | None, call_id: str | None, arguments: Any, action: Action | None = None
    ) -> NewTrace:
        id = self._next_id()
        self.traces.append(
            tool_call(self.session, id, self.time, name, call_id or id, arguments, self.model, action)
        )
        return self.traces[-1]

    def own_command(self, command: str) -> NewTrace:
        """A shell command that the person ran."""
        call = self.call("bash", None, command)
        call.role, call.model = "user", None
        return call

    def result(
        self,
        call: NewTrace,
        text: str,
        *,
        failed: bool | None = None,
        exit_code: int | None = None,
        stopped: Stopped | None = None,
    ) -> None:
        """The result of a call in this record. It takes no number, so a late one moves no other id."""
        calls = OpenCalls({})
        calls.add(call)
        self.traces.append(
            calls.result(
                self.session,
                f"{call.id}:result",
                self.time,
                call.call_id,
                text,
                failed=failed,
                exit_code=exit_code,
                stopped=stopped,
            )
        )

    def spend(self, usage: Usage, *, summed: bool = False) -> None:
        """Put the turn's tokens on its first trace. A reply that says nothing has cost them all the same."""
        if usage != Usage():
            if not self.traces:
                self.say("assistant", _EMPTY_REPLY)
            self.traces[0].usage, self.traces[0].model = usage, self.model
            if summed:
                mark_summed(self.traces[0])


def mark_summed(trace: NewTrace) -> None:
    """Its tokens are those of several requests, and must not get the price of one very long request."""
    trace.metadata = {**(trace.metadata or {}), "summed": True}
