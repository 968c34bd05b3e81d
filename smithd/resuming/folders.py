"""The folder on this machine in which a session should go on."""

import os

from smithd.client.blocking import Client
from smithd.model import Session
from smithd.repository import project_of
from smithd.windows import reachable


def folder_for(client: Client, session: Session) -> str | None:
    """Where it last worked; for a removed worktree its repository; or else a clone of its remote."""
    for folder in (session.cwd, session.project):
        if folder and _is_its(folder := reachable(folder), session):
            return folder
    if not session.remote:
        return None
    known = [each.project for each in client.sessions.list(project=session.remote, by="updated")]
    for folder in dict.fromkeys([os.getcwd(), *known]):
        if folder and os.path.isdir(folder) and (found := project_of(folder))[1] == session.remote:
            return _same_part(session, found[0])
    return None


def _is_its(folder: str, session: Session) -> bool:
    """Another machine may have had another repository at that path."""
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        return False
    return not session.remote or project_of(folder)[1] in (None, session.remote)


def _same_part(session: Session, clone: str) -> str:
    inside = (session.cwd or "").removeprefix(f"{session.project}/")
    folder = os.path.normpath(os.path.join(clone, inside))
    return folder if folder.startswith(f"{clone}/") and os.path.isdir(folder) else clone
