"""Which stored records a person means by a project's name or folder.

A project is a repository with its subfolders, its worktrees and the clones of its remote, wherever it lay.
"""

import os
import socket
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import apsw

from smithd.checkout import namespace as once_namespace
from smithd.daemon.store.checkouts import Checkout, checkout_around, from_column
from smithd.repository import project_namespace, project_of
from smithd.windows import comparable

# A seek for each group, however many records it has. Without the `+`, SQLite seeks by the project alone.
_GROUPS = """
    WITH RECURSIVE firsts (project, remote, checkout) AS (
        SELECT * FROM (SELECT project, remote, checkout FROM project_records ORDER BY 1, 2, 3 LIMIT 1)
        UNION ALL
        SELECT next.project, next.remote, next.checkout FROM firsts f CROSS JOIN project_records next
        ON next.rowid = (
            SELECT rowid FROM project_records
            WHERE (project, remote, checkout) >= (+f.project, +f.remote, f.checkout || ' ')
            ORDER BY project, remote, checkout LIMIT 1))
    SELECT * FROM firsts"""
_IN_GROUP = "(r.project, r.remote, r.checkout) = (?, ?, ?)"


class Project(NamedTuple):
    """Its records have one of the `names` as their `project`, and an id that is not among the `strangers`.

    Those are what another repository stored while it lay at one of these paths.
    """

    names: list[str]
    strangers: list[str]
    # Where its tasks are. MCP's new claims go to the first.
    namespaces: list[str]
    # The repository around each of its names.
    tops: dict[str, str]


class _Group(NamedTuple):
    """The records with one project, remote and checkout."""

    columns: tuple[str, str, str]
    project: str
    remote: str | None
    checkout: Checkout | None


def find_project(db: apsw.Connection, wanted: str) -> Project:
    """`wanted` is a whole path, a label, a remote, or else the end of the path of each project it means."""
    groups = [_group(db, columns) for columns in db.execute(_GROUPS)]
    paths, own = [wanted], set[_Group]()
    # The same folder as Windows and as WSL spell it.
    same = comparable(wanted)
    paths += sorted({x.project for x in groups if x.project != wanted and comparable(x.project) == same})
    if not wanted.startswith("/"):
        paths += _ending_in(db, groups, wanted)
        own = _with_relatives(groups, set(), wanted, None) | {g for g in groups if g.project in paths}
    remotes = {}
    for path in paths:
        found, remotes[path] = _at(groups, path)
        own |= found
    names = {wanted, *(group.project for group in own)}
    query = f"SELECT id FROM project_records r WHERE {_IN_GROUP}"
    others = [group for group in groups if group.project in names and group not in own]
    strangers = [id for group in others for (id,) in db.execute(query, group.columns)]
    namespaces = _namespaces(db, remotes, own, set(strangers))
    return Project(sorted(names), strangers, namespaces, _tops(own))


def project_names(db: apsw.Connection, wanted: str) -> list[str]:
    """The project's names, without those under which another repository has stored something too."""
    project = find_project(db, wanted)
    query = "SELECT project FROM project_records WHERE type IN ('session', 'memory', 'diary') AND id = ?"
    shared = {name for id in project.strangers for (name,) in db.execute(query, (id,))}
    return [name for name in project.names if name == wanted or name not in shared]


def _group(db: apsw.Connection, columns: tuple[str, str, str]) -> _Group:
    project, remote, checkout = columns[0], columns[1], from_column(columns[2])
    # A session with another remote is an earlier repository's or another machine's, unless it ran here.
    if checkout and remote and remote != checkout.remote:
        ran_here = f"""
            SELECT 1 FROM project_records r CROSS JOIN sessions s USING (id)
            WHERE {_IN_GROUP} AND s.created_at >= ? AND coalesce(s.host, ?5) = ?5 LIMIT 1"""
        if project != checkout.top or (
            checkout.remote
            and not db.execute(ran_here, (*columns, checkout.born // 1000, socket.gethostname())).get
        ):
            checkout = None
    return _Group(columns, project, remote or (checkout and checkout.remote) or None, checkout)


def _ending_in(db: apsw.Connection, groups: list[_Group], name: str) -> list[str]:
    if not name or db.execute("SELECT 1 FROM sessions WHERE project = ? LIMIT 1", (name,)).get:
        return []
    ending = "/" + name.replace("\\", "/").strip("/").lower()
    return sorted({x.project for x in groups if x.project.replace("\\", "/").lower().endswith(ending)})


def _at(groups: list[_Group], path: str) -> tuple[set[_Group], str | None]:
    """The project at this path, and its remote."""
    here, spellings = checkout_around(path), (path, _real(path))
    stored = {group for group in groups if group.project in spellings}
    if here and (here.top == path or os.path.lexists(os.path.join(path, ".git"))):
        own = {group for group in groups if group.checkout and here.continues(group.checkout)}
        # A log may tell a remote that is not called origin. One that was removed since is not followed.
        logged = {group for group in own if group.checkout and not group.checkout.remote}
        remote = here.remote or _only_remote(logged)
        return _with_relatives(groups, own, remote, here), here.remote
    if here:  # A part of a repository stands for itself.
        return stored, None
    if os.path.isabs(path) and os.path.isdir(path):  # Any repository that lay here has left.
        stored = {group for group in stored if not group.checkout}
    left = [group.checkout for group in stored if group.checkout and group.checkout.top == path]
    moved = {g for g in groups if g.checkout and any(g.checkout.continues(each) for each in left)}
    remote = _only_remote(stored)
    return _with_relatives(groups, stored | moved, remote, None), remote


def _real(path: str) -> str:
    return os.path.realpath(path) if os.path.isabs(path) and os.path.isdir(path) else path


def _only_remote(groups: set[_Group]) -> str | None:
    remotes = {group.remote for group in groups if group.remote}
    return remotes.pop() if len(remotes) == 1 else None


def _with_relatives(
    groups: list[_Group], own: set[_Group], remote: str | None, here: Checkout | None
) -> set[_Group]:
    """Add the remote's clones, and what was stored at the project's paths with no known repository.

    No other remote is followed: a repository that began as a template's clone is not that template.
    """
    own = own | {group for group in groups if remote and group.remote == remote}
    known = {group.checkout for group in own if group.checkout}
    unknown = [group for group in groups if not group.remote and group not in own]
    own |= {g for g in unknown if g.checkout and any(each.continues(g.checkout) for each in known)}
    # Such records go with the first repository that was seen at their path.
    seen = sorted((group for group in groups if group.checkout), key=_birth, reverse=True)
    first = {group.project: group for group in seen}
    tops = {each.top for each in (*known, here) if each}
    paths = {
        path for path in tops | {group.project for group in own} if path not in first or first[path] in own
    }
    below = tuple(f"{path}/" for path in (paths & tops) - {os.path.expanduser("~")})
    return own | {
        group
        for group in unknown
        if not group.checkout and (group.project in paths or group.project.startswith(below))
    }


def _birth(group: _Group) -> int:
    return group.checkout.born if group.checkout else 0


def _tops(own: set[_Group]) -> dict[str, str]:
    known = {group.checkout.top for group in own if group.checkout}
    # A clone or a worktree may lie inside another.
    return {
        path: path
        if path in known or "/worktrees/" in path
        else max((top for top in known if path.startswith(f"{top}/")), key=len, default=path)
        for path in {group.project for group in own}
    }


def _namespaces(
    db: apsw.Connection, remotes: dict[str, str | None], own: set[_Group], strangers: set[str]
) -> list[str]:
    """`remotes` has that of each path which is meant."""
    names = []
    for path, remote in remotes.items():
        plain = project_namespace(_real(path), remote)
        numbered = (plain if number == 1 else f"{plain}//{number}" for number in count(1))
        names.append(next(name for name in numbered if name not in strangers))
        if os.path.isabs(path) and os.path.isdir(path) and project_of(path)[0] == path:
            with suppress(OSError):  # It has just gone, or is not ours to read.
                names.append(once_namespace(Path(_real(path)), create=False))
    # Those of before a move, or before it had a remote.
    columns = {group.columns for group in own}
    query = "SELECT id, project, remote, checkout FROM project_records WHERE type = 'namespace'"
    names += [id for id, *group in db.execute(query) if tuple(group) in columns]
    return list(dict.fromkeys(names))
