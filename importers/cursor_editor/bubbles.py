"""A bubble is one piece of a chat: a prompt, a thought, some words, or a tool's call with its result."""

import re
from collections.abc import Iterator
from typing import Any

from smithd.formats import NewSession, NewTrace, Source, Usage
from smithd.formats.actions import action_of
from smithd.formats.blocks import DOCUMENT, IMAGE, joined, without_media
from smithd.model import Action, JsonObject, Stopped

from ..common.fields import as_count, as_integer, as_list, as_object, as_text, digest
from ..common.times import parse_time
from ..common.tools import parsed_arguments
from ..common.turns import Turn
from ..common.workspaces import path_of

_PROMPT, _REPLY = 1, 2
_ACTIONS: dict[str, Action] = {
    "reapply": "edit",
    "ripgrep_raw_search": "search",
    "ripgrep_search": "search",
    "run_terminal_command": "run",
    "semantic_search_full": "search",
}
_PATHS = ("relativeWorkspacePath", "targetFile")
# What the editor adds to a call's arguments, and to its result.
_ADDED = ("effectiveUri", "options", "parsingResult", "requestedSandboxPolicy")
_REFERENCES = ("beforeContentId", "afterContentId")
_SIGNS = {"added": "+", "removed": "-"}


def traces_of(source: Source, session: NewSession, bubble: JsonObject, model: str | None) -> list[NewTrace]:
    time = parse_time(bubble.get("createdAt") or bubble.get("timingInfo.clientRpcSendTime"))
    id = as_text(bubble.get("bubbleId")) or digest(f"{time} {bubble.get('text')}")
    turn, kind = Turn(str(session.id), id, time, model), bubble.get("type")
    if kind == _PROMPT and bubble.get("isSimulatedMsg"):
        turn.say("system", bubble.get("text"), name="notification")
    elif kind == _PROMPT:
        turn.prompt(_prompt(bubble), to_subagent=bool(session.parent))
    elif kind == _REPLY:
        turn.say("assistant", bubble.get("thinking.text"), "thinking")
        turn.say("assistant", (as_text(bubble.get("text")) or "").strip())
        if as_text((tool := as_object(bubble.get("toolFormerData"))).get("name")):
            _call(turn, tool)
    else:
        source.unknown(f"bubble{kind}" if as_integer(kind) else kind)
    if error := as_text(bubble.get("errorDetails.message")):
        turn.failure(error)
    tokens = as_object(bubble.get("tokenCount"))
    turn.spend(Usage(as_count(tokens.get("inputTokens")), as_count(tokens.get("outputTokens"))))
    for trace in turn.traces if bubble.get("undone") else ():
        trace.metadata = (trace.metadata or {}) | {"other_branch": True}
    return turn.traces


def _prompt(bubble: JsonObject) -> str:
    text = as_text(bubble.get("text")) or ""
    paths = (path_of(as_object(each).get("uri")) for each in as_list(bubble.get("context.fileSelections")))
    names = (re.split(r"[/\\]", path)[-1] for path in paths if path)
    files = (f"{DOCUMENT} {name}" for name in names if name not in text)
    return joined([text, *files, *(IMAGE for _ in as_list(bubble.get("context.selectedImages")))])


def _call(turn: Turn, tool: JsonObject) -> None:
    plain, extra = re.sub(r"_v\d+$", "", tool["name"]), as_object(tool.get("additionalData"))
    action = _ACTIONS.get(plain) or action_of(plain)
    call = turn.call(tool["name"], as_text(tool.get("toolCallId")), _arguments(tool, extra), action)
    result = parsed_arguments(tool.get("result"))
    fields, status = as_object(result), tool.get("status")
    stopped: Stopped | None = None
    if fields.get("rejected") is True or (action == "run" and tool.get("userDecision") == "rejected"):
        stopped = "refused"
    elif status == "cancelled":
        stopped = "interrupted"
    elif status not in ("completed", "error"):
        return
    exit_code = as_integer(fields.get("exitCodeV2", fields.get("exitCode")))
    failed: bool | None = status == "error" or extra.get("status") == "error"
    # A command that fails is `completed` too.
    if action == "run" and (exit_code is not None or not (failed or extra.get("status") == "success")):
        failed = None
    error = parsed_arguments(tool.get("error"))
    text = _output(result) or as_text(as_object(error).get("clientVisibleErrorMessage")) or _output(error)
    turn.result(call, text, failed=failed, exit_code=exit_code, stopped=stopped)


def _arguments(tool: JsonObject, extra: JsonObject) -> Any:
    """`rawArgs` are the model's own, and `params` the editor's. Each version leaves something out of them."""
    raw = parsed_arguments(tool.get("rawArgs"))
    params = as_object(parsed_arguments(tool.get("params")))
    if raw and not isinstance(raw, dict):
        return raw
    arguments = {key: value for key, value in (raw or params).items() if key not in (*_ADDED, *_PATHS)}
    path = next(filter(None, map((params | as_object(raw)).get, _PATHS)), None)
    if path and arguments.keys().isdisjoint(("file_path", "target_file", "path")):
        arguments["path"] = path
    if not raw and "streamingContent" not in arguments:
        lines = map(as_object, as_list(as_object(extra.get("precomputedDiff")).get("lines")))
        changed = ((_SIGNS.get(str(line.get("type"))), as_text(line.get("content"))) for line in lines)
        if diff := joined(sign + text for sign, text in changed if sign and text):
            arguments["diff"] = diff
    return arguments


def _output(result: Any) -> str:
    fields = as_object(result)
    return as_text(fields.get("output") or fields.get("contents")) or joined(_texts(without_media(result)))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([item for key, item in value.items() if key not in _REFERENCES])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
