"""The namespace that `smith once` has in a checkout. Its name holds no path, so the checkout may move."""

import hashlib
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from smithd.errors import ValidationError
from smithd.protocol.tasks import CHECKOUT_PREFIX

_ATTRIBUTE = "user.smith.checkout"


def working_folder() -> Path:
    """With its links resolved."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise ValidationError("the current folder has been deleted; change into one that exists") from None


def namespace(folder: Path | None = None, create: bool = True) -> str:
    """Of a folder whose links are resolved, or the current one. Without `create` it writes nothing."""
    top, git = _top(folder or working_folder())
    # A copy has another inode. A recreated folder may get the same one, but not its stamp.
    inode = top.stat().st_ino
    stamp = git and _stamp_in(git / f"smith-checkout-{inode}", create)
    stamp = stamp or _stamp_on(top, create) or f"{socket.gethostname()} {top}"
    return CHECKOUT_PREFIX + hashlib.sha256(os.fsencode(f"{inode} {stamp}")).hexdigest()[:12]


def _top(folder: Path) -> tuple[Path, Path | None]:
    """The top of the work tree and its own git folder; outside of any, the folder."""
    home = os.path.realpath(os.path.expanduser("~"))
    for top in (folder, *folder.parents):
        # A repository of dotfiles in the home folder is not the checkout of everything below it.
        if top != folder and str(top) in (home, "/"):
            break
        if os.path.isfile(git := top / ".git"):
            return top, top / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
        if os.path.exists(git / "HEAD"):
            return top, git
    return folder, None


def _stamp_in(file: Path, create: bool) -> str | None:
    """An empty file's time, since callers who race to make it then all agree."""
    with suppress(OSError):  # It is there, or the checkout is read-only.
        if create:
            file.touch(exist_ok=False)
    with suppress(OSError):
        return str(file.stat().st_mtime_ns)
    return None


def _stamp_on(folder: Path, create: bool) -> str | None:
    if sys.platform != "linux":
        return str(folder.stat().st_birthtime)
    with suppress(OSError):  # It is there, or the folder takes no attributes.
        if create:
            os.setxattr(folder, _ATTRIBUTE, os.urandom(8), os.XATTR_CREATE)
    with suppress(OSError):
        return os.getxattr(folder, _ATTRIBUTE).hex()
    return None
