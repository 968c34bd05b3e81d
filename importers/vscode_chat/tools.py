"""Tool calls. The response lists them as they were shown, and its result, once there is one, in full."""

import re
from collections.abc import Callable
from typing import Any

from smithd.formats.blocks import joined, placeholder
from smithd.model import Action, JsonObject, Stopped

from ..common.fields import as_flag, as_integer, as_list, as_object, as_text
from ..common.tools import parsed_arguments
from ..common.turns import Turn
from ..common.workspaces import path_of

# The model's names for tools, where they are not just another spelling of the editor's.
_NAMES = {
    "copilot_editNotebook": "edit_notebook_file",
    "copilot_findFiles": "file_search",
    "copilot_findTextInFiles": "grep_search",
    "copilot_insertEdit": "insert_edit_into_file",
    "copilot_listDirectory": "list_dir",
    "copilot_multiReplaceString": "multi_replace_string_in_file",
    "copilot_replaceString": "replace_string_in_file",
    "copilot_searchCodebase": "semantic_search",
}
_ACTIONS: dict[str, Action] = {
    "editnotebookfile": "edit",
    "fetchwebpage": "fetch",
    "inserteditintofile": "edit",
    "managetodolist": "plan",
    "multireplacestringinfile": "edit",
    "replacestringinfile": "edit",
    "runsubagent": "delegate",
}
# Values of `isConfirmed.type`.
_DENIED, _SKIPPED = 0, 5
_EXIT_CODE = re.compile(r"^Command exited with code (\d{1,9})\s*\Z", re.MULTILINE)


def markdown(value: Any) -> str:
    return as_text(value.get("value") if isinstance(value, dict) else value) or ""


def _name(shown: JsonObject) -> str:
    id = as_text(shown.get("toolId")) or ""
    return _NAMES.get(id) or id.removeprefix("copilot_")


def _plain(name: Any) -> str:
    return str(name).lower().replace("_", "")


def pair(shown: list[JsonObject], calls: list[JsonObject]) -> tuple[list[JsonObject], list[JsonObject]]:
    """The model's call for each one that was shown, or an empty one; and the calls that were not shown.

    In older versions the two have different ids, and then names and order tell.
    """
    found: dict[int, JsonObject] = {}
    left = list(calls)
    tests: tuple[Callable[[JsonObject, JsonObject], bool], ...] = (
        lambda one, call: str(call.get("id")).partition("__vscode")[0] == one.get("toolCallId"),
        lambda one, call: _plain(call.get("name")) == _plain(_name(one)),
        lambda one, call: len(left) == len(shown) - len(found),
    )
    for matches in tests:
        for number, one in enumerate(shown):
            if number not in found and (call := next((x for x in left if matches(one, x)), None)):
                found[number] = call
                left.remove(call)
    return [found.get(number, {}) for number in range(len(shown))], left


def add_call(turn: Turn, shown: JsonObject, call: JsonObject, results: JsonObject) -> None:
    """A call with its result, if it has ended. Either of `shown` and `call` may be empty."""
    details, name = as_object(shown.get("toolSpecificData")), as_text(call.get("name")) or _name(shown)
    arguments = parsed_arguments(call.get("arguments")) or _shown_arguments(shown, details)
    if edited := as_text(as_object(details.get("commandLine")).get("userEdited")):
        arguments = as_object(arguments) | {"command": edited}
    action = "run" if details.get("kind") == "terminal" else _ACTIONS.get(_plain(name))
    trace = turn.call(name or None, as_text(shown.get("toolCallId")), arguments, action)
    if replacements := as_list(as_object(arguments).get("replacements")):
        paths = (as_text(as_object(each).get("filePath")) for each in replacements)
        trace.paths = list(dict.fromkeys(filter(None, paths))) or None
    output = _output(as_object(results.get(str(call.get("id"))))) or _shown_output(shown, details)
    exit_code = as_integer(as_object(details.get("terminalCommandState")).get("exitCode"))
    if exit_code is None and trace.command and (said := _EXIT_CODE.search(output)):
        exit_code = int(said[1])
    confirmed = shown.get("isConfirmed")
    is_refused = confirmed is False or as_object(confirmed).get("type") in (_DENIED, _SKIPPED)
    stopped: Stopped | None = "refused" if is_refused else None
    failed = as_flag(as_object(shown.get("resultDetails")).get("isError")) if exit_code is None else None
    if output or stopped or failed or exit_code is not None:
        turn.result(trace, output, failed=failed, exit_code=exit_code, stopped=stopped)


def _shown_arguments(shown: JsonObject, details: JsonObject) -> Any:
    if command := as_object(details.get("commandLine")).get("original") or details.get("command"):
        return {"command": command}
    if given := details.get("rawInput") or as_object(shown.get("resultDetails")).get("input"):
        return given
    message = shown.get("invocationMessage")
    if uris := as_object(as_object(message).get("uris")):
        return {"paths": [*filter(None, map(path_of, uris.values()))]}
    return as_text(details.get("prompt")) or markdown(message)


def _shown_output(shown: JsonObject, details: JsonObject) -> str:
    listed = map(as_object, as_list(as_object(shown.get("resultDetails")).get("output")))
    return (
        as_text(as_object(details.get("terminalCommandOutput")).get("text"))
        or as_text(details.get("result"))
        or joined(markdown(x) if x.get("isText") else placeholder(x.get("mimeType")) for x in listed)
    )


def _output(result: JsonObject) -> str:
    parts = map(as_object, as_list(result.get("content")))
    return joined(placeholder(x["mimeType"]) if "mimeType" in x else _text(x.get("value")) for x in parts)


def _text(value: Any) -> str:
    """A result is text, or the tree of the prompt that it became."""
    if isinstance(value, str):
        return value
    pieces, nodes = list[str](), [as_object(as_object(value).get("node"))]
    while nodes:
        node = nodes.pop()
        if text := as_text(node.get("text")):
            starts_line = node.get("lineBreakBefore") and pieces and not pieces[-1].endswith("\n")
            pieces.append(f"\n{text}" if starts_line else text)
        nodes += map(as_object, reversed(as_list(node.get("children"))))
    return "".join(pieces)
