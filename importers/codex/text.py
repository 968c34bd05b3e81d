"""Telling the person's words and the tools' output from what Codex puts around them."""

import re
from typing import Any, NamedTuple

from smithd.formats.blocks import DOCUMENT, block_texts, content_text, joined
from smithd.formats.lines import parse_json
from smithd.model import JsonObject, Stopped

from ..common.fields import as_flag, as_integer, as_list, as_object

_INJECTED_TAGS = (
    "environment_context",
    "user_instructions",
    "turn_aborted",
    "skill",
    "subagent_notification",
    "recommended_plugins",
    "user_action",
    "goal_context",
    "user_shell_command",
)
_INJECTED_STARTS = (
    *(f"<{tag}>" for tag in _INJECTED_TAGS),
    "# AGENTS.md instructions",
    "<hook_prompt",
    "<external_",
    "Warning: apply_patch was requested via",
)
# Who has written a user message, by its start.
_SENDERS = {
    "<codex_internal_context": "context",
    "<codex_delegation>": "peer",
    "<heartbeat>": "scheduled task",
    "Warning: The maximum number of unified exec processes": "notice",
    "Warning: Your account was flagged for": "notice",
}
_IMAGE_FRAME = re.compile(r"</?image(?: name=[^>]*)?>")
_IDE_REQUEST = "## My request for Codex:"
_IDE_SECTION = re.compile(
    r"^# (Context from my IDE setup|Files mentioned by the user|(?:Diff|Browser) comments):$", re.MULTILINE
)
_MENTIONED_FILE = re.compile(r"^## .*?: (.+)", re.MULTILINE)
_GOAL = re.compile(r'<codex_internal_context source="user_goal">\s*User set the goal: (".*")$', re.MULTILINE)

_HEADER = re.compile(
    r"(?:Command: .*?\n(?=Chunk ID: |Wall time: ))?"
    r"(?P<facts>(?:(?:Chunk ID:|Wall time:|Duration:|Exit code:|Process exited with|Process running with"
    r"|Original token count:|Total output lines:) [^\n]*\n)+)Output:\n?",
    re.DOTALL,
)
_EXIT_CODE = re.compile(r"(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_PROCESS = re.compile(r"Process running with session ID (\d+)")
_REFUSAL = re.compile(
    r"(?:exec command |patch |command )?rejected(?: by user|:)"
    r"|user (?:rejected|cancelled) MCP tool call"
    r"|\w+ failed.{0,2000}?Rejected\(",
    re.DOTALL,
)
_INTERRUPTION = re.compile(r"(?:Wall time: [^\n]*\n)?aborted(?: by user|$)")


class Output(NamedTuple):
    """What a tool returned. `process` names a command that was still running."""

    text: str
    exit_code: int | None = None
    failed: bool | None = None
    stopped: Stopped | None = None
    process: str | None = None


def labels(item: JsonObject) -> JsonObject:
    """What newer versions note about an item."""
    return as_object(item.get("internal_chat_message_metadata_passthrough"))


def typed_text(message: JsonObject) -> str:
    """A user message without its injected parts."""
    texts = block_texts(message.get("content"))
    kinds = as_list(labels(message).get("content_item_kinds"))
    if len(kinds) != len(texts):
        kinds = ["unknown"] * len(texts)
    return joined(_typed(text.strip(), kind) for text, kind in zip(texts, kinds, strict=True))


def attached_text(message: JsonObject) -> str:
    """The files and comments that the person has sent along with a request, in an editor or the app."""
    found: list[str] = []
    for text in block_texts(message.get("content")):
        if text.lstrip().startswith("# ") and _IDE_REQUEST in text:
            _, *sections = _IDE_SECTION.split(text.partition(_IDE_REQUEST)[0])
            for heading, body in zip(sections[::2], sections[1::2], strict=True):
                if heading.startswith("Files"):
                    found += [f"{DOCUMENT} {path}" for path in _MENTIONED_FILE.findall(body)]
                elif heading.endswith("comments"):
                    found.append(body.strip())
    return joined(found)


def goal_in(text: str) -> str | None:
    """The goal that the person has set, if this is Codex's note of it."""
    found = _GOAL.match(text)
    return str(parse_json(found[1])) if found else None


def sender(text: str) -> str | None:
    """Who has written what is left of a user message, unless it is the person."""
    return next((name for start, name in _SENDERS.items() if text.startswith(start)), None)


def _typed(text: str, kind: Any) -> str:
    if isinstance(kind, str) and kind != "unknown" and not kind.startswith("user."):
        return ""
    if kind != "user.text" and text.startswith(_INJECTED_STARTS):
        return ""
    if text.startswith("# ") and _IDE_REQUEST in text:  # The editor's open files come first.
        return text.partition(_IDE_REQUEST)[2].strip()
    return "" if _IMAGE_FRAME.fullmatch(text) else text


def parse_output(output: Any) -> Output:
    """Take apart a tool's output: JSON in a string, text under a header, or content blocks."""
    if isinstance(output, dict) and "content" in output:
        inner = parse_output(content_text(output["content"]))
        success = as_flag(output.get("success"))
        return inner if success is None or inner.exit_code is not None else inner._replace(failed=not success)
    text = content_text(output)
    if text.startswith("{") and '"metadata"' in text and (wrapped := _wrapped_output(text)):
        return wrapped
    if header := _HEADER.match(text):
        code, process = _EXIT_CODE.search(header["facts"]), _PROCESS.search(header["facts"])
        return Output(
            text[header.end() :].lstrip("\n"),
            exit_code=int(code[1]) if code else None,
            process=process[1] if process else None,
        )
    if _REFUSAL.match(text):
        return Output(text, stopped="refused")
    return Output(text, stopped="interrupted" if _INTERRUPTION.match(text) else None)


def _wrapped_output(text: str) -> Output | None:
    try:
        wrapper = as_object(parse_json(text))
    except ValueError:
        return None  # It is the tool's own text, which only looks like JSON.
    if wrapper.keys() != {"output", "metadata"} or not isinstance(wrapper["output"], str):
        return None
    return Output(wrapper["output"], as_integer(as_object(wrapper["metadata"]).get("exit_code")))
