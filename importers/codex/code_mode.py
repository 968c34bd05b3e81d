"""Codex's code mode, in which the model's tool `exec` runs a script that calls the real tools.

The calls are read from the script. Each one's result is taken from the event that ends it or, since many
rollouts have no such events for commands, from what the script printed.
"""

import json
import re
from typing import Any, NamedTuple

from smithd.formats import State
from smithd.formats.blocks import block_texts, joined
from smithd.model import JsonObject

from ..common.fields import as_object, as_text, digest, keep_newest
from ..common.shell import typed_command
from ..common.tools import parsed_arguments
from .events import call_in, output_in
from .printed import TRUNCATED, Fact, pattern_of, share_out
from .script import take_apart
from .text import Output, parse_output

# How the ids of a script's calls start in events.
NESTED = "exec-"
# How the call id ends for output that is no one call's.
REST = "#rest"

_HEADER = re.compile(
    r"Script (?:(completed|failed|terminated)|running with cell ID (\S+))\nWall time[^\n]*\nOutput:\n?"
)
_ERROR = "Script error:\n"
_JAVASCRIPT_ERROR = re.compile(r"(?:Syntax|Type|Reference|Range)Error\b")
_PATCH = "apply_patch"
_MAX_SCRIPTS = 20
_MAX_UNENDED = 200


class Call(NamedTuple):
    id: str
    name: str
    arguments: Any


class Answer(NamedTuple):
    """A call's result. One that is `late` has come after the script's own, and only tells the outcome."""

    id: str
    output: Output
    late: bool = False


class CodeMode:
    """The state holds:

    - `scripts`: by call id, those that run. Each has the `count` of its calls, the `tools` of those that lack
      a result, the numbers of those that an event has `ended`, the `patterns` of what it has yet to print,
      and its `cell` once it has outlasted its call
    - `waits`: by call id, the script that a `wait` is for
    - `unended`: by call id, a digest of the call, by which its event is known
    """

    def __init__(self, state: State) -> None:
        self.scripts: dict[str, JsonObject] = state.setdefault("scripts", {})
        self.waits: dict[str, str] = state.setdefault("waits", {})
        self.unended: dict[str, str] = state.setdefault("unended", {})

    def calls(self, call: Call) -> list[Call]:
        """The calls that the model's one stands for."""
        if call.name == "wait":
            cell = as_object(parsed_arguments(call.arguments)).get("cell_id")
            for id, script in reversed(self.scripts.items()):
                if script.get("cell") == str(cell):
                    self.waits[call.id] = id
                    keep_newest(self.waits, _MAX_SCRIPTS)
                    return []
        if call.name != "exec" or not isinstance(call.arguments, str):
            return [call]
        if (found := take_apart(call.arguments)) is None:
            return [call]
        calls = [Call(_call_id(call.id, number), *one) for number, one in enumerate(found.calls)]
        self.scripts[call.id] = {
            "tools": {str(number): _tool(one.name, one.arguments) for number, one in enumerate(calls)},
            "count": len(calls),
            "ended": [],
            "patterns": [pattern_of(printed) for printed in found.prints],
        }
        self.unended |= {one.id: _mark(one.name, one.arguments) for one in calls}
        keep_newest(self.scripts, _MAX_SCRIPTS)
        keep_newest(self.unended, _MAX_UNENDED)
        return calls

    def ended(self, id: str, end: JsonObject, starter: str | None) -> list[Call | Answer]:
        """Take in an event of a script's call. `starter` is the call that began its process, if known."""
        if end.get("source") == "unified_exec_interaction":
            return []
        (name, arguments), output = call_in(end), output_in(end)
        mark, tool = _mark(name, arguments), _tool(name, arguments)
        if starter and self.unended.get(starter) == mark:
            del self.unended[starter]
            return [Answer(starter, output, late=True)]
        waiting = {
            _call_id(script_id, int(number)): (script, number)
            for script_id, script in reversed(self.scripts.items())
            for number in script["tools"]
        }
        found = [call for call in (*waiting, *reversed(self.unended)) if self.unended.get(call) == mark]
        if not found and name.startswith("mcp__"):  # Codex may have added to its arguments.
            found = [call for call, (script, number) in waiting.items() if script["tools"][number] == tool]
        if not found:
            return [Call(id, name, arguments), Answer(id, output)]
        self.unended.pop(found[0], None)
        if found[0] not in waiting:
            return [Answer(found[0], output, late=True)]
        script, number = waiting[found[0]]
        del script["tools"][number]
        script["ended"].append(int(number))
        return [Answer(found[0], output)]

    def answers(self, call_id: str, output: Any) -> list[Answer]:
        """The results that the output of the model's call stands for."""
        id = self.waits.pop(call_id, call_id)
        if (script := self.scripts.get(id)) is None:
            return [Answer(call_id, parse_output(output))]
        blocks = block_texts(output.get("content") if isinstance(output, dict) else output) or [""]
        if not (header := _HEADER.match(blocks[0])):
            return self._closed(id, {}, [], error=joined(blocks))
        blocks[:1] = filter(None, [blocks[0][header.end() :]])
        error = None
        if header[1] == "failed" and blocks and _ERROR in blocks[-1]:
            before, _, error = blocks.pop().rpartition(_ERROR)
            blocks += filter(None, [before])
        facts, rest = share_out(blocks, script["patterns"], ended=header[1] == "completed")
        outputs = _outputs([fact for fact in facts if fact[0] not in script["ended"]])
        if len(script["ended"]) == script["count"]:
            # The events have told all that was cut.
            rest = [block for block in rest if not block.startswith(TRUNCATED)]
        if header[1]:
            return self._closed(id, outputs, rest, error, header[1])
        script["cell"] = header[2]
        for number in outputs:
            script["tools"].pop(str(number), None)
        return _listed(id, outputs, Output(joined(rest)))

    def _closed(
        self, id: str, outputs: dict[int, Output], rest: list[str], error: str | None, status: str = "failed"
    ) -> list[Answer]:
        """The script is over, so each call gets a result, if only an empty one."""
        tools = {int(number): tool for number, tool in self.scripts.pop(id)["tools"].items()}
        silent = [number for number in tools if number not in outputs]
        failure = parse_output(error or "")
        culprit = _culprit(error, {number: tools[number] for number in silent}) if error else None
        for number, tool in tools.items():
            if number == culprit:
                # A patch that does not fit has no outcome, as when it is called directly.
                outputs[number] = failure if tool == _PATCH else _as_failed(failure)
            elif status != "completed" and number in silent:
                has_run = culprit is not None and number < culprit and not failure.stopped
                outputs[number] = Output("", stopped=None if has_run else "interrupted")
            elif tool == _PATCH and outputs.get(number, Output("")).text in ("", "{}"):
                outputs[number] = Output("", failed=False)  # One that fails ends the script.
            else:
                outputs.setdefault(number, Output(""))
            if tool == _PATCH:
                self.unended.pop(_call_id(id, number), None)
        if error and culprit is None:
            return _listed(id, outputs, _as_failed(failure._replace(text=joined([*rest, error]))))
        return _listed(id, outputs, Output(joined(rest)))


def _call_id(script: str, number: int) -> str:
    return f"{script}#{number + 1}" if number else script


def _listed(script: str, outputs: dict[int, Output], rest: Output) -> list[Answer]:
    """What is no one call's comes last, as a result of the script itself."""
    answers = [Answer(_call_id(script, number), outputs[number]) for number in sorted(outputs)]
    return [*answers, Answer(script + REST, rest)] if rest.text else answers


def _outputs(facts: list[Fact]) -> dict[int, Output]:
    outputs: dict[int, Output] = {}
    for number, field, value in facts:
        output = outputs.get(number, Output(""))
        if field == "exit_code":
            output = output._replace(exit_code=value)
        elif field == "session_id":
            output = output._replace(process=str(value))
        elif output.text:
            output = output._replace(text=joined([output.text, value]))
        else:
            output = output._replace(text=value)
        outputs[number] = output
    return outputs


def _as_failed(output: Output) -> Output:
    return output if output.stopped else output._replace(failed=True)


def _culprit(error: str, silent: dict[int, str]) -> int | None:
    """The call that ended its script with an error, of those that have no result."""
    if _JAVASCRIPT_ERROR.match(error):
        return None
    named = (number for number, tool in silent.items() if (tool == _PATCH) == error.startswith(_PATCH))
    return next(named, next(iter(silent), None))


def _tool(name: str, arguments: Any) -> str:
    """A tool's name, the same in a script and in an event."""
    if name == _PATCH or (as_text(as_object(arguments).get("cmd")) or "").startswith(_PATCH):
        return _PATCH
    return re.sub(r"[\W_]", "", name).lower()


def _mark(name: str, arguments: Any) -> str:
    """Patches are applied one at a time, so their order is enough."""
    if (tool := _tool(name, arguments)) == _PATCH:
        return tool
    if not name.startswith("mcp__") and (fields := as_object(arguments)).keys() & {"cmd", "command"}:
        return digest(typed_command(fields.get("cmd") or fields.get("command")) or "")
    return digest(tool + json.dumps(arguments or {}, sort_keys=True))
