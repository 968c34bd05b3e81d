"""Having the system start the daemon at login: a systemd user unit, or a launchd agent."""

import os
import plistlib
import shlex
import subprocess
import sys
from html import escape
from pathlib import Path
from typing import NamedTuple

from smithd.paths import Places

_LABEL = "smithd"


class Service(NamedTuple):
    path: Path
    text: bytes
    # This installation's Python, as the text spells it, with the mark that opens it.
    python: bytes
    enable: list[list[str]]
    disable: list[list[str]]

    def install(self) -> str | None:
        """Return why the system has not taken it up, if so."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(self.text)
        return _run_all(self.enable)

    def remove(self) -> str | None:
        problem = _run_all(self.disable)
        self.path.unlink()
        return problem

    def runs_this_smith(self) -> bool:
        # By its folder, since python and python3 there are the same.
        return self.path.exists() and self.python.rpartition(b"/")[0] + b"/python" in self.path.read_bytes()


def service_for(places: Places, platform: str = sys.platform) -> Service:
    command = [sys.executable, "-P", "-m", "smithd.daemon"]
    environment = {"SMITH_HOME": places.home} | ({"SMITH_SOCKET": places.socket} if places.external else {})
    return _launchd(command, environment) if platform == "darwin" else _systemd(command, environment)


def _systemd(command: list[str], environment: dict[str, str]) -> Service:
    def quoted(text: str) -> str:
        return (
            '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%") + '"'
        )

    words = [quoted(word).replace("$", "$$") for word in command]
    # It is not restarted: the next client does that, and two starters would race for the lock.
    lines = [
        "[Unit]",
        "Description=smith: the history of your AI agents",
        "",
        "[Service]",
        f"ExecStart={' '.join(words)}",
        *(f"Environment={quoted(f'{name}={value}')}" for name, value in environment.items()),
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")
    systemctl = ["systemctl", "--user"]
    return Service(
        folder / f"{_LABEL}.service",
        os.fsencode("\n".join(lines) + "\n"),
        os.fsencode(words[0]),
        [[*systemctl, "daemon-reload"], [*systemctl, "enable", _LABEL]],
        [[*systemctl, "disable", _LABEL]],
    )


def _launchd(command: list[str], environment: dict[str, str]) -> Service:
    agent = {
        "Label": _LABEL,
        "ProgramArguments": command,
        "EnvironmentVariables": environment,
        "RunAtLoad": True,
        # Otherwise launchd throttles its CPU and disk, and a person waits for each search.
        "ProcessType": "Interactive",
    }
    # launchd loads what lies in this folder at each login.
    path = Path.home() / f"Library/LaunchAgents/{_LABEL}.plist"
    return Service(path, plistlib.dumps(agent), f">{escape(command[0], quote=False)}".encode(), [], [])


def _run_all(commands: list[list[str]]) -> str | None:
    """Run these, and tell which one failed and why."""
    for command in commands:
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        except OSError as error:
            return f"{command[0]}: {error.strerror}"
        if done.returncode:
            return f"`{shlex.join(command)}` failed: {done.stderr.strip()}"
    return None
