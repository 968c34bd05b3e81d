"""The stretches of a file before and after an edit, whichever tool made it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from smithd.turns.diffs import NEW, OLD, arguments_of
from smithd.turns.shell import steps

_FILE = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.*)")
_SEARCH_AND_REPLACE = re.compile(
    r"^[<-]{7} SEARCH\n(?::start_line:.*\n-{7}\n)?((?s:.*?))^={7}\n((?s:.*?))^[>+]{7} REPLACE", re.MULTILINE
)


class Hunk(NamedTuple):
    old: list[str]
    new: list[str]
    # It replaces the file, and what that held is not told.
    is_whole: bool = False
    # Its first and last lines may be parts of lines.
    is_ragged: bool = False
    # It is made wherever its old text stands.
    is_repeated: bool = False


def hunks_of(content: str, parts: Any, command: str | None, path: str) -> list[Hunk]:
    """What a call did to the file with this whole path, as far as the call itself tells."""
    if "*** Begin Patch\n" in content:
        return list(_patched(content, path))
    if command:
        written = [x for x in steps(command) if x.program in ("cat", "tee") and x.input]
        return [
            Hunk([], x.input.splitlines(), is_whole=True)
            for x in written
            if any(is_named(path, name) for name in (*x.writes, *x.words[1:]))
        ]
    arguments = arguments_of(content, parts)
    edits = arguments["edits"] if isinstance(arguments.get("edits"), list) else [arguments]
    found = [hunk for edit in edits if isinstance(edit, dict) and (hunk := _replaced(edit))]
    blocks = () if found else _SEARCH_AND_REPLACE.findall(content)
    return found or [Hunk(old.splitlines(), new.splitlines()) for old, new in blocks]


def is_named(path: str, name: str) -> bool:
    """Whether a call may mean this whole path by that name."""
    ending = re.sub(r"^(?:\.{1,2}/)+", "", name.strip().replace("\\", "/"))
    return f"/{path}".replace("\\", "/").endswith("/" + ending.lstrip("/"))


def _replaced(edit: dict[str, Any]) -> Hunk | None:
    old, new = (next((edit[x] for x in names if isinstance(edit.get(x), str)), None) for names in (OLD, NEW))
    if new is None:
        return None
    if not old:
        return Hunk([], new.splitlines(), is_whole=True)
    is_repeated = bool(edit.get("replace_all") or edit.get("replaceAll") or edit.get("expected_replacements"))
    return Hunk(old.split("\n"), new.split("\n"), is_ragged=True, is_repeated=is_repeated)


def _patched(patch: str, path: str) -> Iterator[Hunk]:
    hunk, is_meant = Hunk([], []), False
    for line in patch.splitlines():
        if line.startswith(("@@", "*** ")):
            yield from [hunk] if is_meant and (hunk.old or hunk.new) else []
            if header := _FILE.match(line):
                is_meant = is_named(path, header[2]) or (is_meant and header[1] == "Move to")
            hunk = Hunk([], [], is_whole=bool(header and header[1] == "Add File"))
            continue
        if not line.startswith("+"):
            hunk.old.append(line[1:])
        if not line.startswith("-"):
            hunk.new.append(line[1:])
    yield from [hunk] if is_meant and (hunk.old or hunk.new) else []
