"""Where smith keeps its files."""

import os
import stat

from smithd.errors import UnavailableError

# macOS allows this many bytes in a socket's path, and Linux a few more.
MAX_SOCKET_PATH = 103
# A throwaway home is known by its name, since that reaches every process and outlasts the folder.
TEMPORARY_PREFIX = "smith-temporary-"


class Places:
    """The paths of one home. A `home` that is given wins over both `SMITH_HOME` and `SMITH_SOCKET`."""

    def __init__(
        self, home: str | os.PathLike[str] | None = None, socket: str | os.PathLike[str] | None = None
    ) -> None:
        if home is None:
            home = os.environ.get("SMITH_HOME") or "~/.smith"
            socket = socket or os.environ.get("SMITH_SOCKET")
        self.home = os.path.realpath(os.path.expanduser(home))
        self.temporary = os.path.basename(self.home).startswith(TEMPORARY_PREFIX)
        self.database = os.path.join(self.home, "smith.db")
        self.config = os.path.join(self.home, "config.toml")
        self.log = os.path.join(self.home, "smithd.log")
        # What smith has seen of each signed diary.
        self.diaries = os.path.join(self.home, "diaries")
        # The paths of the user's backups.
        self.backups = os.path.join(self.home, "backups.txt")
        # The hub's address and key, the copy of its tasks and locks, and the key of the hub that was left.
        self.hub = os.path.join(self.home, "hub.json")
        self.hub_copy = os.path.join(self.home, "hub.db")
        self.last_hub_key = os.path.join(self.home, "last-hub-key.json")
        # The daemon holds this until it exits, and keeps its pid in it.
        self.lock = os.path.join(self.home, "smithd.lock")
        # Clients hold this lock to start or replace the daemon.
        self.start_lock = os.path.join(self.home, "start.lock")
        # There from the start of a migration until the daemon listens.
        self.upgrading = os.path.join(self.home, "upgrading")
        # A daemon at a named socket is somebody else's to start.
        self.external = bool(socket)
        self.socket = os.path.abspath(socket) if socket else self._own_socket()

    def _own_socket(self) -> str:
        path = os.path.join(self.home, "smith.sock")
        if len(os.fsencode(path)) <= MAX_SOCKET_PATH:
            return path
        import hashlib

        # Not under TMPDIR, which differs between a shell and an MCP host.
        folder = f"/tmp/smith-{os.geteuid()}"
        _make_private(folder)
        return f"{folder}/{hashlib.sha256(os.fsencode(self.home)).hexdigest()[:16]}.sock"

    def hub_from_environment(self) -> str | None:
        """The URL of a hub to join. What is written to a throwaway store must not reach the real history."""
        return None if self.temporary else os.environ.get("SMITH_HUB_URL")

    def create(self) -> None:
        """Make the home, for its owner alone."""
        if self.temporary and not os.path.isdir(self.home):
            raise UnavailableError(f"the temporary store {self.home} was closed, and is gone")
        _make_private(self.home)
        if not self.external:
            _make_private(os.path.dirname(self.socket))


def _make_private(folder: str) -> None:
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        found = os.lstat(folder)
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
            raise UnavailableError(f"{folder} is not a folder of your own; remove it, or set SMITH_HOME")
        if found.st_mode & 0o077:
            os.chmod(folder, 0o700)
    except OSError as error:
        raise UnavailableError(f"cannot create the folder {folder}: {error.strerror}") from error
