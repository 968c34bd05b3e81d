"""The folder of a workspace of VS Code, or of an editor that is built on it."""

import posixpath
import re
from pathlib import Path
from typing import Any

from smithd.formats import Source
from smithd.formats.lines import parse_json
from smithd.windows import reachable

from .fields import as_text
from .logs import object_beside, text_beside
from .places import folder_of

_FIRST_FOLDER = re.compile(
    r'^(?:[^/\n]|/(?!/))*?"path"\s*:\s*("(?:[^"\\]|\\["\\/]|\\u[0-9a-fA-F]{4})*")', re.MULTILINE
)


def path_of(uri: Any) -> str | None:
    """The path in a URI, which the editor saves as text or as an object."""
    if not isinstance(uri, dict):
        return folder_of(uri)
    path = as_text(uri.get("path"))
    # For a remote folder, `fsPath` has the slashes of the machine that shows the window.
    if path and path[2:3] != ":":
        return path
    return folder_of(f"file://{path.replace('%', '%25').replace('#', '%23')}" if path else uri.get("fsPath"))


def workspace_folder(source: Source, storage: Path) -> str | None:
    """`storage` is the workspace's own folder in `workspaceStorage`."""
    about = object_beside(source, storage / "workspace.json", "folder")
    file = folder_of(about.get("workspace"))
    if file is None:
        return folder_of(about.get("folder"))
    # Its first folder stands for it. The file may have comments, so it is not parsed whole.
    first = _FIRST_FOLDER.search(text_beside(source, Path(reachable(file)), "folder"))
    above = file[: max(file.rfind("/"), file.rfind("\\"), 0)]
    if not first:  # One that was never saved lies among the editor's own files.
        return above or None if file.endswith(".code-workspace") else None
    folder = parse_json(first[1])
    return str(folder if folder[1:2] == ":" else posixpath.normpath(posixpath.join(above, folder)))
