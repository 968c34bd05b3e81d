"""What the MCP tools share: who is calling, from which project, and what it may see."""

import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from smithd.client.blocking import Client
from smithd.errors import ConflictError, NotFoundError, ValidationError
from smithd.protocol.advice import Caller
from smithd.protocol.search import NO_USER
from smithd.protocol.tasks import CHECKOUT_PREFIX, Task
from smithd.repository import project_namespace, project_of
from smithd.text import last_name, one_line
from smithd.times import parse_when

# A word in a host's name, and the `source` of its sessions.
_SOURCES = {
    "claude-code": "claude-code",
    "codex": "codex",
    "gemini": "gemini-cli",
    "opencode": "opencode",
    "cursor": "cursor",
}
# A host that was started from another's shell inherits that one's variables.
_SESSION_VARIABLES = {"claude-code": "CLAUDE_CODE_SESSION_ID", "codex": "CODEX_THREAD_ID"}
# Where in a call's `_meta` Codex and OpenCode name the session.
_SESSION_FIELDS = (("x-codex-turn-metadata", "session_id"), ("threadId",), ("sessionID",))
_NO_PROJECT = "smith knows no project here: its host started it in no project's folder, and named no roots"


def field(value: Any, *names: str) -> Any:
    """What lies in nested JSON objects, if it is there."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


class Toolbox:
    """The daemon starts with the first call, so that the handshake never waits."""

    def __init__(self, user: str | None) -> None:
        self.user = user or NO_USER
        # The host's name and the URIs of its roots.
        self.host = ""
        self.roots: list[str] = []
        # The namespace of each token, since the project may change before the work ends.
        self.claimed: dict[int | None, str] = {}
        self.folder: str | None = None
        # With none, it is empty, which as a filter leaves only what holds everywhere.
        self.project = ""
        self._remote: str | None = None
        self._started_at = datetime.now(UTC)
        self._call: dict[str, Any] = {}
        self._caller: Caller | None = None

    @cached_property
    def smith(self) -> Client:
        return Client()

    def begin(self, tool: str, arguments: object, meta: object) -> None:
        """Take up a call. Since the last, the folder may have moved, and another session begun."""
        source = next((source for word, source in _SOURCES.items() if word in self.host.lower()), None)
        self.folder = self._folder(source)
        self.project, self._remote = project_of(self.folder) if self.folder else ("", None)
        variables = [name for host, name in _SESSION_VARIABLES.items() if source in (None, host)]
        self._caller, self._call = (
            None,
            {
                "tool": tool,
                "arguments": arguments,
                "source": source,
                "session": _first_text(*(field(meta, *names) for names in _SESSION_FIELDS)),
                "call_id": _first_text(field(meta, "claudecode/toolUseId")),
                "first_session": _first_text(*map(os.environ.get, variables)),
            },
        )

    def _folder(self, source: str | None) -> str | None:
        """Where the server was started, if that lies in a root; or else the first root."""
        start = os.environ.get("CLAUDE_PROJECT_DIR") if source in (None, "claude-code") else None
        if not (start and os.path.isdir(start)):
            with suppress(FileNotFoundError):
                start = os.getcwd()
            # Editors start their servers there, whatever is open in them.
            if start in ("/", os.path.realpath(os.path.expanduser("~"))):
                start = None
        roots = [path for path in map(_path_of, self.roots) if os.path.isabs(path)]
        inside = start and any(f"{start}/".startswith(f"{root.rstrip('/')}/") for root in roots)
        return start if inside or not roots else roots[0]

    @property
    def caller(self) -> Caller:
        if self._caller is None:
            self._caller = self.smith.caller(
                project=self.project or None, user=self.user, started_at=self._started_at, **self._call
            )
        return self._caller

    def needed_folder(self) -> str:
        if not self.folder:
            raise ValidationError(f"{_NO_PROJECT}.")
        return self.folder

    def needed_project(self, otherwise: str) -> str:
        if not self.project:
            raise ValidationError(f"{_NO_PROJECT}. {otherwise}.")
        return self.project

    def meant(self, project: str) -> str | None:
        """A tool's `project` as a filter, which is None for all."""
        name = os.path.expanduser(project.strip())
        if name.startswith(("/", "./", "..")) and os.path.isdir(
            folder := os.path.join(self.folder or "/", name)
        ):
            name = project_of(os.path.normpath(folder))[0]
        everything = name.lower() in ("all", "*")
        # Its own name does not also mean the other projects of that name.
        if not everything and name in ("", ".", self.project, last_name(self.project), self._remote):
            return self.project
        if self.caller.confined:
            raise ValidationError(f"{self.caller.confined}. Leave `project` empty.")
        return None if everything else name

    def filters(self, project: str, since: str = "", session: str = "") -> dict[str, Any]:
        """A session that is named may be of any project that the caller may see, and may be its own."""
        within = (
            {"project": None, "session": self.whole_id(session), "exclude_session": None} if session else {}
        )
        return {
            "project": self.meant(project),
            "user": self.user,
            "since": parse_when(since) if since else None,
            "exclude_session": self.caller.sessions,
        } | within

    def reply(self, found: str, nothing: str, project: str, session: str = "") -> str:
        """What was found; or else where nothing was, and where else to look."""
        if session:
            return found or f"{nothing} in that session."
        meant = self.meant(project)
        further = "" if self.caller.confined else ' Pass project="all" to look in all projects.'
        if meant == "":
            return f"{found}\n{_NO_PROJECT}.{further}".lstrip()
        if meant is None:
            return found or f"{nothing} in any project."
        return found or f"{nothing} in the project {one_line(last_name(meant), 100)}.{further}"

    def whole_id(self, session: str) -> str:
        """Of the sessions that the caller may see, the one whose id starts so."""
        project = self.project if self.caller.confined else None
        return self.smith.sessions.find(session, user=self.user, project=project).id

    def namespace_of(self, title: str, token: int | None = None) -> str:
        """The project's namespace, or an earlier one that has this task: from before a move, or a remote."""
        if token and token in self.claimed:
            return self.claimed[token]
        self.needed_project("Name a `namespace`")
        namespaces = [name for name in self._namespaces() if not name.startswith(CHECKOUT_PREFIX)]
        for namespace in namespaces if namespaces[1:] else ():
            with suppress(NotFoundError):
                if not self.smith.tasks.get(title, namespace=namespace).expired:
                    return namespace
        return namespaces[0]

    def _namespaces(self) -> list[str]:
        # From a container, the daemon cannot see the repository's remote.
        shared = [project_namespace(self.project, self._remote)] if self._remote else []
        return list(dict.fromkeys(shared + self.caller.namespaces))

    def may_see(self, task: Task) -> bool:
        if self.caller.confined and task.namespace not in self._namespaces():
            return False
        return not task.session or self._has(task.session, self.user) or not self._has(task.session, None)

    def _has(self, session: str, user: str | None) -> bool:
        with suppress(NotFoundError, ConflictError):
            return self.smith.sessions.find(session, user=user).id == session
        return False


def _first_text(*values: object) -> str | None:
    return next((value for value in values if value and isinstance(value, str)), None)


def _path_of(uri: str) -> str:
    """Some hosts give a root as a plain path."""
    return unquote(re.sub("^file://[^/]*", "", uri)) if uri.startswith("file:") else uri
