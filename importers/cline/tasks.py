"""A task's folder, as older Cline, Roo Code and Kilo Code keep it. The conversation's file is its log."""

import heapq
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from smithd.formats import Amendment, NewSession, NewTrace, Record, Source, State, Update
from smithd.formats.blocks import content_text
from smithd.model import JsonObject

from ..common.deletions import dropped
from ..common.fields import as_text, digest
from ..common.logs import UUID, object_beside, second_hand
from ..common.times import parse_time
from .conversation import Conversation
from .screen import Screen

# By the extension's folder.
AGENTS = {
    "saoudrizwan.claude-dev": None,
    "rooveterinaryinc.roo-cline": "roo-code",
    "kilocode.kilo-code": "kilo-code",
}
_CONVERSATION, _SCREEN = "api_conversation_history.json", "ui_messages.json"
_NO_TIME = datetime.min.replace(tzinfo=UTC)


def detect(source: Source) -> bool:
    return any(_is_screen(first) or _is_conversation(source, first) for first in source.head[:1])


def _is_screen(first: JsonObject) -> bool:
    return first.get("type") == "say" and "say" in first and "ts" in first


def _is_conversation(source: Source, first: JsonObject) -> bool:
    text = content_text(first.get("content"))
    opens_task = text.startswith(("<task>", "<user_message>")) and "<environment_details>" in text
    return "role" in first and (opens_task or source.filename == _CONVERSATION)


def read(source: Source, state: State) -> Iterator[Record]:
    if _is_screen(source.head[0]):
        yield from _read_screen(source)
        return
    entries = _beside(source, source.path.with_name(_SCREEN))
    session, traces = _task(source, list(source.records()), entries)
    if traces:
        yield session
        yield from traces
        # A file that is being written has lost its end only for the moment.
        if not source.skipped:
            yield from dropped(state, session.id or "", traces, recounted=bool(entries))


def _read_screen(source: Source) -> Iterator[Record]:
    """A request's tokens and its failure come after the conversation was last written."""
    log = source.beside(source.path.with_name(_CONVERSATION))
    if not (log and (messages := _beside(source, log.path))):
        return
    session, traces = _task(log, messages, list(source.records()))
    yield Update(id=session.id)
    for trace in traces:
        if trace.success is False and trace.role == "system":
            yield second_hand(trace)
        elif trace.usage:
            yield Amendment(session=trace.session, id=trace.id or "", usage=trace.usage)


def _beside(source: Source, path: Path) -> list[JsonObject]:
    if not (file := source.beside(path)):
        return []
    records = list(file.records())
    for error in file.errors:
        source.warn(f"{path.name} is read only in part: {error.message}")
    return records


def _task(
    source: Source, messages: list[JsonObject], entries: list[JsonObject]
) -> tuple[NewSession, list[NewTrace]]:
    folder = PurePosixPath(source.name).parent
    id = folder.name
    if not (folder.parent.name == "tasks" or UUID.fullmatch(id) or (id.isdigit() and len(id) == 13)):
        id = f"task-{digest(str(messages[:1]))}"
    about = object_beside(source, source.path.with_name("history_item.json"), "parent task")
    parent = as_text(about.get("parentTaskId"))

    screen, conversation = Screen(source, id, entries), Conversation(source, id, is_subtask=bool(parent))
    times = {request.place + 1: request.answered_at for request in screen.requests}
    times |= {request.place: request.started_at for request in screen.requests}
    time = None
    for place, message in enumerate(messages):
        time = parse_time(message.get("ts")) or times.get(place) or time
        conversation.add(place, message, time)
    screen.spend(conversation.replies)

    said = [trace for turn in conversation.turns for trace in turn.traces]
    thoughts = {trace.content.strip() for trace in said if trace.kind == "thinking"}
    shown = [trace for trace in screen.traces if trace.content.strip() not in thoughts]
    session = NewSession(
        id=id,
        cwd=as_text(about.get("workspace")) or conversation.folder or _listed_folder(source, id),
        agent=AGENTS.get(folder.parent.parent.name.lower()),
        parent=parent,
        metadata={"task_folder": True},
    )
    return session, list(heapq.merge(shown, said, key=_order))


def _order(trace: NewTrace) -> tuple[datetime, bool]:
    """At the same instant, a prompt comes before what the screen shows, and a reply after it."""
    return trace.created_at or _NO_TIME, trace.role not in ("user", "tool")


def _listed_folder(source: Source, id: str) -> str | None:
    """With several folders open, only Cline's list of tasks names the first."""
    listed = _beside(source, source.path.parent.parent.parent / "state/taskHistory.json")
    return next(
        (as_text(each.get("cwdOnTaskInitialization")) for each in listed if each.get("id") == id), None
    )
