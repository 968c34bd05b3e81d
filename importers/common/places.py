"""Where programs keep their files, and folders as logs name them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from .fields import as_text

VS_CODES = ("Code", "Code - Insiders", "VSCodium")
# Those that run VS Code's extensions.
EDITORS = (*VS_CODES, "Cursor", "Windsurf")
_SERVERS = {
    "Code": ".vscode-server",
    "Code - Insiders": ".vscode-server-insiders",
    "Cursor": ".cursor-server",
}


def moved(environment: Mapping[str, str], variable: str, usual: str) -> Path:
    """The folder that a variable names, or else the `usual` one in the home folder."""
    given = environment.get(variable) or f"~/{usual}"
    return Path(environment["HOME"], given[2:]) if given.startswith("~/") else Path(given)


def app_folders(environment: Mapping[str, str], app: str) -> list[Path]:
    """A desktop program's folder, on Linux, macOS or Windows, if it is there. It reads `XDG_CONFIG_HOME`."""
    home = Path(environment["HOME"])
    tops = moved(environment, "XDG_CONFIG_HOME", ".config"), home / "Library/Application Support"
    return [top / app for top in (*tops, home / "AppData/Roaming") if (top / app).is_dir()]


def editor_folders(environment: Mapping[str, str], editors: tuple[str, ...]) -> list[Path]:
    """The `User` folders of those editors that are installed, also as a server for a remote window."""
    servers = [Path(environment["HOME"], _SERVERS[name], "data") for name in editors if name in _SERVERS]
    local = [folder for name in editors for folder in app_folders(environment, name)]
    return [folder / "User" for folder in (*local, *filter(Path.is_dir, servers))]


def folder_of(value: Any) -> str | None:
    """A folder that is given as a path, or as the URI of a local or remote one."""
    text = as_text(value)
    if not text or not re.match(r"(?:file|vscode-remote):/", text):
        return text
    path = unquote(urlsplit(text).path)
    return (
        f"{path[1].upper()}{path[2:]}".replace("/", "\\") if re.match(r"/[a-zA-Z]:", path) else path or None
    )
