"""Reading what agent-diaries stores: a JSON file for each agent, an export, or one SQLite file."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from smithd.density import has_more_values
from smithd.errors import LimitError, ValidationError
from smithd.protocol.framing import MAX_REQUEST_BYTES, MAX_VALUES
from smithd.stdin import read_limited

_PREFIX = "diary_"


def states_in(path: Path) -> Iterator[tuple[str | None, Any]]:
    """Each state in a file or folder, with its agent's id where that is known."""
    if path.is_dir():
        for file in sorted(path.glob(f"{_PREFIX}*.json")):
            yield from states_in(file)
        return
    with path.open("rb") as stream:
        is_database = stream.read(16) == b"SQLite format 3\0"
    if is_database:
        yield from _in_database(path)
    else:
        agent = path.stem.removeprefix(_PREFIX) if path.stem.startswith(_PREFIX) else None
        with path.open("rb") as stream:
            yield agent, parsed(read_limited(stream, str(path), MAX_REQUEST_BYTES >> 20), str(path))


def parsed(text: str | bytes, where: str) -> Any:
    if has_more_values(text.encode() if isinstance(text, str) else text, MAX_VALUES):
        raise LimitError(f"{where} has more JSON values than the limit of {MAX_VALUES:,}")
    try:
        state = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValidationError(f"{where} is not JSON: {error}") from error
    return {"history": []} if state is None else state  # An emptied diary holds just `null`.


def _in_database(path: Path) -> Iterator[tuple[str, Any]]:
    # Without a WAL beside it the file is whole, and can be read even in a folder that is read-only.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as db:
            # Its table may have any name.
            tables = db.execute(
                "SELECT name FROM sqlite_master t WHERE type = 'table' AND "
                "(SELECT group_concat(name) FROM pragma_table_info(t.name)) = 'key,value'"
            ).fetchall()
            for (table,) in tables:
                quoted = table.replace('"', '""')
                for key, value in db.execute(
                    f'SELECT key, value FROM "{quoted}" WHERE key GLOB ?', (f"{_PREFIX}*",)
                ):
                    yield key.removeprefix(_PREFIX), parsed(value or "null", f"{key} in {path}")
    except sqlite3.Error as error:
        raise ValidationError(f"{path}: {error}") from error
