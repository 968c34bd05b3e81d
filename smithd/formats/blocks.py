"""The text in a message's content, which is a string, one block or a list of blocks."""

import json
from collections.abc import Iterable
from typing import Any

IMAGE = "[image]"
AUDIO = "[audio]"
DOCUMENT = "[document]"

_PLACEHOLDERS = {
    "image": IMAGE,
    "image_url": IMAGE,
    "input_image": IMAGE,
    "document": DOCUMENT,
    "input_file": DOCUMENT,
    "audio": AUDIO,
    "input_audio": AUDIO,
}


def placeholder(mime_type: Any) -> str:
    """The placeholder in the text for a file."""
    return IMAGE if str(mime_type).startswith("image/") else DOCUMENT


def block_text(block: Any) -> str:
    """One block's text, a placeholder for media, or nothing."""
    if isinstance(block, str):
        return block
    if not isinstance(block, dict):
        return ""
    text = block.get("text") or block.get("refusal")
    if isinstance(text, str) and text:
        return text
    kind = block.get("type")
    if kind == "file" and isinstance(block.get("file"), dict):
        return DOCUMENT
    if kind == "tool_reference":
        return block_text(block.get("tool_name"))
    return _PLACEHOLDERS.get(kind, "") if isinstance(kind, str) else ""


def block_texts(content: Any) -> list[str]:
    """The text of each block, for formats that mix injected blocks with the person's."""
    return [block_text(block) for block in content] if isinstance(content, list) else [block_text(content)]


def joined(texts: Iterable[str | None]) -> str:
    return "\n".join([text for text in texts if text and not text.isspace()])


def content_text(content: Any) -> str:
    return content if isinstance(content, str) else joined(block_texts(content))


def text_of(content: str | list[Any] | dict[str, Any]) -> str:
    """Of content that a program gave. What is no known block is kept as JSON."""
    if isinstance(content, str):
        return content
    blocks = content if isinstance(content, list) else [content]
    return joined(block_text(x) or json.dumps(without_media(x), ensure_ascii=False) for x in blocks)


def without_media(value: Any) -> Any:
    """The same JSON value, with a placeholder for each image or other encoded file in it."""
    if isinstance(value, str):
        if value.startswith("data:") and ";base64," in value[:100]:
            return placeholder(value[:100].removeprefix("data:"))
        return value
    if isinstance(value, dict):
        kind = value.get("type")
        if isinstance(kind, str) and kind in _PLACEHOLDERS and ("source" in value or "data" in value):
            return _PLACEHOLDERS[kind]
        return {key: without_media(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_media(item) for item in value]
    return value


def inside(text: str, tag: str) -> str | None:
    """What stands between the first `<tag>` and the last `</tag>`."""
    _, opened, rest = text.partition(f"<{tag}>")
    inner, closed, _ = rest.rpartition(f"</{tag}>")
    return inner if opened and closed else None


def without_elements(text: str, tags: tuple[str, ...]) -> str:
    """Text without the named elements at its start and end, where agents inject them.

    One in the middle stays: there the person, or a file, is talking about the tag.
    """
    while "</" in text:
        bare = text.strip()
        for tag in tags:
            opening, closing = f"<{tag}>", f"</{tag}>"
            if bare.startswith(opening) and closing in bare:
                text = bare.partition(closing)[2].lstrip("\n")
                break
            if bare.endswith(closing) and opening in bare:
                text = text.rpartition(opening)[0].rstrip()
                break
        else:
            break
    return text
