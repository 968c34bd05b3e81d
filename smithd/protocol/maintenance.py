"""Maintenance of the store."""

from typing import Annotated

from msgspec import Meta, Struct

from smithd.model import Id, Instant
from smithd.protocol.request import Request, method


class Forgotten(Struct):
    """What went, or would go. After blanking or masking, the counts are of the records that changed, and
    of the kept `logs`.

    `projects` are those of the sessions, and `examples` show a few. `safety_copies` are smith's own files
    that go too. `elsewhere` are files that smith leaves alone and that may still have it: source logs,
    diaries and backups. `ids` hold the text itself, and stay. `forks` are the sessions that began with
    traces of a forgotten one, and keep them. `beginnings` are the sessions in which a forgotten fork or
    continuation began, and stay. `warning` reports a hub out of reach.
    """

    sessions: int = 0
    traces: int = 0
    runs: int = 0
    memories: int = 0
    tasks: int = 0
    lessons: int = 0
    logs: int = 0
    projects: list[str] = []
    examples: list[str] = []
    safety_copies: list[str] = []
    elsewhere: list[str] = []
    ids: list[str] = []
    forks: list[str] = []
    beginnings: list[str] = []
    warning: str | None = None


class Backup(Struct):
    path: str
    bytes: int
    sessions: int
    traces: int


@method("forget", repeatable=False, owner_only=True, slow=True)
class Forget(Request[Forgotten]):
    """Delete what all the given filters select, or blank a `text` wherever it occurs, in any case.

    When this returns, none of smith's files has those bytes, and no import brings them back.
    """

    session: Id | None = None
    trace: Id | None = None
    project: Id | None = None
    user: Id | None = None
    since: Instant | None = None
    until: Instant | None = None
    memory: Id | None = None
    text: Annotated[str, Meta(max_length=100_000)] | None = None
    dry_run: bool = False


@method("redact", repeatable=False, owner_only=True, slow=True)
class Redact(Request[Forgotten]):
    """Apply today's masking to what is stored already, and erase the old bytes as `forget` does."""

    dry_run: bool = False


@method("backup", repeatable=False, owner_only=True, slow=True)
class MakeBackup(Request[Backup]):
    """Write a checked copy of the store to a new file, while work goes on."""

    path: str
    overwrite: bool = False
