"""Whether a folder lies in one that a pattern names. In doubt it does, since patterns keep things private."""

import glob
import os
import re
import time
import unicodedata
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache

from smithd.repository import git_folder, project_of
from smithd.windows import in_wsl


def lies_in(patterns: list[str], folder: str) -> bool:
    # An import asks for each session and memory. Links change, so an answer lasts a second at most.
    return _lies_in(
        tuple(os.path.expanduser(os.path.expandvars(each)) for each in patterns),
        folder,
        int(time.monotonic()),
    )


@lru_cache(maxsize=256)
def _lies_in(patterns: tuple[str, ...], folder: str, second: int) -> bool:
    wanted = _globs(patterns, second)
    for path in _spellings(folder):
        plain = f"/{_plain(path).strip('/')}/"
        if any(fnmatchcase(plain, each) for each in wanted):
            return True
        if any(fnmatchcase(plain.casefold(), each.casefold()) for each in wanted) and not _heeds_case(path):
            return True
    return False


def _plain(path: str) -> str:
    return unicodedata.normalize("NFC", os.path.normpath(path.replace("\\", "/")))


def _spellings(folder: str) -> set[str]:
    """As it is given, without links, and the same for the repository whose worktree it may be in."""
    found = {folder := os.path.expanduser(folder.replace("\0", ""))}
    found.add(folder := in_wsl(folder))
    if os.path.isabs(folder):
        found.add(real := os.path.realpath(folder))
        top = project_of(real)[0]
        for path in filter(None, (top, git_folder(top))):
            found |= {path, os.path.realpath(path)}
    return found


@lru_cache(maxsize=8)
def _globs(patterns: tuple[str, ...], second: int) -> set[str]:
    found = set()
    for given in filter(None, patterns):
        pattern = given.replace("\0", "")
        # A bracket is likelier to be part of a name than a set of characters.
        literal = pattern.replace("[", "[[]")
        forms = {pattern, literal}
        if os.path.isabs(pattern):
            # The first serves for a folder that is gone, and the second for links that a `*` stands for.
            forms.add(os.path.realpath(pattern).replace("[", "[[]"))
            forms.update(glob.escape(os.path.realpath(path)) for path in glob.glob(literal))
        for form in map(_plain, forms):
            parts = re.sub(r"^(?:\.\.?/|/)+", "", f"{form}/")
            found.add(f"/{parts}*" if form.startswith("/") else f"*/{parts}*")
    return found


def _heeds_case(path: str) -> bool:
    """Whether the folder is there, and no other case of any of its parts leads to it."""
    if not (os.path.isabs(path) and os.path.isdir(path)):
        return False
    parent, name = os.path.split(os.path.normpath(path))
    while name:
        with suppress(OSError):
            other = os.path.join(parent, name.swapcase())
            if name != name.swapcase() and os.path.samefile(other, os.path.join(parent, name)):
                return False
        parent, name = os.path.split(parent)
    return True
