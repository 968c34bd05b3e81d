"""The items of a session's history as traces."""

import re
from collections import Counter
from typing import Any

from smithd.formats import NewTrace, Source
from smithd.formats.blocks import IMAGE, block_text, content_text, joined
from smithd.model import Action, JsonObject, Stopped

from ..common.fields import as_list, as_object, as_text, digest, one_or_many
from ..common.tools import parsed_arguments
from ..common.turns import Turn

_ACTIONS: dict[str, Action] = {
    "run_terminal_command": "run",
    "create_new_file": "edit",
    "edit_existing_file": "edit",
    "single_find_and_replace": "edit",
    "search_and_replace_in_file": "edit",
    "read_file_range": "read",
    "read_currently_open_file": "read",
    "search_web": "fetch",
    "fetch_url_content": "fetch",
    "Checklist": "plan",
}
# The CLI writes the first in the output, and the editor the second as its status.
_EXIT_CODE = re.compile(r"(?:Error executing tool \w+: Error \(|Command failed with )exit code (-?\d{1,10})")
_DENIED = ("Permission denied by user", "Command blocked by security policy")


def turns_of(source: Source, session: JsonObject) -> list[tuple[Turn, JsonObject]]:
    """Each item's traces and its `usage`. Items have no ids, so one is made of the words, and numbered."""
    turns, id, said = [], "", Counter[str]()
    calls: dict[str | None, NewTrace] = {}
    for item in as_list(session.get("history")):
        item = as_object(item)
        message = as_object(item.get("message"))
        role, usage = message.get("role"), as_object(message.get("usage"))
        text = joined(map(_part_text, one_or_many(message.get("content"))))
        asked = [as_object(call) for call in as_list(message.get("toolCalls"))]
        if role not in ("system", "tool"):
            said[key := digest(f"{role} {text} {[call.get('id') for call in asked]}")] += 1
            id = f"{key}.{said[key]}"
        model = as_text(usage.get("model")) or as_text(session.get("chatModelTitle"))
        turn, summary = Turn(session["sessionId"], id, None, model), item.get("conversationSummary")
        if role == "user":
            names = (as_text(as_object(each).get("name")) for each in as_list(item.get("contextItems")))
            turn.prompt(joined([text, *(f"[file: {name}]" for name in names if name and name not in text)]))
        elif role == "thinking":
            turn.say("assistant", text, "thinking")
        elif role == "assistant":
            turn.say("assistant", as_object(item.get("reasoning")).get("text"), "thinking")
            turn.say("assistant", text if text != summary else None)
            calls = _calls(turn, item, asked)
        elif role == "tool":
            if call := calls.pop(as_text(message.get("toolCallId")), None):
                turn.result(call, text)
        elif role != "system":
            source.unknown(role)
        turn.say("system", summary, "summary")
        turns.append((turn, usage))
    return turns


def _part_text(part: Any) -> str:
    return IMAGE if as_object(part).get("type") == "imageUrl" else block_text(part)


def _calls(turn: Turn, item: JsonObject, asked: list[JsonObject]) -> dict[str | None, NewTrace]:
    """Add the calls with their results. Return those whose output is left to a `tool` message."""
    states = [
        as_object(x) for x in one_or_many(item.get("toolCallStates") or item.get("toolCallState") or [])
    ]
    waiting = {}
    for request in asked or [as_object(state.get("toolCall")) for state in states]:
        function = as_object(request.get("function"))
        name, arguments = as_text(function.get("name")), parsed_arguments(function.get("arguments"))
        if "filepath" in as_object(arguments):
            arguments = {"path" if key == "filepath" else key: value for key, value in arguments.items()}
        action = _ACTIONS.get((name or "").removeprefix("builtin_"))
        call = turn.call(name, as_text(request.get("id")), arguments, action)
        state = next((each for each in states if each.get("toolCallId") == call.call_id), {})
        if state.get("output") or state.get("status") in ("errored", "canceled"):
            _result(turn, call, state)
        else:
            waiting[call.call_id] = call
    return waiting


def _result(turn: Turn, call: NewTrace, state: JsonObject) -> None:
    status, output = state.get("status"), [as_object(each) for each in as_list(state.get("output"))]
    text = joined(content_text(each.get("content")) for each in output)
    notes = [text if status == "errored" else "", *(as_text(each.get("status")) or "" for each in output)]
    code = next((int(found[1]) for note in notes if (found := _EXIT_CODE.match(note))), None)
    stopped: Stopped | None = None
    if status == "canceled":
        stopped = "refused" if text.startswith(_DENIED) else "interrupted"
    failed = bool(code) or status == "errored" if status in ("done", "errored") else None
    turn.result(call, text, failed=failed, exit_code=code, stopped=stopped)
