"""What the trials share: a real daemon on a scratch home, and things to send it."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from smithd.client.connection import Connection, Disconnected
from smithd.daemon.store.connection import open_reader
from smithd.paths import Places

_WORDS = [f"{a}{b}{c}" for a in ("re", "un", "de", "pre") for b in ("build", "link", "pars") for c in "aeiou"]


class Row(NamedTuple):
    check: str
    measured: str
    ok: bool


def none_of(check: str, faults: list[str], among: str) -> Row:
    first = f"; first: {' '.join(faults[0].split())[:300]}" if faults else ""
    return Row(check, f"{len(faults):,} in {among}{first}", not faults)


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.places = Places(path / ".smith")
        self.env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        self.env |= {"HOME": str(path), "LANG": "C.UTF-8"}
        self.daemon: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self.daemon
        return self.daemon.pid

    def launch(self, *program: str | Path) -> None:
        """In a process group of its own, which its import workers share."""
        with (self.path / "stderr").open("ab") as stderr:
            self.daemon = subprocess.Popen(
                [sys.executable, "-P", *(program or ("-m", "smithd.daemon"))],
                env=self.env,
                stderr=stderr,
                start_new_session=True,
            )

    def launch_to_migrate(self) -> None:
        """Return when the migration begins, which is with a copy of the store."""
        safety = Path(self.places.home, "safety")
        before, deadline = set(safety.glob("*")), time.monotonic() + 30
        self.launch()
        while set(safety.glob("*")) <= before:
            if time.monotonic() > deadline:
                raise RuntimeError("no copy of the store preceded the migration")
            time.sleep(0.001)

    def start(self, *program: str | Path) -> None:
        self.launch(*program)
        self.await_socket()

    def await_socket(self) -> None:
        deadline = time.monotonic() + 60
        while self.daemon and self.daemon.poll() is None and time.monotonic() < deadline:
            with suppress(Disconnected):
                self.connect().close()
                return
            time.sleep(0.01)
        raise RuntimeError(f"the daemon did not start: {(self.path / 'stderr').read_text()[-1000:]}")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.daemon:
            self.daemon.send_signal(how)
            self.daemon.wait()
            with suppress(ProcessLookupError):  # It left no worker.
                os.killpg(self.daemon.pid, signal.SIGKILL)
            self.daemon = None

    def connect(self) -> Connection:
        return Connection(self.places)

    def call(self, method: str, /, **params: Any) -> Any:
        with closing(self.connect()) as connection:
            return connection.call(method, params)

    def install_copy(self) -> Path:
        """Let the daemon run from a copy of the package, which a trial may change. Return its folder."""
        for name in ("smithd", "smithd.migrations", "smithd.importers"):
            target = self.path / "package" / name.replace(".", "/")
            shutil.copytree(import_module(name).__path__[0], target, dirs_exist_ok=True)
        self.env["PYTHONPATH"] = str(self.path / "package")
        return self.path / "package/smithd"

    def copy_of_store(self) -> closing[apsw.Connection]:
        """Opening the store itself would do the recovery that is the daemon's to do."""
        shutil.rmtree(look := self.path / "look", ignore_errors=True)
        look.mkdir()
        for file in Path(self.places.home).glob("smith.db*"):
            shutil.copy(file, look)
        with closing(apsw.Connection(str(look / "smith.db"))) as db:
            db.pragma("user_version")  # A reader cannot roll back the journal of an upgrade's first step.
        return closing(open_reader(str(look / "smith.db")))

    def megabytes(self, field: str = "RssAnon") -> float:
        """The daemon's memory; by default without mapped file pages. Only Linux tells this."""
        status = dict(
            line.split(":", 1) for line in Path(f"/proc/{self.pid}/status").read_text().splitlines()
        )
        return int(status[field].split()[0]) * 1024 / 1e6

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))


@contextmanager
def scratch_home() -> Iterator[Home]:
    with tempfile.TemporaryDirectory(prefix="smith-stress-", dir="/tmp") as path:
        home = Home(Path(path).resolve())
        try:
            yield home
        finally:
            home.stop(signal.SIGKILL)


def prose(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(_WORDS, k=words))


def write_log(path: Path, session: str, texts: list[str]) -> str:
    """As Claude Code writes one."""
    with path.open("w") as log:
        for number, text in enumerate(texts):
            role = ("user", "assistant")[number % 2]
            line = {"type": role, "uuid": f"{session}-{number}", "sessionId": session, "cwd": "/src/shop"}
            line["timestamp"] = "2026-03-02T10:00:00Z"
            print(json.dumps(line | {"message": {"role": role, "content": text}}), file=log)
    return str(path)
