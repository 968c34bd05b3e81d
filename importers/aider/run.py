"""One run of aider as traces."""

import re
import shlex
from collections import Counter

from smithd.formats import NewTrace, Usage
from smithd.model import Kind

from ..common.tools import OpenCalls, tool_call
from .markdown import TOKENS, Passage, split_answer

_COMMAND = re.compile(r"(!|/[a-z-]+(?=\s|$))\s*(.*)", re.DOTALL)
_ASKING_COMMANDS = ("/architect", "/ask", "/code", "/context", "/help")
_SHELL_COMMANDS = {"!": "", "/run": "", "/test": "", "/git": "git "}
_LINT_PROMPT = "# Fix any errors below, if possible."
_MODEL = re.compile(r"(?:Main model|Models?): (\S+) with ")
_EDIT = re.compile(r"Applied edit to (.+)")
_COMMIT = re.compile(r"Commit ([0-9a-f]{7,40}) (.+)")
_UNDONE = re.compile(r"Removed: ([0-9a-f]{7,40}) ")
_FAILURE = re.compile(r"^litellm\.\w+: ", re.MULTILINE)
_COUNT = re.compile(r"(\d[\d,]{0,12}(?:\.\d+)?)(k?) (sent|received|cache write|cache hit)")
_CHATTER = re.compile(r"\^C |Cost: \$|You can use /undo |Use /help |Added .* to the chat")


class Run:
    """Gathers one run's traces. Their ids are line numbers, and their session is set later."""

    def __init__(self) -> None:
        self.traces: list[NewTrace] = []
        # The line of the first prompt or answer.
        self.opening: int | None = None
        self._model: str | None = None
        self._calls = OpenCalls({})
        self._awaited_call: str | None = None
        self._asked: str | None = None
        # How many of the traces are commands to aider itself, which no answer follows.
        self._commands = 0
        # Where the work that is not yet committed begins, and the work that each commit holds.
        self._uncommitted = 0
        self._commits: dict[str, list[NewTrace]] = {}

    def add(self, passage: Passage) -> None:
        if passage.voice == "output":
            self._output(passage)
        elif passage.voice == "prompt":
            self._prompt(passage.start, passage.text)
        # Before any prompt, this is aider's own text that lost its marks.
        elif len(self.traces) > self._commands:
            thoughts, answer = split_answer(passage.text)
            self._message(passage.start, "assistant", thoughts, "thinking")
            self._message(passage.start, "assistant", answer)
            self._asked = None
        if passage.voice != "prompt":
            self._awaited_call = None

    def _message(self, line: int, role: str, text: str, kind: Kind = "message") -> None:
        if not text.strip():
            return
        if role == "user":
            self._uncommitted = len(self.traces)
        self.traces.append(
            NewTrace(
                session="",
                id=str(line) if kind == "message" else f"{line}:{kind}",
                role=role,
                kind=kind,
                content=text,
                model=self._model if role == "assistant" else None,
                success=False if role == "system" and _FAILURE.search(text) else None,
            )
        )
        if self.opening is None and role != "system":
            self.opening = line

    def _prompt(self, line: int, text: str) -> None:
        asked, self._asked, self._awaited_call = self._asked, None, None
        command = _COMMAND.fullmatch(text)
        if command is None:
            # aider writes the question of an `/ask` a second time, without the command.
            if text.strip() not in ("<blank>", asked):
                self._message(line, "system" if text.startswith(_LINT_PROMPT) else "user", text)
        elif command[1] in _ASKING_COMMANDS:
            self._asked = command[2]
            self._message(line, "user", command[2])
        elif command[1] in _SHELL_COMMANDS and command[2]:
            call = self._call(line, "user", "shell", {"command": _SHELL_COMMANDS[command[1]] + command[2]})
            self._awaited_call = call.call_id
        elif command[2]:  # Such as the files for `/add`, or the address for `/web`.
            self._call(line, "user", command[1], {"arguments": command[2]})
            self._commands += 1

    def _output(self, passage: Passage) -> None:
        rest: list[str] = []
        for line, text in enumerate(passage.lines, passage.start):
            if model := _MODEL.match(text):
                self._model = model[1]
            elif TOKENS.match(text):
                self._count(text)
            elif edit := _EDIT.match(text):
                self._result(self._call(line, "system", "edit", {"path": edit[1]}).call_id, text)
            elif commit := _COMMIT.match(text):
                self._commit(line, commit[1], commit[2])
            elif not _CHATTER.match(text):
                rest.append(text)
                if undone := _UNDONE.match(text):
                    for trace in self._commits.pop(undone[1], []):
                        trace.metadata = {"other_branch": True}
        text = "\n".join(rest).strip("\n")
        if self._awaited_call:
            self._result(self._awaited_call, text)
        # What comes before the first message is the banner, whose command line may hold keys.
        elif self.opening is not None:
            self._message(passage.start, "system", text)

    def _commit(self, line: int, hash: str, subject: str) -> None:
        """One with no edit before it holds the person's own changes, and `/undo` takes back no answer."""
        has_edits = any(trace.action == "edit" for trace in self.traces[self._uncommitted :])
        start = self._uncommitted if has_edits else len(self.traces)
        call = self._call(line, "system", "shell", {"command": f"git commit -m {shlex.quote(subject)}"})
        self._result(call.call_id, f"{hash} {subject}")
        self._commits[hash] = self.traces[start:]
        if has_edits:
            self._uncommitted = len(self.traces)

    def _call(self, line: int, role: str, name: str, arguments: dict[str, str]) -> NewTrace:
        """The model calls no tools: the person runs commands, and aider edits and commits after an answer."""
        call = tool_call("", f"{line}:call", None, name, str(line), arguments)
        call.role = role
        self.traces.append(self._calls.add(call))
        return call

    def _result(self, call_id: str | None, text: str) -> None:
        self.traces.append(self._calls.result("", f"{call_id}:result", None, call_id, text))

    def _count(self, text: str) -> None:
        """Add a line of token counts to the answer above it. What was sent includes the cache's share."""
        if not self.traces:
            return
        counts = Counter[str]()
        for number, thousands, name in _COUNT.findall(text):
            counts[name] = round(float(number.replace(",", "")) * (1000 if thousands else 1))
        usage = self.traces[-1].usage = self.traces[-1].usage or Usage()
        usage.input += max(counts["sent"] - counts["cache hit"] - counts["cache write"], 0)
        usage.output += counts["received"]
        usage.cache_read += counts["cache hit"]
        usage.cache_write += counts["cache write"]
