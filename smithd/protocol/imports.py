"""Methods that import, watch and export logs."""

from msgspec import Struct

from smithd.model import Count, Id, Instant, JsonObject, Problem
from smithd.protocol.request import Page, Request, method
from smithd.protocol.search import Filtered
from smithd.protocol.tasks import Duration


class ImportReport(Struct, kw_only=True):
    """What an import did, or has done so far.

    `files` are the logs found, of which `unchanged` had nothing new; `ignored` files are not logs.
    `sessions`, `traces`, `runs`, `memories` and `tasks` are newly stored. `revised` traces, and `merged`
    runs, memories and tasks, changed what was stored. `skipped` lines were broken. `left_out` sessions and
    `left_out_memories` had been deleted. `excluded` sessions and `excluded_memories` belong to a project
    that config.toml excludes. `errors` are lines and files that were not imported; `warnings` cost no text.
    `masked` counts secrets, and a dry run lists the first of them, masked, in `secrets`. `unknown` counts the
    records of each type that smith does not know. `subagents` is how many of the `sessions` have a parent.
    """

    id: str
    files: int = 0
    unchanged: int = 0
    ignored: int = 0
    failed: int = 0
    sessions: int = 0
    subagents: int = 0
    traces: int = 0
    runs: int = 0
    memories: int = 0
    tasks: int = 0
    revised: int = 0
    merged: int = 0
    skipped: int = 0
    left_out: int = 0
    left_out_memories: int = 0
    excluded: int = 0
    excluded_memories: int = 0
    masked: int = 0
    formats: dict[str, int] = {}
    unknown: dict[str, int] = {}
    errors: list[Problem] = []
    warnings: list[Problem] = []
    secrets: list[Problem] = []
    bytes_read: int = 0
    bytes_total: int = 0


class WatchedSource(Struct, kw_only=True):
    """A file or folder whose logs are imported as they change. `known` ones are a tool's own place.

    smith has its own copy of `kept` logs from there, also of deleted ones. They take `kept_bytes`.
    `unknown` counts the records of each type that smith does not know, and has passed over. The sessions
    that name no user get `user`.
    """

    path: str
    format: str | None
    known: bool
    exists: bool
    files: int
    ignored: int
    formats: list[str]
    problems: list[Problem]
    kept: int = 0
    kept_bytes: int = 0
    unknown: dict[str, int] = {}
    user: str | None = None


class Sources(Struct, Page[WatchedSource]):
    sources: list[WatchedSource]


class Removed(Struct):
    removed: bool


class Namespace(Struct):
    """In an export: the defaults that were set for a namespace of tasks, and its counters."""

    name: Id
    lease_ms: Duration | None = None
    ttl_ms: Duration | None = None
    max_attempts: Count | None = None
    max_finished: Count | None = None
    claims: Count = 0
    active_at: Instant | None = None


class Buried(Struct, kw_only=True):
    """In an export: the ids of what was deleted, so that no log brings it back.

    That is a `memory`, some `traces` of a `session`, or the `whole` of it, with all that it had. Each trace
    has a number that is made of its id and time, by which a fork's copy of it is known.
    """

    session: Id | None = None
    traces: dict[Id, Count | None] = {}
    whole: dict[Id, Count] | None = None
    memory: Id | None = None


class Records(Struct, Page[JsonObject]):
    records: list[JsonObject]
    cursor: str | None = None


@method("import", owner_only=True, slow=True)
class Import(Request[ImportReport]):
    """Import files and folders, given by absolute path. It returns when all is searchable.

    Without `paths` it imports and watches every known tool's logs, looked for under `env`: `HOME` and
    those tools' own variables, by default the daemon's. `watch` has the `paths` watched from then on.
    `streams` are further files, which are only copies of a pipe and are not remembered. `restore` brings
    deleted sessions and memories back, and a `dry_run` stores nothing. The import goes on if the client
    leaves, and `daemon.status` shows its progress under `id`.

    `user` is given to the sessions of `paths` that have none, now and whenever those files are read again.
    An empty one ends that. Another user's session stays theirs.
    """

    paths: list[str] | None = None
    format: str | None = None
    env: dict[str, str] | None = None
    watch: bool = False
    restore: bool = False
    dry_run: bool = False
    streams: list[str] = []
    id: str | None = None
    user: str | None = None


@method("sources.list")
class ListSources(Request[Sources]):
    """List what is watched, with each source's problems."""


@method("sources.remove", repeatable=False, owner_only=True)
class RemoveSource(Request[Removed]):
    """Stop watching a path. What was imported from it stays."""

    path: str


@method("export")
class Export(Filtered[Records]):
    """Give a page of smith's export: sessions with their traces, and then the other records.

    With `framed`, they stand between a `start` and an `end`, by which an import tells that a file is whole.
    With `inherited`, each fork repeats the traces that it begins with.
    """

    cursor: str | None = None
    framed: bool = False
    inherited: bool = False
