"""Working on the store's file without the daemon, which may be unable to start."""

import json
import subprocess
import sys
from typing import Any

from smithd.cli import output
from smithd.client import launch
from smithd.errors import UnavailableError
from smithd.paths import Places
from smithd.protocol.framing import result_of
from smithd.text import counted


def on_the_file(*arguments: str) -> dict[str, Any]:
    """Have `smithd.daemon.offline` do something."""
    command = [sys.executable, "-P", "-m", "smithd.daemon.offline", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        if done.returncode > 0:
            raise RuntimeError(done.stderr)  # It reports all that it expects on stdout, so this is a crash.
        raise UnavailableError(f"the {arguments[0]} was cut off by signal {-done.returncode}")
    return dict(result_of(json.loads(done.stdout)))


def with_no_daemon(*arguments: str) -> dict[str, Any]:
    """The same, while no client can start one. A daemon that ran before runs again afterwards."""
    if (places := Places()).external:
        raise UnavailableError("with SMITH_SOCKET set, stop that daemon and do this in its own home")
    with launch.turn_to_start(places):
        ran = launch.stop(places)
        try:
            return on_the_file(*arguments)
        finally:
            if ran and (said := launch.start(places)):
                output.tell(said)


def holdings(found: dict[str, Any]) -> str:
    return f"{counted(found['sessions'], 'session')} and {counted(found['traces'], 'trace')}"
