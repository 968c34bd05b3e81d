"""Starting and stopping the daemon's process."""

import errno
import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from smithd.errors import UnavailableError
from smithd.paths import Places

START_SECONDS = 120.0
STOP_SECONDS = 8.0
UPGRADING = "the daemon is upgrading the store, which takes up to 40 seconds for each gigabyte"

_SANDBOX_CURE = (
    "An agent's sandbox is the usual cause. Use smith's MCP tools, which `smith setup` adds, "
    "or have the user exempt this one command from the sandbox"
)


def forbidden(places: Places, error: PermissionError) -> UnavailableError:
    """A sandbox answers EPERM. A file's mode gives EACCES."""
    cure = f". {_SANDBOX_CURE}" if error.errno == errno.EPERM else ""
    return UnavailableError(f"you may not use {places.socket}: {error.strerror}{cure}")


def refuse_in_sandbox(places: Places) -> None:
    """There the daemon's pid may name another process, and no new daemon could listen."""
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            probe.connect(places.socket)
    except OSError as error:  # Other errors only tell that the daemon is gone or hangs.
        if isinstance(error, PermissionError) and error.errno == errno.EPERM:
            raise forbidden(places, error) from None


def running_pid(places: Places) -> int | None:
    """The pid of the daemon that holds the home's lock. A pid file alone could name any process."""
    try:
        with open(places.lock, "rb", buffering=0) as lock:
            for _ in range(100):
                try:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    if pid := os.pread(lock.fileno(), 32, 0).strip():
                        return int(pid)
                    time.sleep(0.01)  # It has the lock, and is about to write its pid.
                else:
                    fcntl.flock(lock, fcntl.LOCK_UN)
                    break
    except FileNotFoundError:
        return None
    return None


def is_upgrading(places: Places) -> bool:
    return os.path.exists(places.upgrading) and running_pid(places) is not None


def _open_start_lock(places: Places) -> int:
    """A sandbox may report that there is no socket, and refuse only this first write."""
    try:
        places.create()
        return os.open(places.start_lock, os.O_RDWR | os.O_CREAT, 0o600)
    except (OSError, UnavailableError) as error:
        cause = error.__cause__ or error
        if isinstance(cause, OSError) and cause.errno in (errno.EPERM, errno.EROFS):
            problem = f"cannot start the daemon in {places.home}: {cause.strerror}"
            raise UnavailableError(f"{problem}. {_SANDBOX_CURE}") from None
        raise


@contextmanager
def turn_to_start(places: Places) -> Iterator[None]:
    """Wait until no other client is starting or replacing the daemon."""
    deadline = time.monotonic() + START_SECONDS
    with open(_open_start_lock(places), "rb") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if is_upgrading(places):
                    deadline = time.monotonic() + START_SECONDS
                elif time.monotonic() > deadline:
                    raise UnavailableError(
                        f"another client is stuck starting the daemon; see {places.log}"
                    ) from None
                time.sleep(0.01)
        try:
            yield
        finally:
            # Closing would not free it if the process has forked meanwhile.
            fcntl.flock(lock, fcntl.LOCK_UN)


def start(places: Places) -> str:
    """Start this installation's daemon. Return once it listens or has failed, with what it said."""
    environment = {name: value for name, value in os.environ.items() if name != "SMITH_SOCKET"}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "smithd.daemon", "--detach"],
        env=environment | {"SMITH_HOME": places.home},
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        assert process.stderr is not None
        said = b""
        poll = select.poll()
        poll.register(process.stderr, select.POLLIN)
        deadline, must_tell = time.monotonic() + START_SECONDS, os.isatty(2)
        while (is_ready := poll.poll(1000)) or is_upgrading(places) or time.monotonic() < deadline:
            if not is_ready:
                if is_upgrading(places):
                    deadline = time.monotonic() + START_SECONDS
                    if must_tell:
                        must_tell = False
                        print(f"smith: {UPGRADING}.", file=sys.stderr)
                continue
            if not (more := os.read(process.stderr.fileno(), 65536)):
                last = said.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("smithd: ")
                return f"{last}. {_SANDBOX_CURE}" if os.strerror(errno.EPERM) in last else last
            said += more
    return f"it is still not listening after {START_SECONDS:.0f} s; see {places.log}"


def stop(places: Places) -> int | None:
    """Stop the daemon, and return its pid if one ran. One that hangs is killed, which loses no write."""
    pid = running_pid(places)
    if pid is None:
        return None
    refuse_in_sandbox(places)
    for signals in ((signal.SIGTERM, signal.SIGCONT), (signal.SIGKILL,)):
        with suppress(ProcessLookupError):  # It has ended by itself.
            for number in signals:
                os.kill(pid, number)
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline:
            if running_pid(places) != pid:
                return pid
            time.sleep(0.01)
    raise UnavailableError(f"the daemon (pid {pid}) does not end, not even when killed")
