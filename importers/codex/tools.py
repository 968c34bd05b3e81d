"""Tool calls and their results, whose outcomes may be told before or after their output."""

from collections.abc import Sequence
from typing import Any

from smithd.formats import Amendment, NewTrace, Record, State
from smithd.formats.blocks import inside, joined
from smithd.model import JsonObject

from ..common.fields import as_list, as_object, as_text, keep_newest
from ..common.tools import OpenCalls, tool_call
from .code_mode import NESTED, REST, Answer, Call, CodeMode
from .events import output_in
from .position import Position
from .text import Output, parse_output

# For each type of call: the tool's name if the item has none, and the key of its arguments.
_CALLS = {
    "function_call": (None, "arguments"),
    "custom_tool_call": (None, "input"),
    "local_shell_call": ("local_shell", "action"),
    "web_search_call": ("web_search", "action"),
    "tool_search_call": ("tool_search", "arguments"),
    "image_generation_call": ("image_generation", "revised_prompt"),
}
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
_PATCH_NOT_APPLIED = "apply_patch verification failed"
_MAX_OUTCOMES = 50

TOOL_ITEMS = (*_CALLS, *_OUTPUTS, "tool_search_output")


class Tools:
    """The state holds:

    - `ends`: by call id, outcomes that came before the output
    - `running`: by call id or process, the result trace of a command whose outcome is yet to come
    - `starters`: by process, or the call id of a poll of it, the call that started the process
    """

    def __init__(self, state: State, at: Position) -> None:
        self.state = state
        self.at = at
        self.ends: dict[str, list[Any]] = state.setdefault("ends", {})
        self.running: dict[str, str] = state.setdefault("running", {})
        self.starters: dict[str, str] = state.setdefault("starters", {})
        self.code_mode = CodeMode(state.setdefault("code_mode", {}))
        self.calls = OpenCalls(state.setdefault("calls", {}))

    def item(self, item: JsonObject) -> Sequence[Record]:
        kind = item["type"]
        if kind in _CALLS:
            name, key = _CALLS[kind]
            call_id = as_text(item.get("call_id")) or as_text(item.get("id"))
            name = as_text(item.get("name")) or name
            if name and (server := as_text(item.get("namespace")) or "").startswith("mcp__"):
                name = f"{server.rstrip('_')}__{name.lstrip('_')}"
            if name and call_id:
                return self.steps(self.code_mode.calls(Call(call_id, name, item.get(key))))
            return [self.call(name, call_id, item.get(key))]
        if kind in _OUTPUTS:
            if call_id := as_text(item.get("call_id")):
                return self.steps(self.code_mode.answers(call_id, item.get("output")))
            return self.result(None, parse_output(item.get("output")))
        names = joined(as_text(as_object(tool).get("name")) for tool in as_list(item.get("tools")))
        return self.result(as_text(item.get("call_id")), Output(names))

    def own_command(self, text: str) -> list[Record]:
        """A shell command that the person ran, with its output."""
        command = (inside(text.partition("<result>")[0], "command") or "").strip()
        call = self.call("shell", None, command)
        call.role, call.model, call.call_id = "user", None, call.id
        output = parse_output((inside(text, "result") or "").lstrip())
        return [self.calls.add(call), *self.result(call.id, output)]

    def steps(self, steps: Sequence[Call | Answer]) -> list[Record]:
        records: list[Record] = []
        for step in steps:
            if isinstance(step, Call):
                records.append(self.call(step.name, step.id, step.arguments))
            else:
                records += (self.outcome if step.late else self.result)(step.id, step.output)
        return records

    def call(self, name: str | None, call_id: str | None, arguments: Any) -> NewTrace:
        trace_id = self.at.trace_id(f"call {call_id or arguments}")
        call = tool_call(
            self.at.session, trace_id, self.at.time, name, call_id, arguments, self.state.get("model")
        )
        if name == "write_stdin" and call_id and call.parts:
            # Its output tells how the command that it polls has ended.
            process = as_object(call.parts[0]["input"]).get("session_id")
            if started := self.running.get(f"process {process}"):
                self.running[call_id] = started
            if starter := self.starters.pop(f"process {process}", None):
                self.starters[f"process {process}"] = self.starters[call_id] = starter
                call.metadata = {"polls": starter}
        return self.calls.add(call)

    def result(self, call_id: str | None, output: Output) -> list[Record]:
        trace_id = self.at.trace_id(f"result {call_id}")
        exit_code, failed, stopped = self.ends.pop(call_id or "", (None, None, None))
        trace = self.calls.result(
            self.at.session,
            trace_id,
            self.at.time,
            call_id,
            output.text,
            exit_code=exit_code if output.exit_code is None else output.exit_code,
            failed=failed if output.failed is None and output.exit_code is None else output.failed,
            stopped=output.stopped or stopped,
        )
        if trace.action == "edit" and output.text.startswith(_PATCH_NOT_APPLIED):
            # It has neither flag nor exit code, so its success is unknown, yet it changed no file.
            trace.metadata = {**(trace.metadata or {}), "applied": False}
        if call_id and call_id.endswith(REST):
            trace.name = "exec"
        if starter := self.starters.pop(call_id or "", None):
            trace.metadata = {**(trace.metadata or {}), "polls": starter}
        elif call_id and output.process and trace.name != "write_stdin":
            self.starters[f"process {output.process}"] = call_id
        keep_newest(self.starters, _MAX_OUTCOMES)
        started = self.running.pop(call_id or "", None)
        if started and trace.success is not None:
            return [trace, Amendment(session=self.at.session, id=started, success=trace.success)]
        if call_id and not started and trace.success is None and not trace.stopped:
            self.running[call_id] = trace_id
            if output.process:
                self.running[f"process {output.process}"] = trace_id
        keep_newest(self.running, _MAX_OUTCOMES)
        return [trace]

    def ended(self, call_id: str | None, end: JsonObject) -> list[Record]:
        if call_id and call_id.startswith(NESTED):
            starter = self.starters.get(f"process {end.get('process_id')}")
            return self.steps(self.code_mode.ended(call_id, end, starter))
        return self.outcome(call_id, output_in(end)) if call_id else []

    def outcome(self, call_id: str, end: Output) -> list[Record]:
        """Take in how a call has ended, which may come before or after its output."""
        if end.failed is None and not end.stopped:
            return []
        if started := self.running.pop(call_id, None):
            success = None if end.stopped else not end.failed
            return [Amendment(session=self.at.session, id=started, success=success, stopped=end.stopped)]
        self.ends[call_id] = [end.exit_code, end.failed, end.stopped]
        keep_newest(self.ends, _MAX_OUTCOMES)
        return []
