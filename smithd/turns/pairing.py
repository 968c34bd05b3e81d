"""Which results belong to which call, and what a call does if its writer only named the tool."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from smithd.formats.actions import action_of
from smithd.model import Action, JsonObject, Trace
from smithd.turns.diffs import PATHS, arguments_of

# Names that a home-made agent gives its shell.
_ALSO_SHELLS = ("exec", "run", "sh", "terminal")
# What Codex gives its `exec`.
_JAVASCRIPT = re.compile(r"\b(?:await|const|let|var) \w|\b(?:tools|ALL_TOOLS)\.|^text\(|=>")


@dataclass
class Pair:
    """A call and its results. A result that has no call stands for both."""

    call: Trace
    results: list[Trace] = field(default_factory=list)

    @property
    def result(self) -> Trace | None:
        """The trace that tells the outcome. A call with no id may be from a writer that logs no results."""
        told = (each for each in reversed(self.results) if each.success is not None or each.stopped)
        return next(told, self.results[0] if self.results else None if self.call.call_id else self.call)

    @property
    def output(self) -> str:
        return "\n".join(result.content for result in self.results)

    @cached_property
    def arguments(self) -> JsonObject:
        return arguments_of(self._given, self.call.parts)

    @cached_property
    def action(self) -> Action | None:
        call = self.call
        is_named = (call.name or "").lower() in _ALSO_SHELLS and not _JAVASCRIPT.search(self._given)
        is_shell = call.command or (is_named and not call.parts)
        return call.action or action_of(call.name) or ("run" if is_shell or self._text("command") else None)

    @cached_property
    def command(self) -> str | None:
        if self.call.command or self.action != "run":
            return self.call.command
        return self._text("command", "cmd") or (None if self.arguments else self._given or None)

    @cached_property
    def paths(self) -> list[str]:
        if self.call.paths or self.action != "edit":
            return self.call.paths
        first_line = "" if self.arguments else self._given.partition("\n")[0].strip()
        return [path] if (path := self._text(*PATHS) or first_line) else []

    @property
    def leaves_sandbox(self) -> bool:
        given = self.arguments
        flags = given.get("with_escalated_permissions"), given.get("dangerouslyDisableSandbox")
        return any(flags) or given.get("sandbox_permissions") == "require_escalated"

    @property
    def _given(self) -> str:
        return self.call.content if self.call.kind == "tool_call" else ""

    def _text(self, *names: str) -> str | None:
        return next((value for name in names if isinstance(value := self.arguments.get(name), str)), None)


class Pairing:
    """Takes one session's traces in their order. Without ids, a result belongs to the call before it."""

    def __init__(self) -> None:
        self._waiting: dict[str | None, Pair] = {}
        self._commands: dict[str | None, Pair] = {}

    def add(self, trace: Trace) -> tuple[Pair, bool]:
        """The pair that a call or result belongs to, and whether it is a new one."""
        if trace.kind != "tool_call":
            pair = self._waiting.pop(trace.call_id, None)
            if pair is None:
                return Pair(trace, [trace]), True
            pair.results.append(trace)
            return pair, False
        # A poll asks for more of a slow command's output.
        polled = trace.metadata.get("polls")
        if isinstance(polled, str) and (pair := self._commands.get(polled)):
            self._waiting[trace.call_id] = pair
            return pair, False
        pair = self._waiting[trace.call_id] = Pair(trace)
        if trace.command:
            self._commands[trace.call_id] = pair
        return pair, True

    def next_turn(self) -> None:
        """Without an id, no result reaches back into an earlier turn."""
        self._waiting.pop(None, None)


def is_tool_work(trace: Trace) -> bool:
    return trace.kind in ("tool_call", "tool_result") or trace.role == "tool"


def results_beside_calls(traces: Iterable[Trace]) -> list[Trace]:
    """Each result right after its call, though an agent may make several calls before the first returns."""
    pairing, groups = Pairing(), dict[int, list[Trace]]()
    for trace in traces:
        groups.setdefault(id(pairing.add(trace)[0].call if is_tool_work(trace) else trace), []).append(trace)
    return [trace for group in groups.values() for trace in group]
