"""What the screen asks the daemon, and the rows that come back. It can start before Textual loads."""

import os
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, get_args

import msgspec

from smithd.client.asynchronous import AsyncClient
from smithd.model import PARENT_AGENT, Hit, Session
from smithd.protocol.search import Hits, Mode
from smithd.protocol.sessions import ListSessions, Sessions
from smithd.repository import project_of

PAGE = 60
MODES: tuple[str, ...] = get_args(Mode)
# Each scope's name, and the filter that it sets.
SCOPES = {"everywhere": None, "this project": "project", "this folder": "cwd", "this session": "session"}


@dataclass(frozen=True)
class Question:
    query: str = ""
    mode: str = MODES[0]
    # Those of the command line, as JSON.
    filters: dict[str, Any] = field(default_factory=dict)
    scope: str = "everywhere"
    # What "this session" means.
    session: str | None = None
    # None until the user switches: then only an empty box shows sessions.
    sessions_chosen: bool | None = None

    @property
    def by_session(self) -> bool:
        if self.sessions_chosen is not None:
            return self.sessions_chosen
        return not self.query.strip() and "session" not in self.all_filters()

    def all_filters(self) -> dict[str, Any]:
        name = SCOPES[self.scope]
        if name is None:
            return self.filters
        try:
            folder = os.getcwd()
        except FileNotFoundError:  # A deleted folder still has its history.
            folder = os.environ.get("PWD", "/")
        values = {"project": project_of(folder)[0], "cwd": folder, "session": self.session}
        return {**self.filters, name: values[name]}


@dataclass(frozen=True)
class Row:
    """A hit or a session. `trace` is None where it stands for a whole session."""

    key: tuple[str | None, ...]
    session: str | None
    trace: str | None
    time: datetime
    source: str
    project: str
    role: str
    text: str
    highlights: list[tuple[int, int]] = field(default_factory=list)
    title: str | None = None
    failed: bool = False
    # The namespace and key, if it is a task.
    task: tuple[str, str] | None = None
    # What a tool call does, for where its name is too long.
    action: str | None = None


@dataclass
class Listing:
    question: Question
    rows: list[Row] = field(default_factory=list)
    cursor: str | None = None
    words: list[str] = field(default_factory=list)
    corrections: dict[str, list[str]] = field(default_factory=dict)
    narrowed: list[str] = field(default_factory=list)


async def fetch(
    client: AsyncClient, question: Question, limit: int = PAGE, cursor: str | None = None
) -> Listing:
    filters = question.all_filters()
    params = {**filters, "limit": limit, "cursor": cursor}
    query = question.query if question.query.strip() else ""
    if question.by_session and not query and filters.keys() <= set(ListSessions.__struct_fields__):
        found = await client.call("sessions.list", by="updated", subagents=False, **params)
        sessions = msgspec.convert(found, Sessions)
        narrowed = [f"{name}:{value}" for name, value in filters.items()]
        return Listing(question, list(map(_session_row, sessions)), sessions.cursor, narrowed=narrowed)
    found = await client.call(
        "search", query=query, mode=question.mode, per_session=question.by_session, **params
    )
    hits = msgspec.convert(found, Hits)
    rows = [_hit_row(hit, question.by_session) for hit in hits]
    # Below true matches, a near miss is no news.
    corrections = hits.corrections if hits and hits[0].match == "typo" else {}
    return Listing(question, rows, hits.cursor, hits.words, corrections, hits.narrowed)


def speaker(role: str | None, kind: str | None, name: str | None) -> str:
    """Who or what a trace comes from, in a word."""
    if kind == "tool_call":
        return name or "tool"
    if kind == "message":
        if role == "user":
            return "parent" if name == PARENT_AGENT else "you"
        return "agent" if role == "assistant" else role or ""
    return {"tool_result": "output", "thinking": "thought"}.get(kind or "", kind or "")


def folder_name(path: str | None) -> str:
    return os.path.basename((path or "").replace("\\", "/").rstrip("/")) or path or ""


def _session_row(session: Session) -> Row:
    return Row(
        key=("session", session.id),
        session=session.id,
        trace=None,
        time=session.updated_at,
        source=session.source or "",
        project=folder_name(session.project),
        role=f"{session.trace_count:,}",
        text=session.title or session.opening or session.id,
    )


def _hit_row(hit: Hit, by_session: bool) -> Row:
    return Row(
        key=(hit.type, hit.session, hit.id),
        session=hit.session,
        trace=hit.id if hit.type == "trace" else None,
        time=hit.created_at,
        source=hit.source or "",
        project=folder_name(hit.project),
        role=speaker(hit.role, hit.kind, hit.name) or hit.type,
        text=hit.snippet,
        highlights=hit.highlights,
        title=hit.title if by_session and hit.kind != "title" else None,
        failed=hit.success is False,
        task=(hit.name or "", hit.id.partition("/")[2]) if hit.type == "task" else None,
        action=hit.action if hit.kind == "tool_call" else None,
    )
