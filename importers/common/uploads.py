"""The placeholder in a prompt for a file that came with it."""

from typing import Any

from smithd.formats.blocks import AUDIO, placeholder

from .fields import as_text


def upload(mime_type: Any, name: Any) -> str:
    """A placeholder, and the file's name if the log has one."""
    kind = AUDIO if str(mime_type).startswith("audio/") else placeholder(mime_type)
    return f"{kind} {name}" if as_text(name) else kind
