"""A conversation as a Codex rollout. It has no `turn_context`, whose sandbox would outrank the user's."""

from collections.abc import Iterator, Mapping

import msgspec

from smithd.formats import Called, Conversation, Step, Written
from smithd.model import JsonObject

from ..common.places import moved


def write(conversation: Conversation, environment: Mapping[str, str]) -> Written:
    id, now = conversation.id, conversation.now
    meta = {
        "id": id,
        "timestamp": now,
        "cwd": conversation.folder,
        "originator": "smith",
        "cli_version": "0.0.0",
    }
    lines = [{"timestamp": conversation.steps[0].time, "type": "session_meta", "payload": meta}]
    for step in conversation.steps:
        lines += [{"timestamp": step.time, "type": kind, "payload": item} for kind, item in _items(step)]
    name = f"{now.astimezone():%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{id}.jsonl"
    return Written(
        session=id,
        data=msgspec.json.Encoder().encode_lines(lines),
        arguments=["resume", id],
        path=moved(environment, "CODEX_HOME", ".codex") / "sessions" / name,
    )


def _items(step: Step) -> Iterator[tuple[str, JsonObject]]:
    """The model sees the items, and the person the events."""
    if isinstance(step, Called):
        name, given = ("exec_command", {"cmd": step.command}) if step.command else (step.name, step.arguments)
        call = {"name": name, "call_id": step.id, "arguments": msgspec.json.encode(given).decode()}
        output = step.output
        if step.failed or step.exit_code is not None:
            output = f"Process exited with code {step.exit_code or int(step.failed)}\nOutput:\n{output}"
        yield "response_item", {"type": "function_call", **call}
        yield "response_item", {"type": "function_call_output", "call_id": step.id, "output": output}
        return
    kind, event = ("input_text", "user_message") if step.role == "user" else ("output_text", "agent_message")
    content = [{"type": kind, "text": step.text}]
    yield "response_item", {"type": "message", "role": step.role, "content": content}
    yield "event_msg", {"type": event, "message": step.text}
