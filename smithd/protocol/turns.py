"""Turns: what happened in a session, a request at a time."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from smithd.model import Action, Count, Id, Instant, Usage
from smithd.protocol.request import Limit, Page, Request, method

CallOutcome = Literal["ok", "failed", "negative", "refused", "interrupted", "pending", "unknown"]
TurnOutcome = Literal["answered", "asked", "failing", "interrupted", "error", "unfinished"]


class Call(Struct, kw_only=True):
    """A tool call with its `results`, by their traces' ids. A slow command has several, the last one final.

    `negative` is a probe's "no", as of a `grep` with no match. `pending` has no result, and `unknown` one
    that does not tell. `command` is cut to a line, and `error` is the line of the output that names it.
    """

    trace: str
    created_at: datetime
    outcome: CallOutcome
    results: list[str] = []
    tool: str | None = None
    action: Action | None = None
    command: str | None = None
    paths: list[str] = []
    error: str | None = None


class Edit(Struct, kw_only=True):
    """A change to a file, by the call `trace`. The path is whole where the session's folder is known."""

    path: str
    trace: str
    created_at: datetime
    done: bool = True


class Commit(Struct):
    """A commit, made by the call `trace`. One that `amends` replaces the one before it."""

    hash: str | None
    subject: str
    trace: str
    created_at: datetime
    amends: bool = False


class Failure(Struct):
    """A command that failed `count` times, last at `trace`.

    `resolved` tells whether a run that covers it passed later, and `passed_as` in what form, if that was
    another. It is `in_doubt` if a later run only showed no error, as through a pipe. A `look_up` only read
    or tried something out, and leaves nothing to fix.
    """

    command: str
    error: str
    resolved: bool
    trace: str
    count: int = 1
    passed_as: str | None = None
    look_up: bool = False
    in_doubt: bool = False

    @property
    def is_open(self) -> bool:
        return not (self.resolved or self.look_up or self.in_doubt)


class Turn(Struct, kw_only=True):
    """A request, and what the agent did until the next one. `number` counts from 1.

    `request` is cut to a line, and is empty for work before the log's first request. `answer` is the gist of
    the final answer, and `question` what that asks. Without one, `last_words` is the agent's latest remark.
    A turn is `failing` if it was answered with a failure that no later run has resolved.
    """

    number: int
    started_at: datetime
    ended_at: datetime
    outcome: TurnOutcome
    request: str
    request_trace: str | None = None
    answer: str | None = None
    answer_trace: str | None = None
    question: str | None = None
    last_words: str | None = None
    error: str | None = None
    calls: list[Call] = []
    edits: list[Edit] = []
    commits: list[Commit] = []
    branches: list[str] = []
    pull_requests: list[str] = []
    failures: list[Failure] = []
    usage: Usage | None = None
    models: list[str] = []


class Turns(Struct, Page[Turn]):
    """`total` counts all that match."""

    turns: list[Turn]
    total: int


@method("turns.list")
class ListTurns(Request[Turns]):
    """List a session's turns, oldest first. `since` and `until` keep those that overlap that time.

    A subagent has turns of its own.
    """

    session: Id
    limit: Limit = 100
    offset: Count = 0
    order: Literal["asc", "desc"] = "asc"
    since: Instant | None = None
    until: Instant | None = None
