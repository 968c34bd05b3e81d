"""pi: a JSONL file for each session, with a header and then a line for each message."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from smithd.formats import Format, NewSession, Record, Source, State, Usage
from smithd.formats.actions import action_of
from smithd.model import JsonObject, Session

from .common.blocks import block_text, content_text
from .common.fields import (
    BadRecord,
    as_count,
    as_flag,
    as_integer,
    as_object,
    as_text,
    digest,
    one_or_many,
    required_text,
)
from .common.logs import from_first_message, resume_command
from .common.times import parse_time
from .common.tools import OpenCalls
from .common.turns import Turn

_ID_IN_FILE_NAME = re.compile(r"_([^_/\\]+)\.jsonl$")
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,10})\s*$")
_ABORTED = ("Command aborted", "Operation aborted", "Skipped due to queued user message.")
# What `/skill:name` expands to, in front of the person's own words.
_SKILL = re.compile(r'<skill name="([^"]+)" location="[^"]*">\n.*?\n</skill>\s*', re.DOTALL)


def detect(source: Source) -> bool:
    return any(line.get("type") == "session" and "id" in line and "cwd" in line for line in source.head[:1])


def read(source: Source, state: State) -> Iterator[Record]:
    return from_first_message(source, state, lambda entry: _convert(entry, state, source.line))


def _convert(entry: JsonObject, state: State, line: int) -> Sequence[Record]:
    """The state holds the id of the `session`, and its open tool `calls`."""
    kind = entry.get("type")
    if kind == "session":
        return [_session(entry, state)]
    if kind not in ("message", "compaction", "branch_summary", "session_info"):
        return []
    if "session" not in state:
        raise BadRecord("no header with the session's id comes before it")
    if kind == "session_info":
        return [NewSession(id=state["session"], title=as_text(entry.get("name")))]

    # An entry's own id will not do: version 1 has none, and pi makes some up when it opens such a file.
    said = [entry.get("timestamp") or line, entry.get("message") or entry.get("summary")]
    trace_id = digest(msgspec.json.encode(said, order="sorted").decode())
    message = as_object(entry.get("message"))
    time = parse_time(entry.get("timestamp")) or parse_time(message.get("timestamp"))
    turn = Turn(state["session"], trace_id, time, as_text(message.get("model")))
    calls = OpenCalls(state.setdefault("calls", {}))
    role = required_text(message, "role") if kind == "message" else None
    if role is None:
        turn.say("system", entry.get("summary"), "summary")
        turn.spend(_usage(as_object(entry.get("usage"))))
    elif role == "user":
        text = content_text(message.get("content"))
        skill = _SKILL.match(text)
        turn.prompt(f"/skill:{skill[1]} {text[skill.end() :]}".rstrip() if skill else text)
    elif role == "assistant":
        _reply(turn, message, calls)
    elif role == "toolResult":
        _result(turn, message, calls)
    elif role == "bashExecution":
        turn.result(
            turn.own_command(required_text(message, "command")),
            content_text(message.get("output")),
            exit_code=as_integer(message.get("exitCode")),
            stopped="interrupted" if message.get("cancelled") is True else None,
        )
    return turn.traces


def _session(header: JsonObject, state: State) -> NewSession:
    """It gets no time from the header, which can be later than the first messages."""
    if not (id := as_text(header.get("id"))):
        raise BadRecord("the header's `id` is missing or not text")
    state["session"] = id
    origin = _ID_IN_FILE_NAME.search(as_text(header.get("parentSession") or header.get("branchedFrom")) or "")
    metadata = {"forked_from": origin[1]} if origin else None
    return NewSession(id=id, cwd=as_text(header.get("cwd")), metadata=metadata)


def _reply(turn: Turn, message: JsonObject, calls: OpenCalls) -> None:
    content = message.get("content")
    for block in one_or_many(content):
        fields = as_object(block)
        kind = fields.get("type")
        if kind == "toolCall":
            calls.add(
                turn.call(as_text(fields.get("name")), as_text(fields.get("id")), fields.get("arguments"))
            )
        elif kind == "thinking":
            turn.say("assistant", fields.get("thinking"), "thinking")
        else:
            turn.say("assistant", block_text(block))
    if message.get("stopReason") == "aborted":
        turn.interruption(as_text(message.get("errorMessage")))
    elif message.get("stopReason") == "error":
        turn.failure(as_text(message.get("errorMessage")))
    turn.spend(_usage(as_object(message.get("usage"))))


def _usage(usage: JsonObject) -> Usage:
    return Usage(*(as_count(usage.get(key)) for key in ("input", "output", "cacheRead", "cacheWrite")))


def _result(turn: Turn, message: JsonObject, calls: OpenCalls) -> None:
    text, failed = content_text(message.get("content")), as_flag(message.get("isError"))
    name = as_text(message.get("toolName"))
    exited = _EXIT_CODE.search(text[-100:]) if failed else None
    result = calls.result(
        turn.session,
        turn.id,
        turn.time,
        as_text(message.get("toolCallId")),
        text,
        failed=failed,
        exit_code=int(exited[1]) if exited else None,
        stopped="interrupted" if failed and text.rstrip().endswith(_ABORTED) else None,
    )
    if result.name is None:
        result.name, result.action = name, action_of(name)
    turn.traces.append(result)


def locations(environment: Mapping[str, str]) -> list[Path]:
    home = environment["HOME"]
    folders = [os.path.join(environment.get("PI_CODING_AGENT_DIR") or "~/.pi/agent", "sessions")]
    if moved := environment.get("PI_CODING_AGENT_SESSION_DIR"):
        folders.append(moved)
    return [Path(home, folder[2:]) if folder.startswith("~/") else Path(folder) for folder in folders]


def resume(session: Session) -> list[str] | None:
    """By its file where that is still there, since pi looks an id up only in its usual folders."""
    log = session.log or ""
    if os.path.isabs(log) and log.endswith(".jsonl") and os.path.isfile(log):
        return ["pi", "--session", log]
    return resume_command(session, "pi", "--session")


FORMAT = Format(
    name="pi",
    title="pi",
    detect=detect,
    read=read,
    locations=locations,
    variables=("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
    resume=resume,
    appends=True,
    forks_repeat=True,
)
