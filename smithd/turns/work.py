"""What a session's tools did: files, commits, failures, refusals and to-dos."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from smithd.model import JsonObject, Session, Trace
from smithd.protocol.sessions import Commit
from smithd.text import one_line, without_escapes
from smithd.turns.failures import Failures, command_line
from smithd.turns.shell import Step, decides_exit_code, signature, steps

TEXT_WIDTH = 160

_COMMITTING = {"git cherry-pick", "git commit", "git merge", "git revert"}
_COMMIT_LINE = re.compile(r"^\[[^\n\]]{1,200} ([0-9a-f]{7,40})\] (.+)", re.MULTILINE)
_CLOSED = {"cancelled", "completed", "deleted", "done"}


class Work:
    """Gathers from the traces of a session and its subagents."""

    def __init__(self, session: Session, traces: list[Trace]) -> None:
        self._folder = session.cwd or session.project or ""
        # Whether an edit of each file went through.
        self.edited: dict[str, bool] = {}
        self.commits: list[Commit] = []
        self.failures = Failures()
        self.refused: dict[str, None] = {}
        self._todos: dict[str, JsonObject] = {}
        for call, result in _calls_and_results(traces):
            own = call.session == session.id
            if result.stopped == "refused" and (call.name or call.command):
                self.refused[self.describe(call)] = None
            if result.stopped:
                continue
            if call.action == "edit":
                failed = result.success is False or result.metadata.get("applied") is False
                for path in call.paths:
                    self._edit(path, done=not failed)
            elif call.action == "plan":
                if own and result.success is not False:
                    self._plan(arguments(call), result)
            elif call.command:
                self._command(call, call.command, result, own)
            elif own and call.action == "run":
                self.failures.add_poll(result)
            elif own and call.action is None and call.name:
                self.failures.add_tool(call.name, result)

    @property
    def files(self) -> list[str]:
        return [path for path, done in self.edited.items() if done]

    @property
    def todos(self) -> list[str]:
        still_open = (todo for todo in self._todos.values() if str(todo.get("status")) not in _CLOSED)
        return [text for todo in still_open if (text := _todo_text(todo))]

    def describe(self, call: Trace) -> str:
        tool = " ".join([call.name or "tool", *map(self._relative, call.paths[:3])])
        return command_line(call.command or tool)

    def _relative(self, path: str) -> str:
        path, folder = posixpath.normpath(path), self._folder.rstrip("/\\")
        if folder and path.startswith((f"{folder}/", f"{folder}\\")):
            return path[len(folder) + 1 :]
        return path

    def _edit(self, path: str, done: bool) -> None:
        path = self._relative(path)
        self.edited[path] = done or self.edited.get(path, False)

    def _command(self, call: Trace, command: str, result: Trace, own: bool) -> None:
        line = steps(command)
        made = _commits(line, result)
        if made and any("--amend" in step.words for step in line):
            del self.commits[-1:]
        self.commits += made
        if result.success:
            workdir = arguments(call).get("workdir")
            for path in written(line, workdir if isinstance(workdir, str) else "", committed=bool(made)):
                # What a command writes outside the folder is scratch: /tmp, /dev/null.
                if not self._relative(path).startswith(("/", "~", "../")):
                    self._edit(path, done=True)
        # A subagent's dead ends are its own affair, but its passes count.
        if own or result.success:
            self.failures.add_command(command, line, result)

    def _plan(self, given: JsonObject, result: Trace) -> None:
        whole = given.get("todos", given.get("plan"))
        if isinstance(whole, list):
            self._todos = {str(n): todo for n, todo in enumerate(whole) if isinstance(todo, dict)}
        elif "taskId" in given:
            self._todos.setdefault(f"#{given['taskId']}", {}).update(given)
        elif "subject" in given:
            number = re.search(r"#\d+", result.content)
            self._todos[number[0] if number else f"#{len(self._todos) + 1}"] = dict(given)


def arguments(call: Trace) -> JsonObject:
    parts: list[Any] = call.parts if isinstance(call.parts, list) else []
    inputs = (part.get("input") for part in parts if isinstance(part, dict))
    return next((given for given in inputs if isinstance(given, dict)), {})


def _calls_and_results(traces: list[Trace]) -> list[tuple[Trace, Trace]]:
    """Each call that has an outcome, with the trace that tells it, in the order of time.

    Without ids, a result belongs to the call just before it. A call with neither an id nor a result comes
    from a writer that records no results, and stands for its own outcome.
    """
    calls: dict[tuple[str, str | None], Trace] = {}
    pairs = []
    for trace in traces:
        key = (trace.session, trace.call_id)
        if trace.kind == "tool_call":
            if trace.call_id is None and key in calls:
                pairs.append((calls[key], calls[key]))
            calls[key] = trace
        elif trace.kind == "tool_result" or trace.role == "tool":
            pairs.append((calls.pop(key, trace), trace))
    pairs += [(call, call) for call in calls.values() if call.call_id is None]
    # Subagents' traces come after the session's own, but ran in between.
    return sorted(pairs, key=lambda pair: pair[1].created_at)


def written(line: list[Step], folder: str, committed: bool) -> Iterator[str]:
    """The files that a command line plainly changes: by `>`, `tee` or `sed -i`, or by name in a commit."""
    for step in line:
        operands = [word for word in step.words[1:] if word and not word.startswith("-")]
        paths = list(step.writes)
        if step.program in ("cd", "pushd"):
            folder = posixpath.join(folder, operands[0]) if operands else "~"
        elif step.program == "tee":
            paths += operands
        elif step.edits_in_place:
            paths += operands[max(1, step.words.count("-e")) :]
        elif committed and signature(step)[0] == "git add":
            paths += [word for word in operands if posixpath.splitext(word)[1]]
        for path in paths:
            full = path if path.startswith("~") else posixpath.join(folder, path)
            if path and step.after != "||" and not re.search(r"[$*?{`]|^\[", full + step.program):
                yield full


def _commits(line: list[Step], result: Trace) -> list[Commit]:
    committing = [
        (step, decides)
        for step, decides in zip(line, decides_exit_code(line), strict=True)
        if signature(step)[0] in _COMMITTING and "--dry-run" not in step.words
    ]
    if not committing:
        return []
    # Git's own line proves a commit, even if a later step such as the push failed.
    output = without_escapes(result.content)
    made = [Commit(hash, one_line(subject, TEXT_WIDTH)) for hash, subject in _COMMIT_LINE.findall(output)]
    if made:
        return made
    # A quiet commit shows in the exit code, or in a `git log` after it.
    for step, decides in committing:
        if subject := _subject(step):
            logged = re.search(rf"(?m)^([0-9a-f]{{7,40}}) (?:\(.*\) )?{re.escape(subject)}$", output)
            if logged or (result.success and decides):
                made.append(Commit(logged[1] if logged else None, one_line(subject, TEXT_WIDTH)))
    return made


def _subject(step: Step) -> str:
    """The first line of the message that a `git commit` was given."""
    if signature(step)[0] != "git commit":
        return ""
    message = step.input
    for option, value in zip(step.words, [*step.words[1:], ""], strict=True):
        if re.fullmatch(r"-[a-z]*m|--message", option) or option.startswith("--message="):
            message = option.partition("=")[2] or value
            break
    return message.strip().partition("\n")[0]


def _todo_text(todo: JsonObject) -> str:
    texts = (todo.get(key) for key in ("content", "step", "subject", "description"))
    text = next((one_line(text, TEXT_WIDTH) for text in texts if isinstance(text, str)), "")
    return f"{text} (in progress)" if text and todo.get("status") == "in_progress" else text
