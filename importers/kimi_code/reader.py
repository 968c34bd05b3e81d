"""The lines of a `wire.jsonl` as records."""

import re
from collections.abc import Sequence
from datetime import datetime
from html import unescape
from typing import Any

from smithd.formats import Amendment, Record, Source, State, Usage
from smithd.formats.blocks import inside, joined
from smithd.model import Action, JsonObject

from ..common.fields import BadRecord, as_count, as_list, as_object, as_text, digest
from ..common.repeats import Repeats
from ..common.times import parse_time
from ..common.tools import OpenCalls
from ..common.turns import Turn
from ..common.undo import UndoStack
from .sessions import describe
from .text import exit_code_in, stop_in, task_text, text_of, typed_text

# Types that hold nothing to keep, or repeat what others hold: whole families, and single ones.
_SILENT = re.compile(
    r"(?:agent|human|llm|tools|mcp|permission|plan|\w+_mode|token_counting|file_history|cron|task|subagent"
    r"|prompt|interaction|interruptionReminder|runtime|plugin|\w+_compaction|turn\.step)\..+"
    r"|metadata|forked|config\.update|profile\.bind|turn\.steer|goal\.(?:update|clear)"
    r"|context\.(?:clear|undone|update_token_count)"
).fullmatch
_ACTIONS: dict[str | None, Action] = {
    "AgentSwarm": "delegate",
    "FetchURL": "fetch",
    "ReadMediaFile": "read",
    "TodoList": "plan",
}
_TOKEN_KEYS = ("inputOther", "output", "inputCacheRead", "inputCacheCreation")


class Reader:
    """Turns lines into records. The state holds:

    - `model`; `time`: the latest; `undated`: how many lines had none
    - `step`: what tells apart calls, whose ids recur; `calls`: those that await their results
    - `tokens`: those of the latest request, and the id of the `reply` that carries them
    - `prompted`: whether a turn has begun; `stopped`: whether the latest was interrupted
    """

    def __init__(self, source: Source, state: State, stack: UndoStack) -> None:
        self.source = source
        self.state = state
        self.stack = stack
        self.session = describe(source)
        self.is_announced = False
        self.calls = OpenCalls(state.setdefault("calls", {}))
        self.repeats = Repeats(source, state.setdefault("repeats", {}))

    def convert(self, line: JsonObject) -> Sequence[Record]:
        if not (self.session and self.session.id):
            raise BadRecord("neither its folder nor a `metadata` line tells its session")
        kind, time = as_text(line.get("type")) or "", parse_time(line.get("time"))
        if kind in ("llm.request", "config.update", "profile.bind"):
            named = as_text(line.get("model")) or as_text(line.get("modelAlias"))
            self.state["model"] = named or self.state.get("model")
        if kind in ("forked", "full_compaction.begin"):
            self.begin_request()
        if _SILENT(kind) or self.repeats.is_repeat(line, time):
            return []
        turn = self.turn(self.session.id, kind, line, time)
        if kind == "usage.record":
            return self.count(turn, as_object(line.get("usage")))
        self.take(turn, kind, line)
        for trace in turn.traces:
            self.stack.add(trace)
            if (
                "reply" not in self.state
                and not trace.usage
                and (trace.role == "assistant" or trace.kind == "summary")
            ):
                self.state["reply"], trace.model = trace.id, turn.model
                trace.usage = Usage(*self.state["tokens"]) if "tokens" in self.state else None
        if not turn.traces or self.is_announced:
            return turn.traces
        self.is_announced = True
        return [self.session, *turn.traces]

    def turn(self, session: str, kind: str, line: JsonObject, time: datetime | None) -> Turn:
        """Ids are made of what a fork and a newer protocol keep. Migrated messages have no times."""
        if time:
            self.state["time"] = time.timestamp()
        else:
            self.state["undated"] = self.state.get("undated", 0) + 1
        event, message = as_object(line.get("event")), as_object(line.get("message"))
        what = [
            event.get("type"),
            event.get("uuid"),
            event.get("toolCallId"),
            text_of(message.get("content")),
        ]
        id = digest(f"{self.state.get('time')} {0 if time else self.state['undated']} {kind} {what}")
        return Turn(session, id, time or parse_time(self.state.get("time")), self.state.get("model"))

    def take(self, turn: Turn, kind: str, line: JsonObject) -> None:
        if kind == "context.append_message":
            self.message(turn, as_object(line.get("message")))
        elif kind == "context.append_loop_event":
            self.event(turn, as_object(line.get("event")))
        elif kind == "context.apply_compaction":
            summary = line.get("summary")
            turn.say("system", text_of(as_object(summary).get("content", summary)), "summary")
        elif kind == "context.undo":
            self.stack.undo(turn.session, as_count(line.get("count")))
        elif kind == "goal.create":
            turn.say("system", line.get("objective"), name="goal")
        elif kind == "turn.prompt":
            self.state.update(prompted=True, stopped=False)
        elif kind in ("turn.cancel", "turn.ended"):
            self.end(turn, line, cancels=kind == "turn.cancel" and line.get("target") != "queued")
        else:
            self.source.unknown(kind)

    def end(self, turn: Turn, line: JsonObject, cancels: bool) -> None:
        if line.get("reason") == "failed":
            turn.failure(as_text(as_object(line.get("error")).get("message")))
        elif (cancels or line.get("reason") == "cancelled") and not self.state.get("stopped"):
            self.state["stopped"] = True
            turn.interruption()
        self.settle(turn)

    def message(self, turn: Turn, message: JsonObject) -> None:
        role, content = message.get("role"), message.get("content")
        if self.session and self.session.parent and not self.state.get("prompted"):
            return  # A subagent may be handed its parent's conversation.
        if role == "assistant":
            self.state["step"] = turn.id
            for part in as_list(content):
                self.part(turn, as_object(part))
            for call in map(as_object, as_list(message.get("toolCalls"))):
                self.call(turn, call.get("id"), as_object(call.get("function")) or call, "arguments")
        elif role == "tool":
            self.result(turn, message.get("toolCallId"), text_of(content), message.get("isError") is True)
        elif role == "user":
            self.prompt(turn, content, as_object(message.get("origin")))

    def prompt(self, turn: Turn, content: Any, origin: JsonObject) -> None:
        kind, text = as_text(origin.get("kind")), text_of(content)
        if (typed := typed_text(content, origin)) is not None:
            if origin.get("inTurn") is not True:
                self.stack.begin_turn()
            turn.prompt(typed, to_subagent=bool(self.session and self.session.parent))
        elif kind == "system_trigger" and origin.get("name") == "subagent":
            turn.prompt(task_text(text), to_subagent=True)
        elif kind == "shell_command" and origin.get("phase") == "input":
            call = turn.own_command(unescape(inside(text, "bash-input") or "").strip())
            self.state["step"], call.call_id = turn.id, f"shell@{turn.id}"
            self.calls.add(call)
        elif kind == "shell_command":
            output = unescape(joined([inside(text, "bash-stdout"), inside(text, "bash-stderr")]))
            self.result(turn, "shell", output, origin.get("isError") is True)
        elif kind == "compaction_summary":
            turn.say("system", text, "summary")
        elif kind not in ("injection", "skill_activation", "plugin_command"):
            turn.say("system", text, name=as_text(origin.get("name")) or kind)

    def event(self, turn: Turn, event: JsonObject) -> None:
        kind = event.get("type")
        if kind == "step.begin":
            self.state["step"] = turn.id
            self.begin_request()
        elif kind == "content.part":
            self.part(turn, as_object(event.get("part")))
        elif kind == "tool.call":
            self.call(turn, event.get("toolCallId"), event, "args")
        elif kind == "tool.result":
            result = as_object(event.get("result"))
            self.result(
                turn, event.get("toolCallId"), text_of(result.get("output")), bool(result.get("isError"))
            )
        elif kind != "step.end":
            self.source.unknown(kind)

    def part(self, turn: Turn, part: JsonObject) -> None:
        if part.get("type") == "think":
            turn.say("assistant", part.get("think"), "thinking")
        elif text := text_of(part):
            turn.say("assistant", text)
        elif part.get("type") != "text":
            self.source.unknown(part.get("type"))

    def call(self, turn: Turn, id: Any, call: JsonObject, key: str) -> None:
        name, arguments = as_text(call.get("name")), call.get(key)
        trace = turn.call(name, f"{id}@{self.state.get('step')}", arguments, _ACTIONS.get(name))
        if name == "TodoList":
            todos = map(as_object, as_list(as_object(arguments).get("todos")))
            lines = (f"[{'x' if x.get('status') == 'done' else ' '}] {x.get('title')}" for x in todos)
            trace.content = joined(lines) or trace.content
        self.calls.add(trace)

    def result(self, turn: Turn, id: Any, text: str, failed: bool) -> None:
        turn.traces.append(
            self.calls.result(
                turn.session,
                turn.id,
                turn.time,
                f"{id}@{self.state.get('step')}",
                text,
                failed=failed,
                exit_code=exit_code_in(text) if failed else None,
                stopped=stop_in(text) if failed else None,
            )
        )

    def begin_request(self) -> None:
        """Tokens that no reply has taken wait for the next."""
        if self.state.pop("reply", None):
            self.state.pop("tokens", None)

    def count(self, turn: Turn, usage: JsonObject) -> list[Amendment]:
        """By the protocol's version, a request's tokens come before or after its reply."""
        before = self.state.get("tokens", [0] * 4)
        tokens = [then + as_count(usage.get(key)) for then, key in zip(before, _TOKEN_KEYS, strict=True)]
        self.state["tokens"], reply = tokens, self.state.get("reply")
        return [Amendment(session=turn.session, id=reply, usage=Usage(*tokens))] if reply else []

    def settle(self, turn: Turn) -> None:
        """At a turn's end, no reply is left to wait for."""
        if "tokens" in self.state and "reply" not in self.state:
            turn.spend(Usage(*self.state.pop("tokens")))
