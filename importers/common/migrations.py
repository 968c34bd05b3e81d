"""Files that a program leaves behind when it moves its sessions to a database."""

from pathlib import Path

import apsw

from smithd.errors import ValidationError
from smithd.formats import Source


def is_in_database(source: Source, path: Path, query: str, session: str) -> bool:
    """Whether `query` finds the session there, where it may have gone on."""
    if not path.is_file():
        return False
    try:
        with Source(path).database() as db:
            return bool(db.execute(f"{query} LIMIT 1", (session,)).get)
    except (apsw.Error, OSError, ValidationError) as error:
        source.warn(f"{path.name} may hold a newer copy, but cannot be read: {error}")
        return False
