"""The folder in which Gemini CLI keeps a project's chats."""

import re
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path

from smithd.formats.lines import parse_json

from ..common.fields import as_object


def project_hash(root: str) -> str:
    return sha256(root.encode()).hexdigest()


def chats_of(root: str, gemini: Path) -> Path:
    """Also for a project that it has yet to run in. `gemini` is the folder `.gemini`."""
    named, hashed = gemini / "tmp" / _short_name(root, gemini), gemini / "tmp" / project_hash(root)
    # It copies an older version's folder to the new name, but only while nothing is there.
    return (hashed if hashed.is_dir() and not named.exists() else named) / "chats"


def _short_name(root: str, gemini: Path) -> str:
    """As the program chooses: the listed name, one that is marked as the project's, or the first free one."""
    listed = {}
    with suppress(FileNotFoundError, ValueError):  # The program too then starts a new list.
        listed = as_object(as_object(parse_json((gemini / "projects.json").read_bytes())).get("projects"))
    marks = [mark for top in ("tmp", "history") for mark in sorted(gemini.glob(f"{top}/*/.project_root"))]
    owners = [(mark.parent.name, mark.read_text(errors="replace").strip()) for mark in marks]
    taken = [name for name, owner in owners if owner != root]
    if (name := listed.pop(root, None)) and name not in taken:
        return str(name)
    if own := [name for name, owner in owners if owner == root]:
        return own[0]
    slug = re.sub("[^a-z0-9]+", "-", Path(root).name.lower()).strip("-") or "project"
    names = (f"{slug}-{number}" if number else slug for number in count())
    return next(name for name in names if name not in (*taken, *listed.values()))
