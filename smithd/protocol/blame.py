"""From a file, its lines, a commit or a pull request to the conversation behind it."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from smithd.model import Instant, Trace
from smithd.protocol.advice import Narrowed, Words
from smithd.protocol.request import Limit, Page, method

MAX_TEXT = 2_000_000

Deed = Literal["changed", "wrote", "removed", "committed", "opened", "worked on"]


class Change(Struct, kw_only=True):
    """What a session `did` in a `turn`, by the call `edit`. `path` is empty for a commit or a pull request.

    `request` is what the work was for, and `prompt` what was typed last, if that only steered it.
    `explanation` is what the agent said before the call, and `answer` the gist of the turn's answer.

    Where lines were asked for, `lines` has the turn's share of them by file, and `diff` the edit around them.
    `commit` and `pull_request` are those that the session made of the edit, if its log shows that.
    """

    session: str
    path: str
    changed_at: datetime
    edit: Trace
    request: Trace | None
    title: str | None
    source: str | None
    project: str | None
    turn: int
    did: Deed = "changed"
    prompt: Trace | None = None
    explanation: str | None = None
    answer: str | None = None
    lines: dict[str, list[int]] = {}
    diff: str | None = None
    commit: str | None = None
    pull_request: str | None = None


class Changes(Struct, Page[Change]):
    changes: list[Change]


class Lines(Struct, kw_only=True):
    """Some lines of the file that has this `text`, by their `numbers` from 1.

    `committed_at` has a time or null for each, and no later edit counts for that line. If they were
    `removed`, the edit that took them out is meant.
    """

    path: Words
    text: Annotated[str, Meta(max_length=MAX_TEXT)]
    numbers: list[Annotated[int, Meta(ge=1)]]
    committed_at: list[Instant | None] = []
    removed: bool = False


@method("blame")
class Blame(Narrowed[Changes]):
    """List the sessions that changed a file, newest first. A relative `path` is the end of one.

    A `path` that ends in `/` is a folder. With `root`, the repository around it, changes in the repository's
    clones and worktrees count too.
    """

    path: Words
    root: str | None = None
    limit: Limit = 20


@method("blame_lines")
class BlameLines(Narrowed[Changes]):
    """List the turns whose edits wrote these lines, judged by content. Those with the most come first."""

    files: list[Lines]
    root: str | None = None
    limit: Limit = 20


@method("blame_commit")
class BlameCommit(Narrowed[Changes]):
    """List the turns that made the commit with this hash."""

    hash: Annotated[str, Meta(pattern="^[0-9a-f]{7,64}$")]
    limit: Limit = 20


@method("blame_pr")
class BlamePullRequest(Narrowed[Changes]):
    """List the turn that opened a pull request, and the sessions that worked on it or on its branch.

    `pr` is its URL or its number. A number is that of the repository `root`, if one is given.
    """

    pr: Words
    root: str | None = None
    limit: Limit = 20
