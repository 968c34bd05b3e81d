"""One of Hermes's messages. They have OpenAI's shape, and all that Hermes adds has the role `user`."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from smithd.formats import Source
from smithd.formats.blocks import content_text, joined
from smithd.formats.lines import parse_json
from smithd.model import Action, JsonObject, Stopped

from ..common.fields import as_flag, as_integer, as_list, as_object, as_text, digest
from ..common.times import as_local, time_or_warning
from ..common.tools import OpenCalls
from ..common.turns import Turn

_ACTIONS: dict[str | None, Action] = {
    "terminal": "run",
    "todo": "plan",
    "delegate_task": "delegate",
    "web_extract": "fetch",
}
_PARTS = "\0json:"
# A summary may share its message with the text before it or after it.
_SUMMARY = re.compile(
    r"(?:\[PRIOR CONTEXT[^\n]*\n(?P<before>.*?)\[END OF PRIOR CONTEXT[^\n]*\s*)?"
    r"(?:\[CONTEXT SUMMARY\]:|\[CONTEXT COMPACTION(?:\]| —[^\n]*\n))(?P<summary>.*?)"
    r"(?:--- END OF CONTEXT SUMMARY[^\n]*\s*(?P<after>.*))?",
    re.DOTALL,
)
_TASK_LIST = "[Your active task list was preserved across context compression]"
_NOTES = re.compile(r"^(?:\[(?:System note:|Note: model was just switched).*?\](?:\n+|$))+", re.DOTALL)
_SKILL = re.compile(r'\[IMPORTANT: The user has invoked the "/?([^"\n]+)"')
_INSTRUCTION = re.compile(
    r"(?:alongside the skill invocation|\nUser instruction): (.*?)(?:\n\n\[(?:Runtime note|Loaded as)|$)",
    re.DOTALL,
)
_SPEAKERS = {
    "[ASYNC DELEGATION": "subagent",
    "[Continuing toward ": "goal",
    "[IMPORTANT: ": "hermes",
    "[SYSTEM: ": "hermes",
    "[System: ": "hermes",
    "You've reached the maximum number of tool-calling iterations": "hermes",
}
# What the person types during a turn is added to the end of a result.
_STEERING = re.compile(r"\n\[OUT-OF-BAND USER MESSAGE[^\n]*\n(.*?)\n\[/OUT-OF-BAND USER MESSAGE\]", re.DOTALL)


@dataclass
class Message:
    row: JsonObject
    role: str
    time: datetime | None
    text: str
    summary: str
    calls: list[JsonObject]

    @cached_property
    def key(self) -> str:
        """What a copy has in common with it. A compaction shortens calls and results."""
        ids = self.row.get("tool_call_id") or [call["id"] for call in self.calls if call.get("id")]
        return digest(f"{self.role} {ids or self.text.strip() or self.calls or self.thought}")

    @property
    def thought(self) -> str | None:
        return as_text(self.row.get("reasoning") or self.row.get("reasoning_content"))

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.calls or self.thought or self.role == "tool")

    @property
    def is_undone(self) -> bool:
        return self.row.get("active") == 0 and not self.row.get("compacted")


def time_of(source: Source, record: JsonObject, key: str) -> datetime | None:
    """Files have local times with no zone."""
    time = time_or_warning(source, key, record[key]) if record.get(key) else None
    return time and as_local(time)


def message_of(source: Source, row: JsonObject) -> Message | None:
    role, content = row.get("role"), row.get("content")
    if role not in ("user", "assistant", "tool"):
        if role not in ("system", "session_meta"):
            source.unknown(role)
        return None
    if isinstance(content, str) and content.startswith(_PARTS):
        content = _listed(source, content.removeprefix(_PARTS))
    text, summary = content_text(content), ""
    if not text:
        items = map(as_object, _listed(source, row.get("codex_message_items")))
        text = joined(content_text(item.get("content")) for item in items)
    if role != "tool" and (found := _SUMMARY.fullmatch(text)):
        text, summary = joined([found["before"], found["after"]]).strip(), found["summary"].strip()
    if role == "user":
        text = _NOTES.sub("", text.partition(_TASK_LIST)[0]).rstrip()
    calls = list(map(as_object, _listed(source, row.get("tool_calls"))))
    return Message(row, role, time_of(source, row, "timestamp"), text, summary, calls)


def _listed(source: Source, value: Any) -> list[Any]:
    """A list, which the database has as JSON."""
    try:
        return as_list(parse_json(value) if as_text(value) else value)
    except ValueError as error:
        source.skip(f"a part of a message is not JSON: {error}")
        return []


def add_message(turn: Turn, calls: OpenCalls, message: Message, is_subagent: bool) -> None:
    if message.role == "user":
        _prompt(turn, message, is_subagent)
    elif message.role == "tool":
        _result(turn, calls, message)
    else:
        turn.say("assistant", message.thought, "thinking")
        turn.say("assistant", message.text)
        for call in message.calls:
            function = as_object(call.get("function", call))
            name = as_text(function.get("name"))
            calls.add(turn.call(name, as_text(call.get("id")), function.get("arguments"), _ACTIONS.get(name)))


def _prompt(turn: Turn, message: Message, is_subagent: bool) -> None:
    text = message.text
    if skill := _SKILL.match(text):
        text = " ".join([f"/{skill[1]}", *_INSTRUCTION.findall(text)[-1:]])
    speaker = next((name for start, name in _SPEAKERS.items() if text.startswith(start)), None)
    if speaker or message.row.get("observed"):  # That was said in a group, and not to the agent.
        turn.say("system", text, name=speaker or "group chat")
    else:
        turn.prompt(text, to_subagent=is_subagent)


def _result(turn: Turn, calls: OpenCalls, message: Message) -> None:
    """Most tools answer with a JSON object, to which Hermes may add text."""
    text, added, fields = message.text, "", JsonObject()
    if text.startswith("{"):
        with suppress(ValueError, RecursionError):  # Then it is plain text.
            fields, end = json.JSONDecoder().raw_decode(text)
            text, added = text[:end], text[end:]
    error = as_text(fields.get("error"))
    if isinstance(output := fields.get("output", fields.get("content")), str):
        text = joined([output, error])
    exit_code, succeeded = as_integer(fields.get("exit_code")), as_flag(fields.get("success"))
    stopped: Stopped | None = None
    if fields.get("status") == "blocked":
        stopped = "refused"
    elif text.startswith("[Tool execution cancelled") or (
        exit_code == 130 and "[Command interrupted]" in text
    ):
        stopped = "interrupted"
    if succeeded is None and fields and "exit_code" not in fields:
        succeeded = True  # A failure would have an `error`.
    result = calls.result(
        turn.session,
        f"{turn.id}:result",
        turn.time,
        as_text(message.row.get("tool_call_id")),
        joined([text, _STEERING.sub("", added).strip()]),
        failed=True if error else None if succeeded is None else not succeeded,
        exit_code=exit_code,
        stopped=stopped,
    )
    turn.traces.append(result)
    # Inside the tool's own output, the same words would not be the person's.
    for typed in _STEERING.findall(added):
        turn.prompt(typed)
