"""The stored edits of a file or a folder, wherever its repository lay."""

import posixpath
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from smithd.daemon.store import facets
from smithd.daemon.store.projects import Project, find_project
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import AMONG, to_json, to_micros
from smithd.repository import project_of
from smithd.text import last_name
from smithd.turns.facets import Facet
from smithd.turns.products import is_scratch


class Call(NamedTuple):
    """A facet with its session's key and id."""

    key: int
    session: str
    facet: Facet
    # Where the repository lay for that session. None if it worked in another.
    clones: list[str] | None

    @property
    def time(self) -> datetime:
        return self.facet.created_at


class History:
    """What is in scope, as seen from the repository at `root`.

    `by_content` admits what was stored at its paths under another remote, as before it changed its owner.
    """

    def __init__(self, scope: Scope, root: str | None, by_content: bool = False) -> None:
        self.scope, self.db, self.root = scope, scope.db, root and plain(root).rstrip("/")
        self._project = find_project(self.db, root) if root else Project([], [], [], {})
        self._strangers = set() if by_content else set(self._project.strangers)

    def calls(self, found: Iterable[tuple[int, Facet]]) -> list[Call]:
        """Those in scope, oldest first."""
        scope, found = self.scope, list(found)
        query = f"SELECT key, id, project, cwd FROM sessions s WHERE key {AMONG} AND {scope.of_sessions}"
        keys = to_json(list({key for key, _ in found} - scope.left_out))
        known = {
            key: (id, self._clones(project, cwd))
            for key, id, project, cwd in self.db.execute(query, (keys, *scope.of_sessions.values))
            if id not in self._strangers
        }
        calls = [
            Call(key, known[key][0], facet, known[key][1])
            for key, facet in found
            if key in known
            if scope.since is None or to_micros(facet.created_at) >= scope.since
            if scope.until is None or to_micros(facet.created_at) < scope.until
        ]
        return sorted(calls, key=lambda call: call.time)

    def of_file(self, path: str) -> list[Call]:
        path, inside = plain(path), self._inside(plain(path))
        ending = inside or (path if path.startswith("/") else f"/{path}")
        named = facets.find(self.db, "file", last_name(path))
        return [
            call
            for call in self.calls(x for x in named if f"/{plain(x[1].value)}".endswith(ending))
            if not path.startswith("/") or plain(call.facet.value) in self._spellings(path, call)
        ]

    def of_folder(self, path: str) -> list[Call]:
        path = plain(path)
        inside, folders = self._inside(path), {path}
        if inside is not None:
            query = f"SELECT DISTINCT project, cwd FROM sessions WHERE project {AMONG}"
            places = self.db.execute(query, (to_json(self._project.names),))
            folders |= {plain(clone) + inside for place in places for clone in self._clones(*place) or ()}
        found = facets.find(self.db, "file", None, *(folder.lstrip("/") for folder in folders))
        if not path.startswith("/"):
            return self.calls(x for x in found if f"/{path}/" in f"/{plain(x[1].value)}")
        return [
            call
            for call in self.calls(found)
            if plain(call.facet.value).startswith(tuple(f"{x}/" for x in self._spellings(path, call)))
        ]

    @cached_property
    def _remote(self) -> str | None:
        return project_of(self.root or "")[1]

    def has_pull_request(self, call: Call) -> bool:
        """A session may also open one in another repository, such as that of a library."""
        if not (remote := self._remote):
            return call.clones is not None
        # A repository that has moved to another owner keeps its name.
        its = call.facet.value.lower().partition("://")[2].replace("/-/", "/").rsplit("/", 2)[0]
        return its == remote or (call.clones is not None and last_name(its) == last_name(remote))

    def is_work(self, edit: Facet) -> bool:
        """Whether it is no scratch file's. A repository may itself lie in a temporary folder."""
        return not is_scratch(edit.value) or self._inside(plain(edit.value)) is not None

    def _inside(self, path: str) -> str | None:
        """The part of a path below the repository's top."""
        return path.removeprefix(self.root) if self.root and f"{path}/".startswith(f"{self.root}/") else None

    def _spellings(self, path: str, call: Call) -> list[str]:
        inside = self._inside(path)
        return [path, *(f"{plain(clone)}{inside}" for clone in call.clones or () if inside is not None)]

    def _clones(self, project: str | None, cwd: str | None) -> list[str] | None:
        if project not in self._project.tops:
            return None
        top = self._project.tops[project]
        return [top, cwd] if cwd and ("/worktrees/" in cwd or not cwd.startswith(f"{top}/")) else [top]


def plain(path: str) -> str:
    path = posixpath.normpath(path.replace("\\", "/"))
    # A Windows drive starts a whole path too.
    return f"/{path}" if path[1:3] == ":/" else path
