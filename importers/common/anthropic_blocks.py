"""Messages whose content is in Anthropic's blocks, as many agents log it whatever their model."""

from collections.abc import Callable
from typing import Any

from smithd.formats import Source
from smithd.formats.blocks import block_text
from smithd.model import JsonObject

from .fields import as_object, one_or_many
from .turns import Turn

_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_KNOWN = (*_THOUGHTS, "text", "image", "document", "file", "tool_use", "tool_result")


def blocks_of(source: Source, content: Any) -> list[JsonObject]:
    """A message's blocks. A bare string is one of text, and one of an unknown type is counted."""
    blocks = [
        {"type": "text", "text": each} if isinstance(each, str) else as_object(each)
        for each in one_or_many(content or [])
    ]
    for block in blocks:
        if block.get("type") not in _KNOWN:
            source.unknown(block.get("type"))
    return blocks


def add_reply(turn: Turn, blocks: list[JsonObject], add_call: Callable[[JsonObject], object]) -> None:
    """Add the model's thoughts and words. Each `tool_use` goes to `add_call`, as tools differ by agent."""
    for block in blocks:
        if block.get("type") == "tool_use":
            add_call(block)
        elif block.get("type") in _THOUGHTS:
            turn.say("assistant", block.get("thinking") or block.get("text"), "thinking")
        else:
            turn.say("assistant", block_text(block))
