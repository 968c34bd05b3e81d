"""What some turns add up to: a session's with its subagents', or a day's."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from smithd.protocol.sessions import Exchange
from smithd.protocol.turns import Commit, Edit, Turn
from smithd.text import last_name
from smithd.turns.builder import IDLE
from smithd.turns.products import is_scratch

_TELLING_SUBJECT = 20


def exchange(turn: Turn) -> Exchange:
    return Exchange(
        request=turn.request,
        answer=turn.answer,
        last_words=turn.last_words,
        trace=turn.request_trace or (turn.calls[0].trace if turn.calls else turn.answer_trace or ""),
        created_at=turn.started_at,
        interrupted=turn.outcome == "interrupted",
        error=turn.error,
    )


def relative(path: str, folder: str) -> str:
    folder = folder.rstrip("/\\")
    return path[len(folder) + 1 :] if folder and path.startswith((f"{folder}/", f"{folder}\\")) else path


def files(edits: Iterable[Edit], folder: str) -> dict[str, bool]:
    """Whether any edit of each file went through. Scratch files and an agent's own notes are no work."""
    found: dict[str, bool] = {}
    for edit in sorted(edits, key=lambda edit: edit.created_at):
        if not (is_scratch(path := relative(edit.path, folder)) and folder):
            found[path] = edit.done or found.get(path, False)
    # An edit under a mistyped folder is made again under the right one.
    names = {last_name(path) for path, done in found.items() if done}
    return {path: done for path, done in found.items() if done or last_name(path) not in names}


def commits(made: Iterable[Commit]) -> list[Commit]:
    """Without those that were amended or made again."""
    kept: list[Commit] = []
    for commit in sorted(made, key=lambda commit: commit.created_at):
        kept[len(kept) - commit.amends :] = [commit]
    # After a reset or a rebase, a commit is made again. A short subject may well be used twice.
    latest = {commit.subject: commit for commit in kept if len(commit.subject) >= _TELLING_SUBJECT}
    return [commit for commit in kept if latest.get(commit.subject, commit) is commit]


def active_ms(spans: Iterable[tuple[datetime, datetime]]) -> int:
    total, reached = timedelta(), None
    for start, end in sorted(spans):
        if reached is None or start - reached > IDLE:
            reached = start
        total += max(end - reached, timedelta())
        reached = max(reached, end)
    return total // timedelta(milliseconds=1)
