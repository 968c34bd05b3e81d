"""An edit's arguments as a diff. It loads little, since commands use it too."""

import difflib
import json
from contextlib import suppress
from typing import Any

# What agents call the text before an edit, and after it.
OLD = ("old_string", "old_str", "oldString", "old_text", "oldText", "old")
NEW = (
    "new_string",
    "new_str",
    "newString",
    "new_text",
    "newText",
    "new",
    "content",
    "file_text",
    "new_source",
)
PATHS = ("file_path", "path", "file")
# Comparing takes quadratic time at worst.
_MAX_COMPARED_LINES = 500


def arguments_of(content: str, parts: Any) -> dict[str, Any]:
    """A call's arguments by name."""
    for part in parts if isinstance(parts, list) else []:
        if isinstance(part, dict) and isinstance(given := part.get("input"), dict):
            return given
    if content.startswith("{"):
        with suppress(ValueError, RecursionError):  # Then they are plain text.
            return dict(json.loads(content))
    return {}


def diff_of(content: str, parts: Any, files: int, context: int | None = None) -> str | None:
    """The diff of an edit of so many files, if its arguments have a known shape."""
    _, start, patch = content.partition("*** Begin Patch\n")
    if start:
        patch = patch.partition("*** End Patch")[0]
        # The caller names a lone file.
        lines = patch.splitlines()[files == 1 and not patch.startswith("*** Delete") :]
    else:
        arguments = arguments_of(content, parts)
        edits = arguments["edits"] if isinstance(arguments.get("edits"), list) else [arguments]
        hunks = (compared(_lines(edit, OLD), _lines(edit, NEW)) for edit in edits if isinstance(edit, dict))
        lines = [line for hunk in hunks if hunk for line in ("@@", *hunk)]
    lines = lines if context is None else _near_changes(lines, context)
    return "\n".join(lines[lines[:1] == ["@@"] :]) or None


def quoted_edit(action: str | None, content: str, parts: Any, paths: list[str]) -> str | None:
    """A call's file and diff, if it is an edit of a known shape. Without `action`, the arguments tell."""
    given = {} if action else arguments_of(content, parts)
    if action != "edit" and not (paths := [str(given[name]) for name in PATHS if name in given][:1]):
        return None
    diff = diff_of(content, parts, len(paths))
    return f"{paths[0]}\n{diff}" if diff and len(paths) == 1 else diff


def _lines(edit: dict[str, Any], names: tuple[str, ...]) -> list[str]:
    return next((edit[name].splitlines() for name in names if isinstance(edit.get(name), str)), [])


def compared(old: list[str], new: list[str]) -> list[str]:
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        return [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    # The line numbers count from the edit's start, not the file's, so they would mislead.
    return list(difflib.unified_diff(old, new, lineterm="", n=_MAX_COMPARED_LINES))[3:]


def _near_changes(lines: list[str], context: int) -> list[str]:
    changed = [n for n, line in enumerate(lines) if line.startswith(("+", "-"))]
    near = {n + step for n in changed for step in range(-context, context + 1)}
    kept: list[str] = []
    for n, line in enumerate(lines):
        if line.startswith("***") or (n in near and not line.startswith("@@")):
            kept.append(line)
        elif kept and kept[-1] != "@@" and not kept[-1].startswith("***"):
            kept.append("@@")
    return kept[:-1] if kept[-1:] == ["@@"] else kept
