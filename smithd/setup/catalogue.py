"""The hosts, and where each keeps the settings of its user."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from smithd.setup.entries import HOOK_TIMEOUT_SECONDS, Entry, Hooks, OpenCodeServer, Server


class Host(NamedTuple):
    name: str
    folder: Path
    programs: tuple[str, ...]
    entries: tuple[Entry, ...]
    # Further files that the host reads. An entry that lies there already is kept up there.
    alternatives: tuple[Entry, ...] = ()
    # What is left for the user to do.
    notice: str | None = None

    @property
    def has_hooks(self) -> bool:
        return any(isinstance(entry, Hooks) for entry in self.entries)

    @property
    def installed(self) -> bool:
        paths = [self.folder, *(entry.path for entry in self.entries)]
        return any(map(os.path.exists, paths)) or any(map(shutil.which, self.programs))


def known_hosts() -> dict[str, Host]:
    home = Path.home()
    claude = _folder("CLAUDE_CONFIG_DIR", home / ".claude")
    claude_server = Server(_folder("CLAUDE_CONFIG_DIR", home) / ".claude.json", "mcpServers")
    cursor = home / ".cursor"
    hosts = [
        Host("claude-code", claude, ("claude",), (claude_server, Hooks(claude / "settings.json"))),
        _codex(_folder("CODEX_HOME", home / ".codex")),
        _gemini(_folder("GEMINI_CLI_HOME", home) / ".gemini"),
        _copilot(_folder("COPILOT_HOME", home / ".copilot")),
        Host("cursor", cursor, ("cursor", "cursor-agent"), (Server(cursor / "mcp.json", "mcpServers"),)),
        _opencode(_folder("OPENCODE_CONFIG_DIR", _folder("XDG_CONFIG_HOME", home / ".config") / "opencode")),
        _pi(_folder("PI_CODING_AGENT_DIR", home / ".pi/agent")),
    ]
    return {host.name: host for host in hosts}


def _codex(folder: Path) -> Host:
    server = Server(folder / "config.toml", "mcp_servers")
    hooks = Hooks(folder / "hooks.json", "codex", after_tool="PostToolUse", shell_tool="Bash")
    notice = "Codex skips new and changed hooks until you trust them: start `codex` and enter /hooks"
    return Host("codex", folder, ("codex",), (server, hooks), notice=notice)


def _gemini(folder: Path) -> Host:
    settings = folder / "settings.json"
    hooks = Hooks(
        settings,
        "gemini-cli",
        # At SessionStart, `gemini -p` puts the brief before the prompt, and on resuming drops both.
        on_start="BeforeAgent",
        after_tool="AfterTool",
        shell_tool="run_shell_command",
        on_prompt="BeforeAgent",
        timeout=HOOK_TIMEOUT_SECONDS * 1000,
    )
    return Host("gemini-cli", folder, ("gemini",), (Server(settings, "mcpServers"), hooks))


def _copilot(folder: Path) -> Host:
    server = Server(folder / "mcp-config.json", "mcpServers")
    hooks = Hooks(folder / "settings.json", "copilot-cli", after_tool="PostToolUse", shell_tool="Bash")
    # AWS has a `copilot` too, so the name proves nothing.
    return Host("copilot-cli", folder, (), (server, hooks))


def _pi(folder: Path) -> Host:
    # Otherwise the model is not shown the tools, and has to look for them with a script.
    server = Server(folder / "mcp.json", "mcpServers", {"exposure": "direct"})
    # Debian's `pi` prints digits.
    return Host("pi", folder, (), (server,))


def _opencode(folder: Path) -> Host:
    paths = [folder / "opencode.jsonc", folder / "opencode.json"]
    first, *others = [OpenCodeServer(path, "mcp") for path in [*filter(os.path.exists, paths)] or paths[1:]]
    return Host("opencode", folder, ("opencode",), (first,), tuple(others))


def _folder(variable: str, default: Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or default)))
