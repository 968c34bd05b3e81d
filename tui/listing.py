"""What the screen asks the daemon, and the rows that come back.

It reads plain JSON, since the first frame cannot wait for the typed client to load.
"""

import os
import re
import socket
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from smithd.constants import PARENT_AGENT, STILL_WAITING
from smithd.text import counted, last_name, with_short_links

if TYPE_CHECKING:
    from smithd.client.asynchronous import AsyncClient
    from smithd.protocol.blame import Change
    from smithd.protocol.search import Mode

Json = dict[str, Any]
# Takes a method's name and its parameters.
Call = Callable[..., Awaitable[Any]]

PAGE = 60
_OF_SESSIONS = re.compile(r'(branch|pr|file|model):([^"]+)|is:(waiting|starred)')
MODES = ("fuzzy", "exact", "recall")
# Each scope's name, and the filter that it sets.
SCOPES = {
    "everywhere": None,
    "this host": "host",
    "this project": "project",
    "this folder": "cwd",
    "this session": "session",
}


class Question(NamedTuple):
    query: str = ""
    mode: str = MODES[0]
    # Those of the command line, as JSON.
    filters: dict[str, Any] = {}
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
    def search_mode(self) -> "Mode":
        return "exact" if self.mode == "exact" else "fuzzy"

    def all_filters(self) -> dict[str, Any]:
        name = SCOPES[self.scope]
        if name is None:
            return self.filters
        from smithd.repository import project_of

        try:
            folder = os.getcwd()
        except FileNotFoundError:  # A deleted folder still has its history.
            folder = os.environ.get("PWD", "/")
        values = {"project": project_of(folder)[0], "cwd": folder, "session": self.session}
        values["host"] = socket.gethostname()
        return {**self.filters, name: values[name]}


class Row(NamedTuple):
    """A hit or a session. `trace` is None where it stands for a whole session."""

    key: tuple[str | None, ...]
    session: str | None
    trace: str | None
    time: datetime
    source: str
    project: str
    role: str
    text: str
    highlights: list[tuple[int, int]] = []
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


class Listing(NamedTuple):
    question: Question
    rows: list[Row] = []
    cursor: str | None = None
    words: list[str] = []
    corrections: dict[str, list[str]] = {}
    narrowed: list[str] = []
    warning: str | None = None
    dropped: list[str] = []
    suggestion: str | None = None


async def fetch(
    client: "AsyncClient", question: Question, limit: int = PAGE, cursor: str | None = None
) -> Listing:
    if not question.blames:
        return await search(client.call, question, limit, cursor)
    from .blaming import blamed

    remark, changes = await blamed(client, question.blames, question.all_filters())
    rows = [_blamed_row(change, did) for change, did in changes]
    return Listing(question, rows, warning=remark if rows else None, suggestion=remark)


async def search(call: Call, question: Question, limit: int = PAGE, cursor: str | None = None) -> Listing:
    """The answer to any question but `blame:`. It awaits nothing but `call`."""
    if question.recalls:
        # The method has no cursor, so ours is the number of rows given so far.
        return await _recalled_listing(call, question, int(cursor or 0) + limit)
    filters = question.all_filters()
    params = {**filters, "limit": limit, "cursor": cursor}
    query = question.query if question.query.strip() else ""
    typed = question.typed_filters()
    if question.by_session and typed is not None and (not filters or _apply_to_sessions(filters)):
        params |= typed | {"by": "updated", "subagents": False}
        page, waiting = await call("sessions.list", **params), []
        if not cursor and "since" not in filters:
            since = (datetime.now(UTC) - STILL_WAITING).isoformat()
            waiting = (await call("sessions.list", **params | {"waiting": True, "since": since}))["sessions"]
        ordered = {session["id"]: session for session in (*waiting, *page["sessions"])}
        rows = [_session_row(session, page["folded"].get(id, 0)) for id, session in ordered.items()]
        return Listing(question, rows, page["cursor"], narrowed=_named(filters | typed))
    page = await call(
        "search", query=query, mode=question.search_mode, per_session=question.by_session, **params
    )
    hits = page["hits"]
    return Listing(
        question,
        [_hit_row(hit) for hit in hits],
        page["cursor"],
        page["words"],
        # Below true matches, a near miss is no news.
        corrections=page["corrections"] if hits and hits[0]["match"] == "typo" else {},
        narrowed=page["narrowed"],
        dropped=page["dropped"],
        suggestion=page["suggestion"],
    )


def _apply_to_sessions(filters: Json) -> bool:
    from smithd.protocol.sessions import ListSessions

    return filters.keys() <= set(ListSessions.__struct_fields__)


async def has_other_hosts(client: "AsyncClient") -> bool:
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


async def recall(call: Call, query: str, limit: int, **filters: Any) -> Any:
    # The screen shows snippets, which the budget does not cut.
    return await call("recall", query=query, limit=limit, budget=0, **filters)


async def _recalled_listing(call: Call, question: Question, wanted: int) -> Listing:
    from smithd.protocol.request import MAX_LIMIT

    filters = question.all_filters()
    limit = min(wanted, MAX_LIMIT)
    while True:
        found = await recall(call, question.query, limit, **filters)
        hits = found["hits"]
        rows = [_hit_row(hit) for hit in hits]
        if question.by_session:
            rows = _best_of_each_session(rows)
        more = len(hits) == limit < MAX_LIMIT
        if len(rows) >= wanted or not more:
            break
        limit = min(limit * 4, MAX_LIMIT)  # Folding left too few rows.
    words = sorted({hit["snippet"][start:end] for hit in hits for start, end in hit["highlights"]})
    cursor = str(len(rows)) if more else None
    return Listing(question, rows, cursor, words, narrowed=_named(filters), warning=found["warning"])


def _best_of_each_session(rows: list[Row]) -> list[Row]:
    """Keyed by session, since a later page may bring another best hit. A task may have no session."""
    best: dict[tuple[str | None, ...], Row] = {}
    for row in rows:
        key = ("session", row.session) if row.session else row.key
        best.setdefault(key, row._replace(key=key))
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


def facts_of(session: Json) -> tuple[str, str, str]:
    """Its branch, pull request and size, each empty if it has none."""
    branch, link, prompts = session["branch"], session["pull_request"], session["prompts"]
    return (
        "" if branch in (None, "HEAD") else branch,
        f"#{link.rpartition('/')[2]}" if link else "",
        "subagent" if session["parent"] else counted(prompts, "prompt") if prompts else "",
    )


def _session_row(session: Json, reviews: int) -> Row:
    folded = f"  +{counted(reviews, 'earlier review')}" if reviews else ""
    branch, pull_request, size = facts_of(session)
    return Row(
        key=("session", session["id"]),
        session=session["id"],
        trace=None,
        time=datetime.fromisoformat(session["updated_at"]),
        source=session["source"] or "",
        project=last_name(session["project"]),
        role=session["state"] or "",
        starred=session["starred"],
        subagent=bool(session["parent"]),
        branch=branch,
        pull_request=pull_request,
        size=size,
        text=with_short_links(session["title"] or session["opening"] or session["id"]) + folded,
    )


def _kind_of_memory(hit: Json) -> str | None:
    """One of fact, outdated, episode and working, which fit the column."""
    return hit["name"].split()[0] if hit["type"] == "memory" and hit["name"] else None


def _hit_row(hit: Json) -> Row:
    return Row(
        key=(hit["type"], hit["session"], hit["id"]),
        session=hit["session"],
        trace=hit["id"] if hit["type"] == "trace" else None,
        time=datetime.fromisoformat(hit["created_at"]),
        source=hit["source"] or "",
        project=last_name(hit["project"]),
        role=speaker(hit["role"], hit["kind"], hit["name"]) or _kind_of_memory(hit) or hit["type"],
        text=hit["snippet"],
        highlights=hit["highlights"],
        title=with_short_links(hit["title"] or hit["session"] or "") if hit["kind"] != "title" else None,
        failed=hit["success"] is False,
        task=(hit["name"] or "", hit["id"].partition("/")[2]) if hit["type"] == "task" else None,
        memory=hit["id"] if hit["type"] == "memory" else None,
        lesson=hit["type"] == "diary",
        action=hit["action"] if hit["kind"] == "tool_call" else None,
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
