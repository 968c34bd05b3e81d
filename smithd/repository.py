"""Which project a folder belongs to. It reads git's files, since starting git for each would be slow."""

import os
import re

from smithd.windows import reachable

_ORIGIN = re.compile(r'^\[remote "origin"\][^\[]*?^\s*url\s*=\s*(\S+)', re.MULTILINE)
_ADDRESS = re.compile(
    r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/@]*@)?([^/:]+):(?!//))/*(.+?)(?:\.git)?/*"
)
# Inside the repository, or beside it. `shop-worktrees` counts only if `shop` is one.
_WORKTREE = re.compile(
    r"(?P<top>.*?[^\\/])(?:[\\/]\.(?:claude|gemini)[\\/]|[\\/]?\.|(?P<unsure>[-_]))worktrees[\\/]", re.DOTALL
)
_HOME = re.compile(r"/root|(?:/home|/Users|\w:\\Users)[\\/][^\\/]+")


def project_of(folder: str) -> tuple[str, str | None]:
    """The repository around a folder and its remote; outside of any, the folder itself.

    A worktree belongs to the repository that it was made from.
    """
    home = os.path.expanduser("~")
    top = folder = reachable(folder).rstrip("/") or "/"
    # A repository of dotfiles in the home folder is not the project of everything below it.
    while os.path.isabs(top) and (top == folder or top not in (home, "/")):
        if git := git_folder(top):
            if os.path.basename(git) == ".git":
                top = os.path.dirname(git)
            origin = _ORIGIN.search(read_file(os.path.join(git, "config")))
            return top, plain_remote(origin[1]) if origin else None
        if (above := os.path.dirname(top)) == top:  # A root, which may also be spelled //.
            break
        top = above
    # Worktrees are removed when their work is done, so the path is all that identifies their repository.
    found = _WORKTREE.match(folder)
    if not found or found["top"] == home or _HOME.fullmatch(found["top"]):
        return folder, None
    return (folder, None) if found["unsure"] and not git_folder(found["top"]) else project_of(found["top"])


def project_namespace(project: str, remote: str | None) -> str:
    """The namespace of the tasks that a project's worktrees and clones share."""
    return f"project:{remote or project}"


def git_folder(top: str) -> str | None:
    """The `.git` of the repository at `top`, or of the one that this worktree was made from."""
    git = os.path.join(top, ".git")
    if os.path.isdir(git):
        return git
    link = read_file(git)
    if not link.startswith("gitdir:"):
        return None
    git = os.path.join(top, link.removeprefix("gitdir:").strip())
    return os.path.normpath(os.path.join(git, read_file(os.path.join(git, "commondir")).strip()))


def read_file(path: str, limit: int = 1 << 20) -> str:
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        return ""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(limit)
    except OSError:
        return ""  # A log may name any folder, also one of another machine.


def plain_remote(url: str) -> str | None:
    """`host/owner/name`, the same for a remote's ssh and https forms, and without any password."""
    if found := _ADDRESS.fullmatch(url):
        return f"{found[1] or found[2]}/{found[3]}".lower()
    return None
