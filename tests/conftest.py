"""Every test runs in a scratch HOME, against a real daemon of its own."""

import gc
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from forking import SITE, Forker
from hypothesis import HealthCheck, settings

from smithd import Client
from smithd.client import launch
from smithd.formats import installed_formats
from smithd.paths import Places

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SMITH = str(Path(sys.executable).with_name("smith"))


def pytest_collection_finish():
    gc.freeze()  # Or each collection goes through all that the tests have imported.


@pytest.fixture(scope="session")
def forking_server():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/forks.sock")
        listener.listen()
        command = [sys.executable, "-P", Path(__file__).with_name("forking.py"), str(listener.fileno())]
        env = os.environ | {"PYTHONPATH": SITE}
        given = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "cwd": "/", "env": env}
        with subprocess.Popen(command, pass_fds=[listener.fileno()], **given) as server:
            listener.close()
            yield Forker(address, env)
            server.kill()


@pytest.fixture
def forker(request, forking_server, monkeypatch):
    """Commands, daemons and their helpers are forked, unless the test is marked `processes`."""
    if request.node.get_closest_marker("processes"):
        return None
    monkeypatch.setattr(launch, "start", forking_server.start_daemon)
    monkeypatch.setenv("PYTHONPATH", SITE)
    monkeypatch.setenv("SMITH_TEST_FORKS", forking_server.address)
    return forking_server


@pytest.fixture
def home(monkeypatch, crashes, forker):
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


@pytest.fixture
def client(home):
    with Client() as client:
        yield client


@pytest.fixture
def smith(home, crashes, forker):
    """Run `smith`, and check its exit status. With `process=True` it is the installed program, not a fork."""

    def run(*arguments, status=0, input=None, cwd=home, env=None, process=False):
        command = [SMITH, *map(str, arguments)]
        given = {"input": input or "", "cwd": cwd, "env": os.environ | (env or {}), "timeout": 120}
        if process or not forker or not forker.suits(given["env"]):
            done = subprocess.run(command, capture_output=True, text=True, **given)
        else:
            done = forker.run(command, **given)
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
def clock(home, forking_server):
    """The daemon's clock. Ask for it before `client`."""
    clock = Clock(home / "ahead")
    assert not forking_server.start_daemon(Places(), "clocked_daemon", str(home / "ahead"))
    return clock
