"""What both clients are made from."""

import math
import os
from typing import Self

from smithd.client.connection import TIMEOUT_SECONDS, Disconnected
from smithd.client.temporary import TemporaryHome
from smithd.paths import Places

# A restart closes each connection, and a request may meet a few of those before a fresh one.
_ATTEMPTS = 3
_WAITS = ("locks.acquire", "tasks.events", "tasks.wait", "traces.follow")


class Attempts:
    """Decides whether to send a request again after its connection was lost."""

    def __init__(self, repeatable: bool, method: str) -> None:
        self._repeatable = repeatable
        # A long wait may outlive any number of daemons.
        self._left = math.inf if method in _WAITS else _ATTEMPTS

    def allow_another(self, error: Disconnected) -> bool:
        self._left -= 1
        return self._left > 0 and (self._repeatable or not error.sent)


class BaseClient:
    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        socket: str | os.PathLike[str] | None = None,
        timeout: float | None = TIMEOUT_SECONDS,
    ) -> None:
        """`home` names another store than `$SMITH_HOME`, and `socket` a daemon that somebody else runs.

        `timeout` is how many seconds a reply may take. An import or a wait may take any time.
        """
        self.places = Places(home, socket)
        self.timeout = timeout
        self._temporary: TemporaryHome | None = None
        self._set_up()

    def _set_up(self) -> None:
        raise NotImplementedError

    @classmethod
    def temporary(cls) -> Self:
        """A client on an empty store of its own, which `close` removes."""
        home = TemporaryHome()
        client = cls(home.path)
        client._temporary = home
        return client

    def _another(self) -> Self:
        """A client of the same daemon, with connections of its own."""
        socket = self.places.socket if self.places.external else None
        return type(self)(self.places.home, socket=socket, timeout=self.timeout)
