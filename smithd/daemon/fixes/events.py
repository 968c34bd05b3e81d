"""A session's tool calls with their outcomes, read lightly and only as far as they are needed."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import apsw

from smithd.daemon.search.tiers import TEXT
from smithd.daemon.store import traces
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import from_json
from smithd.formats.actions import action_of
from smithd.model import Kind, Trace
from smithd.protocol.advice import Narrowed
from smithd.protocol.search import Search
from smithd.turns.shell import Step, names, steps

# Names that a home-made agent gives its shell. In the logs of known agents they may mean something else.
_ALSO_SHELLS = names("exec run sh terminal")

COLUMNS = """e.key, e.session, e.created_at, e.position, e.kind, e.role, e.name, e.action, e.success,
    e.stopped, e.call_id, e.command, e.paths, e.metadata ->> 'applied' IS 0,
    iif(e.kind = 'tool_call' AND e.action IS NULL, substr(e.content, 1, 20000), NULL)"""


@dataclass
class Event:
    """A trace without its text."""

    key: int
    session: int
    created_at: int
    position: int
    kind: str
    role: str
    name: str | None
    action: str | None
    success: int | None
    stopped: str | None
    call_id: str | None
    command: str | None
    stored_paths: str | None
    unapplied: bool
    # The text of a call that has no `action`.
    arguments: str | None

    def __post_init__(self) -> None:
        """Some programs give no `action`, `command` or `paths`, and only name the tool."""
        if self.arguments is None:
            return
        is_shell = self.command or (self.name or "").lower() in _ALSO_SHELLS
        self.action = "run" if is_shell else action_of(self.name)
        if self.action == "run":
            self.command = self.command or self._argument("command", "cmd") or self.arguments

    def _argument(self, *fields: str) -> str | None:
        with suppress(ValueError, AttributeError):  # Then the arguments are plain text.
            given = json.loads(self.arguments or "")
            return next((given[field] for field in fields if isinstance(given.get(field), str)), None)
        return None

    @cached_property
    def paths(self) -> list[str]:
        if self.stored_paths or not self.arguments or self.action != "edit":
            return list(from_json(self.stored_paths, []))
        return [self._argument("file_path", "path") or self.arguments.partition("\n")[0]]

    @cached_property
    def steps(self) -> list[Step]:
        return steps(self.command) if self.command else []

    @property
    def went_through(self) -> bool:
        return self.success != 0 and not self.stopped and not self.unapplied


def scope_of(db: apsw.Connection, request: Narrowed[Any], kind: Kind | None = None) -> Scope:
    filters = {name: getattr(request, name) for name in Narrowed.__struct_fields__}
    scope = Scope(db, Search(**filters, kind=kind))
    scope.leave_out(request.exclude_session)
    return scope


def after(db: apsw.Connection, event: Event, count: int, condition: str = "1") -> Iterator[Event]:
    """The traces that follow an event, nearest first."""
    return _beside(db, event, count, condition, ">", "ASC")


def before(db: apsw.Connection, event: Event, count: int, condition: str = "1") -> Iterator[Event]:
    """The traces that precede an event, nearest first."""
    return _beside(db, event, count, condition, "<", "DESC")


def _beside(
    db: apsw.Connection, event: Event, count: int, condition: str, beyond: str, order: str
) -> Iterator[Event]:
    query = f"""
        SELECT {COLUMNS} FROM entries e INDEXED BY entries_in_order
        WHERE session = ? AND (created_at, position) {beyond} (?, ?) AND position NOT NULL AND {condition}
        ORDER BY created_at {order}, position {order} LIMIT ?"""
    rows = db.execute(query, (event.session, event.created_at, event.position, count))
    return (Event(*row) for row in rows)


def partner(db: apsw.Connection, event: Event) -> Event | None:
    """A call's result, or a result's call. Without ids, that is the tool's trace next to it."""
    beside = after if event.kind == "tool_call" else before
    for other in beside(db, event, 50 if event.call_id else 1, "kind LIKE 'tool%'"):
        if other.kind != event.kind and other.call_id == event.call_id:
            return other
    return None


def text_of(db: apsw.Connection, event: Event) -> str:
    text: str = db.execute(f"SELECT {TEXT} FROM entries e WHERE key = ?", (event.key,)).get
    return text


def trace_of(db: apsw.Connection, event: Event, max_chars: int = 4000) -> Trace:
    return traces.with_key(db, event.key, max_chars)
