"""What the screen asks the daemon, and the rows that come back. It can start before Textual loads."""

import os
import re
import socket
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from smithd.client.asynchronous import AsyncClient
from smithd.model import PARENT_AGENT, STILL_WAITING, Hit, Session
from smithd.protocol.recall import Recalled
from smithd.protocol.request import MAX_LIMIT
from smithd.protocol.search import Hits, Mode
from smithd.protocol.sessions import ListSessions, Sessions
from smithd.repository import project_of
from smithd.text import counted, last_name, with_short_links

if TYPE_CHECKING:
    from smithd.protocol.blame import Change

PAGE = 60
_OF_SESSIONS = re.compile(r'(branch|pr|file|model):([^"]+)|is:(waiting|starred)')
MODES: tuple[str, ...] = (*get_args(Mode), "recall")
# Each scope's name, and the filter that it sets.
SCOPES = {
    "everywhere": None,
    "this host": "host",
    "this project": "project",
    "this folder": "cwd",
    "this session": "session",
}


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
    def blames(self) -> str:
        """What follows `blame:`, if the box begins so."""
        return self.query.removeprefix("blame:").strip() if self.query.startswith("blame:") else ""

    @property
    def by_session(self) -> bool:
        if self.blames:
            return False
        if self.sessions_chosen is not None:
            return self.sessions_chosen
        return self.typed_filters() is not None and "session" not in self.all_filters()

    def typed_filters(self) -> dict[str, Any] | None:
        """The filters on whole sessions, if the box has nothing else."""
        found = [_OF_SESSIONS.fullmatch(word) for word in self.query.split()]
        if not all(found) or (found and self.mode != "fuzzy"):
            return None
        return {each[1] or each[3]: each[2] or True for each in found if each}

    @property
    def recalls(self) -> bool:
        """An empty box asks nothing, and shows the newest in every mode."""
        return self.mode == "recall" and bool(self.query.strip()) and not self.blames

    @property
    def search_mode(self) -> Mode:
        return "exact" if self.mode == "exact" else "fuzzy"

    def all_filters(self) -> dict[str, Any]:
        name = SCOPES[self.scope]
        if name is None:
            return self.filters
        try:
            folder = os.getcwd()
        except FileNotFoundError:  # A deleted folder still has its history.
            folder = os.environ.get("PWD", "/")
        values = {"project": project_of(folder)[0], "cwd": folder, "session": self.session}
        values["host"] = socket.gethostname()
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
    # Its id, if it is a memory.
    memory: str | None = None
    # Whether it is a diary's lesson.
    lesson: bool = False
    # What a tool call does, for where its name is too long.
    action: str | None = None
    # These are of a session.
    starred: bool = False
    subagent: bool = False
    branch: str = ""
    pull_request: str = ""
    size: str = ""


@dataclass
class Listing:
    question: Question
    rows: list[Row] = field(default_factory=list)
    cursor: str | None = None
    words: list[str] = field(default_factory=list)
    corrections: dict[str, list[str]] = field(default_factory=dict)
    narrowed: list[str] = field(default_factory=list)
    warning: str | None = None
    dropped: list[str] = field(default_factory=list)
    suggestion: str | None = None


async def fetch(
    client: AsyncClient, question: Question, limit: int = PAGE, cursor: str | None = None
) -> Listing:
    if question.blames:
        from .blaming import blamed

        remark, changes = await blamed(client, question.blames, question.all_filters())
        rows = [_blamed_row(change, did) for change, did in changes]
        return Listing(question, rows, warning=remark if rows else None, suggestion=remark)
    if question.recalls:
        # The method has no cursor, so ours is the number of rows given so far.
        return await _recalled_listing(client, question, int(cursor or 0) + limit)
    filters = question.all_filters()
    params = {**filters, "limit": limit, "cursor": cursor}
    query = question.query if question.query.strip() else ""
    typed = question.typed_filters()
    if question.by_session and typed is not None and filters.keys() <= set(ListSessions.__struct_fields__):
        sessions, waiting = await _sessions(client, params | typed), list[Session]()
        if not cursor and "since" not in filters:
            since = (datetime.now(UTC) - STILL_WAITING).isoformat()
            waiting += await _sessions(client, params | typed | {"waiting": True, "since": since})
        ordered = {session.id: session for session in (*waiting, *sessions)}.values()
        rows = [_session_row(session, sessions.folded.get(session.id, 0)) for session in ordered]
        return Listing(question, rows, sessions.cursor, narrowed=_named(filters | typed))
    found = await client.call(
        "search", query=query, mode=question.search_mode, per_session=question.by_session, **params
    )
    hits = msgspec.convert(found, Hits)
    rows = [_hit_row(hit) for hit in hits]
    # Below true matches, a near miss is no news.
    corrections = hits.corrections if hits and hits[0].match == "typo" else {}
    listing = Listing(question, rows, hits.cursor, hits.words, corrections, hits.narrowed)
    listing.dropped, listing.suggestion = hits.dropped, hits.suggestion
    return listing


async def _sessions(client: AsyncClient, params: dict[str, Any]) -> Sessions:
    return msgspec.convert(
        await client.call("sessions.list", by="updated", subagents=False, **params), Sessions
    )


async def has_other_hosts(client: AsyncClient) -> bool:
    here, count = socket.gethostname(), (await client.daemon.status()).sessions
    # Mostly all sessions are this host's, and asking for the last of them shows that.
    if not count or await client.sessions.list(host=here, offset=count - 1, limit=1):
        return False
    cursor = None
    while True:  # In small pages, so that no key waits for one.
        page = await client.sessions.list(limit=200, cursor=cursor)
        if any(session.host not in (None, here) for session in page):
            return True
        if not (cursor := page.cursor):
            return False


async def recall(client: AsyncClient, query: str, limit: int, **filters: Any) -> Recalled:
    # The screen shows snippets, which the budget does not cut.
    return msgspec.convert(
        await client.call("recall", query=query, limit=limit, budget=0, **filters), Recalled
    )


async def _recalled_listing(client: AsyncClient, question: Question, wanted: int) -> Listing:
    filters = question.all_filters()
    limit = min(wanted, MAX_LIMIT)
    while True:
        hits = await recall(client, question.query, limit, **filters)
        rows = [_hit_row(hit) for hit in hits]
        if question.by_session:
            rows = _best_of_each_session(rows)
        more = len(hits) == limit < MAX_LIMIT
        if len(rows) >= wanted or not more:
            break
        limit = min(limit * 4, MAX_LIMIT)  # Folding left too few rows.
    words = sorted({hit.snippet[start:end] for hit in hits for start, end in hit.highlights})
    cursor = str(len(rows)) if more else None
    return Listing(question, rows, cursor, words, narrowed=_named(filters), warning=hits.warning)


def _best_of_each_session(rows: list[Row]) -> list[Row]:
    """Keyed by session, since a later page may bring another best hit. A task may have no session."""
    best: dict[tuple[str | None, ...], Row] = {}
    for row in rows:
        key = ("session", row.session) if row.session else row.key
        best.setdefault(key, replace(row, key=key))
    return list(best.values())


def _named(filters: dict[str, Any]) -> list[str]:
    return [f"is:{name}" if value is True else f"{name}:{value}" for name, value in filters.items()]


def speaker(role: str | None, kind: str | None, name: str | None) -> str:
    """Who or what a trace comes from, in a word."""
    if kind == "tool_call":
        return name or "tool"
    if kind == "message":
        if role == "user":
            return "parent" if name == PARENT_AGENT else "you"
        return "agent" if role == "assistant" else role or ""
    return {"tool_result": "output", "thinking": "thought"}.get(kind or "", kind or "")


def facts_of(session: Session) -> tuple[str, str, str]:
    """Its branch, pull request and size, each empty if it has none."""
    return (
        "" if session.branch in (None, "HEAD") else str(session.branch),
        f"#{session.pull_request.rpartition('/')[2]}" if session.pull_request else "",
        "subagent" if session.parent else counted(session.prompts, "prompt") if session.prompts else "",
    )


def _session_row(session: Session, reviews: int) -> Row:
    folded = f"  +{counted(reviews, 'earlier review')}" if reviews else ""
    branch, pull_request, size = facts_of(session)
    return Row(
        key=("session", session.id),
        session=session.id,
        trace=None,
        time=session.updated_at,
        source=session.source or "",
        project=last_name(session.project),
        role=session.state or "",
        starred=session.starred,
        subagent=bool(session.parent),
        branch=branch,
        pull_request=pull_request,
        size=size,
        text=with_short_links(session.title or session.opening or session.id) + folded,
    )


def _kind_of_memory(hit: Hit) -> str | None:
    """One of fact, outdated, episode and working, which fit the column."""
    return hit.name.split()[0] if hit.type == "memory" and hit.name else None


def _hit_row(hit: Hit) -> Row:
    return Row(
        key=(hit.type, hit.session, hit.id),
        session=hit.session,
        trace=hit.id if hit.type == "trace" else None,
        time=hit.created_at,
        source=hit.source or "",
        project=last_name(hit.project),
        role=speaker(hit.role, hit.kind, hit.name) or _kind_of_memory(hit) or hit.type,
        text=hit.snippet,
        highlights=hit.highlights,
        title=with_short_links(hit.title or hit.session or "") if hit.kind != "title" else None,
        failed=hit.success is False,
        task=(hit.name or "", hit.id.partition("/")[2]) if hit.type == "task" else None,
        memory=hit.id if hit.type == "memory" else None,
        lesson=hit.type == "diary",
        action=hit.action if hit.kind == "tool_call" else None,
    )


def _blamed_row(change: "Change", did: str) -> Row:
    asked = change.request.content if change.request else change.title or ""
    return Row(
        key=("trace", change.session, change.edit.id, change.did),
        session=change.session,
        trace=change.edit.id,
        time=change.changed_at,
        source=change.source or "",
        project=last_name(change.project),
        role="edit" if change.path else "git",
        text=f"{did}: {asked}" if did else asked,
    )
