"""What smith puts into a host's settings: its server, and its hooks."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from smithd.setup.document import Document, Keys, dotted
from smithd.setup.launcher import VARIABLES, Launcher

# The hook gives up by itself much sooner. This also covers a Python that is slow to start.
HOOK_TIMEOUT_SECONDS = 5
# A command that does more than this is the user's own.
_HOOK = re.compile(r"(?:smith|python[\d.]*(?: -P)? -m smithd) hook(?: --recall| --host[ =][\w-]+)*")


@dataclass(frozen=True)
class Server:
    path: Path
    table: str
    # Written only into a new entry, so that the user may change them.
    defaults: dict[str, object] = field(default_factory=dict)
    environment = "env"

    def register(self, document: Document, launcher: Launcher, recall: bool | None) -> None:
        keys, fields = self._keys(document), self._fields([*launcher.command, "mcp"])
        if document.get(keys) is None:
            passed_on = {self.environment: launcher.environment} if launcher.environment else {}
            document.put(keys, fields | self.defaults | passed_on)
            return
        if not self.programs(document):
            raise ValueError(f"`{dotted(keys)}` is another program's server; rename it first")
        # One by one, so that what the user has added stays.
        for name, value in fields.items():
            document.put((*keys, name), value)
        for name, value in launcher.environment.items():
            document.put((*keys, self.environment, name), value)
        for name in VARIABLES:
            if name not in launcher.environment:
                document.delete((*keys, self.environment, name))

    def remove(self, document: Document) -> None:
        if self.programs(document):
            document.delete(self._keys(document))

    def programs(self, document: Document) -> list[str]:
        """What the host runs for smith."""
        words = _words(document.get(self._keys(document), dict) or {})
        return words[:1] if {"smith", "smithd"} & {os.path.basename(word) for word in words} else []

    def own_settings(self, document: Document) -> dict[Keys, object]:
        """Only what smith writes: anything else may be a secret."""
        keys = self._keys(document)
        own = [(*keys, name) for name in self._fields([""]) | self.defaults]
        own += [(*keys, self.environment, name) for name in VARIABLES]
        return {each: value for each in own if (value := document.get(each)) is not None}

    def _keys(self, document: Document) -> Keys:
        return self.table, "smith"

    def _fields(self, command: list[str]) -> dict[str, object]:
        return {"command": command[0], "args": command[1:]}


class OpenCodeServer(Server):
    environment = "environment"

    def _keys(self, document: Document) -> Keys:
        # Version 2 keeps its servers one level down. In version 1, that would be a server named `servers`.
        nested = document.get((self.table, "servers"), dict)
        if nested is None or isinstance(nested.get("type"), str) or document.get((self.table, "smith")):
            return self.table, "smith"
        return self.table, "servers", "smith"

    def _fields(self, command: list[str]) -> dict[str, object]:
        return {"type": "local", "command": command}


@dataclass(frozen=True)
class Hooks:
    """Each event has a list of groups, and each group a list of hooks. The defaults are Claude Code's."""

    path: Path
    host: str | None = None
    on_start: str = "SessionStart"
    after_tool: str = "PostToolUseFailure"
    # Where that event follows every call, the hook runs only for this tool.
    shell_tool: str | None = None
    on_prompt: str = "UserPromptSubmit"
    timeout: int = HOOK_TIMEOUT_SECONDS

    @property
    def _events(self) -> list[str]:
        return list(dict.fromkeys([self.on_start, self.after_tool, self.on_prompt]))

    def register(self, document: Document, launcher: Launcher, recall: bool | None) -> None:
        if recall is None:
            recall = any("--recall" in words for _, words in self._own(document, self.on_prompt))
        settings = [f"{name}={shlex.quote(value)}" for name, value in launcher.environment.items()]
        options = ["--host", self.host] if self.host else []
        command = " ".join([*settings, shlex.join([*launcher.command, "hook", *options])])
        for event in self._events:
            if recall and event == self.on_prompt:
                self._put(document, event, f"{command} --recall")
            elif event in (self.on_start, self.after_tool):
                self._put(document, event, command)
            else:
                self._delete(document, event)

    def remove(self, document: Document) -> None:
        for event in self._events:
            self._delete(document, event)

    def programs(self, document: Document) -> list[str]:
        return [words[0] for event in self._events for _, words in self._own(document, event)]

    def own_settings(self, document: Document) -> dict[Keys, object]:
        return {
            (*keys, name): value
            for event in self._events
            for keys, _ in self._own(document, event)
            for name in ("type", "command", "args", "timeout")
            if (value := document.get((*keys, name))) is not None
        }

    def _put(self, document: Document, event: str, command: str) -> None:
        own = list(self._own(document, event))
        for keys, _ in own:
            document.put((*keys, "command"), command)
            document.delete((*keys, "args"))
        if not own:
            hook = {"type": "command", "command": command, "timeout": self.timeout}
            matcher = {"matcher": self.shell_tool} if self.shell_tool and event == self.after_tool else {}
            end = len(document.get(("hooks", event)) or [])
            document.put(("hooks", event, end), {**matcher, "hooks": [hook]})

    def _delete(self, document: Document, event: str) -> None:
        for keys, _ in reversed(list(self._own(document, event))):
            group = keys[:-2]
            # A matcher is of no use without a hook.
            document.delete(group if len(document.get(keys[:-1])) == 1 else keys)

    def _own(self, document: Document, event: str) -> Iterator[tuple[Keys, list[str]]]:
        for group in range(len(document.get(("hooks", event), list) or [])):
            hooks = ("hooks", event, group, "hooks")
            for number in range(len(document.get(hooks, list) or [])):
                if words := _hook_words(document.get((*hooks, number), dict) or {}):
                    yield (*hooks, number), words


def _words(entry: dict[str, Any]) -> list[str]:
    parts = (entry.get("command"), entry.get("args"))
    return [str(word) for part in parts if part for word in (part if isinstance(part, list) else [part])]


def _hook_words(hook: dict[str, Any]) -> list[str]:
    """The program and its arguments, if this hook runs smith's and nothing else."""
    try:
        words = _words(hook) if "args" in hook else shlex.split(str(hook.get("command")))
    except ValueError:
        return []  # Shell syntax that smith never writes.
    words = [word for word in words if word.partition("=")[0] not in VARIABLES]
    return words if words and _HOOK.fullmatch(" ".join([os.path.basename(words[0]), *words[1:]])) else []


Entry = Server | Hooks
