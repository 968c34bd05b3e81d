"""The socket, and who may use it."""

import asyncio
import logging
import os
import socket
import stat
import struct
import sys
from collections.abc import Callable

from smithd.errors import UnavailableError
from smithd.paths import Places

log = logging.getLogger(__name__)


def peer_uid(connection: socket.socket) -> int:
    if sys.platform == "linux":
        return int(struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1])
    # LOCAL_PEERCRED, on macOS and the BSDs, gives a version and then the user.
    return int(struct.unpack_from("II", connection.getsockopt(0, 1, 256))[1])


def peer_pid(connection: socket.socket) -> int | None:
    """Only Linux tells, and not of a process in another container."""
    if sys.platform == "linux":
        return (
            int(struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])
            or None
        )
    return None


def file_identity(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino


class Listener:
    """Only the holder of the home's lock may make one."""

    def __init__(self, places: Places, guests: list[int], peer: Callable[[], asyncio.BaseProtocol]) -> None:
        self._places = places
        self._guests = guests
        self._peer = peer
        self._server: asyncio.Server | None = None
        self._identity: tuple[int, int] | None = None

    def admit(self, connection: socket.socket) -> int:
        uid = peer_uid(connection)
        if uid != os.geteuid() and uid not in self._guests:
            log.warning("refused a connection from user %d", uid)
            raise UnavailableError(f"user {uid} is not in `daemon.allow_uids` of this daemon's config.toml")
        return uid

    async def ensure_bound(self) -> None:
        """Listen, or listen again if the socket's file has been deleted."""
        path = self._places.socket
        if self._identity and self._identity == file_identity(path):
            return
        self._places.create()
        self._remove_stale(path)
        listening = socket.socket(socket.AF_UNIX)
        try:
            listening.bind(path)  # For its owner alone, by the daemon's umask.
            os.chmod(path, 0o666 if self._guests else 0o600)
        except OSError as error:
            listening.close()
            raise UnavailableError(f"cannot listen on {path}: {error.strerror or error}") from error
        self.close()
        self._identity = file_identity(path)
        self._server = await asyncio.get_running_loop().create_unix_server(
            self._peer, sock=listening, backlog=4096
        )
        log.info("listening on %s", path)

    def _remove_stale(self, path: str) -> None:
        if not os.path.lexists(path):
            return
        if self._places.external and not stat.S_ISSOCK(os.lstat(path).st_mode):
            raise UnavailableError(f"{path} exists and is no socket")
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            if probe.connect_ex(path) == 0:
                raise UnavailableError(f"another program is listening on {path}")
        os.unlink(path)

    def close(self) -> None:
        if self._server is None:
            return
        if self._identity == file_identity(self._places.socket):
            os.unlink(self._places.socket)
        self._server.close()
