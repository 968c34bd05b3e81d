"""One blocking connection, with plain JSON in and out. It loads little, so that commands start quickly."""

from __future__ import annotations

import json
import os
import socket
import time
import weakref
from itertools import chain, repeat

from smithd.errors import UnavailableError
from smithd.paths import Places
from smithd.protocol.framing import Lines, request_line, result_of
from smithd.version import PROTOCOL, VERSION

TYPE_CHECKING = False  # Importing `typing` would slow every command's start.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

TIMEOUT_SECONDS = 60.0
# A healthy daemon answers a greeting within this time, however busy it is.
GREETING_SECONDS = 3.0

_open: weakref.WeakSet[Connection] = weakref.WeakSet()


class Disconnected(UnavailableError):
    """The connection is gone. `sent` tells whether the daemon may have had the request."""

    def __init__(self, message: str, sent: bool = False) -> None:
        super().__init__(message)
        self.sent = sent


class Connection:
    """A connection to a daemon that has answered a greeting. It starts none. For one thread at a time."""

    def __init__(self, places: Places) -> None:
        self.places = places
        try:
            self.socket = socket.socket(socket.AF_UNIX)
        except PermissionError as error:  # Some sandboxes refuse this, and others the connection.
            raise _forbidden(places, error) from None
        self._lines = Lines()
        _open.add(self)
        try:
            self.socket.settimeout(GREETING_SECONDS)
            self.socket.connect(places.socket)
            self.greeting: dict[str, Any] = result_of(self._greet())
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError | BlockingIOError):
                raise hung(places) from None
            if isinstance(error, PermissionError):
                raise _forbidden(places, error) from None
            if isinstance(error, OSError):
                raise Disconnected(f"no daemon listens on {places.socket}") from None
            raise

    def _greet(self) -> dict[str, Any]:
        try:
            self.socket.sendall(request_line(0, "daemon.hello", {}))
        except BrokenPipeError:
            return self._receive()  # It refused the connection, and has said why.
        return self._receive()

    @property
    def closed(self) -> bool:
        return self.socket.fileno() < 0

    def close(self) -> None:
        self.socket.close()

    def call(self, method: str, params: dict[str, Any], timeout: float | None = TIMEOUT_SECONDS) -> Any:
        line = request_line(1, method, params)
        sent = False
        try:
            self.socket.settimeout(timeout)
            self.socket.sendall(line)
            sent = True
            reply = self._await_reply(timeout)
        except BaseException as error:
            # A reply that came later would be taken for the next request's.
            self.close()
            if isinstance(error, TimeoutError):
                raise timed_out(method, timeout) from None
            if isinstance(error, OSError):
                raise lost(self.places, method, sent) from None
            raise
        return result_of(reply)

    def stop_import(self) -> None:
        """For another thread than the one that waits for the import. That one then gets its reply."""
        try:
            self.socket.sendall(request_line(None, "rpc.cancel", {"id": 1, "stop_import": True}))
        except OSError:
            return  # The daemon has gone, and the import with it.

    def _await_reply(self, timeout: float | None) -> dict[str, Any]:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        for seconds in patience():
            if (left := deadline - time.monotonic()) <= 0:
                break
            self.socket.settimeout(min(left, seconds))
            try:
                return self._receive()
            except TimeoutError:
                if left > seconds:
                    check_alive(self.places)
        raise TimeoutError

    def _receive(self) -> dict[str, Any]:
        while (line := self._lines.pop()) is None:
            if not (data := self.socket.recv(1 << 16)):
                raise ConnectionResetError
            self._lines.feed(data)
        try:
            reply: dict[str, Any] = json.loads(line)
        except ValueError:
            raise UnavailableError(f"what listens on {self.places.socket} is not smith's daemon") from None
        return reply


def patience() -> Iterator[float]:
    """How long to wait for a reply before each greeting on another connection, which tells slow from hung."""
    return chain((2.0, 4.0, 8.0, 16.0), repeat(30.0))


def check_alive(places: Places) -> None:
    """Raise if the daemon hangs."""
    try:
        Connection(places).close()
    except Disconnected:
        return  # It is stopping, or has lost its socket's file. The open connection will tell.


def _forbidden(places: Places, error: PermissionError) -> UnavailableError:
    from smithd.client import launch

    return launch.forbidden(places, error)


def hung(places: Places) -> UnavailableError:
    from smithd.client import launch

    if launch.is_upgrading(places):
        return UnavailableError(f"{launch.UPGRADING}; try again later, and don't restart it")
    return UnavailableError(
        f"the daemon on {places.socket} does not answer; `smith daemon restart` replaces it, "
        f"and {places.log} may tell why"
    )


def timed_out(method: str, timeout: float | None) -> UnavailableError:
    return UnavailableError(f"no reply to {method} within {timeout:g} s; a write may still happen")


def lost(places: Places, method: str, sent: bool) -> Disconnected:
    return Disconnected(f"the daemon went away during {method}; see {places.log}", sent)


def connect(places: Places) -> Connection:
    """Connect, after starting the daemon or replacing an older one if need be."""
    try:
        connection = Connection(places)
    except Disconnected:
        if places.external:
            raise UnavailableError(
                f"no daemon listens on {places.socket}; with SMITH_SOCKET set, run `smithd` yourself"
            ) from None
    else:
        if places.external or not _is_older(connection):
            return _joined(_compatible(connection))
        connection.close()
    return _compatible(_start(places))


def _joined(connection: Connection) -> Connection:
    """A daemon that was started without SMITH_HUB_URL would grant claims that the hub has refused."""
    url, key = connection.places.hub_from_environment(), os.environ.get("SMITH_HUB_KEY") or None
    if url and not connection.places.external and not connection.greeting.get("hub"):
        connection.call("hub.join", {"url": url, "key": key, "history": bool(key)}, timeout=None)
    return connection


def _start(places: Places) -> Connection:
    from smithd.client import launch

    with launch.turn_to_start(places):
        # Another client may have done it meanwhile.
        if connection := reach_running(places):
            if not _is_older(connection):
                return connection
            connection.close()
            launch.stop(places)
        said = launch.start(places)
        if connection := reach_running(places):
            return connection
    raise UnavailableError(f"the daemon did not start: {said or f'see {places.log}'}")


def reach_running(places: Places) -> Connection | None:
    """Connect if a daemon holds the lock. It may be starting or stopping, or about to renew its socket."""
    from smithd.client import launch

    deadline = time.monotonic() + GREETING_SECONDS
    while launch.running_pid(places):
        try:
            return Connection(places)
        except Disconnected:
            if time.monotonic() > deadline:
                raise hung(places) from None
            time.sleep(0.02)
    return None


def _is_older(connection: Connection) -> bool:
    """Only a newer client replaces a daemon, so that two installations never keep replacing it."""

    def numbers(version: str) -> list[int]:
        return [int(part) for part in version.split(".") if part.isdigit()]

    return numbers(connection.greeting["version"]) < numbers(VERSION)


def _compatible(connection: Connection) -> Connection:
    if connection.greeting["protocol"] == PROTOCOL:
        return connection
    connection.close()
    raise UnavailableError(
        f"the daemon is smith {connection.greeting['version']} and this is smith {VERSION}, "
        "whose protocols differ; upgrade the older one"
    )


def _drop_inherited() -> None:
    """A forked child would read its parent's replies, and keep its parent's connections alive."""
    for connection in list(_open):
        connection.close()


os.register_at_fork(after_in_child=_drop_inherited)
