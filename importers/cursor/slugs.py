"""Cursor names a project by a slug of its folder."""

import os
import re
from collections.abc import Iterator


def slug_of(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path).strip("-")


def folders_named(slug: str, top: str) -> Iterator[str]:
    """The folders below `top` that have this slug. A dash in it may stand for any punctuation."""
    try:
        names = os.listdir(top)
    except OSError:
        return  # A file, or a folder that is closed to us, leads to no project.
    slug = slug_of(slug)
    for name in names:
        start, path = slug_of(name), os.path.join(top, name)
        if start == slug and os.path.isdir(path):
            yield path
        elif slug.startswith(f"{start}-"):
            yield from folders_named(slug[len(start) + 1 :], path)
