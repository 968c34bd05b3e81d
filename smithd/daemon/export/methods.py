"""The export's pages. Each part has an order that is the same in every store, and so has the file."""

from typing import Any

import apsw

from smithd.daemon.export import gaps, history, state
from smithd.daemon.store import continuations
from smithd.daemon.store.handlers import reads
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import Column, from_cursor, to_cursor, to_json
from smithd.errors import ValidationError
from smithd.protocol.imports import Export, Records

EXPORT_VERSION = 2

_PAGE_RECORDS = 2000
_PAGE_CHARACTERS = 4_000_000

# Each yields its records with their places, and can go on after a place of the given shape.
_PARTS: list[tuple[Any, Any]] = [
    (history.sessions_and_traces, history.Place),
    (gaps.forks, tuple[str, str]),
    (history.runs, tuple[Column, str]),
    (state.memories, tuple[Column, str]),
    (state.namespaces, str),
    (state.tasks, tuple[str, str]),
    (gaps.buried_in_sessions, str),
    (gaps.buried_memories, str),
]


@reads(Export)
def export(db: apsw.Connection, request: Export) -> Records:
    first, after = _place(request.cursor) if request.cursor else (0, None)
    whole = (
        continuations.conversation(db, request.session) if request.session and not request.inherited else []
    )
    scope, page, characters = Scope(db, request, along=whole), Records([]), 0
    for number, (part, _) in enumerate(_PARTS[first:], first):
        for place, record in part(scope, request, after if number == first else None):
            if record["type"] == "trace":
                characters += len(record["content"])
            else:
                # Any of them may be a file's first line, which tells its format.
                record = {"smith": EXPORT_VERSION} | record
                characters += len(to_json(record))
            if request.framed and not (page.records or request.cursor):
                page.records.append({"smith": EXPORT_VERSION, "type": "start"})
            page.records.append(record)
            if len(page.records) >= _PAGE_RECORDS or characters >= _PAGE_CHARACTERS:
                page.cursor = to_cursor((number, to_cursor(place)))
                return page
    if request.framed and (page.records or request.cursor):
        page.records.append({"smith": EXPORT_VERSION, "type": "end"})
    return page


def _place(cursor: str) -> tuple[int, Any]:
    number, place = from_cursor(cursor, tuple[int, str])
    if not 0 <= number < len(_PARTS):
        raise ValidationError("`cursor` is not one that this method gave")
    return number, from_cursor(place, _PARTS[number][1])
