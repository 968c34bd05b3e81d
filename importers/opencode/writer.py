"""A conversation as a file for `opencode import`.

Each prompt must name a model and an agent. With the agent's name empty, its screen takes the user's own.
"""

import secrets
from collections.abc import Mapping

import msgspec

from smithd.formats import Called, Conversation, Step, Written
from smithd.model import JsonObject

_NO_MODEL = {"providerID": "smith", "modelID": "unknown"}
_NO_TOKENS = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}


def write(conversation: Conversation, environment: Mapping[str, str]) -> Written:
    folder, now = conversation.folder, int(conversation.now.timestamp() * 1000)
    session = _id("ses", ~(now << 12))
    messages, prompt, time = [], "", 0
    for place, step in enumerate(conversation.steps, (now << 12) - len(conversation.steps)):
        # It sorts messages by time, and a clock may have been set back.
        id, time = _id("msg", place), max(time, int(step.time.timestamp() * 1000))
        if isinstance(step, Called) or step.role == "assistant":
            info = _reply(step, prompt, folder, time)
        else:
            info, prompt = {"role": "user", "time": {"created": time}, "model": _NO_MODEL}, id
        part = {"id": _id("prt", place), "sessionID": session, "messageID": id, **_part(step, time)}
        messages.append({"info": {"id": id, "sessionID": session, "agent": "", **info}, "parts": [part]})
    info = {
        "id": session,
        "slug": conversation.id[:8],
        "projectID": "global",  # The import puts in the folder's own.
        "directory": folder,
        "title": conversation.title or f"New session - {conversation.now:%Y-%m-%dT%H:%M:%S}.000Z",
        "version": "0.0.0",
        "time": {"created": now, "updated": now},
    }
    return Written(
        session=session,
        data=msgspec.json.encode({"info": info, "messages": messages}),
        arguments=["--session", session],
        load=["import"],
    )


def _id(kind: str, place: int) -> str:
    """It sorts by ids too. They begin with 48 bits of a count that has 4,096 places a millisecond."""
    return f"{kind}_{place % 2**48:012x}{secrets.token_hex(7)}"


def _reply(step: Step, prompt: str, folder: str, time: int) -> JsonObject:
    return {
        "role": "assistant",
        "parentID": prompt,
        "time": {"created": time, "completed": time},
        **_NO_MODEL,
        "mode": "",
        "path": {"cwd": folder, "root": folder},
        "cost": 0,
        "tokens": _NO_TOKENS,
        "finish": "tool-calls" if isinstance(step, Called) else "stop",
    }


def _part(step: Step, time: int) -> JsonObject:
    if not isinstance(step, Called):
        return {"type": "text", "text": step.text}
    name, given = ("bash", {"command": step.command}) if step.command else (step.name, step.arguments)
    # Its screen takes a command's output from here.
    metadata: JsonObject = {"output": step.output} if step.command else {}
    metadata |= {} if step.exit_code is None else {"exit": step.exit_code}
    state: JsonObject = {"input": given, "metadata": metadata, "time": {"start": time, "end": time}}
    if step.failed:
        state |= {"status": "error", "error": step.output}
    else:
        state |= {"status": "completed", "output": step.output, "title": ""}
    return {"type": "tool", "tool": name, "callID": step.id, "state": state}
