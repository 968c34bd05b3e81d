"""The sessions that changed a file."""

import posixpath
from collections.abc import Iterator
from datetime import datetime

import apsw

from smithd.daemon.store import keys, sessions, traces
from smithd.daemon.store.entries import file_tag
from smithd.daemon.store.handlers import reads
from smithd.daemon.store.projects import Project, find_project
from smithd.daemon.store.scope import Scope, any_of, narrowed, quoted
from smithd.daemon.store.turns import turns_of
from smithd.daemon.store.values import Where, checked_limit
from smithd.daemon.store.words import split
from smithd.model import Session, Trace
from smithd.protocol.advice import Blame, Change, Changes
from smithd.turns.builder import BuiltTurn
from smithd.turns.requests import is_go_ahead

# The index only finds the sessions to look at.
_MAY_WRITE = """e.kind LIKE 'tool%' AND (coalesce(e.action, 'edit') = 'edit' OR e.kind = 'tool_call' AND (
    e.command IS NULL OR instr(e.command, '>') OR instr(e.command, 'sed -') OR instr(e.command, 'tee ')
    OR instr(e.command, 'git add'))) AND (e.kind = 'tool_call' OR e.paths NOT NULL)"""
_MAX_CHARS = 4000
_LOOKED_BACK = 4


@reads(Blame)
def blame(db: apsw.Connection, request: Blame) -> Changes:
    limit, path, scope = checked_limit(request.limit), _plain(request.path), narrowed(db, request)
    project = find_project(db, request.root) if request.root else Project([], [], [], {})
    strangers, changes = set(project.strangers), list[Change]()
    for key in _sessions_naming(scope, posixpath.basename(path)):
        if len(changes) == limit:
            break
        session = sessions.from_row(db.execute(f"{sessions.SELECT} WHERE key = ?", (key,)).get)
        if session.id in strangers:
            continue
        turns, folders = turns_of(db, key), _clones(session, project)
        edits = (
            edit
            for turn in reversed(turns)
            for edit in reversed(turn.edits)
            if edit.done and _is_meant(_plain(edit.path), path, request.root, folders)
            if (request.since or edit.created_at) <= edit.created_at
            if not request.until or edit.created_at < request.until
        )
        if edit := next(edits, None):
            changes.append(
                Change(
                    session=session.id,
                    path=_plain(edit.path),
                    changed_at=edit.created_at,
                    edit=traces.get(db, session.id, edit.trace, _MAX_CHARS),
                    request=_request(scope, session, turns, edit.created_at, edit.trace),
                    title=session.title,
                    source=session.source,
                    project=session.project,
                )
            )
    return Changes(sorted(changes, key=lambda change: change.changed_at, reverse=True))


def _sessions_naming(scope: Scope, name: str) -> Iterator[int]:
    """The latest first."""
    check, seen = Where(), set()
    check.add(_MAY_WRITE)
    work = keys.key_ranges(scope.db, scope.since or 0, scope.until)[keys.WORK]
    naming = any_of([quoted([file_tag(name)]), quoted(split(name))])
    for (key,) in scope.rows("e.session", naming, check, [work]):
        if key not in seen:
            seen.add(key)
            yield key


def _plain(path: str) -> str:
    path = posixpath.normpath(path.replace("\\", "/"))
    # A Windows drive starts a whole path too.
    return f"/{path}" if path[1:3] == ":/" else path


def _clones(session: Session, project: Project) -> list[str]:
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


def _request(
    scope: Scope, session: Session, turns: list[BuiltTurn], when: datetime, call: str
) -> Trace | None:
    """What a person last asked for. A subagent's prompt stands in if its parent is not in scope."""
    number = next(turn.number for turn in reversed(turns) if any(edit.trace == call for edit in turn.edits))
    asked = [(session.id, turn) for turn in turns[:number][::-1] if turn.request_trace][:_LOOKED_BACK]
    if not asked or not asked[0][1].by_person:
        query = f"SELECT key FROM sessions s WHERE id = ? AND {scope.of_sessions}"
        if session.parent and (
            key := scope.db.execute(query, (session.parent, *scope.of_sessions.values)).get
        ):
            earlier = [
                x for x in reversed(turns_of(scope.db, key)) if x.request_trace and x.started_at <= when
            ]
            asked = [(session.parent, turn) for turn in earlier[:_LOOKED_BACK]] + asked
    # A go-ahead is not the request: that came before it.
    for id, turn in sorted(asked, key=lambda each: is_go_ahead(each[1].request))[:1]:
        return traces.get(scope.db, id, turn.request_trace or "", _MAX_CHARS)
    return None
