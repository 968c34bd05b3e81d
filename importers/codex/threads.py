"""Codex threads: what a rollout says of its thread, and whose lines a fork holds."""

import re
from datetime import datetime
from typing import Any

from smithd.formats import NewSession, Source, State
from smithd.formats.blocks import content_text, inside
from smithd.model import JsonObject

from ..common.fields import as_integer, as_object, as_text
from ..common.times import parse_time
from .files import indexed_title, latest_folder

_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
# A fork writes its copy in one burst. A pause of this many seconds comes after the end of it.
_PAUSE = 0.5


def thread_header(line: JsonObject) -> JsonObject | None:
    """The description of a thread, if this line is one. The oldest rollouts have it with no envelope."""
    if line.get("type") == "session_meta" and isinstance(line.get("payload"), dict):
        return as_object(line["payload"])
    if "type" not in line and "id" in line and "timestamp" in line and "instructions" in line:
        return line
    return None


def _parent_of(header: JsonObject) -> str | None:
    spawn = as_object(as_object(as_object(header.get("source")).get("subagent")).get("thread_spawn"))
    return as_text(spawn.get("parent_thread_id")) or as_text(header.get("parent_thread_id"))


def session_of(header: JsonObject) -> NewSession:
    thread = header["id"]
    git = as_object(header.get("git"))
    origin = as_text(header.get("forked_from_id"))
    session = NewSession(
        id=thread,
        cwd=as_text(header.get("cwd")),
        branch=as_text(git.get("branch")),
        remote=as_text(git.get("repository_url")),
        metadata={"forked_from": origin} if origin else None,
    )
    if "cwd" not in header:  # The oldest rollouts, whose lines have no times.
        session.created_at = parse_time(header.get("timestamp"))
    subagent, parent = as_object(header.get("source")).get("subagent"), _parent_of(header)
    spawn = as_object(as_object(subagent).get("thread_spawn"))
    if subagent or parent:
        role = header.get("agent_role") or spawn.get("agent_role") or as_object(subagent).get("other")
        session.agent = as_text(role) or as_text(subagent)
    if session.agent == "review" and session.branch:  # All reviews have the same prompt.
        session.title = f"Review of {session.branch}"
    if parent:
        # `session_id` names the top thread, which is known by its bare id even when the parent is not.
        top = as_text(header.get("session_id"))
        session.parent = top if top and top != thread else parent
        session.id = f"{session.parent}/{thread}"
    return session


def describe(source: Source, thread: str) -> NewSession:
    """A thread's session. It is read again from the file's start, since the state may not hold its text."""
    headers = (thread_header(line) or {} for line in source.head)
    session = session_of(next((header for header in headers if header.get("id") == thread), {"id": thread}))
    for line in source.head:
        item = as_object(line.get("payload")) or line
        if not session.cwd and item.get("role") == "user":
            context = inside(content_text(item.get("content")), "environment_context")
            session.cwd = inside(context or "", "cwd") or None
        if item.get("type") == "thread_name_updated" and item.get("thread_id") == thread:
            session.title = as_text(item.get("thread_name"))
    session.title = indexed_title(source, thread) or session.title
    session.cwd = latest_folder(source, thread) or session.cwd
    return session


def _made_at(identifier: Any) -> float | None:
    """The Unix time inside a version 7 UUID, as Codex uses for threads and turns."""
    found = _UUID7.fullmatch(as_text(identifier) or "")
    return int(found[1] + found[2], 16) / 1000 if found else None


class Lineage:
    """Which thread the current line belongs to.

    A fork may start with a copy of its parent's lines, under new times and with no mark at the end. The
    copy ends at the ordinal that the header names; failing that, at the first turn that is younger than
    the fork; and where turns have no such ids, at the first pause. A subagent's header may not tell of a copy
    at all. Then what comes next does: the parent's header, or a line that is older than the subagent.

    `threads` holds the file's own thread, then each ancestor whose lines are still being copied, so the
    last one owns the line.
    """

    def __init__(self, state: State) -> None:
        self.state = state
        self.threads: list[JsonObject] = state.setdefault("threads", [])

    @property
    def owner(self) -> JsonObject:
        return self.threads[-1]

    @property
    def copying(self) -> bool:
        return len(self.threads) > 1

    def add_header(self, header: JsonObject, written: datetime | None) -> None:
        if header["id"] == self.state.get("parent"):
            self._copy_from(self.state.pop("parent"))
        if self.threads and not (self.copying and header["id"] == self.owner["id"]):
            return  # Only the first header names the file, and only those of its ancestors follow from it.
        begun = parse_time(header.get("timestamp")) or written
        session = session_of(header)
        self.threads[-1:] = [
            {
                "id": header["id"],
                "session": session.id,
                "subagent": bool(session.parent or session.agent),
                "begun": begun.timestamp() if begun else None,
            }
        ]
        first_own = as_integer(header.get("subagent_history_start_ordinal"))
        if not self.copying:
            self.state["first_own"] = first_own
            self.state["written"] = time.timestamp() if (time := written or begun) else 0
        origin = as_text(header.get("forked_from_id")) or (session.parent if first_own else None)
        if origin and not header.get("history_base"):
            self._copy_from(origin)
        elif parent := _parent_of(header):
            self.state["parent"] = parent

    def _copy_from(self, origin: str) -> None:
        self.threads.append({"id": origin, "session": origin, "subagent": False, "begun": _made_at(origin)})

    def follow(self, line: JsonObject, turn: str | None, written: datetime | None) -> None:
        """Move on to a line's owner. `turn` is the id of the turn that the line belongs to, if it says."""
        state = self.state
        parent = state.pop("parent", None)
        if parent and written and written.timestamp() < (self.owner["begun"] or 0) - _PAUSE:
            self._copy_from(parent)
        if not self.copying:
            return
        if _made_at(self.threads[0]["id"]) and (turn_begun := _made_at(turn)):
            state["turn_begun"] = turn_begun
        ordinal = as_integer(line.get("ordinal"))
        if state["first_own"] is not None and ordinal is not None:
            if ordinal >= state["first_own"]:
                del self.threads[1:]
        elif "turn_begun" in state:
            while self.copying and state["turn_begun"] >= (_made_at(self.threads[-2]["id"]) or 0):
                self.threads.pop()
        elif written:
            pause = written.timestamp() - state["written"]
            # A copy that keeps its first times ends where they catch up.
            if pause <= -_PAUSE:
                state["keeps_times"] = True
            if pause >= (0 if state.get("keeps_times") else _PAUSE):
                del self.threads[1:]
            state["written"] = max(state["written"], written.timestamp())

    def time(self, written: datetime | None) -> datetime | None:
        """When the current line happened. For a copy, the start of its turn or thread is the best guess."""
        if not self.copying:
            return written
        return parse_time(self.state.get("turn_begun") or self.owner["begun"]) or written
