"""The chats in Cursor's editor, which keeps them all in one database that may have gigabytes."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from smithd.formats import Amendment, Format, NewSession, Record, Source, State
from smithd.model import JsonObject

from ..common.extracts import read_extract
from ..common.fields import as_object, as_text, keep_newest
from ..common.places import editor_folders
from ..common.times import parse_time
from .bubbles import traces_of
from .database import TABLE, Database

_EXTRACT = "cursor_editor_extract"
# A rewind may delete its bubbles, so the traces' ids are remembered: for a few chats, as they are many.
_RECENT_CHATS = 8


def detect(source: Source) -> bool:
    return not source.tables.isdisjoint((TABLE, _EXTRACT))


def read(source: Source, state: State) -> Iterator[Record]:
    extract = read_extract(source, _EXTRACT, lambda db: Database(source, state, db).changed_chats())
    for id, rows in groupby(extract, itemgetter(0)):
        yield from _chat(source, state.setdefault("traces", {}), id, map(itemgetter(1), rows))


def _chat(
    source: Source, recent: dict[str, list[str]], id: str, rows: Iterator[JsonObject]
) -> Iterator[Record]:
    about = as_object(next(rows).get("chat"))
    session = NewSession(
        id=id,
        parent=as_text(about.get("parentId")),
        title=as_text(about.get("title")),
        cwd=as_text(about.get("cwd")),
        created_at=parse_time(about.get("createdAt")),
    )
    model, given = as_text(about.get("model")), list[str]()
    for bubble in rows:
        # A prompt names the model that answers it.
        model = as_text(bubble.get("modelInfo.modelName")) or model
        if traces := traces_of(source, session, bubble, None if model == "default" else model):
            if not given:
                yield session
            yield from traces
            given += [str(trace.id) for trace in traces]
    for trace in sorted(set(recent.pop(id, ())).difference(given)):
        yield Amendment(session=id, id=trace, other_branch=True)
    recent[id] = given
    keep_newest(recent, _RECENT_CHATS)


def locations(environment: Mapping[str, str]) -> list[Path]:
    """The file alone: extensions keep their own things beside it."""
    return [user / "globalStorage/state.vscdb" for user in editor_folders(environment, ("Cursor",))]


FORMAT = Format(
    name="cursor-editor",
    title="Cursor's editor",
    detect=detect,
    read=read,
    locations=locations,
    variables=("XDG_CONFIG_HOME",),
    remembers=True,
    forks_repeat=True,
    passed_for=("cursor",),
)
