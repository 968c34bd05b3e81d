"""Starting and stopping the daemon's process."""

import fcntl
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from smithd.errors import UnavailableError
from smithd.paths import Places

# Long enough for a migration of a large store.
START_SECONDS = 120.0
STOP_SECONDS = 8.0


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


@contextmanager
def turn_to_start(places: Places) -> Iterator[None]:
    """Wait until no other client is starting or replacing the daemon."""
    places.create()
    deadline = time.monotonic() + START_SECONDS
    with open(os.open(places.start_lock, os.O_RDWR | os.O_CREAT, 0o600), "rb") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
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
        while poll.poll(START_SECONDS * 1000):
            if not (more := os.read(process.stderr.fileno(), 65536)):
                return said.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("smithd: ")
            said += more
    return f"it is still not listening after {START_SECONDS:.0f} s; see {places.log}"


def stop(places: Places) -> int | None:
    """Stop the daemon, and return its pid if one ran. One that hangs is killed, which loses no write."""
    pid = running_pid(places)
    if pid is None:
        return None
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
