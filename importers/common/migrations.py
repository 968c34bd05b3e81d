"""Files that a program leaves behind when it moves its sessions to a database."""

from pathlib import Path
from typing import Any

import apsw

from smithd.errors import ValidationError
from smithd.formats import Source


def in_database(source: Source, path: Path, query: str, session: str) -> tuple[Any, ...] | None:
    """The row that `query` finds for the session there, where it may have gone on."""
    if not path.is_file():
        return None
    try:
        with Source(path).database() as db:
            return next(db.execute(f"{query} LIMIT 1", (session,)), None)
    except (apsw.Error, OSError, ValidationError) as error:
        source.warn(f"{path.name} may hold a newer copy, but cannot be read: {error}")
        return None
