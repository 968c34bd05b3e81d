"""Which task a title or a key names.

A key that would hold a secret or a forgotten word is stored as its digest. Release 0.1.0 put all of a
title in lower case, so such a key counts only if the stored title agrees in case too.
"""

import hashlib
import re
from typing import Any

import apsw

from smithd.daemon.tasks import rows, titles
from smithd.daemon.tasks.rows import Row
from smithd.errors import NotFoundError, ValidationError
from smithd.masking import MARKER, Masker
from smithd.protocol.tasks import OnTask
from smithd.protocol.tasks import key_of as caseless

_RUN = re.compile(r"[^\W_]+")
_DIGEST = re.compile(r"#[0-9a-f]{32}~?")
# It ends the digest of a key that has lost its title's case.
_CASELESS = "~"
_GAP = re.compile(r"\[masked:[a-z-]+\]|\[forgotten\]")


def checked(title: str, key: str | None) -> str:
    if key is None and not (key := titles.normalized(title)):
        raise ValidationError("a task needs a `title` or a `key`")
    return key


def for_each(given: list[str], keys: list[str] | None) -> list[tuple[str, str | None]]:
    """Each title with its key, if it was given one."""
    if keys is None:
        return [(title, None) for title in given]
    if len(keys) != len(given):
        raise ValidationError("`keys` must be as many as `titles`")
    return list(zip(given, keys, strict=True))


def digest(key: str) -> str:
    """The same for a key before and after it is hidden."""
    if _DIGEST.fullmatch(key):
        return key.removesuffix(_CASELESS)
    return "#" + hashlib.sha256(key.encode()).hexdigest()[:32]


def spellings(title: str, key: str | None) -> tuple[str, str, str, str]:
    """The keys under which a task may be stored, the likeliest first."""
    exact = checked(title, key)
    old = caseless(title) if key is None else key
    return exact, digest(exact), old, digest(old) + _CASELESS


def find(db: apsw.Connection, namespace: str, title: str, key: str | None) -> Row | None:
    return _look_up(db, namespace, title, key)[0]


def existing(db: apsw.Connection, request: OnTask[Any]) -> Row:
    if (row := find(db, request.namespace, request.title, request.key)) is None:
        name = checked(request.title, request.key)[:200]
        raise NotFoundError(f"there is no task {name!r} in the namespace {request.namespace!r}")
    return row


def find_or_make(
    db: apsw.Connection, masker: Masker, namespace: str, title: str, key: str | None
) -> tuple[Row | None, str]:
    """The task, if it is stored, and the key that it has or is to get."""
    row, free = _look_up(db, namespace, title, key)
    return row, row.key if row else hidden(masker, title, free)


def find_imported(db: apsw.Connection, namespace: str, title: str, key: str) -> tuple[Row | None, str]:
    """The same for a task of another store. It keeps its key, unless another title's task has that."""
    exact = titles.normalized(title)
    if not exact or key not in (exact, digest(exact), caseless(title)):
        row, free = _look_up(db, namespace, title, key)
    else:
        row, free = _look_up(db, namespace, title, None)
        free = free if rows.find(db, namespace, key) else key
    return row, row.key if row else free


def _look_up(db: apsw.Connection, namespace: str, title: str, key: str | None) -> tuple[Row | None, str]:
    exact, exact_digest, old, _ = names = spellings(title, key)
    found = {
        row.key: row for row in rows.select(db, "namespace = ? AND key IN (?, ?, ?, ?)", (namespace, *names))
    }
    for name in names:
        if row := found.get(name):
            if key is not None or name == exact_digest:
                return row, name
            stored = _filled(row.title, title)
            # With an unlike title, it was given this key outright.
            if titles.normalized(stored) == exact if stored else name == exact or name != old:
                return row, name
    return None, exact_digest if exact in found else exact


def hidden(masker: Masker, title: str, key: str) -> str:
    """The key, or its digest if it holds what the masker hides in it or in the title."""
    if _DIGEST.fullmatch(key):
        return key
    masked = masker.text(title)
    if masked == title and masker.text(key) == key:
        return key
    if key == titles.normalized(title):
        return digest(key)
    if _filled(title, key):
        return digest(key) + _CASELESS
    # A program may make its keys from the titles in any way.
    gone = {*_RUN.findall(title.lower())} - {*_RUN.findall(masked.lower())}
    shows = masker.text(key) != key or any(len(run) > 2 and run in key.lower() for run in gone)
    return digest(key) if shows else key


def hidden_late(title: str, key: str) -> str:
    """Release 0.1.0 masked a title, and left its secret in the key."""
    if (
        MARKER.search(title)
        and not _DIGEST.fullmatch(key)
        and key != titles.normalized(title)
        and _filled(title, key)
    ):
        return digest(key) + _CASELESS
    return key


def _filled(stored: str, text: str) -> str | None:
    """A stored title with its gaps filled from a text. None unless the two differ only in case."""
    pieces, text = _GAP.split(" ".join(stored.split())), " ".join(text.split())
    if len(pieces) == 1:
        return pieces[0] if pieces[0].lower() == text.lower() else None
    filled, place = "", 0
    for number, piece in enumerate(pieces, 1):
        pattern = r"\A" * (number == 1) + re.escape(piece) + r"\Z" * (number == len(pieces))
        if not (found := re.compile(pattern, re.IGNORECASE).search(text, place)):
            return None
        filled, place = filled + text[place : found.start()] + piece, found.end()
    return filled
