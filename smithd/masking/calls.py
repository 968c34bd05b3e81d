"""What a tool's call shows of secrets, by its command, its paths or its other arguments."""

import functools
import re
from typing import Any

from smithd.masking.files import Shown, searched_file, secret_file, together
from smithd.masking.sources import reveals_secrets

_PATH_FIELD = re.compile(
    r"(?:(?:absolute|relative|target|file)_?)?(?:paths?|files?|filename)|uri|glob|include(?:_?pattern)?", re.I
)
# Tools of MCP servers and frameworks have no action, so the verb in their name must tell.
_VERBS = {
    "edit": re.compile(r"edit|write(?!r)|patch|replace"),
    "search": re.compile(r"grep|search|(?<![a-z])rg\Z"),
    "read": re.compile(r"(?<!th)(?<!sp)read|(?<![a-z])(?:cat|view|open|head|tail)|get.?file(?!.?info)"),
}
_LISTS_FILES = ("files_with_matches", "count")


def shown_by_call(
    name: str | None, action: str | None, command: str | None, paths: list[str] | None, parts: Any
) -> Shown:
    """Give the answer to `Masker.withheld` with the call's output. It is false for most calls."""
    if command:
        return reveals_secrets(command, None)
    verb = action if action in ("read", "edit") else verb_of(name)
    if not verb:
        return Shown.NOTHING
    arguments = _arguments(parts)
    paths = paths or _paths(arguments)
    if verb == "read":
        return reveals_secrets(None, paths)
    if verb == "edit":
        # It may repeat some of the file's lines among its own words.
        shown = together([*map(secret_file, paths)])
        return shown and (shown & Shown.ANY) | Shown.MIXED
    if arguments.get("output_mode") in _LISTS_FILES:
        return Shown.NOTHING
    # A folder and a glob narrow one search, so either one decides.
    return next(filter(None, map(searched_file, paths)), Shown.NOTHING)


@functools.lru_cache(maxsize=1024)
def verb_of(name: str | None) -> str | None:
    """Whether a tool of this name reads, edits or searches files."""
    tool = (name or "").rpartition("__")[2].lower()
    return next((verb for verb, words in _VERBS.items() if words.search(tool)), None)


def _arguments(parts: Any) -> dict[str, Any]:
    first = parts[0] if isinstance(parts, list) and parts else None
    arguments = first.get("input") if isinstance(first, dict) else None
    return arguments if isinstance(arguments, dict) else {}


def _paths(arguments: dict[str, Any]) -> list[str]:
    named = [value for field, value in arguments.items() if _PATH_FIELD.fullmatch(field)]
    items = [item for value in named for item in (value if isinstance(value, list) else [value])]
    return [item for item in items if isinstance(item, str)]
