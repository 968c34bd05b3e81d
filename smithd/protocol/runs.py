"""Runs: each one go of an agent at a session."""

from datetime import datetime
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from smithd.model import Id, Instant, JsonObject
from smithd.protocol.request import Limit, Page, Request, method
from smithd.protocol.sessions import Deleted
from smithd.protocol.traces import Traces

RunStatus = Literal[
    "queued", "in_progress", "requires_action", "cancelling", "cancelled", "failed", "completed", "expired"
]

# The statuses that may follow each. Those that are missing here are final.
NEXT_STATUSES: dict[RunStatus, tuple[RunStatus, ...]] = {
    "queued": ("in_progress", "cancelling", "cancelled", "failed", "expired"),
    "in_progress": ("requires_action", "cancelling", "cancelled", "failed", "completed", "expired"),
    "requires_action": ("queued", "in_progress", "cancelling", "cancelled", "failed", "expired"),
    # The work may have ended before the wish to cancel reached it.
    "cancelling": ("cancelled", "failed", "completed", "expired"),
}


class RunError(Struct, forbid_unknown_fields=True):
    code: str
    message: str


class Run(Struct, kw_only=True):
    id: Id
    session: Id
    agent_type: str
    status: RunStatus = "queued"
    config: JsonObject = {}
    metadata: JsonObject = {}
    last_error: RunError | None = None
    created_at: datetime
    updated_at: datetime
    started_at: datetime | None = None
    completed_at: datetime | None = None
    expires_at: datetime | None = None


class Runs(Struct, Page[Run]):
    runs: list[Run]
    cursor: str | None = None


@method("runs.create", repeatable=False)
class CreateRun(Request[Run]):
    """Queue a run in a session that exists. It is a `conflict` if the id exists."""

    session: Id
    agent_type: Id = "agent"
    id: Id | None = None
    config: JsonObject = {}
    metadata: JsonObject = {}
    expires_at: Instant | None = None


@method("runs.get")
class GetRun(Request[Run]):
    """Return a run."""

    id: Id


@method("runs.update")
class UpdateRun(Request[Run]):
    """Set the fields that are given. A status that cannot follow the present one is a `conflict`.

    Of a run that has ended, only `metadata` can change.
    """

    id: Id
    status: RunStatus | UnsetType = UNSET
    last_error: RunError | UnsetType | None = UNSET
    config: JsonObject | UnsetType = UNSET
    metadata: JsonObject | UnsetType = UNSET
    expires_at: Instant | UnsetType | None = UNSET


@method("runs.list")
class ListRuns(Request[Runs]):
    """List runs, newest first."""

    session: str | None = None
    status: RunStatus | None = None
    agent_type: str | None = None
    user: str | None = None
    limit: Limit | None = None
    cursor: str | None = None
    id_prefix: Id | None = None


@method("runs.traces")
class ListRunTraces(Request[Traces]):
    """List the traces that name this `run`, oldest first."""

    id: Id
    limit: Limit | None = None
    cursor: str | None = None


@method("runs.delete", repeatable=False)
class DeleteRun(Request[Deleted]):
    """Delete a run. Its traces stay in the session."""

    id: Id
