"""The search screen in a real pseudo-terminal."""

import fcntl
import json
import os
import pty
import re
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness import SMITH, Home, medians, ms, percentile, row

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("▶")
Empty().run()
"""

# The real program, which also tells the terminal, right after each frame with new rows, which query they
# answer and what the box held when they were put there.
TELLING_SMITH = """
import json
from smithd.cli import main
from smithd.tui.app import SmithApp
from smithd.tui.rows import Rows
show, render_line, display = Rows.show, Rows.render_line, SmithApp._display
state = {}
def showing(self, *arguments):
    state["box"] = self.screen.box.value
    show(self, *arguments)
def rendering(self, y):
    if "box" in state:
        state["drawn"] = [self.screen.listing.question.query, state.pop("box")]
    return render_line(self, y)
def displaying(self, screen, frame):
    display(self, screen, frame)
    if frame is not None and "drawn" in state:
        self._driver.write(f"\\x1b_{json.dumps(state.pop('drawn'))}\\x1b\\\\")
Rows.show, Rows.render_line, SmithApp._display = showing, rendering, displaying
main()
"""
_TOLD = re.compile(rb"\x1b_(.*?)\x1b\\")


class Terminal:
    def __init__(self, leader: int) -> None:
        self._leader = leader
        self.output = b""

    def type(self, keys: str) -> None:
        os.write(self._leader, keys.encode())

    def read(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while select.select([self._leader], [], [], max(deadline - time.perf_counter(), 0))[0]:
            self.output += os.read(self._leader, 1 << 16)

    def wait_for(self, text: str) -> None:
        start = len(self.output)
        while text.encode() not in self.output[start:]:
            if not select.select([self._leader], [], [], 30)[0]:
                sys.exit(f"The screen never showed {text!r}.")
            self.output += os.read(self._leader, 1 << 16)

    def wait_for_rows(self, query: str) -> None:
        self.wait_for(f"\x1b_[{json.dumps(query)},")


@contextmanager
def running(home: Home, *command: str) -> Iterator[Terminal]:
    leader, follower = pty.openpty()
    fcntl.ioctl(follower, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    with subprocess.Popen(command, stdin=follower, stdout=follower, stderr=follower, env=home.env) as process:
        try:
            yield Terminal(leader)
        finally:
            process.kill()
    os.close(leader)
    os.close(follower)


def first_rows(home: Home, *command: str) -> float:
    began = time.perf_counter()
    with running(home, *command) as terminal:
        terminal.wait_for("▶")
        return time.perf_counter() - began


def first_key(home: Home) -> float:
    """Until the screen has acted on a key that was typed at the first frame. Ctrl-S changes the mode."""
    began = time.perf_counter()
    with running(home, SMITH) as terminal:
        terminal.wait_for("❯")
        terminal.type("\x13")
        terminal.wait_for("exact ❯")
        return time.perf_counter() - began


def run(home: Home, queries: list[str]) -> None:
    ours, answering, empty = medians(
        lambda: first_rows(home, SMITH),
        lambda: first_key(home),
        lambda: first_rows(home, sys.executable, "-c", EMPTY_APP),
    )
    measured = f"{ms(ours)}; empty Textual app {ms(empty)}; {ours / empty:.2f} ×"
    row("screen: first rows", measured, "0.5 ×", ours <= 0.5 * empty)
    row("screen: first key acted on", f"{ms(answering)}; {answering / empty:.2f} ×")
    times = []
    with running(home, sys.executable, "-P", "-c", TELLING_SMITH) as terminal:
        terminal.wait_for_rows("")
        terminal.read(2)
        for query in queries:
            for end, key in enumerate(query, 1):
                began = time.perf_counter()
                terminal.type(key)
                terminal.wait_for_rows(query[:end])
                times.append(time.perf_counter() - began)
                terminal.read(max(0.12 - times[-1], 0))  # A hundred words a minute.
            terminal.type("\x15")
            terminal.wait_for_rows("")
        terminal.output = b""
        for query in queries:
            for key in query:
                terminal.type(key)
                terminal.read(0.008)
            terminal.read(0.3)
            terminal.type("\x15")
        frames = [json.loads(told) for told in _TOLD.findall(terminal.output)]
    slow = percentile(times, 95)
    measured = f"{ms(slow)} (median {ms(statistics.median(times))}, {len(times)} keys)"
    row("screen: key to repainted rows, p95", measured, "50 ms", slow <= 0.05)
    stale = sum(query != box for query, box in frames)
    row("screen: an older query's rows in fast typing", f"{stale} of {len(frames)} frames", "0", not stale)
