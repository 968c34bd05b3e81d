"""What the benchmarks share: scratch homes, timing, memory, and the table that they print."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from smithd.client import launch
from smithd.client.connection import Connection, connect
from smithd.daemon.turns.background import QUIET_SECONDS
from smithd.paths import Places

SMITH = str(Path(sys.executable).with_name("smith"))
WORK = Path(__file__).resolve().parents[1] / ".bench"


def folders_of(corpus: Path) -> list[Path]:
    return [corpus / name for name in (".claude", ".codex") if (corpus / name).is_dir()]


class Home:
    """A scratch HOME whose agents' logs are the corpus."""

    def __init__(self, path: Path, corpus: Path | None) -> None:
        self.path = path
        self.places = Places(path / ".smith")
        self.env = {
            "HOME": str(path),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        for logs in folders_of(corpus) if corpus else ():
            (path / logs.name).symlink_to(logs)

    def run(self, *command: str | Path) -> float:
        """The seconds that a whole process takes."""
        began = time.perf_counter()
        subprocess.run(command, env=self.env, stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL, check=True)
        return time.perf_counter() - began

    def connect(self) -> Connection:
        self.run(SMITH, "daemon", "start")
        return connect(self.places)

    def memory(self) -> float:
        """The megabytes that this home's smith processes hold, without mapped file pages."""
        mark, total = f"HOME={self.path}\0".encode(), 0
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # It has ended, or is somebody else's.
                if mark in (process / "environ").read_bytes():
                    lines = (process / "status").read_text().splitlines()
                    total += sum(
                        int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "RssShmem"))
                    )
        return total * 1024 / 1e6


@contextmanager
def scratch_home(corpus: Path | None = None) -> Iterator[Home]:
    os.environ.pop("SMITH_HUB_URL", None)  # A client would join the scratch home to it.
    # Beside the corpus, since /tmp may be in memory.
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK, prefix="home-") as path:
        home = Home(Path(path), corpus)
        try:
            yield home
        finally:
            launch.stop(home.places)


@contextmanager
def sampled(measure: Callable[[], float], seconds: float) -> Iterator[list[float]]:
    """Take a measure again and again while the block runs."""
    samples: list[float] = []
    done = threading.Event()

    def sample() -> None:
        while not done.wait(seconds):
            samples.append(measure())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def timed(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def percentile(values: Sequence[float], share: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[share - 1]


def medians(*contenders: Callable[[], float], rounds: int = 15) -> list[float]:
    """Each one's median. They alternate, so that all meet the same noise."""
    results = [[contender() for contender in contenders] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*results[1:], strict=True)]


def wait_until_idle(daemon: Connection) -> float:
    """The seconds until the background work has ended. That on turns starts only after a pause."""
    began = busy = time.perf_counter()
    while time.perf_counter() - busy < 2.5 * QUIET_SECONDS:
        if daemon.call("daemon.status", {})["pending"]:
            busy = time.perf_counter()
        time.sleep(0.1)
    return busy - began


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds * 1000:.0f} ms"


def heading(title: str) -> None:
    print(f"\n| {title} | Measured | Target | |\n|---|---|---|---|", flush=True)


def row(name: str, measured: str, target: str = "", met: bool | None = None) -> None:
    print(
        f"| {name} | {measured} | {target} | {'' if met is None else 'met' if met else '**missed**'} |",
        flush=True,
    )
