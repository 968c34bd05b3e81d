"""For logs in which one record holds a whole turn: its thoughts, words, tool calls and tokens."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

from smithd.formats import PARENT_AGENT, Copy, NewTrace, Record, Source, State, Usage
from smithd.model import JsonObject, Kind, Session, Stopped

from .fields import convert_each
from .tools import OpenCalls, tool_call

EMPTY_REPLY = "[empty reply]"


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

    def call(self, name: str | None, call_id: str | None, arguments: Any) -> NewTrace:
        id = self._next_id()
        self.traces.append(tool_call(self.session, id, self.time, name, call_id or id, arguments, self.model))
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

    def spend(self, usage: Usage) -> None:
        """Put the turn's tokens on its first trace. A reply that says nothing has cost them all the same."""
        if usage != Usage():
            if not self.traces:
                self.say("assistant", EMPTY_REPLY)
            self.traces[0].usage, self.traces[0].model = usage, self.model


def from_first_message(
    source: Source, state: State, convert: Callable[[JsonObject], Sequence[Record]]
) -> Iterator[Record]:
    """Like `convert_each`, but a log gives no session until it has a trace.

    The state may not hold the header's text, so until then each reading starts from the top.
    """
    if "spoken" not in state:
        state.clear()
        source.offset = source.line = 0
    held: list[Record] = []
    for record in convert_each(source, convert):
        held.append(record)
        if isinstance(record, NewTrace):
            state["spoken"] = True
        if "spoken" in state:
            yield from held
            held.clear()


def second_hand(record: Record) -> Record:
    """The record as from a file that a newer one has replaced: its traces yield to the newer file's."""
    if isinstance(record, NewTrace):
        return Copy(**{name: getattr(record, name) for name in record.__struct_fields__})
    return record


def resume_command(session: Session, *program: str) -> list[str] | None:
    """The program with the id to reopen: for a subagent, its parent's. No id may pass for an option."""
    target = (session.parent or session.id).partition("/")[0]
    return [*program, target] if target and not target.startswith("-") else None
