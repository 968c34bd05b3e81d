"""SQL functions for the readers. The schema uses none of them, so any SQLite can open the file."""

import os
import re
from functools import partial
from importlib.util import find_spec
from typing import Any

import apsw

from smithd.daemon.store.answers import Answers, answers_of
from smithd.daemon.store.values import from_json
from smithd.daemon.store.words import beyond_ascii, fold_utf8
from smithd.text import without_escapes


def add_functions(db: apsw.Connection) -> None:
    functions: dict[str, Any] = {"holds": _holds, "metadata_is": _metadata_is}
    functions["words_match"] = partial(_words_match, answers_of(db))
    for name, function in functions.items():
        db.create_scalar_function(name, function, deterministic=True)
    # By its path, since importing sqlite_vec would load numpy wherever that is installed.
    package = find_spec("sqlite_vec")
    assert package and package.origin
    db.enable_load_extension(True)
    db.load_extension(os.path.join(os.path.dirname(package.origin), "vec0"))
    db.enable_load_extension(False)


def _holds(data: bytes, casefolded: str) -> bool:
    """This and the next take a text as a BLOB, since decoding it would be most of their work."""
    if casefolded.isascii() and all(c.casefold() == c for c in beyond_ascii(data)):
        return casefolded.encode() in data.lower()
    return casefolded in data.decode().casefold()


def _words_match(answers: Answers, key: int, data: bytes, pattern: bytes) -> bool:
    if (known := answers.checks.get((key, pattern))) is not None:
        return known
    plain = without_escapes(data.decode()).encode() if b"\x1b" in data else data
    return answers.note_check(key, pattern, re.search(pattern, fold_utf8(plain)) is not None)


def _metadata_is(metadata: str, key: str, wanted: str) -> bool:
    found, value = from_json(metadata), from_json(wanted)
    # In Python, True equals 1.
    return key in found and found[key] == value and isinstance(found[key], bool) == isinstance(value, bool)
