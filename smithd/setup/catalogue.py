"""The hosts, and where each keeps the settings of its user."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from smithd.setup.entries import Entry, Hooks, OpenCodeServer, Server


class Host(NamedTuple):
    name: str
    folder: Path
    programs: tuple[str, ...]
    entries: tuple[Entry, ...]
    # Further files that the host reads. An entry that lies there already is kept up there.
    alternatives: tuple[Entry, ...] = ()

    @property
    def installed(self) -> bool:
        paths = [self.folder, *(entry.path for entry in self.entries)]
        return any(map(os.path.exists, paths)) or any(map(shutil.which, self.programs))


def known_hosts() -> dict[str, Host]:
    home = Path.home()
    claude = _folder("CLAUDE_CONFIG_DIR", home / ".claude")
    claude_server = Server(_folder("CLAUDE_CONFIG_DIR", home) / ".claude.json", "mcpServers")
    codex = _folder("CODEX_HOME", home / ".codex")
    gemini = _folder("GEMINI_CLI_HOME", home) / ".gemini"
    cursor = home / ".cursor"
    hosts = [
        Host("claude-code", claude, ("claude",), (claude_server, Hooks(claude / "settings.json"))),
        Host("codex", codex, ("codex",), (Server(codex / "config.toml", "mcp_servers"),)),
        Host("gemini-cli", gemini, ("gemini",), (Server(gemini / "settings.json", "mcpServers"),)),
        Host("cursor", cursor, ("cursor", "cursor-agent"), (Server(cursor / "mcp.json", "mcpServers"),)),
        _opencode(_folder("OPENCODE_CONFIG_DIR", _folder("XDG_CONFIG_HOME", home / ".config") / "opencode")),
    ]
    return {host.name: host for host in hosts}


def _opencode(folder: Path) -> Host:
    paths = [folder / "opencode.jsonc", folder / "opencode.json"]
    first, *others = [OpenCodeServer(path, "mcp") for path in [*filter(os.path.exists, paths)] or paths[1:]]
    return Host("opencode", folder, ("opencode",), (first,), tuple(others))


def _folder(variable: str, default: Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or default)))
