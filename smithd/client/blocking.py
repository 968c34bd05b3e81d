"""The client for ordinary code."""

import os
from typing import Any, Self

from smithd.client.api import AllMethods, Blocking, is_slow, params_of, result_from
from smithd.client.connection import TIMEOUT_SECONDS, Connection, Disconnected, connect
from smithd.client.holding import Locks, Tasks
from smithd.client.temporary import TemporaryHome
from smithd.places import Places
from smithd.protocol.request import Request

# A restart closes each connection, and a request may meet a few of those before a fresh one.
ATTEMPTS = 3


class Client(AllMethods[Blocking]):
    """Finds or starts the daemon, and reconnects when that restarts. Threads and forks may share it.

    `home` names another store than `$SMITH_HOME`, and `socket` a daemon that somebody else runs.
    `timeout` is how many seconds a reply may take; an import or a wait may take any time.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        socket: str | os.PathLike[str] | None = None,
        timeout: float | None = TIMEOUT_SECONDS,
    ) -> None:
        super().__init__(self._request)
        self.places = Places(home, socket)
        self.timeout = timeout
        self.tasks, self.locks = Tasks(self), Locks(self)
        # Each call has a connection to itself, so a slow one holds up no other thread.
        self._idle: list[Connection] = []
        self._temporary: TemporaryHome | None = None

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

    def call(self, method: str, /, **params: Any) -> Any:
        """Call any method by name, with plain JSON in and out."""
        return self._call(method, params, False, None if is_slow(method) else self.timeout)

    def _request(self, request: Request[Any]) -> Any:
        timeout = None if request.slow else self.timeout
        return result_from(
            request, self._call(request.method, params_of(request), request.repeatable, timeout)
        )

    def _call(self, method: str, params: dict[str, Any], repeatable: bool, timeout: float | None) -> Any:
        attempts = ATTEMPTS
        while True:
            connection = self._take()
            try:
                return connection.call(method, params, timeout)
            except Disconnected as error:
                self._disconnect()
                attempts -= 1
                if not attempts or (error.sent and not repeatable):
                    raise
            finally:
                if not connection.closed:
                    self._idle.append(connection)

    def _take(self) -> Connection:
        try:
            while (connection := self._idle.pop()).closed:
                pass  # It was the parent's, before a fork.
        except IndexError:
            return connect(self.places)
        return connection

    def _disconnect(self) -> None:
        while True:
            try:
                self._idle.pop().close()
            except IndexError:
                return

    def close(self) -> None:
        self._disconnect()
        if self._temporary:
            self._temporary.remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
