"""Where the diary meets the rest of smith: evidence for an entry, and telling the daemon of new ones."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from smithd import quoting
from smithd.client.connection import Connection, Disconnected
from smithd.diary.diary import Diary
from smithd.diary.trackers import TASK_REF
from smithd.diary.witness import witness_of
from smithd.errors import NotFoundError, SmithError
from smithd.paths import Places
from smithd.repository import project_of
from smithd.text import one_line, printable

if TYPE_CHECKING:
    from smithd.client.blocking import Client

_SESSIONS, _BUDGET = 3, 9000
# What ties a session to a task. A listing of all tasks names it too, so a tool's output counts for little.
_CLAIMED, _SAID, _PRINTED = 1000, 10, 1


def tell_the_daemon(diary: Diary, warn: Callable[[str], None]) -> None:
    """If one runs. One that starts later reads the diary by itself."""
    try:
        with closing(Connection(Places())) as daemon:
            daemon.call("diary.index", {"folder": str(diary.folder)}, timeout=10)
    except Disconnected:
        return
    except SmithError as error:
        warn(f"the diary is not searchable yet: {error}")


def evidence(diary: Diary, ref: str) -> str:
    """A record of the sessions that worked on a task: those that name its ref, or are about its title."""
    from smithd.client.blocking import Client

    ref, project = diary.whole_ref(ref), project_of(str(diary.root))[0]
    titles = [debt.title for debt in diary.debts_for(ref, witness_of(diary.folder)) if debt.title]
    votes, heads, texts = Counter[str](), [], []
    with Client() as smith:
        if named := TASK_REF.fullmatch(ref):
            with suppress(NotFoundError):  # It has been pruned, and its title is still a lead.
                task = smith.tasks.get(namespace=named[1], key=named[2])
                heads.append(f"[the task, {task.status}]")
                texts.append(f"{task.title}\n{task.reason or task.result}")
                if task.session:
                    votes[task.session] = _CLAIMED
        for session, weight in _mentions(smith, ref, project):
            votes[session] += weight
        if not votes:
            hits = (hit for title in titles for hit in smith.recall(title, project=project, limit=10))
            votes.update(hit.session for hit in hits if hit.session)
        for session, _ in votes.most_common(_SESSIONS):
            with suppress(NotFoundError):  # A task may name a session that was never stored.
                texts.append(smith.sessions.summarize(session, store=False).summary)
                heads.append(f"[session {one_line(session, 100)}]")
    return quoting.fitted_record(heads, [printable(text).strip() for text in texts], _BUDGET)


def _mentions(smith: "Client", ref: str, project: str) -> Iterator[tuple[str, int]]:
    """The session of each trace that names a task, and how much that says."""
    _, is_issue, number = ref.rpartition("#")
    for name in (f"#{number}", f"issues/{number}", f"issue {number}") if is_issue and number else (ref,):
        whole = re.compile(rf"{re.escape(name)}(?![\w-])", re.IGNORECASE)
        for hit in smith.search(name, mode="exact", project=project, type="trace", limit=200):
            if hit.session and whole.search(hit.snippet):
                yield hit.session, _PRINTED if hit.kind == "tool_result" else _SAID
