"""Who is calling an MCP tool, so that its own session is not handed to it as the past."""

import re
from typing import NamedTuple

import apsw

from smithd.daemon.store import users
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.projects import find_project
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import AMONG, Where, now_micros, to_json, to_micros
from smithd.daemon.store.words import fold
from smithd.errors import ValidationError
from smithd.protocol.advice import Caller, FindCaller

# So many of the sessions that were written last are looked at, and so many traces at the end of each.
_SESSIONS, _TRACES = 30, 20
# A turn that has been silent for longer was cut off.
_SILENCE_MICROS = 30 * 60 * 10**6
# How long before the server a turn may have begun.
_START_MICROS = 2 * 60 * 10**6
# Fewer words may be in any prompt.
_QUESTION_WORDS = 4
# A remark that announces a call, which the log does not have yet.
_GOING_ON = re.compile(
    r"(?:\b(?:let me(?! know)|I['’]ll|I will|I['’]m going to)\b[^.!?\n]{0,200}[.…]*|:)\s*\Z", re.I
)
_LOG_CALLS_AT_ONCE = ("claude-code", "codex")


class _Trace(NamedTuple):
    created_at: int
    role: str
    kind: str
    name: str | None
    call_id: str | None
    stopped: str | None
    text: str


class _Session(NamedTuple):
    # The session itself, or the one whose subagent it is.
    root: str
    source: str | None
    imported: bool
    created_at: int
    # Newest first.
    end: list[_Trace]

    @property
    def is_mid_turn(self) -> bool:
        last = self.end[0]
        is_reply = (last.role, last.kind) == ("assistant", "message")
        answered = (is_reply and not _GOING_ON.search(last.text)) or last.stopped
        return not answered and last.created_at > now_micros() - _SILENCE_MICROS


@serves(FindCaller, "read")
async def find_caller(store: Store, request: FindCaller) -> Caller:
    try:
        allowed = store.settings.checked().mcp.other_projects
        confined = None if allowed else "config.toml keeps agents to their own project"
    except ValidationError:  # The mistake may be in that very setting.
        confined = "config.toml has a mistake, which keeps agents to their own project until it is mended"

    def read(db: apsw.Connection) -> Caller:
        project = find_project(db, request.project) if request.project else None
        found = _callers(db, request, project.names if project else None)
        return Caller(list(dict.fromkeys(found)), project.namespaces if project else [], confined)

    return await store.read(read)


def _callers(db: apsw.Connection, request: FindCaller, projects: list[str] | None) -> list[str]:
    """From the surest sign to the weakest. Where several sessions may be the one, it is all of them."""
    if request.session:
        # A subagent is stored under its parent's id and its own.
        query = "SELECT id FROM sessions WHERE parent NOT NULL AND id = parent || '/' || ? LIMIT 1"
        return [_root(db, db.execute(query, (request.session,)).get or request.session)]
    latest, start = _latest(db, request, projects), to_micros(request.started_at)
    for session in latest if request.call_id else ():
        if any(trace.call_id == request.call_id for trace in session.end):
            return [session.root]
    written = [session for session in latest if session.end[0].created_at >= start]
    if request.first_session and (found := _since_the_first(request.first_session, latest, written)):
        return found
    asking = [session for session in latest if _is_asking(session, request)]
    if live := [session.root for session in asking if session in written]:
        return live
    likely = [session for session in written if session.is_mid_turn]
    if not likely and request.source and request.source not in _LOG_CALLS_AT_ONCE:
        # Its log may end in a remark. The host has surely had a prompt since it started the server.
        likely = [session for session in written if session.source == request.source][:1]
    if not written and not request.first_session:
        # Then the host may have started the server only when it needed it.
        waiting = [session for session in latest if session.imported and session.is_mid_turn]
        likely = [session for session in waiting if session.end[0].created_at > start - _START_MICROS][:1]
    return [*filter(None, [request.first_session]), *(session.root for session in (*asking, *likely))]


def _since_the_first(id: str, latest: list[_Session], written: list[_Session]) -> list[str]:
    """The session that the server was started for, unless `/clear` has begun another."""
    first = [session for session in latest if session.root == id]
    if not first:
        return []
    ended_at = max(session.end[0].created_at for session in first)
    later = [each.root for each in written if each.created_at > ended_at and each.is_mid_turn]
    return later if later and not any(session.is_mid_turn for session in first) else [id]


def _is_asking(session: _Session, request: FindCaller) -> bool:
    """Whether it waits for the answer to this very call, or to a prompt with this very question."""
    tool = re.compile(rf"(?:mcp[_-]+)?smith[_./:-]+{re.escape(request.tool)}")
    asked = [_words(value) for value in request.arguments.values() if isinstance(value, str)]
    answered = {trace.call_id for trace in session.end if trace.kind == "tool_result"}
    for trace in session.end:
        if trace.kind == "message":
            break
        if trace.call_id not in answered and tool.fullmatch(trace.name or ""):
            # The arguments are JSON, in which a line break would become part of the next word.
            stored = _words(re.sub(r"\\[nrt]", " ", trace.text))
            if all(words[:200] in stored for words in asked if words.strip()):
                return True
    question, last = _words(str(request.arguments.get("query"))), session.end[0]
    is_prompt = session.imported and session.is_mid_turn and last.role == "user"
    return is_prompt and len(question.split()) >= _QUESTION_WORDS and question in _words(last.text)


def _words(text: str) -> bytes:
    return b" %s " % b" ".join(fold(text).split())


def _latest(db: apsw.Connection, request: FindCaller, projects: list[str] | None) -> list[_Session]:
    where = Where()
    users.keep_to(where, db, request.user)
    where.given("(source IS NULL OR source = ?)", request.source)
    where.given(f"project {AMONG}", projects and to_json(projects))
    sessions = f"""
        SELECT key, id, source, log NOT NULL, created_at FROM sessions s
        WHERE {where} ORDER BY updated_at DESC LIMIT {_SESSIONS}"""
    traces = f"""
        SELECT created_at, role, kind, name, call_id, stopped,
            iif(role = 'user' OR instr(name, 'smith'), substr(concat_ws(' ', content, parts), 1, 20000),
                iif(kind = 'message' AND octet_length(content) < 1000, content, ''))
        FROM entries INDEXED BY entries_in_order
        WHERE session = ? AND position NOT NULL AND role != 'system' AND kind != 'summary'
        ORDER BY created_at DESC, position DESC LIMIT {_TRACES}"""
    return [
        _Session(_root(db, id), source, imported, created_at, end)
        for key, id, source, imported, created_at in db.execute(sessions, where.values)
        if (end := [_Trace(*row) for row in db.execute(traces, (key,))])
    ]


def _root(db: apsw.Connection, id: str) -> str:
    seen = {id}  # The parents may form a cycle.
    query = "SELECT p.id FROM sessions s JOIN sessions p ON p.id = s.parent WHERE s.id = ?"
    while (parent := db.execute(query, (id,)).get) and parent not in seen:
        seen.add(id := parent)
    return id
