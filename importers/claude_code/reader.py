"""Claude Code's lines as records. Every line of a large import passes here."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from smithd.formats import PARENT_AGENT, Amendment, Copy, NewTrace, Record, Source, State
from smithd.formats.blocks import block_text, content_text, inside, joined
from smithd.model import RECAP, JsonObject

from ..common.fields import BadRecord, as_flag, as_object, as_text, digest, one_or_many
from ..common.logs import second_hand, text_beside
from ..common.times import parse_time
from ..common.tools import OpenCalls, tool_call
from ..common.turns import Turn
from .kinds import EMPTY_BLOCKS, SHOWN, unknown_type
from .queue import Queue
from .sessions import Sessions
from .text import (
    INTERRUPTED,
    result_text,
    saved_as,
    sender,
    split_exit_code,
    subagent_report,
    typed_text,
    why_stopped,
)
from .tokens import SYNTHETIC, Tokens, is_advice

_MAX_SAVED_BYTES = 64 << 20
_AGENTS = ("peer", "channel", "coordinator")
_RESULT_TEXTS = ("text", "title", "url", "stdout", "stderr")


class Reader:
    """Turns lines into records. All that it remembers is in the state:

    - `calls`: the open tool calls, and `shell`: the id of the person's own open shell command
    - `prompt`: the digest of a prompt that nothing has answered yet, and whether it was queued
    - `pull_requests`: digests of those that have a trace
    """

    def __init__(self, source: Source, state: State) -> None:
        self.source = source
        self.state = state
        self.sessions = Sessions(source, state)
        self.queue = Queue(source, state.setdefault("queue", {}))
        self.tokens = Tokens(state)
        self.calls = OpenCalls(state.setdefault("calls", {}))

    def convert(self, line: JsonObject) -> Sequence[Record]:
        kind = line.get("type")
        if kind in ("User", "Human", "human", "Assistant"):  # As in a log that somebody has edited.
            kind = "assistant" if kind == "Assistant" else "user"
        if kind == "assistant":
            read_traces = self.assistant
        elif kind == "user":
            read_traces = self.user
        elif kind == "attachment" and as_object(line.get("attachment")).get("type") == "queued_command":
            read_traces = self.queued
        elif kind == "system" and line.get("subtype") == "local_command":
            read_traces = self.local_command
        elif kind == "system" and as_text(line.get("subtype")) in SHOWN:
            read_traces = self.shown
        elif kind == "pr-link":
            read_traces = self.pull_request
        elif kind == "queue-operation":
            self.queue.follow(line)
            return []
        elif kind == "progress":
            return self.progress(line)
        else:
            if unknown := unknown_type(line):
                self.source.unknown(unknown)
            return self.sessions.moved(line) if kind == "relocated" else self.sessions.titles(line)

        session = self.sessions.id_of(line)
        trace_id = as_text(line.get("uuid")) or f"line-{self.source.line}"
        time = parse_time(line.get("timestamp"))
        traces = read_traces(line, session, trace_id, time)
        if len(traces) > 1:
            for number, trace in enumerate(traces[1:], 1):
                trace.id = f"{trace_id}:{number}"
        amendments: list[Amendment] = []
        if kind == "assistant":
            reply = as_text(line["message"].get("id")) or trace_id
            if self.tokens.is_repeat(reply, trace_id):
                return list(map(second_hand, traces))
            advice = next(filter(is_advice, traces), None)
            amendments = self.tokens.count(session, reply, line["message"], advice)
        if not traces:
            return amendments
        self.tokens.pay(session, traces)
        if self.queue.taken and line.get("isSidechain") is not True:
            traces[:0] = self.taken(line, traces[0])
        news = self.sessions.describe(line, session)
        return [*news, *traces, *amendments] if news or amendments else traces

    def shown(self, line: JsonObject, session: str, trace_id: str, time: datetime | None) -> list[NewTrace]:
        """What Claude Code itself told the person."""
        turn = Turn(session, trace_id, time)
        if line["subtype"] == "away_summary":
            turn.say("system", line.get("content"), "summary", name=RECAP)
        else:
            error = as_object(line.get("error")).get("message")
            turn.failure(as_text(line.get("apiRefusalExplanation") or line.get("content") or error))
        return turn.traces

    def progress(self, line: JsonObject) -> list[Record]:
        """A subagent's line inside its parent's. It keeps its id, and yields to the subagent's own log."""
        data = as_object(line.get("data"))
        inner, agent = as_object(data.get("message")), as_text(data.get("agentId"))
        if (
            data.get("type") != "agent_progress"
            or inner.get("type") not in ("user", "assistant")
            or not agent
        ):
            return []
        if os.path.isfile(self.folder() / "subagents" / f"agent-{agent}.jsonl"):
            return []
        return list(map(second_hand, self.convert({**line, **inner, "isSidechain": True, "agentId": agent})))

    def pull_request(
        self, line: JsonObject, session: str, trace_id: str, time: datetime | None
    ) -> list[NewTrace]:
        """The link is written again and again."""
        url, known = as_text(line.get("prUrl")), self.state.setdefault("pull_requests", [])
        if not url or (mark := digest(url)) in known:
            return []
        known.append(mark)
        return [
            NewTrace(
                session=session,
                id=f"pr-{mark}",
                created_at=time,
                role="system",
                kind="message",
                name="pull request",
                content=url,
                metadata={"pull_request": url},
            )
        ]

    def assistant(
        self, line: JsonObject, session: str, trace_id: str, time: datetime | None
    ) -> list[NewTrace]:
        message, content = _message(line)
        model = as_text(message.get("model"))
        self.state.pop("prompt", None)
        if model == SYNTHETIC or line.get("isApiErrorMessage") is True:
            return _notice(line, content_text(content), session, trace_id, time)
        traces = []
        for block in content if isinstance(content, list) else [content]:
            kind = block.get("type") if isinstance(block, dict) else None
            if kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
                name, call_id = as_text(block.get("name")), as_text(block.get("id"))
                call = tool_call(session, trace_id, time, name, call_id, block.get("input"), model)
                traces.append(self.calls.add(call))
                continue
            if isinstance(kind, str) and kind.endswith("_tool_result"):
                traces.append(result := self.server_result(block, session, trace_id, time))
                result.model = as_text(line.get("advisorModel")) if is_advice(result) else None
                continue
            text = block_text(block.get("thinking") if kind == "thinking" else block)
            if text and not text.isspace():
                traces.append(
                    NewTrace(
                        session=session,
                        id=trace_id,
                        created_at=time,
                        role="assistant",
                        kind="thinking" if kind == "thinking" else "message",
                        content=text,
                        model=model,
                    )
                )
            elif kind and kind not in EMPTY_BLOCKS:
                self.source.unknown(kind)
        return traces

    def server_result(
        self, block: JsonObject, session: str, trace_id: str, time: datetime | None
    ) -> NewTrace:
        """What a tool gave that ran on the model's side, such as a web search or the advisor."""
        parts = list(map(as_object, one_or_many(block.get("content"))))
        errors = [as_text(part.get("error_code")) for part in parts]
        text = joined([*(as_text(part.get(key)) for part in parts for key in _RESULT_TEXTS), *errors])
        call_id = as_text(block.get("tool_use_id"))
        return self.calls.result(session, trace_id, time, call_id, text, failed=any(errors))

    def user(self, line: JsonObject, session: str, trace_id: str, time: datetime | None) -> list[NewTrace]:
        _, content = _message(line)
        traces = []
        if isinstance(content, list):
            others = []
            for block in content:
                if isinstance(block, dict) and block.get("type") == "tool_result":
                    traces.append(self.result(line, block, session, trace_id, time))
                else:
                    others.append(block)
            if not others:
                return traces
            content = others
        if line.get("isCompactSummary") is True:
            if text := content_text(content).strip():
                traces.append(
                    NewTrace(
                        session=session,
                        id=trace_id,
                        created_at=time,
                        role="system",
                        kind="summary",
                        content=text,
                    )
                )
        elif report := _report(content, session, trace_id, time):
            traces += report
        elif not _is_injected(line):
            traces += self.typed(line, content, session, trace_id, time)
        return traces

    def queued(self, line: JsonObject, session: str, trace_id: str, time: datetime | None) -> list[NewTrace]:
        """What the person typed while the agent was busy."""
        command = line["attachment"]
        self.queue.taken.clear()
        if _is_injected(command) or command.get("commandMode") == "task-notification":
            return _report(command.get("prompt"), session, trace_id, time)
        return self.typed(line, command.get("prompt"), session, trace_id, time)

    def taken(self, line: JsonObject, following: NewTrace) -> list[NewTrace]:
        """The same, where only the queue records it."""
        if following.role not in ("user", "assistant"):
            return []
        reply = as_text(as_object(line.get("message")).get("id")) if following.role == "assistant" else None
        texts = filter(None, map(typed_text, self.queue.unlogged(reply)))
        return [
            NewTrace(
                session=following.session,
                id=f"{following.id}:queued{number}",
                created_at=following.created_at,
                role="system" if (name := sender({}, text)) else "user",
                kind="message",
                name=name,
                content=text,
            )
            for number, text in enumerate(texts)
        ]

    def local_command(
        self, line: JsonObject, session: str, trace_id: str, time: datetime | None
    ) -> list[NewTrace]:
        """A slash command that never reached the model. Its output comes in a line of the same type."""
        text = as_text(line.get("content")) or ""
        return self.typed(line, text, session, trace_id, time) if text.startswith(("<command-", "/")) else []

    def typed(
        self, line: JsonObject, content: Any, session: str, trace_id: str, time: datetime | None
    ) -> list[NewTrace]:
        text = typed_text(content)
        if not text:
            return []
        if text.startswith("<bash-") and (shell := self.typed_shell(text, session, trace_id, time)):
            return [shell]
        trace = NewTrace(
            session=session, id=trace_id, created_at=time, role="user", kind="message", content=text
        )
        if text.startswith(INTERRUPTED):
            trace.role, trace.stopped = "system", "interrupted"
        elif line.get("isSidechain") is True:
            trace.name = PARENT_AGENT
        elif self.is_echo(text, queued=line["type"] == "attachment"):
            return []
        elif name := sender(as_object(line.get("attachment")) or line, text):
            trace.role, trace.name = "system", name
        return [trace]

    def is_echo(self, prompt: str, *, queued: bool) -> bool:
        """Whether this is the second record of one prompt: a queued one can also get a line of its own."""
        mark = digest(prompt)
        if self.state.pop("prompt", None) == [mark, not queued]:
            return True
        self.state["prompt"] = [mark, queued]
        return False

    def typed_shell(self, text: str, session: str, trace_id: str, time: datetime | None) -> NewTrace | None:
        """A shell command that the person ran with `!`, or its output."""
        if text.startswith("<bash-input>"):
            command = (inside(text, "bash-input") or "").strip()
            call = tool_call(session, trace_id, time, "Bash", trace_id, command)
            call.role = "user"
            self.state["shell"] = trace_id
            return self.calls.add(call)
        if text.startswith(("<bash-stdout>", "<bash-stderr>")):
            output = joined([inside(text, "bash-stdout"), inside(text, "bash-stderr")])
            return self.calls.result(session, trace_id, time, self.state.pop("shell", None), output)
        return None

    def result(
        self, line: JsonObject, block: JsonObject, session: str, trace_id: str, time: datetime | None
    ) -> NewTrace:
        text = result_text(block.get("content"))
        failed = as_flag(block.get("is_error"))
        exit_code = stopped = None
        if failed:
            exit_code, text = split_exit_code(text)
            stopped = why_stopped(text, exit_code) or ("refused" if line.get("toolDenialKind") else None)
        if as_object(line.get("toolUseResult")).get("interrupted") is True:
            stopped = "interrupted"
        call_id = as_text(block.get("tool_use_id"))
        whole = self.saved_output(name) if (name := saved_as(text)) else text
        trace = self.calls.result(
            session,
            trace_id,
            time,
            call_id,
            whole or text,
            failed=failed,
            exit_code=exit_code,
            stopped=stopped,
        )
        # If the file is gone, the preview must not replace what an earlier import took from it.
        return Copy(**asdict(trace)) if name and not whole else trace

    def folder(self) -> Path:
        """The one that holds the session's subagents and long outputs."""
        log = self.source.path
        session = next((folder.parent for folder in log.parents[:3] if folder.name == "subagents"), None)
        return session or log.with_name(log.name.partition(".")[0])

    def saved_output(self, name: str) -> str:
        """A long output, from the session's own folder: never from a path that the log names."""
        path = self.folder() / "tool-results" / name
        if os.path.islink(path) or not os.path.isfile(path) or path.stat().st_size > _MAX_SAVED_BYTES:
            return ""
        return text_beside(self.source, path, "tool's whole output")


def _message(line: JsonObject) -> tuple[JsonObject, Any]:
    """A line's message, and the content of that."""
    message = line.get("message")
    if not isinstance(message, dict):
        raise BadRecord("`message` is missing or not an object")
    content = message.get("content")
    if not isinstance(content, (str, list)):
        raise BadRecord("`message.content` is missing, or neither text nor a list")
    return message, content


def _is_injected(record: JsonObject) -> bool:
    """Another agent's message may be marked as meta too, but it is part of the conversation."""
    origin = as_object(record.get("origin")).get("kind")
    return origin == "task-notification" or (record.get("isMeta") is True and origin not in _AGENTS)


def _report(content: Any, session: str, trace_id: str, time: datetime | None) -> list[NewTrace]:
    turn = Turn(session, trace_id, time)
    turn.say("system", subagent_report(content), name="subagent")
    return turn.traces


def _notice(
    line: JsonObject, text: str, session: str, trace_id: str, time: datetime | None
) -> list[NewTrace]:
    """What Claude Code itself wrote in the model's place: an API error, or a filler."""
    if not text.strip() or text == "No response requested.":
        return []
    failed = line.get("isApiErrorMessage") is True or text.startswith("API Error")
    return [
        NewTrace(
            session=session,
            id=trace_id,
            created_at=time,
            role="system",
            kind="message",
            content=text,
            success=False if failed else None,
        )
    ]
