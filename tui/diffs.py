"""An edit's arguments as a diff."""

import difflib
from typing import Any

from rich.text import Text

from smithd.model import Trace

# What agents call the text before an edit, and after it.
_OLD = ("old_string", "old_str", "oldString", "old_text", "oldText")
_NEW = ("new_string", "new_str", "newString", "new_text", "newText", "content", "file_text", "new_source")
# Comparing takes quadratic time at worst.
_MAX_COMPARED_LINES = 500


def diff_of(call: Trace) -> str | None:
    """The diff of an edit, if its arguments have a known shape."""
    _, start, patch = call.content.partition("*** Begin Patch\n")
    if start:
        patch = patch.partition("*** End Patch")[0]
        # The heading names a lone file already.
        return patch.partition("\n")[2] if len(call.paths) == 1 else patch
    part = call.parts[0] if isinstance(call.parts, list) and call.parts else None
    arguments = part.get("input") if isinstance(part, dict) else None
    if not isinstance(arguments, dict):
        return None
    edits = arguments["edits"] if isinstance(arguments.get("edits"), list) else [arguments]
    hunks = [_hunk(_lines(edit, _OLD), _lines(edit, _NEW)) for edit in edits if isinstance(edit, dict)]
    return "\n@@\n".join(filter(None, hunks)) or None


def _lines(edit: dict[str, Any], names: tuple[str, ...]) -> list[str]:
    return next((edit[name].splitlines() for name in names if isinstance(edit.get(name), str)), [])


def _hunk(old: list[str], new: list[str]) -> str:
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        return "\n".join([*(f"-{line}" for line in old), *(f"+{line}" for line in new)])
    # The line numbers count from the edit's start, not the file's, so they would mislead.
    lines = list(difflib.unified_diff(old, new, lineterm="", n=_MAX_COMPARED_LINES))
    return "\n".join(lines[3:])


def coloured(diff: str) -> Text:
    styles = {"+": "green", "-": "red", "@": "dim", "*": "bold"}
    return Text("\n").join(Text(line, styles.get(line[:1], "")) for line in diff.split("\n"))
