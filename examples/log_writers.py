"""Small writers of Claude Code and Codex logs, for the made-up history."""

import json
import re
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any


class Log:
    """A session with a clock. Its ids come from its title, so they are the same at every writing."""

    def __init__(self, title: str, cwd: str, start: datetime, branch: str = "main") -> None:
        self.title, self.cwd, self.branch = title, cwd, branch
        self.start = self.clock = start.astimezone(UTC)
        self.id = str(uuid.uuid5(uuid.NAMESPACE_URL, title))
        self.lines: list[dict[str, Any]] = []

    def after(self, seconds: float) -> str:
        self.clock += timedelta(seconds=seconds)
        return self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def next_id(self) -> uuid.UUID:
        return uuid.uuid5(uuid.NAMESPACE_URL, f"{self.title} {len(self.lines)}")

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(line) + "\n" for line in self.lines), encoding="utf-8")


class ClaudeCode(Log):
    def __init__(self, title: str, cwd: str, start: datetime, branch: str = "main") -> None:
        super().__init__(title, cwd, start, branch)
        self.agent_id: str | None = None
        self.subagents: list[ClaudeCode] = []

    def _line(self, role: str, content: Any, seconds: float, **message: Any) -> None:
        self.lines.append(
            {
                "parentUuid": self.lines[-1]["uuid"] if self.lines else None,
                "isSidechain": self.agent_id is not None,
                **({"agentId": self.agent_id} if self.agent_id else {}),
                "cwd": self.cwd,
                "sessionId": self.id,
                "version": "2.1.132",
                "gitBranch": self.branch,
                "type": role,
                "message": {"role": role, "content": content, **message},
                "uuid": str(self.next_id()),
                "timestamp": self.after(seconds),
            }
        )

    def _reply(self, block: dict[str, Any]) -> None:
        size = len(json.dumps(block))
        usage = {
            "input_tokens": 6,
            "cache_creation_input_tokens": 400 + size,
            "cache_read_input_tokens": 14_000 + 450 * len(self.lines),
            "output_tokens": 40 + size // 3,
        }
        reply = f"msg_{self.next_id().hex[:24]}"
        self._line("assistant", [block], 9 + size / 25, id=reply, model="claude-sonnet-4-5", usage=usage)

    def ask(self, text: str) -> None:
        self._line("user", text, 95 if self.lines else 0)

    def slash(self, name: str, words: str = "") -> None:
        self.ask(
            f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>\n"
            f"<command-args>{words}</command-args>"
        )

    def say(self, text: str) -> None:
        self._reply({"type": "text", "text": text})

    def think(self, text: str) -> None:
        self._reply({"type": "thinking", "thinking": text, "signature": ""})

    def tool(self, name: str, arguments: dict[str, Any], output: str | None, **flags: bool) -> None:
        """A call and its result. With no output, the log ends before the result."""
        call = f"toolu_{self.next_id().hex[:24]}"
        self._reply({"type": "tool_use", "id": call, "name": name, "input": arguments})
        if output is not None:
            self._line("user", [{"type": "tool_result", "tool_use_id": call, "content": output, **flags}], 12)

    def run(self, command: str, output: str | None = "", exit_code: int = 0) -> None:
        text = f"Exit code {exit_code}\n{output}" if exit_code else output
        self.tool("Bash", {"command": command}, text, is_error=exit_code != 0)

    def refused(self, command: str) -> None:
        text = "The user doesn't want to proceed with this tool use. The tool use was rejected."
        self.tool("Bash", {"command": command}, text, is_error=True)
        self._line("user", [{"type": "text", "text": "[Request interrupted by user for tool use]"}], 0)

    def read(self, path: str, text: str) -> None:
        numbered = "\n".join(f"{n:6}\t{line}" for n, line in enumerate(text.splitlines(), 1))
        self.tool("Read", {"file_path": f"{self.cwd}/{path}"}, numbered)

    def edit(self, path: str, old: str, new: str, *, found: bool = True) -> None:
        arguments = {"file_path": f"{self.cwd}/{path}", "old_string": old, "new_string": new}
        if found:
            self.tool("Edit", arguments, f"The file {self.cwd}/{path} has been updated successfully.")
        else:
            error = "<tool_use_error>String to replace not found in file.</tool_use_error>"
            self.tool("Edit", arguments, error, is_error=True)

    def create(self, path: str, text: str) -> None:
        full = f"{self.cwd}/{path}"
        self.tool("Write", {"file_path": full, "content": text}, f"File created successfully at: {full}")

    def plan(self, steps: list[str], done: int) -> None:
        todos = [{"content": step, "status": status} for step, status in _statuses(steps, done)]
        self.tool("TodoWrite", {"todos": todos}, "Todos have been modified successfully.")

    def subagent(self, description: str, prompt: str) -> "ClaudeCode":
        """Start a subagent. `report` ends it."""
        child = ClaudeCode(description, self.cwd, self.clock + timedelta(seconds=20), self.branch)
        child.id, child.agent_id = self.id, f"a{child.id[:6]}"
        child.ask(prompt)
        self.subagents.append(child)
        return child

    def report(self, child: "ClaudeCode", text: str) -> None:
        child.say(text)
        prompt = child.lines[0]["message"]["content"]
        self.tool("Agent", {"description": child.title, "prompt": prompt, "subagent_type": "Explore"}, text)
        self.clock = child.clock
        self.lines[-1]["timestamp"] = self.after(1)

    def write(self, home: Path) -> None:
        folder = home / ".claude" / "projects" / re.sub(r"\W", "-", self.cwd)
        self.lines.append({"type": "ai-title", "aiTitle": self.title, "sessionId": self.id})
        self.save(folder / f"{self.id}.jsonl")
        for child in self.subagents:
            child.save(folder / self.id / "subagents" / f"agent-{child.agent_id}.jsonl")


class Codex(Log):
    def __init__(self, title: str, cwd: str, start: datetime, branch: str = "main") -> None:
        super().__init__(title, cwd, start, branch)
        self.total = {"input_tokens": 0, "cached_input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
        meta = {"id": self.id, "timestamp": self.after(0), "cwd": cwd, "git": {"branch": branch}}
        self._line("session_meta", originator="codex-tui", cli_version="0.136.0", source="cli", **meta)
        self._message("user", f"<environment_context>\n  <cwd>{cwd}</cwd>\n</environment_context>", 0)

    def _line(self, kind: str, seconds: float = 0, /, **payload: Any) -> None:
        self.lines.append({"timestamp": self.after(seconds), "type": kind, "payload": payload})

    def _message(self, role: str, text: str, seconds: float) -> None:
        part = {"type": "input_text" if role == "user" else "output_text", "text": text}
        self._line("response_item", seconds, type="message", role=role, content=[part])

    def _count_tokens(self, text: str) -> None:
        read, written = 9_000 + 250 * len(self.lines), 60 + len(text) // 3
        last = dict(zip(self.total, (read, read - 900, written, read + written), strict=True))
        self.total = {key: count + last[key] for key, count in self.total.items()}
        info = {"total_token_usage": self.total, "last_token_usage": last}
        self._line("event_msg", type="token_count", info=info)

    def _tool(self, kind: str, name: str, output: str, **arguments: str) -> None:
        call = f"call_{self.next_id().hex[:24]}"
        self._line("response_item", 22, type=kind, name=name, call_id=call, **arguments)
        self._line("response_item", 8, type=f"{kind}_output", call_id=call, output=output)
        self._count_tokens("".join(arguments.values()))

    def ask(self, text: str) -> None:
        self._line("turn_context", 70, cwd=self.cwd, model="gpt-5-codex")
        self._message("user", text, 0)
        self._line("event_msg", type="user_message", message=text)

    def say(self, text: str) -> None:
        self._message("assistant", text, 18)
        self._line("event_msg", type="agent_message", message=text)
        self._count_tokens(text)

    def run(self, command: str, output: str = "", exit_code: int = 0) -> None:
        text = f"Wall time: 0.8120 seconds\nProcess exited with code {exit_code}\nOutput:\n{output}"
        arguments = json.dumps({"cmd": command, "workdir": self.cwd})
        self._tool("function_call", "exec_command", text, arguments=arguments)

    def edit(self, path: str, old: str, new: str) -> None:
        before, after = old.splitlines(), new.splitlines()
        hunk = [f" {line}" if line in after else f"-{line}" for line in before]
        hunk += [f"+{line}" for line in after if line not in before]
        patch = "\n".join(["*** Begin Patch", f"*** Update File: {path}", "@@", *hunk, "*** End Patch\n"])
        done = {"output": f"Success. Updated the following files:\nM {path}\n", "metadata": {"exit_code": 0}}
        self._tool("custom_tool_call", "apply_patch", json.dumps(done), input=patch)

    def plan(self, steps: list[str], done: int) -> None:
        plan = [{"step": step, "status": status} for step, status in _statuses(steps, done)]
        self._tool("function_call", "update_plan", "Plan updated", arguments=json.dumps({"plan": plan}))

    def write(self, home: Path) -> None:
        self._line("event_msg", type="thread_name_updated", thread_name=self.title)
        folder = home / ".codex" / "sessions" / f"{self.start:%Y/%m/%d}"
        self.save(folder / f"rollout-{self.start:%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl")


def _statuses(steps: list[str], done: int) -> list[tuple[str, str]]:
    return [
        (step, "completed" if n < done else "in_progress" if n == done else "pending")
        for n, step in enumerate(steps)
    ]
