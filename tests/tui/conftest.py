"""A made-up history, a stand-in for the agents' programs, and two ways to drive the screen."""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from history import write_history
from smithd.tui.app import SmithApp
from smithd.tui.listing import Question
from smithd.tui.settings import Settings

from smithd import AsyncClient

PATIENCE_SECONDS = 20


@pytest.fixture
def history(home, client):
    write_history(home)
    client.import_logs(env={"HOME": str(home)})


@pytest.fixture
def resumable(home, client, monkeypatch):
    """A session with an awkward id and folder, and a `claude` that notes where and how it was started."""
    folder, log, program = (
        home / "it's a \\' $(folder)",
        home / ".claude/projects/log.jsonl",
        home / "bin/claude",
    )
    folder.mkdir()
    log.parent.mkdir(parents=True)
    log.touch()
    program.parent.mkdir()
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$(pwd -P)" "$@" > "$HOME/started"\necho agent started\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}")
    session = client.sessions.create(
        id="a\\'; touch hacked; '$x", source="claude-code", cwd=str(folder), log=str(log), title="Zebras"
    )
    client.traces.add(session=session.id, role="user", content="count the zebras")
    return session


class Driver:
    def __init__(self, pilot):
        self.app, self.pilot = pilot.app, pilot
        self.search = pilot.app.search

    async def press(self, *keys):
        await self.pilot.press(*keys)

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def rows(self):
        return self.search.rows.rows

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def choice(self):
        await self.until(lambda: self.app.return_code is not None)
        return self.app.return_value


@pytest.fixture
def screen(home):
    @asynccontextmanager
    async def open(query="", size=(100, 40), imports=False, filters=None, mode="fuzzy", **settings):
        question = Question(query, mode, filters=filters or {})
        app = SmithApp(AsyncClient(), question, Settings(**settings), imports=imports)
        async with app.run_test(size=size) as pilot:
            await app.search.selection()
            yield Driver(pilot)

    return open


class Terminal:
    def __init__(self, home):
        self.home = home

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.home / "tmux.sock", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def start(self, *command):
        self.tmux("new-session", "-d", "-x", "120", "-y", "24", "-c", self.home, *command)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def waits_for(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition(text := self.tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, text
            time.sleep(0.05)
        return text

    def sees(self, *texts, without=None):
        return self.waits_for(
            lambda shown: all(t in shown for t in texts) and not (without and without in shown)
        )


@pytest.fixture
def terminal(home, monkeypatch):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    for name in ("TMUX", "ZDOTDIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "COLUMNS", "LINES", "TERM_PROGRAM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LC_ALL", "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8")
    terminal = Terminal(home)
    yield terminal
    terminal.tmux("kill-server")
