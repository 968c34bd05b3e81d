"""Forgetting, and the upgrade from the first release, each beside a client that goes on writing."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from harness import SMITH, WORK, Home, row, sampled, scratch_home, timed, wait_until_idle

RELEASE = "f5945ef"


def forget(home: Home, truth: dict[str, Any]) -> None:
    """One project in twenty. Erasing takes as long for a single trace."""
    daemon, writer, needle = home.connect(), home.connect(), truth["needles"][30]

    def write() -> float:
        return timed(writer.call, "traces.add", {"session": "live", "role": "user", "content": "still here"})

    with sampled(write, 0.1) as waits:
        began = time.perf_counter()
        told = daemon.call("forget", {"project": needle["cwd"]}, timeout=None)
        seconds = time.perf_counter() - began
    row(f"forgetting a project of {told['traces']:,} traces", f"{seconds:.0f} s")
    row("… longest wait of another writer", f"{max(waits):.1f} s", "a few seconds", max(waits) <= 5)


def released_smith() -> Path:
    program = WORK / "release/bin/smith"
    if not program.exists():
        subprocess.run([sys.executable, "-m", "venv", program.parents[1]], check=True)
        source = f"git+{WORK.parent.as_uri()}@{RELEASE}"
        subprocess.run([program.with_name("pip"), "install", "--quiet", source], check=True)
    return program


def migrate(corpus: Path, truth: dict[str, Any]) -> None:
    old, word = released_smith(), truth["needles"][31]["word"]
    with scratch_home(corpus) as home:
        home.run(old, "import")
        home.run(old, "daemon", "stop")
        began = time.perf_counter()
        row("upgrade from 0.1.0: the first search answers after", f"{home.run(SMITH, 'search', word):.0f} s")
        daemon = home.connect()
        daemon.call("traces.add", {"session": "live", "role": "user", "content": "upgraded"}, timeout=None)
        written = time.perf_counter() - began
        row("… the first write after", f"{written:.0f} s")
        row("… reading the logs again has ended after", f"{written + wait_until_idle(daemon):.0f} s")
