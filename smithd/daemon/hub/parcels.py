"""What one entry on the hub holds: one session's changes, or one memory."""

from collections.abc import Callable, Iterator
from typing import Any

import apsw
from msgspec import Struct

from smithd.daemon.memory import rows as memory_rows
from smithd.daemon.store import entries, forks, graves, sessions, tombstones
from smithd.daemon.store.forks import Link
from smithd.daemon.store.graves import Grave
from smithd.daemon.store.values import from_json, to_json

_PARCEL_CHARACTERS = 1_000_000
# MongoDB takes 16 MB in an entry.
_PARCEL_GRAVES = 200_000
# The trace fields that are sent. A parcel names them, so that the schema can change.
COLUMNS = ["position", "revised_at", *entries.Entry.__struct_fields__]

# A session's fields, each with the time at which it was set.
Fields = dict[str, tuple[int, Any]]


class Parcel(Struct, omit_defaults=True):
    """With no `fields` the session is gone, and with no `memory` the memory."""

    name: str
    lives: dict[str, int] = {}
    fields: Fields | None = None
    runs: list[str] = []
    columns: list[str] = []
    traces: list[tuple[Any, ...]] = []
    memory: str | None = None
    links: list[Link] = []
    graves: list[Grave] = []
    # Whether its sender has dropped traces for itself, and so cannot replace what others sent.
    partial: bool = False


def memory_id(name: str) -> str | None:
    return name[1:] if name.startswith(tombstones.of_memory("")) else None


def fields_of(db: apsw.Connection, key: int) -> Fields:
    """What follows from the traces is left for each machine to work out."""
    query = (
        f"SELECT stamps, start_given, opening, {', '.join(sessions.UPDATABLE)} FROM sessions WHERE key = ?"
    )
    stamps, start_given, opening, *values = db.execute(query, (key,)).get
    fields, times = dict(zip(sessions.UPDATABLE, values, strict=True)), from_json(stamps, {})
    if not start_given:
        fields["created_at"] = None
    if fields["log"] is not None and fields["title"] == opening:
        fields["title"] = None
    return {name: (times.get(name, 0), value) for name, value in fields.items()}


def parcels_of(
    db: apsw.Connection, name: str, whole: bool, is_kept_out: Callable[..., bool]
) -> Iterator[Parcel]:
    """All that it is now, or else what has changed since it was last sent."""
    known = tombstones.lives_in(db, name)
    lives = {id: life for id, life in known.items() if life != tombstones.LOCAL}
    partial = len(lives) < len(known)
    if id := memory_id(name):
        memory = memory_rows.find(db, id)
        if not is_kept_out(memory and memory.project):
            yield Parcel(name, lives, memory=to_json(memory) if memory else None)
        return
    key, sent, *folders = db.execute(
        "SELECT key, sent, project, cwd FROM sessions WHERE id = ?", (name,)
    ).get or (None, 0)
    if key is None or is_kept_out(*folders):
        # Of a session that was sent before it was kept out, deletions must still reach the hub.
        if key is None or tombstones.ERASED in lives:
            partial = key is not None or (partial and tombstones.WHOLE not in lives)
            yield Parcel(name, lives, graves=graves.of_session(db, name)[:_PARCEL_GRAVES], partial=partial)
        return
    runs = dict(db.execute("SELECT id, record FROM runs WHERE session = ?", (key,)))
    always = {
        id: lives[id]
        for id in (tombstones.WHOLE, tombstones.ERASED, *map(tombstones.of_run, runs))
        if id in lives
    }
    parcel, characters = (
        Parcel(name, dict(lives if whole else always), fields_of(db, key), [*runs.values()], COLUMNS),
        0,
    )
    parcel.partial, parcel.links = partial, forks.links_of(db, name) if whole or not sent else []
    parcel.graves = graves.of_session(db, name)[:_PARCEL_GRAVES] if whole else []
    query = f"""
        SELECT octet_length(content), id, position, revised_at, {entries.COLUMNS}
        FROM entries INDEXED BY entries_in_order WHERE session = ? AND position NOT NULL AND change > ?"""
    for row in db.execute(query, (key, 0 if whole else sent)):
        if characters > _PARCEL_CHARACTERS:
            yield parcel
            parcel, characters = Parcel(name, dict(always), parcel.fields, [], COLUMNS, partial=partial), 0
        characters += row[0] + len(row[-1] or "") + 200
        parcel.traces.append(row[2:])
        if row[1] in lives:
            parcel.lives[row[1]] = lives[row[1]]
    yield parcel
