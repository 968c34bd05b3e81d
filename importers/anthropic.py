"""Anthropic's messages. They differ from OpenAI's in their blocks, and in a `system` outside the list."""

from smithd.formats import Format, Source
from smithd.model import JsonObject

from .common import chats
from .common.fields import as_list, as_object
from .common.requests import as_conversation
from .openai_chat import api_messages

_OWN_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document")


def detect(source: Source) -> bool:
    return any(_is_anthropic(source, record) for record in source.head)


def _is_anthropic(source: Source, record: JsonObject) -> bool:
    if record.get("type") == "message" and "stop_reason" in record:
        return chats.has_turns(record)
    messages = api_messages(source, record)
    request = as_conversation(record)
    # The `instructions` of OpenAI's Responses API have become a `system` too.
    has_system = "system" in record or "system" in as_object(record.get("request"))
    if messages and (has_system or str(request.get("model")).startswith("claude")):
        return True
    blocks = (block for message in messages for block in as_list(message.get("content")))
    return any(as_object(block).get("type") in _OWN_BLOCKS for block in blocks)


FORMAT = Format(
    name="anthropic",
    title="Anthropic messages",
    detect=detect,
    version=3,
    read=chats.read,
    remembers=True,
    looseness=20,
    forks_repeat=True,
)
