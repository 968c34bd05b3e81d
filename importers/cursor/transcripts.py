"""Agent transcripts: lines of a role and a message, with no ids or tool results.

The editor and the CLI both write them, beside a database that has more of the same chat.
"""

import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from heapq import merge
from pathlib import Path

import apsw

from smithd.errors import ValidationError
from smithd.formats import Guess, NewSession, NewTrace, Record, Source, Update
from smithd.model import JsonObject

from .. import cursor_editor
from ..common.fields import as_object, as_text, digest
from ..common.logs import UUID, convert_each
from ..common.places import moved
from ..cursor_editor.database import has_chat
from .messages import Messages, in_session
from .slugs import folders_named
from .store import read_store

FOLDER = "agent-transcripts"
_EARLIEST = datetime.min.replace(tzinfo=UTC)


def is_transcript(source: Source) -> bool:
    return any(
        line.keys() == {"role", "message"} and isinstance(as_object(line["message"]).get("content"), list)
        for line in source.head
    )


def chat_folders(environment: Mapping[str, str]) -> list[Path]:
    """Where the CLI has its stores."""
    found = [moved(environment, "CURSOR_CONFIG_DIR", ".cursor") / "chats"]
    if environment.get("XDG_CONFIG_HOME"):
        found.append(moved(environment, "XDG_CONFIG_HOME", ".config") / "cursor/chats")
    return found


def read_transcript(source: Source) -> Iterator[Record]:
    name = source.filename.partition(".")[0]
    project = next((above.parent for above in source.found_at.parents if above.name == FOLDER), None)
    fuller: list[NewSession | NewTrace] = []
    if project and project.parent.parent.name == ".cursor" and UUID.fullmatch(name):
        environment = {**os.environ, "HOME": str(project.parents[2])}
        try:
            if any(has_chat(path, name) for path in cursor_editor.locations(environment) if path.is_file()):
                yield Update(id=_session(source, name, project, None).id)
                return
            stores = (path for top in chat_folders(environment) for path in top.glob(f"*/{name}/store.db"))
            fuller = next(filter(None, (list(read_store(Source(path))) for path in stores)), [])
        except (apsw.Error, OSError, ValidationError) as error:
            source.warn(f"Cursor's database may have this chat too, but cannot be read: {error}")
    own = _lines(source, name, project)
    if not fuller:
        yield from own
        return
    # The store's traces stand for the lines, so that results are in their places whichever is read first.
    # Only the lines record a turn that failed.
    failures = [each for each in own if isinstance(each, NewTrace) and each.success is False]
    yield from fuller[:1]
    for failure in failures:
        failure.session = str(fuller[0].id)
    yield from merge(fuller[1:], failures, key=lambda trace: trace.created_at or _EARLIEST)


def _lines(source: Source, name: str, project: Path | None) -> Iterator[Record]:
    messages = Messages(source)
    session: NewSession | None = None

    def convert(line: JsonObject) -> list[Record]:
        nonlocal session
        if line.get("type") == "turn_ended":
            traces = messages.said("system", as_text(line.get("error")) or "", success=False)
        else:
            content = as_object(line.get("message")).get("content")
            traces = messages.traces(line.get("role") or line.get("type"), content, {})
        if not traces:
            return []
        opening: list[Record] = []
        if session is None:
            opening.append(session := _session(source, name, project, traces[0]))
        return [*opening, *(in_session(trace, str(session.id), bool(session.parent)) for trace in traces)]

    return convert_each(source, convert)


def _session(source: Source, name: str, project: Path | None, first: NewTrace | None) -> NewSession:
    folder = source.found_at.parent
    parent = folder.parent.name if folder.name == "subagents" and UUID.fullmatch(folder.parent.name) else None
    id = f"{parent}/{name}" if parent else name
    session: NewSession
    if first and not (parent or UUID.fullmatch(name)):
        session = Guess(id=f"cursor-{digest(first.content)}", name="cursor")
    elif first and not first.created_at:
        session = Guess(id=id, name=id, parent=parent)
    else:  # A guess would take a stored trace that gets its time for another one.
        session = NewSession(id=id, parent=parent)
    if project:
        folders = list(folders_named(project.name, "/"))
        session.cwd, session.project = (folders[0], None) if len(folders) == 1 else (None, project.name)
    return session
