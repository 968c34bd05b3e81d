"""The events that end a command, a patch or an MCP call, in the forms of older and newer rollouts."""

import json
from typing import Any
from urllib.parse import unquote

from smithd.formats.blocks import content_text, joined
from smithd.model import JsonObject

from ..common.fields import as_flag, as_integer, as_object, as_text
from ..common.shell import typed_command
from .text import Output

END_EVENTS = ("exec_command_end", "patch_apply_end", "mcp_tool_call_end")
END_ITEMS = ("CommandExecution", "FileChange", "McpToolCall")


def call_in(end: JsonObject) -> tuple[str, Any]:
    """The tool's name and arguments, as a direct call has them."""
    if end["type"] in ("patch_apply_end", "FileChange"):
        return "apply_patch", _patch(as_object(end.get("changes")))
    if end["type"] in ("mcp_tool_call_end", "McpToolCall"):
        call = as_object(end.get("invocation")) or end
        return f"mcp__{call.get('server')}__{call.get('tool')}", call.get("arguments")
    folder = as_text(end.get("cwd")) or ""
    if folder.startswith("file://"):
        folder = unquote(folder.removeprefix("file://"))
    return "exec_command", {
        "cmd": typed_command(end.get("command")),
        **({"workdir": folder} if folder else {}),
    }


def output_in(end: JsonObject) -> Output:
    result = as_object(end.get("result"))
    answer = as_object(result.get("Ok", result))
    structured = answer.get("structuredContent")
    text = as_text(end.get("aggregated_output")) or joined(
        [
            as_text(end.get("stdout")),
            as_text(end.get("stderr")),
            as_text(result.get("Err")) or as_text(as_object(end.get("error")).get("message")),
            json.dumps(structured, ensure_ascii=False) if structured else content_text(answer.get("content")),
        ]
    )
    if end.get("status") == "declined":
        return Output(text, stopped="refused")
    return Output(text, as_integer(end.get("exit_code")), _failed(end, result, answer))


def _failed(end: JsonObject, result: JsonObject, answer: JsonObject) -> bool | None:
    if (exit_code := as_integer(end.get("exit_code"))) is not None:
        return exit_code != 0
    if "Err" in result or end.get("status") == "failed":
        return True
    if (failed := as_flag(answer.get("isError"))) is not None:
        return failed
    if end.get("type") == "FileChange" and end.get("status") == "completed":
        return False
    return None if (success := as_flag(end.get("success"))) is None else not success


def _patch(changes: JsonObject) -> str:
    lines = ["*** Begin Patch"]
    for path, change in changes.items():
        change = as_object(change)
        if change.get("type") == "add":
            added = (as_text(change.get("content")) or "").removesuffix("\n").split("\n")
            lines += [f"*** Add File: {path}", *(f"+{line}" for line in added)]
        elif change.get("type") == "delete":
            lines.append(f"*** Delete File: {path}")
        else:
            lines.append(f"*** Update File: {path}")
            if moved := as_text(change.get("move_path")):
                lines.append(f"*** Move to: {moved}")
            lines.append((as_text(change.get("unified_diff")) or "").removesuffix("\n"))
    return "\n".join([*lines, "*** End Patch"])
