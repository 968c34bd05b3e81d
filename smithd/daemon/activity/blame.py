"""The sessions that changed a file."""

import posixpath
import re
from dataclasses import replace
from typing import NamedTuple

import apsw

from smithd.daemon.fixes.events import COLUMNS, Event, before, partner, scope_of, text_of, trace_of
from smithd.daemon.store import keys
from smithd.daemon.store.entries import file_tag
from smithd.daemon.store.handlers import reads
from smithd.daemon.store.projects import Project, find_project
from smithd.daemon.store.scope import Scope, any_of, quoted
from smithd.daemon.store.values import Where, checked_limit, from_micros
from smithd.daemon.store.words import split
from smithd.model import PARENT_AGENT
from smithd.protocol.advice import Blame, Change, Changes
from smithd.turns.work import written

_MAY_WRITE = """(coalesce(e.action, 'edit') = 'edit'
    OR instr(e.command, '>') OR instr(e.command, 'sed -') OR instr(e.command, 'tee '))"""
# A go-ahead is not the request: that came before it.
_GO_AHEAD = re.compile(
    r"(?:(?:y|yes|yep|yeah|ok|okay|sure|go|ahead|on|do|it|that|continue|proceed|please|thanks|lgtm)\W*){1,5}",
    re.I,
)


class _Session(NamedTuple):
    id: str
    title: str | None
    source: str | None
    project: str | None
    cwd: str | None


@reads(Blame)
def blame(db: apsw.Connection, request: Blame) -> Changes:
    limit, path = checked_limit(request.limit), _plain(request.path)
    name, scope, check = posixpath.basename(path), scope_of(db, request, "tool_call"), Where()
    check.add(_MAY_WRITE)
    project = find_project(db, request.root) if request.root else Project([], [], [], {})
    strangers = set(project.strangers)
    work = keys.key_ranges(db, scope.since or 0, scope.until)[keys.WORK]
    naming = any_of([quoted([file_tag(name)]), quoted(split(name))])
    sessions: dict[int, _Session] = {}
    changes: dict[int, Change] = {}
    for row in scope.rows(COLUMNS, naming, check, [work]):
        if len(changes) == limit:
            break
        if (call := Event(*row)).session in changes:
            continue
        if (session := sessions.get(call.session)) is None:
            query = f"SELECT {', '.join(_Session._fields)} FROM sessions WHERE key = ?"
            session = sessions[call.session] = _Session(*db.execute(query, (call.session,)).get)
        if session.id in strangers:
            continue
        edited = call.paths if call.action == "edit" else written(call.steps, "", committed=False)
        whole = (
            _plain(posixpath.join(session.cwd or session.project or "", _plain(each))) for each in edited
        )
        folders = _clones(session, project)
        found = next((each for each in whole if _is_meant(each, path, request.root, folders)), None)
        if found and (partner(db, call) or call).went_through:
            asked = _request(scope, call)
            changes[call.session] = Change(
                session=session.id,
                path=found,
                changed_at=from_micros(call.created_at),
                edit=trace_of(db, call),
                request=trace_of(db, asked) if asked else None,
                title=session.title,
                source=session.source,
                project=session.project,
            )
    return Changes(sorted(changes.values(), key=lambda change: change.changed_at, reverse=True))


def _plain(path: str) -> str:
    path = posixpath.normpath(path.replace("\\", "/"))
    # A Windows drive starts a whole path too.
    return f"/{path}" if path[1:3] == ":/" else path


def _clones(session: _Session, project: Project) -> list[str]:
    """Where the project lay for this session, if it is one of the project's."""
    if session.project not in project.tops:
        return []
    top, cwd = project.tops[session.project], session.cwd
    return [top, cwd] if cwd and ("/worktrees/" in cwd or not cwd.startswith(f"{top}/")) else [top]


def _is_meant(edited: str, path: str, root: str | None, clones: list[str]) -> bool:
    """`root` is the repository around `path`."""
    if edited == path or (not path.startswith("/") and edited.endswith(f"/{path}")):
        return True
    if not root or not path.startswith(root.rstrip("/") + "/"):
        return False
    return any(edited == f"{folder}{path.removeprefix(root.rstrip('/'))}" for folder in clones)


def _request(scope: Scope, call: Event) -> Event | None:
    """What a person last asked for. A subagent's prompt stands in if its parent is not in scope."""
    db, is_prompt = scope.db, f"key < {keys.SAID_END} AND role = 'user'"
    prompts = list(before(db, call, 4, is_prompt))
    if not prompts or prompts[0].name == PARENT_AGENT:
        query = f"""SELECT s.key FROM sessions child JOIN sessions s ON s.id = child.parent
            WHERE child.key = ? AND {scope.of_sessions}"""
        if parent := db.execute(query, (call.session, *scope.of_sessions.values)).get:
            place = replace(call, session=parent, position=2**62)
            prompts = [*before(db, place, 4, is_prompt), *prompts]
    real = (prompt for prompt in prompts if not _GO_AHEAD.fullmatch(text_of(db, prompt)[:60].strip()))
    return next(real, prompts[0] if prompts else None)
