"""A conversation as a Claude Code log. It has only messages, so Claude Code brings its own settings."""

import re
import uuid
from collections.abc import Iterator, Mapping

import msgspec

from smithd.formats import Called, Conversation, Step, Written
from smithd.model import JsonObject

from ..common.places import moved

# Claude Code cuts a longer name, and looks for an id in the other folders too.
_MAX_SLUG = 200


def write(conversation: Conversation, environment: Mapping[str, str]) -> Written:
    lines: list[JsonObject] = []
    for step in conversation.steps:
        for message in _messages(step):
            lines.append(
                {
                    "parentUuid": lines[-1]["uuid"] if lines else None,
                    "isSidechain": False,
                    "type": message["role"],
                    "message": message,
                    "uuid": str(uuid.uuid4()),
                    "timestamp": step.time,
                    "cwd": conversation.folder,
                    "sessionId": conversation.id,
                }
            )
    if conversation.title:
        lines.append({"type": "ai-title", "aiTitle": conversation.title, "sessionId": conversation.id})
    slug = re.sub("[^a-zA-Z0-9]", "-", conversation.folder)[:_MAX_SLUG]
    return Written(
        session=conversation.id,
        data=msgspec.json.Encoder().encode_lines(lines),
        arguments=["--resume", conversation.id],
        path=moved(environment, "CLAUDE_CONFIG_DIR", ".claude")
        / "projects"
        / slug
        / f"{conversation.id}.jsonl",
    )


def _messages(step: Step) -> Iterator[JsonObject]:
    if isinstance(step, Called):
        name, given = ("Bash", {"command": step.command}) if step.command else (step.name, step.arguments)
        yield _reply({"type": "tool_use", "id": step.id, "name": name, "input": given}, "tool_use")
        output = (
            f"Exit code {step.exit_code}\n{step.output}" if step.failed and step.exit_code else step.output
        )
        result = {"type": "tool_result", "tool_use_id": step.id, "content": output, "is_error": step.failed}
        yield {"role": "user", "content": [result]}
    elif step.role == "user":
        yield {"role": "user", "content": step.text}
    else:
        yield _reply({"type": "text", "text": step.text}, "end_turn")


def _reply(block: JsonObject, stop_reason: str) -> JsonObject:
    """Earlier versions need all of these fields. An unknown model leaves the choice to the user."""
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": "unknown",
        "content": [block],
        "stop_reason": stop_reason,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }
