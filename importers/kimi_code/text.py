"""Telling the person's words and the tools' outcomes from what Kimi Code puts around them."""

import re
from typing import Any

from smithd.formats.blocks import DOCUMENT, block_text, joined
from smithd.model import JsonObject, Stopped

from ..common.fields import as_list, as_object, as_text, one_or_many

_GIT_CONTEXT = re.compile(r"<git-context(?: [^>]*/>|>.*?</git-context>)\s*", re.DOTALL)
_EXIT_CODE = re.compile(r"Command failed with exit code: (-?\d{1,10})\.\s*\Z")
_REFUSAL = re.compile(r'Tool "[^"]*" was (?:not run because|denied)')
_MEDIA = {"audio_url": "[audio]", "video_url": "[video]"}


def text_of(content: Any) -> str:
    return joined(
        block_text(part) or _MEDIA.get(str(as_object(part).get("type"))) for part in one_or_many(content)
    )


def typed_text(content: Any, origin: JsonObject) -> str | None:
    """What the person typed, or None if the message is not theirs."""
    kind, parts = origin.get("kind", "user"), one_or_many(content)
    files = [f"{DOCUMENT} {as_object(file).get('name') or ''}" for file in as_list(origin.get("attachments"))]
    if kind == "user":  # The instructions of the skills that it names come first.
        return joined([text_of(parts[len(as_list(origin.get("skillActivations"))) :]), *files])
    if origin.get("trigger") != "user-slash":
        return None
    if kind == "skill_activation":
        command = f"/skill:{origin.get('skillName')} {as_text(origin.get('skillArgs')) or ''}"
    else:
        command = f"/{origin.get('pluginId')}:{origin.get('commandName')} {origin.get('commandArgs') or ''}"
    return joined([command.rstrip(), text_of(parts[1:]), *files])


def task_text(text: str) -> str:
    """What a subagent was asked."""
    return text[found.end() :] if (found := _GIT_CONTEXT.match(text)) else text


def exit_code_in(error: str) -> int | None:
    found = _EXIT_CODE.search(error[-100:])
    return int(found[1]) if found else None


def stop_in(error: str) -> Stopped | None:
    if _REFUSAL.match(error):
        return "refused"
    return "interrupted" if error.rstrip().endswith("Interrupted by user") else None
