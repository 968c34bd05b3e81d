"""Methods that import, watch and export logs."""

from msgspec import Struct

from smithd.model import JsonObject, Problem
from smithd.protocol.request import Page, Request, method
from smithd.protocol.search import Filtered


class ImportReport(Struct, kw_only=True):
    """What an import did, or has done so far.

    `files` are the logs found, of which `unchanged` had nothing new; `ignored` files are not logs.
    `sessions` and `traces` are newly stored, and `skipped` lines were broken. `left_out` sessions had been
    deleted, and `excluded` ones belong to a project that config.toml excludes. `errors` are lines and files
    that were not imported; `warnings` cost no text. `masked` counts secrets, and a dry run lists the first
    of them, masked, in `secrets`.
    """

    id: str
    files: int = 0
    unchanged: int = 0
    ignored: int = 0
    failed: int = 0
    sessions: int = 0
    traces: int = 0
    revised: int = 0
    skipped: int = 0
    left_out: int = 0
    excluded: int = 0
    masked: int = 0
    formats: dict[str, int] = {}
    errors: list[Problem] = []
    warnings: list[Problem] = []
    secrets: list[Problem] = []
    bytes_read: int = 0
    bytes_total: int = 0


class WatchedSource(Struct, kw_only=True):
    """A file or folder whose logs are imported as they change. `known` ones are a tool's own place."""

    path: str
    format: str | None
    known: bool
    exists: bool
    files: int
    ignored: int
    formats: list[str]
    problems: list[Problem]


class Sources(Struct, Page[WatchedSource]):
    sources: list[WatchedSource]


class Removed(Struct):
    removed: bool


class Records(Struct, Page[JsonObject]):
    records: list[JsonObject]
    cursor: str | None = None


@method("import", owner_only=True, slow=True)
class Import(Request[ImportReport]):
    """Import files and folders, given by absolute path. It returns when all is searchable.

    Without `paths` it imports and watches every known tool's logs, looked for under `env`: `HOME` and
    those tools' own variables, by default the daemon's. `watch` has the `paths` watched from then on.
    `streams` are further files, which are only copies of a pipe and are not remembered. `restore` brings
    deleted sessions back, and a `dry_run` stores nothing. The import goes on if the client leaves, and
    `daemon.status` shows its progress under `id`.
    """

    paths: list[str] | None = None
    format: str | None = None
    env: dict[str, str] | None = None
    watch: bool = False
    restore: bool = False
    dry_run: bool = False
    streams: list[str] = []
    id: str | None = None


@method("sources.list")
class ListSources(Request[Sources]):
    """List what is watched, with each source's problems."""


@method("sources.remove", repeatable=False, owner_only=True)
class RemoveSource(Request[Removed]):
    """Stop watching a path. What was imported from it stays."""

    path: str


@method("export")
class Export(Filtered[Records]):
    """Give a page of smith's export: each session that has traces within the filters, and then those."""

    cursor: str | None = None
