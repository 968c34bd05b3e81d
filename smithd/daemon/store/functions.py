"""SQL functions for the readers. The schema uses none of them, so any SQLite can open the file."""

import os
import re
from importlib.util import find_spec
from typing import Any

import apsw

from smithd.daemon.store.values import from_json
from smithd.daemon.store.words import fold
from smithd.text import without_escapes


def add_functions(db: apsw.Connection) -> None:
    functions: dict[str, Any] = {"holds": _holds, "words_match": _words_match, "metadata_is": _metadata_is}
    for name, function in functions.items():
        db.create_scalar_function(name, function, deterministic=True)
    # By its path, since importing sqlite_vec would load numpy wherever that is installed.
    package = find_spec("sqlite_vec")
    assert package and package.origin
    db.enable_load_extension(True)
    db.load_extension(os.path.join(os.path.dirname(package.origin), "vec0"))
    db.enable_load_extension(False)


def _holds(text: str, casefolded: str) -> bool:
    return casefolded in text.casefold()


def _words_match(text: str, pattern: str) -> bool:
    return re.search(pattern, fold(without_escapes(text)).decode()) is not None


def _metadata_is(metadata: str, key: str, wanted: str) -> bool:
    found, value = from_json(metadata), from_json(wanted)
    # In Python, True equals 1.
    return key in found and found[key] == value and isinstance(found[key], bool) == isinstance(value, bool)
