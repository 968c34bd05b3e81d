"""Several machines."""

from datetime import datetime

from msgspec import Struct

from smithd.protocol.request import Request, method


class HubStatus(Struct, kw_only=True):
    """`url` has no user or password. `problem` is why the hub cannot be used now.

    `history` tells whether that is synced too. `unsent` counts the sessions and memories that wait.
    """

    joined: bool
    url: str | None = None
    problem: str | None = None
    history: bool = False
    machines: int = 0
    unsent: int = 0
    synced_at: datetime | None = None


class Joined(HubStatus, kw_only=True):
    """Tasks and locks from before were `moved` to the hub, or `superseded` by those that it had."""

    made_key: bool = False
    moved: int = 0
    superseded: int = 0


class Synced(Struct):
    """Counts of traces and memories."""

    sent: int = 0
    received: int = 0


class HubKey(Struct):
    key: str


@method("hub.join", owner_only=True, slow=True)
class JoinHub(Request[Joined]):
    """Share tasks and locks through a PostgreSQL, MongoDB or Redis server, and on the first two `history`.

    The first machine to sync history makes the `key`, unless it gives one. All others must give it.
    """

    url: str
    key: str | None = None
    history: bool = True


@method("hub.leave", owner_only=True, slow=True)
class LeaveHub(Request[HubStatus]):
    """Stop sharing. The history stays, and the shared tasks stay as local copies."""


@method("hub.status", owner_only=True)
class GetHubStatus(Request[HubStatus]):
    """Describe the hub, after trying to reach it."""


@method("hub.sync", owner_only=True, slow=True)
class SyncHub(Request[Synced]):
    """Sync now, and return when this machine and the hub have all of each other's changes."""


@method("hub.key", owner_only=True)
class GetHubKey(Request[HubKey]):
    """Return the key that history is encrypted with, for another machine to join with."""
