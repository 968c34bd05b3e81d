"""A conversation as a pi session. pi knows no model of this name, and so takes the user's own."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from smithd.formats import Called, Conversation, Step, Written
from smithd.model import JsonObject

from ..common.places import moved

_NO_TOKENS = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}


def write(conversation: Conversation, environment: Mapping[str, str]) -> Written:
    id, now = conversation.id, conversation.now
    entries: list[JsonObject] = []
    for step in conversation.steps:
        time = {"timestamp": int(step.time.timestamp() * 1000)}
        entries += [{"type": "message", "timestamp": step.time, "message": x | time} for x in _messages(step)]
    if conversation.title:
        entries.append({"type": "session_info", "timestamp": now, "name": conversation.title})
    for number, entry in enumerate(entries):
        entry |= {"id": f"{number:08x}", "parentId": f"{number - 1:08x}" if number else None}
    header = {"type": "session", "version": 3, "id": id, "timestamp": now, "cwd": conversation.folder}
    name = f"{now:%Y-%m-%dT%H-%M-%S}-{now.microsecond // 1000:03}Z_{id}.jsonl"
    path = _folder(conversation.folder, environment) / name
    return Written(
        session=id,
        data=msgspec.json.Encoder().encode_lines([header, *entries]),
        # By its file, since a setting can move the folder in which pi looks up an id.
        arguments=["--session", str(path)],
        path=path,
    )


def _folder(project: str, environment: Mapping[str, str]) -> Path:
    if environment.get("PI_CODING_AGENT_SESSION_DIR"):
        return moved(environment, "PI_CODING_AGENT_SESSION_DIR", "").absolute()
    slug = re.sub(r"[/\\:]", "-", project.removeprefix("/"))
    return moved(environment, "PI_CODING_AGENT_DIR", ".pi/agent").absolute() / "sessions" / f"--{slug}--"


def _messages(step: Step) -> Iterator[JsonObject]:
    if isinstance(step, Called):
        name, given = ("bash", {"command": step.command}) if step.command else (step.name, step.arguments)
        yield _reply({"type": "toolCall", "id": step.id, "name": name, "arguments": given}, "toolUse")
        ending = f"\n\nCommand exited with code {step.exit_code}" if step.failed and step.exit_code else ""
        yield {
            "role": "toolResult",
            "toolCallId": step.id,
            "toolName": name,
            "content": [{"type": "text", "text": step.output.removesuffix(ending) + ending}],
            "isError": step.failed,
        }
    elif step.role == "user":
        yield {"role": "user", "content": [{"type": "text", "text": step.text}]}
    else:
        yield _reply({"type": "text", "text": step.text}, "stop")


def _reply(block: JsonObject, stop_reason: str) -> JsonObject:
    return {
        "role": "assistant",
        "content": [block],
        "api": "unknown",
        "provider": "smith",
        "model": "unknown",
        "usage": _NO_TOKENS | {"totalTokens": 0, "cost": _NO_TOKENS | {"total": 0}},
        "stopReason": stop_reason,
    }
