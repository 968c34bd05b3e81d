"""The folder of a workspace of VS Code, or of an editor that is built on it."""

import posixpath
from pathlib import Path
from typing import Any

from smithd.formats import Source

from .fields import as_list, as_object, as_text
from .logs import object_beside
from .places import folder_of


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
    if file.endswith(".code-workspace"):
        return file[: max(file.rfind("/"), file.rfind("\\"), 0)] or None
    # One that was never saved lies among the editor's own files, so its first folder stands for it.
    folders = as_list(object_beside(source, Path(file), "folder").get("folders"))
    first = as_text(as_object(folders[0]).get("path")) if folders else None
    return first and posixpath.normpath(posixpath.join(posixpath.dirname(file), first))
