"""Other hosts' hook events, translated to Claude Code's.

None of them has an event for a command that failed, and any command can print what looks like a failure.
So a failure takes an exit code that the host itself wrote.
"""

from __future__ import annotations

import json
import os
import re

TYPE_CHECKING = False  # Importing `typing` would slow every hook.
if TYPE_CHECKING:
    from typing import Any

    Event = dict[str, Any]

# Codex logs a command in one line, with up to 1 MiB of its output.
_LOG_TAIL_BYTES = 4 << 20


def _from_codex(event: Event) -> list[Event]:
    if event["hook_event_name"] != "PostToolUse":
        return [event]
    log, call = _text(event, "transcript_path"), _text(event, "tool_use_id")
    code = _logged_exit_code(log, call) if log and call else None
    return _after_command(event, code, _text(event, "tool_response"))


def _logged_exit_code(path: str, call: str) -> int | None:
    """The event has no exit code, but Codex logs the command before it runs the hook."""
    with open(path, "rb") as log:
        start = log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        # The first line may be cut, and the last still being written.
        lines = log.read().split(b"\n")[bool(start) : -1]
    wanted = call.encode()
    for line in reversed(lines):
        if wanted in line:
            match json.loads(line):
                case {"payload": {"item": {"type": "CommandExecution", "id": id, "exit_code": int(code)}}}:
                    if id == call:
                        return code
    return None


def _from_gemini(event: Event) -> list[Event]:
    if event["hook_event_name"] == "BeforeAgent":
        # With `gemini -p`, what hooks add at the session's start is put before the prompt.
        prompt = re.sub(r"^<hook_context>[^<]*</hook_context>\s*", "", _text(event, "prompt"))
        events = [event | {"hook_event_name": "UserPromptSubmit", "prompt": prompt}]
        if (log := _text(event, "transcript_path")) and not _has_reply(log):
            events.insert(0, event | {"hook_event_name": "SessionStart"})
        return events
    match event:
        case {
            "hook_event_name": "AfterTool",
            "tool_name": "run_shell_command",
            "tool_response": {"llmContent": str(sent), "returnDisplay": str() | list() as shown},
        }:
            result = re.fullmatch(
                r"(?:<untrusted_context.*\n)?Output: ((?s:.*))\n(Exit Code: (-?\d{1,10}))"
                r"(?:\n(?:Signal: |Background PIDs: |Process Group PGID: |</untrusted_context>).*)*",
                sent,
            )
            # After a success Gemini adds no such line. If the user saw it too, the command printed it.
            if result and result[2] not in _displayed(shown):
                return _after_command(event, int(result[3]), result[1])
    return []


def _has_reply(path: str) -> bool:
    """No text can pass for a reply, since quotes within it are escaped."""
    if not os.path.exists(path):
        return False
    with open(path, "rb") as log:
        return any(re.search(rb'"type": ?"gemini"', line) for line in log)


def _displayed(shown: str | list[Any]) -> str:
    """The output of a command that ran in a terminal comes as rows of styled pieces."""
    if isinstance(shown, str):
        return shown
    return "".join(_text(piece, "text") for row in shown if isinstance(row, list) for piece in row)


def _from_copilot(event: Event) -> list[Event]:
    if event["hook_event_name"] != "PostToolUse" or event.get("tool_name") != "Bash":
        return [event]
    # The last line is always Copilot's own.
    output, _, last = _text(event.get("tool_result"), "text_result_for_llm").rpartition("\n")
    exited = re.fullmatch(r"<[^<>]*with exit code (-?\d{1,10})>", last)
    return _after_command(event, int(exited[1]) if exited else None, output)


def _after_command(event: Event, code: int | None, output: str) -> list[Event]:
    failure = {"hook_event_name": "PostToolUseFailure", "error": f"Exit code {code}\n{output}"}
    return [event | failure] if code else []


def _text(fields: object, key: str) -> str:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value if isinstance(value, str) else ""


_TRANSLATORS = {"codex": _from_codex, "gemini-cli": _from_gemini, "copilot-cli": _from_copilot}


def translated(host: str, event: Event) -> list[Event]:
    if host == "claude-code":
        return [event]
    if host not in _TRANSLATORS:
        raise ValueError(f"--host takes one of claude-code, {', '.join(_TRANSLATORS)}")
    return _TRANSLATORS[host](event)


def answer(host: str, event: Event, text: str) -> dict[str, object]:
    """What adds a text to the host's context. Codex refuses an answer that has both forms."""
    if host == "copilot-cli":
        return {"additionalContext": text}
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], "additionalContext": text}}
