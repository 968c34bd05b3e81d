"""OpenCode's sessions and messages as records. Its database, files and export hold the same objects."""

import re
from collections.abc import Iterable
from typing import Any

from smithd.formats import NewSession, NewTrace, Source, Usage
from smithd.formats.blocks import content_text, joined
from smithd.model import JsonObject, Stopped

from ..common.fields import BadRecord, as_count, as_integer, as_list, as_object, as_text
from ..common.times import parse_time
from ..common.turns import Turn
from ..common.uploads import upload

# A message's own fields, and its parts.
Message = tuple[JsonObject, list[JsonObject]]

_DEFAULT_TITLE = re.compile(r"(?:New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z(?: \(fork #\d+\))?")
# `opencode run` puts an argument that has spaces in quotes, and escapes the quotes in it.
_QUOTED = re.compile(r'"((?:\\"|[^"])*+)"\s*')
_OWN_COMMAND = "The following tool was executed by the user"
_REFUSALS = ("The user rejected permission", "The user dismissed", "The user has specified a rule")
_ABORTS = ("Tool execution aborted", "Tool execution interrupted")
_PARTS = ("text", "reasoning", "tool", "file", "subtask")
_EMPTY_PARTS = ("agent", "compaction", "patch", "retry", "snapshot", "step-finish", "step-start")
_EMPTY_MESSAGES = ("agent-switched", "model-switched", "synthetic", "system")


def session_of(info: JsonObject, grandparent: str | None = None) -> NewSession:
    if not (id := as_text(info.get("id"))):
        raise BadRecord("a session's `id` is missing or not text")
    parent, title = as_text(info.get("parentID")), as_text(info.get("title"))
    return NewSession(
        id=f"{parent}/{id}" if parent else id,
        parent=f"{grandparent}/{parent}" if grandparent else parent,
        agent=as_text(info.get("agent")) if parent else None,
        title=None if _DEFAULT_TITLE.fullmatch(title or "") else title,
        cwd=as_text(info.get("directory")) or as_text(as_object(info.get("location")).get("directory")),
        created_at=parse_time(as_object(info.get("time")).get("created")),
    )


def traces_of(
    source: Source, session: NewSession, messages: Iterable[Message], revert: JsonObject
) -> list[NewTrace]:
    """`revert` names the message, or the part of one, from which on the person has undone the session."""
    found: list[NewTrace] = []
    own_command = overflowed = False
    prompt = undone_from = None
    for info, parts in messages:
        try:
            traces = _traces(source, session, info, parts, own_command)
        except (BadRecord, RecursionError) as error:
            source.skip(f"a message of the session {session.id}: {error}")
            continue
        # The person's own command is logged as a reply to this notice.
        own_command = any(part.get("synthetic") and part.get("text") == _OWN_COMMAND for part in parts)
        if info["role"] == "user":
            text = next((_typed(part) for part in parts if part.get("type") == "text"), None)
            if overflowed and text == prompt:  # OpenCode sends the prompt that did not fit once more.
                traces = []
            prompt, overflowed = text or prompt, any(part.get("overflow") is True for part in parts)
        if info["id"] == revert.get("messageID"):
            ids = [part.get("id") for part in parts]
            kept = ids[: ids.index(revert["partID"])] if revert.get("partID", "") in ids else []
            undone_from = len(found) + sum(str(trace.id).partition(":")[0] in kept for trace in traces)
        found += traces
    for trace in found[undone_from:] if undone_from is not None else ():
        trace.metadata = (trace.metadata or {}) | {"other_branch": True}
    return found


def from_next_schema(message: JsonObject) -> Message:
    """A message of the newer kind, which holds its content itself, in the shape of the older."""
    kind = message.get("type")
    info = {**message, "role": kind}
    if kind == "user":
        files = [{**as_object(file), "type": "file"} for file in as_list(message.get("files"))]
        return info, [{"type": "text", "text": message.get("text")}, *files]
    if kind == "compaction":
        summary = {"type": "text", "text": message.get("summary")}
        return {**info, "role": "assistant", "summary": True}, [summary]
    # These parts' ids are the model provider's, and not unique.
    parts = [as_object(part) for part in as_list(message.get("content"))]
    return info, [{**part, "id": None, "callID": part.get("id"), "tool": part.get("name")} for part in parts]


def _traces(
    source: Source, session: NewSession, info: JsonObject, parts: list[JsonObject], own_command: bool
) -> list[NewTrace]:
    id, role = as_text(info.get("id")), as_text(info.get("role"))
    if not id or not role:
        raise BadRecord("its `id` or `role` is missing or not text")
    chosen = as_object(info.get("model"))
    model = as_text(info.get("modelID") or chosen.get("modelID") or chosen.get("id"))
    turn = Turn(session.id or "", id, parse_time(as_object(info.get("time")).get("created")), model)
    for part in parts:
        if part.get("type") not in (*_PARTS, *_EMPTY_PARTS):
            source.unknown(part.get("type"))
    if role == "user":
        words = joined(_typed(part) for part in parts if part.get("type") != "file")
        turn.prompt(
            joined([words, *(_file(part, words) for part in parts if part.get("type") == "file")]),
            to_subagent=session.parent is not None,
        )
    elif role == "assistant":
        _reply(turn, info, parts, own_command)
    elif role == "shell" and (command := as_text(info.get("command"))):
        call, output = turn.own_command(command), info.get("output")
        if as_object(info.get("time")).get("completed"):
            text = content_text(as_object(output).get("output", output))
            turn.result(call, text, exit_code=as_integer(info.get("exit")))
    elif role not in _EMPTY_MESSAGES:
        source.unknown(role)
    return turn.traces


def _file(part: JsonObject, prompt: str = "") -> str | None:
    mime, name = str(part.get("mime")), as_text(part.get("filename") or part.get("name"))
    if name and name not in prompt:
        return upload(mime, name)
    # A text file or folder that the prompt names needs no placeholder.
    return upload(mime, None) if mime.startswith("image/") or mime == "application/pdf" else None


def _typed(part: JsonObject) -> str | None:
    """What the person put into this part of a prompt."""
    kind = part.get("type")
    if part.get("synthetic") is True:
        return None
    if kind == "subtask":
        return as_text(part.get("prompt"))
    text = as_text(part.get("text")) if kind == "text" else None
    quoted = _QUOTED.fullmatch(text or "")
    return quoted[1].replace('\\"', '"') if quoted and " " in quoted[1] else text


def _reply(turn: Turn, info: JsonObject, parts: list[JsonObject], own_command: bool) -> None:
    """Parts fill in any order while a reply streams, so each has an id of its own."""
    for number, part in enumerate(parts):
        times = as_object(as_object(part.get("state")).get("time") or part.get("time"))
        started = parse_time(times.get("start") or times.get("created")) or turn.time
        step = Turn(turn.session, as_text(part.get("id")) or f"{turn.id}:part{number}", started, turn.model)
        kind = part.get("type")
        if kind == "tool":
            _tool(step, part, times.get("end") or times.get("completed"), own_command)
        elif kind == "reasoning":
            step.say("assistant", part.get("text"), "thinking")
        elif kind == "text" and info.get("summary") is True:
            step.say("system", part.get("text"), "summary")
        elif kind == "text" and part.get("synthetic") is not True:
            step.say("assistant", part.get("text"))
        turn.traces += step.traces
        turn.time = step.time  # A part that has no time follows the one before it.
    if error := as_object(info.get("error")):
        if error.get("name") == "MessageAbortedError" or error.get("type") == "aborted":
            turn.interruption(_error_text(error))
        else:
            turn.failure(_error_text(error))
    if turn.traces or as_object(info.get("time")).get("completed"):
        turn.spend(_usage(as_object(info.get("tokens"))))


def _tool(step: Turn, part: JsonObject, ended: Any, own_command: bool) -> None:
    state = as_object(part.get("state"))
    status = state.get("status")
    if status in ("pending", "streaming"):  # The model is still writing the arguments.
        return
    call = step.call(as_text(part.get("tool")), as_text(part.get("callID")), state.get("input"))
    if own_command:
        call.role, call.model = "user", None
    if status not in ("completed", "error"):
        return
    error = _error_text(state.get("error")) or ""
    text = joined([content_text(state.get("output") or state.get("content")), error])
    images = [_file(as_object(each)) for each in as_list(state.get("attachments"))]
    details = as_object(state.get("metadata") or state.get("structured"))
    exit_code = as_integer(details.get("exit", details.get("exitCode")))
    stopped: Stopped | None = None
    if error.removeprefix("Error: ").startswith(_REFUSALS):
        stopped = "refused"
    elif error.startswith(_ABORTS) or (exit_code is None and "\nUser aborted the command\n" in text[-100:]):
        stopped = "interrupted"
    # A command that fails is `completed` too, so only its exit code tells.
    failed = True if status == "error" else None if call.command else False
    step.time = parse_time(ended) or step.time
    step.result(call, joined([text, *images]), failed=failed, exit_code=exit_code, stopped=stopped)


def _error_text(error: Any) -> str | None:
    fields = as_object(error)
    message = as_object(fields.get("data")).get("message") or fields.get("message") or fields.get("name")
    return as_text(message or error)


def _usage(tokens: JsonObject) -> Usage:
    cache = as_object(tokens.get("cache"))
    counts = (tokens.get("input"), tokens.get("output"), cache.get("read"), cache.get("write"))
    usage = Usage(*map(as_count, counts))
    # Reasoning comes on top of the output, unless the total shows that it is part of it.
    if tokens.get("total") != sum(map(as_count, counts)):
        usage.output += as_count(tokens.get("reasoning"))
    return usage
