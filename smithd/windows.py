"""Windows' paths, as WSL sees them. One folder has both spellings in the logs of one machine."""

import os
import re

TYPE_CHECKING = False  # Importing `typing` would slow every hook.
if TYPE_CHECKING:
    from collections.abc import Mapping

_DRIVE = r"(?:\\\\\?\\|/)?([a-zA-Z]):(?:[\\/]|$)"
_IN_WSL = r"(?i)(?:\\\\\?\\UNC|[\\/])[\\/]wsl(?:\$|\.localhost)[\\/][^\\/]+"
_HOME_IN_PATH = r"(?:^|:)([^:]*/[a-z]/Users/[^/:]+)/AppData/"


def in_wsl(path: str) -> str:
    r"""`C:\src` is `/mnt/c/src`, and `\\wsl$\Ubuntu\home` is `/home`. Any other path stays as it is."""
    if ":" in path[:6] and (drive := re.match(_DRIVE, path)):
        return f"/mnt/{drive[1].lower()}/{path[drive.end() :]}".replace("\\", "/").rstrip("/")
    if path.startswith(("\\\\", "//")) and (inside := re.match(_IN_WSL, path)):
        return path[inside.end() :].replace("\\", "/").rstrip("/") or "/"
    return path


def reachable(folder: str) -> str:
    """The folder in WSL's spelling, if it is there."""
    local = in_wsl(folder)
    return local if local != folder and os.path.isdir(local) else folder


def comparable(path: str) -> str:
    """The same for each spelling of a folder. Windows' drives ignore case."""
    path = in_wsl(path)
    return path.lower() if re.match("/mnt/[a-z]/", path) else path


def windows_home(environment: "Mapping[str, str]") -> str | None:
    """Under WSL, the person's home folder on Windows. WSL passes on Windows' PATH, but seldom more."""
    if given := environment.get("USERPROFILE"):
        return in_wsl(given)
    found = environment.get("WSL_DISTRO_NAME") and re.search(_HOME_IN_PATH, environment.get("PATH", ""))
    return found[1] if found else None
