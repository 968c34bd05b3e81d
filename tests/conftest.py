"""Every test runs in a scratch HOME, against a real daemon of its own."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path
from subprocess import PIPE

import pytest
from hypothesis import HealthCheck, settings
from support import eventually

from smithd import Client
from smithd.client import launch
from smithd.formats import installed_formats
from smithd.places import Places

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SMITH = str(Path(sys.executable).with_name("smith"))


@pytest.fixture
def home(monkeypatch, crashes):
    """A scratch HOME, with SMITH_HOME inside it. Not `tmp_path`, which is too long for a socket."""
    path = Path(tempfile.mkdtemp(prefix="smith-test-", dir="/tmp")).resolve()
    own = ["SMITH_SOCKET", "SMITH_HUB_URL", "SMITH_HUB_KEY"]
    of_agents = [name for format in installed_formats().values() for name in format.variables]
    for name in (*own, *of_agents, "NO_COLOR", "PWD", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(path))
    monkeypatch.setenv("SMITH_HOME", str(path / ".smith"))
    yield path
    # The thread of an agent that was left open would start the daemon again.
    for thread in threading.enumerate():
        if thread.name == "smith summary":
            thread.join()
    for lock in path.rglob("smithd.lock"):
        launch.stop(Places(lock.parent))
    for log in path.rglob("smithd.log"):
        crashes.look_at(log.read_text(errors="replace"))
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def fork_daemon():
    """A quicker `launch.start`."""
    command = [sys.executable, Path(__file__).with_name("forking_daemons.py")]

    def start(places):
        print(json.dumps(os.environ | {"SMITH_HOME": places.home}), file=parent.stdin, flush=True)
        return json.loads(parent.stdout.readline())

    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, cwd="/") as parent:
        yield start


@pytest.fixture
def client(home, fork_daemon, monkeypatch):
    """Its first daemon is forked. Any later one starts as it does for users."""
    starts = itertools.chain([fork_daemon], itertools.repeat(launch.start))
    monkeypatch.setattr(launch, "start", lambda places: next(starts)(places))
    with Client() as client:
        yield client


@pytest.fixture
def smith(home, crashes):
    """Run the installed program, and check its exit status."""

    def run(*arguments, status=0, input=None, cwd=home, env=None):
        done = subprocess.run(
            [SMITH, *map(str, arguments)],
            input=input or "",
            capture_output=True,
            text=True,
            cwd=cwd,
            env=os.environ | (env or {}),
            timeout=120,
        )
        crashes.look_at(done.stderr)
        assert done.returncode == status, done.stderr
        done.json = json.loads(done.stdout) if "--json" in arguments and done.stdout else None
        return done

    return run


@pytest.fixture
def samples():
    """Real public logs, which lie beside the checkout where they are at hand."""
    path = Path(__file__).parents[2] / "shared" / "samples"
    if not path.is_dir():
        pytest.skip("the public samples are not beside this checkout")
    return path


class Clock:
    def __init__(self, file):
        self._file, self._ahead = file, 0
        self.advance(0)

    def advance(self, seconds):
        self._ahead += seconds
        self._file.with_suffix(".new").write_text(str(self._ahead))
        self._file.with_suffix(".new").replace(self._file)

    def after(self, seconds):
        return datetime.now(UTC) + timedelta(seconds=self._ahead + seconds)


@pytest.fixture
def clock(home):
    """The daemon's clock. Ask for it before `client`."""
    clock = Clock(home / "ahead")
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("clocked_daemon.py"), home / "ahead"]
    ) as daemon:
        eventually(lambda: os.path.exists(Places().socket))
        yield clock
        daemon.terminate()
