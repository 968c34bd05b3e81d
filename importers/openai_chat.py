"""OpenAI's Chat and Responses APIs: lists of messages or items, requests, and responses."""

from smithd.formats import Format, Source
from smithd.model import JsonObject

from .common import chats
from .common.fields import as_list, as_object
from .common.requests import as_conversation
from .common.responses import is_response

_MESSAGE_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id", "function_call", "refusal"}


def api_messages(source: Source, record: JsonObject) -> list[JsonObject]:
    """The messages of a request or of a bare list. Messages on lines are a log, which `jsonl` follows."""
    if source.layout == "document" and record.keys() <= _MESSAGE_KEYS:
        listed = [record]
    else:
        listed = as_list(as_conversation(record).get("messages"))
    return [message for message in listed if "role" in as_object(message)]


def detect(source: Source) -> bool:
    return any(
        ("choices" in record and chats.has_turns(record))
        or is_response(record)
        or any("content" in message for message in api_messages(source, record))
        for record in source.head
    )


FORMAT = Format(
    name="openai-chat",
    title="OpenAI chat",
    detect=detect,
    version=3,
    read=chats.read,
    remembers=True,
    looseness=30,
    forks_repeat=True,
)
