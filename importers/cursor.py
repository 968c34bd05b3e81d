"""Cursor's agent transcripts: lines of a role and a message, with no ids, times or tool results."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import PARENT_AGENT, Format, Guess, NewTrace, Record, Source, State
from smithd.model import JsonObject, Session

from .common.blocks import IMAGE, block_text, block_texts, inside, joined, without_elements
from .common.fields import BadRecord, as_object, as_text, digest, one_or_many
from .common.logs import UUID, convert_each, resume_command
from .common.tools import tool_call

_TRANSCRIPTS = "agent-transcripts"
_INJECTED = ("attached_files", "manually_attached_skills", "system_reminder", "timestamp", "user_info")


def detect(source: Source) -> bool:
    return any(
        line.keys() == {"role", "message"} and isinstance(as_object(line["message"]).get("content"), list)
        for line in source.head
    )


def read(source: Source, state: State) -> Iterator[Record]:
    session: Guess | None = None
    repeats: Counter[str] = Counter()

    def convert(line: JsonObject) -> list[Record]:
        nonlocal session
        traces = _traces(line)
        if not traces:
            return []
        records: list[Record] = []
        if session is None:
            session = _session(source, traces[0].content)
            records.append(session)
        for trace in traces:
            # Cursor may rewrite the file, so a trace is known by what it says, not by its line.
            key = digest(f"{trace.role} {trace.name} {trace.content}")
            repeats[key] += 1
            trace.session, trace.id = str(session.id), f"{key}-{repeats[key]}"
            if session.parent and trace.role == "user":
                trace.name = PARENT_AGENT
        return [*records, *traces]

    return convert_each(source, convert)


def _traces(line: JsonObject) -> list[NewTrace]:
    """A line's traces, still without their session and ids."""
    if line.get("type") == "turn_ended" and (error := as_text(line.get("error"))):
        return [NewTrace(session="", role="system", kind="message", content=error, success=False)]
    role, content = line.get("role"), as_object(line.get("message")).get("content")
    if role not in ("user", "assistant"):
        return []
    if not isinstance(content, str | list):
        raise BadRecord("`message.content` is neither text nor a list")
    if role == "user":
        prompt = _prompt(block_texts(content))
        return [NewTrace(session="", role="user", kind="message", content=prompt)] if prompt else []
    traces = []
    for block in one_or_many(content):
        if isinstance(block, dict) and block.get("type") == "tool_use":
            traces.append(tool_call("", "", None, as_text(block.get("name")), None, block.get("input")))
        elif text := block_text(block).strip().removesuffix("[REDACTED]").rstrip():
            traces.append(NewTrace(session="", role="assistant", kind="message", content=text))
    return traces


def _prompt(texts: list[str]) -> str:
    query = inside(joined(texts), "user_query")
    if query is None:
        return joined(without_elements(text, _INJECTED) for text in texts).strip()
    return joined([query.strip(), *(text for text in texts if text == IMAGE)])


def _session(source: Source, opening: str) -> Guess:
    name = source.filename.partition(".")[0]
    is_named = UUID.fullmatch(name)
    session = Guess(id=name, name=name) if is_named else Guess(id=f"cursor-{digest(opening)}", name="cursor")
    folder = source.path.parent
    if folder.name == "subagents" and UUID.fullmatch(folder.parent.name):
        session.parent = folder.parent.name
        session.id = session.name = f"{session.parent}/{name}"
    slug = next((above.parent.name for above in source.path.parents if above.name == _TRANSCRIPTS), None)
    if slug:
        folders = list(_folders_named(slug, "/"))
        if len(folders) == 1:
            session.cwd = folders[0]
        else:
            session.project = slug
    return session


def _slug(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path).strip("-")


def _folders_named(slug: str, top: str) -> Iterator[str]:
    """The folders below `top` that have this slug. A dash in it may stand for any punctuation."""
    try:
        names = os.listdir(top)
    except OSError:
        return  # A file, or a folder that is closed to us, leads to no project.
    slug = _slug(slug)
    for name in names:
        start, path = _slug(name), os.path.join(top, name)
        if start == slug and os.path.isdir(path):
            yield path
        elif slug.startswith(f"{start}-"):
            yield from _folders_named(slug[len(start) + 1 :], path)


def locations(environment: Mapping[str, str]) -> list[Path]:
    """Each project's transcripts, and those of chats in the home folder even before there are any.

    The folders around them can hold the tokens of MCP servers, so `projects` itself is not named.
    """
    projects = Path(environment["HOME"], ".cursor", "projects")
    return sorted({projects / _slug(environment["HOME"]) / _TRANSCRIPTS, *projects.glob(f"*/{_TRANSCRIPTS}")})


def resume(session: Session) -> list[str] | None:
    made_up = (session.parent or session.id).startswith("cursor-")  # By smith, so Cursor does not know it.
    return None if made_up else resume_command(session, "agent", "--resume")


FORMAT = Format(name="cursor", title="Cursor", detect=detect, read=read, locations=locations, resume=resume)
