"""A conversation as a Gemini CLI chat. The program joins messages of one role, and signs the calls."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path

import msgspec

from smithd.errors import UnavailableError
from smithd.formats import Called, Conversation, Said, Step, Written
from smithd.model import JsonObject

from .projects import chats_of, project_hash
from .reader import INTERRUPTED

# The program takes a prompt that begins so for its own, and does not send it.
_UNSENT = ("/", "?", "<session_context>", "<hook_context>")


def write(conversation: Conversation, environment: Mapping[str, str]) -> Written:
    id, now, steps = conversation.id, conversation.now, conversation.steps
    root = os.path.realpath(conversation.folder)
    # It deletes chats by the age of `lastUpdated`.
    header = {"sessionId": id, "projectHash": project_hash(root), "startTime": now, "lastUpdated": now}
    lines = [header | ({"summary": conversation.title} if conversation.title else {})]
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        lines.append(_message(step))
        # A prompt must not join a tool's result. The program parts them by the same words.
        if isinstance(step, Called) and (not following or _is_prompt(following)):
            lines.append(_message(Said("assistant", INTERRUPTED, step.time)))
    try:
        chats = chats_of(root, Path(environment.get("GEMINI_CLI_HOME") or environment["HOME"], ".gemini"))
    except OSError as error:
        raise UnavailableError(f"cannot read {error.filename}: {error.strerror}") from error
    return Written(
        session=id,
        data=msgspec.json.Encoder().encode_lines(lines),
        arguments=["--resume", id],
        path=chats / f"session-{now:%Y-%m-%dT%H-%M}-{id[:8]}.jsonl",
    )


def _is_prompt(step: Step) -> bool:
    return isinstance(step, Said) and step.role == "user"


def _message(step: Step) -> JsonObject:
    message = {"id": str(uuid.uuid4()), "timestamp": step.time}
    if isinstance(step, Called):
        return message | {"type": "gemini", "content": "", "toolCalls": [_call(step)]}
    if step.role == "assistant":
        return message | {"type": "gemini", "content": step.text}
    if step.text.startswith(_UNSENT):
        sent = [{"text": f"[The user wrote:]\n{step.text}"}]
        return message | {"type": "user", "content": sent, "displayContent": [{"text": step.text}]}
    return message | {"type": "user", "content": [{"text": step.text}]}


def _call(step: Called) -> JsonObject:
    name, given = (
        ("run_shell_command", {"command": step.command}) if step.command else (step.name, step.arguments)
    )
    output = f"{step.output}\nExit Code: {step.exit_code}" if step.failed and step.exit_code else step.output
    response = {"id": step.id, "name": name, "response": {"error" if step.failed else "output": output}}
    return {
        "id": step.id,
        "name": name,
        "args": given,
        "result": [{"functionResponse": response}],
        "status": "error" if step.failed else "success",
        "timestamp": step.time,
    }
