"""Methods that import logs."""

from msgspec import Struct

from smithd.model import Problem
from smithd.protocol.request import Request, method


class ImportReport(Struct, kw_only=True):
    """What an import did, or has done so far.

    `files` are the logs found, of which `unchanged` had nothing new; `ignored` files are not logs.
    `sessions` and `traces` are newly stored, `skipped` lines were broken, and `left_out` sessions had
    been deleted. `errors` are lines and files that were not imported; `warnings` cost no text.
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
    formats: dict[str, int] = {}
    errors: list[Problem] = []
    warnings: list[Problem] = []
    bytes_read: int = 0
    bytes_total: int = 0


@method("import", owner_only=True, slow=True)
class Import(Request[ImportReport]):
    """Import files and folders, given by absolute path. It returns when all is searchable.

    Without `paths` it imports every known tool's logs, looked for under `env`: `HOME` and those tools'
    own variables, by default the daemon's. The import goes on if the client leaves, and
    `daemon.status` shows its progress under `id`. `restore` brings deleted sessions back.
    `streams` are further files, which are only copies of a pipe and are not remembered.
    """

    paths: list[str] | None = None
    format: str | None = None
    env: dict[str, str] | None = None
    restore: bool = False
    streams: list[str] = []
    id: str | None = None
