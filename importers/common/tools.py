"""Tool calls and their results as traces, the same for every agent."""

import re
from datetime import datetime
from typing import Any

from smithd.formats import NewTrace
from smithd.formats.actions import action_of
from smithd.formats.blocks import joined, without_media
from smithd.formats.lines import parse_json
from smithd.model import Action, JsonObject, Stopped

from .fields import as_object, as_text, keep_newest
from .shell import printed_files, typed_command, within

_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "absolute_path", "target_file", "paths")
_PLAN_KEYS = ("todos", "plan")
# Arguments whose values are settings rather than words that anyone would search for.
_SETTINGS = frozenset(
    ("activeForm", "cwd", "output_mode", "response_length", "sandbox_permissions", "shell", "type", "workdir")
)
# A call's command or path comes first in its content, and not again.
_NOT_TEXT_OF_SHELL_CALL = _SETTINGS | {"command", "cmd", "requires_approval", "riskLevel"}
_NOT_TEXT_OF_FILE_CALL = _SETTINGS | set(_PATH_KEYS)
_PATCH_START = "*** Begin Patch"
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)
_APPLIES_PATCH = re.compile(r"(?:cd \S+ && )?apply_?patch\b")
_MAX_OPEN_CALLS = 256


def tool_call(
    session: str,
    trace_id: str,
    time: datetime | None,
    name: str | None,
    call_id: str | None,
    arguments: Any,
    model: str | None = None,
    action: Action | None = None,
) -> NewTrace:
    """The trace of a call. `arguments` is an object, the same as a JSON string, or free text.

    `action` is for a tool whose name does not tell what it does.
    """
    arguments = without_media(parsed_arguments(arguments))
    fields = as_object(arguments)
    action = action or action_of(name)
    command = _command(arguments) if action == "run" else None
    paths: list[str] = []
    if command:
        content = joined([command, *_values(fields, _NOT_TEXT_OF_SHELL_CALL)])
        if _PATCH_START in command and _APPLIES_PATCH.match(command):
            action, paths = "edit", _PATCHED_FILE.findall(command)
        elif paths := printed_files(command):
            action = "read"
        folder = as_text(fields.get("workdir"))
        paths = [within(folder, path) for path in paths]
    elif action in ("read", "edit"):
        if fields.get("command") == "view":  # Some editor tools also read.
            action = "read"
        paths = _named_paths(fields)
        content = joined([*paths, *_values(arguments, _NOT_TEXT_OF_FILE_CALL)])
        if not paths and _PATCH_START in content:
            paths = _PATCHED_FILE.findall(content)
    else:
        content = (action == "plan" and _checklist(fields)) or joined(_values(arguments))
    says_everything = not arguments or isinstance(arguments, str) or _is_lone_text(fields, command, content)
    return NewTrace(
        session=session,
        id=trace_id,
        created_at=time,
        role="assistant",
        kind="tool_call",
        name=name,
        call_id=call_id,
        action=action,
        command=command,
        paths=list(dict.fromkeys(paths)) if paths else None,
        content=content,
        parts=None if says_everything else [{"type": "tool_use", "input": arguments}],
        model=model,
    )


class OpenCalls:
    """The calls that await their results, in a JSON object that can be part of a format's state."""

    def __init__(self, calls: dict[str, Any]) -> None:
        self._calls = calls

    def add(self, call: NewTrace) -> NewTrace:
        if call.call_id:
            self._calls[call.call_id] = [call.name, call.action]
            keep_newest(self._calls, _MAX_OPEN_CALLS)
        return call

    def result(
        self,
        session: str,
        trace_id: str,
        time: datetime | None,
        call_id: str | None,
        content: str,
        *,
        failed: bool | None = None,
        exit_code: int | None = None,
        stopped: Stopped | None = None,
    ) -> NewTrace:
        """The trace of a call's result. `failed` is the log's error flag, which outranks the exit code."""
        name, action = self._calls.pop(call_id or "", (None, None))
        if failed is None and exit_code is not None:
            failed = exit_code != 0
        return NewTrace(
            session=session,
            id=trace_id,
            created_at=time,
            role="tool",
            kind="tool_result",
            name=name,
            call_id=call_id,
            action=action,
            content=content,
            metadata=None if exit_code is None else {"exit_code": exit_code},
            success=None if stopped or failed is None else not failed,
            stopped=stopped,
        )


def parsed_arguments(arguments: Any) -> Any:
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        try:
            return parse_json(arguments)
        except ValueError:
            return arguments  # Models do write broken JSON, and it is still what the tool was given.
    return arguments


def _command(arguments: Any) -> str | None:
    if isinstance(arguments, dict):
        return typed_command(arguments.get("command") or arguments.get("cmd"))
    return typed_command(arguments)


def _named_paths(fields: JsonObject) -> list[str]:
    paths: list[str] = []
    for key in _PATH_KEYS:
        if key in fields:
            paths += _values(fields[key])
    return paths


def _values(value: Any, left_out: frozenset[str] = _SETTINGS) -> list[str]:
    """The strings in a JSON value, in order."""
    if isinstance(value, str):
        return [value] if value else []
    texts: list[str] = []
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in left_out:
                texts += _values(item)
    elif isinstance(value, list):
        for item in value:
            texts += _values(item)
    return texts


def _checklist(fields: JsonObject) -> str:
    """A to-do list as a line for each item, or nothing if the arguments hold none."""
    items: list[Any] = next((fields[key] for key in _PLAN_KEYS if isinstance(fields.get(key), list)), [])
    lines = []
    for item in map(as_object, items):
        if text := as_text(item.get("content") or item.get("step") or item.get("description")):
            lines.append(f"[{'x' if item.get('status') == 'completed' else ' '}] {text}")
    return joined([as_text(fields.get("explanation")), *lines]) if lines else ""


def _is_lone_text(fields: JsonObject, command: str | None, content: str) -> bool:
    return len(fields) == 1 and (command is not None or content.startswith(_PATCH_START))
