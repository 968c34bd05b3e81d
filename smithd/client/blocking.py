"""The client for ordinary code."""

from contextlib import suppress
from typing import Any, Self

from smithd.client.api import AllMethods, Blocking, is_slow, params_of, result_from
from smithd.client.base import Attempts, BaseClient
from smithd.client.connection import Connection, Disconnected, connect
from smithd.client.holding import Locks, Tasks
from smithd.protocol.request import Request


class Client(BaseClient, AllMethods[Blocking]):
    """Finds or starts the daemon, and reconnects when that restarts. Threads and forks may share it."""

    def _set_up(self) -> None:
        AllMethods.__init__(self, self._request)
        self.tasks, self.locks = Tasks(self), Locks(self)
        # Each call has a connection to itself, so a slow one holds up no other thread.
        self._idle: list[Connection] = []
        # Apart from those, since an interrupted call closes its connection, which frees what is attached.
        self._attached: list[Connection] = []

    def call(self, method: str, /, **params: Any) -> Any:
        """Call any method by name, with plain JSON in and out."""
        return self._call(method, params, False, None if is_slow(method) else self.timeout)

    def _request(self, request: Request[Any]) -> Any:
        timeout = None if request.slow else self.timeout
        return result_from(
            request, self._call(request.method, params_of(request), request.repeatable, timeout)
        )

    def _call(self, method: str, params: dict[str, Any], repeatable: bool, timeout: float | None) -> Any:
        attempts = Attempts(repeatable, method)
        pool = self._attached if params.get("attached") else self._idle
        while True:
            connection = self._take(pool)
            try:
                return connection.call(method, params, timeout)
            except Disconnected as error:
                self._disconnect()
                if not attempts.allow_another(error):
                    raise
            finally:
                if not connection.closed:
                    pool.append(connection)

    def _take(self, pool: list[Connection]) -> Connection:
        try:
            while (connection := pool.pop()).closed:
                pass  # It was the parent's, before a fork.
        except IndexError:
            return connect(self.places)
        return connection

    def _disconnect(self) -> None:
        for pool in (self._idle, self._attached):
            with suppress(IndexError):  # Another thread may take the last one.
                while True:
                    pool.pop().close()

    def close(self) -> None:
        self._disconnect()
        if self._temporary:
            self._temporary.remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
