"""The entries of a session as pi writes them, and OpenClaw too."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

import msgspec

from smithd.formats import NewSession, Record, Source, State, Usage
from smithd.formats.actions import action_of
from smithd.formats.blocks import block_text, content_text
from smithd.model import Action, JsonObject

from .branches import link_by
from .fields import (
    BadRecord,
    as_count,
    as_flag,
    as_integer,
    as_list,
    as_object,
    as_text,
    digest,
    one_or_many,
    required_text,
)
from .times import parse_time
from .tools import OpenCalls
from .turns import Turn

_ID_IN_FILE_NAME = re.compile(r"([^_/\\]+)\.jsonl$")
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,10})\)?\s*$")
_ABORTED = ("Command aborted", "Operation aborted", "Skipped due to queued user message.")
# What `/skill:name` expands to, in front of the person's own words.
_SKILL = re.compile(r'<skill name="([^"]+)" location="[^"]*">\n.*?\n</skill>\s*', re.DOTALL)
_WITH_TRACES = ("message", "compaction", "branch_summary", "custom_message", "usage")
_HOLDS_NOTHING = ("context_edit", "custom", "label", "leaf", "model_change", "reset", "thinking_level_change")


def has_header(source: Source) -> bool:
    return any(line.get("type") == "session" and "id" in line and "cwd" in line for line in source.head[:1])


def link(entry: JsonObject) -> tuple[str | None, str | None]:
    """A `leaf` moves the end of the conversation to its target."""
    return link_by(entry, "id", "targetId" if entry.get("type") == "leaf" else "parentId")


class EntryReader:
    """The state holds the id of the `session` and its open tool `calls`. Of a subagent, when it `began`."""

    # The tools whose names do not tell what they do.
    actions: ClassVar[Mapping[str | None, Action]] = {}

    def __init__(self, source: Source, state: State) -> None:
        self.source = source
        self.state = state

    def describe(self, session: NewSession) -> None:
        """Add what is known of a session beyond its header."""

    def convert(self, entry: JsonObject) -> Sequence[Record]:
        kind = entry.get("type")
        if kind == "session":
            return [self.session(entry)]
        if kind not in (*_WITH_TRACES, "session_info"):
            if kind not in _HOLDS_NOTHING:
                self.source.unknown(kind)
            return []
        if "session" not in self.state:
            raise BadRecord("no header with the session's id comes before it")
        if kind == "session_info":
            return [NewSession(id=self.state["session"], title=as_text(entry.get("name")))]

        # An entry's own id will not do: version 1 has none, and pi makes some up when it opens such a file.
        body = next(filter(None, map(entry.get, ("message", "summary", "content", "usage"))), None)
        said = msgspec.json.encode([entry.get("timestamp") or self.source.line, body], order="sorted")
        message = as_object(entry.get("message")) if kind == "message" else entry
        time = parse_time(entry.get("timestamp")) or parse_time(message.get("timestamp"))
        turn = Turn(self.state["session"], digest(said.decode()), time, as_text(message.get("model")))
        self.message(turn, required_text(message, "role") if kind == "message" else kind, message)
        if not _is_counted_elsewhere(as_object(message.get("details"))):
            usage = as_object(message.get("usage"))
            turn.spend(
                Usage(*(as_count(usage.get(x)) for x in ("input", "output", "cacheRead", "cacheWrite")))
            )
        return turn.traces

    def session(self, header: JsonObject) -> NewSession:
        """It gets no time from the header, which can be later than the first messages."""
        if not (id := as_text(header.get("id"))):
            raise BadRecord("the header's `id` is missing or not text")
        origin = _ID_IN_FILE_NAME.search(
            as_text(header.get("parentSession") or header.get("branchedFrom")) or ""
        )
        metadata = {"forked_from": origin[1]} if origin else None
        session = NewSession(id=id, cwd=as_text(header.get("cwd")), metadata=metadata)
        self.describe(session)
        self.state["session"] = session.id
        if session.parent:
            began = parse_time(header.get("timestamp"))
            self.state["began"] = began.timestamp() if began else 0
        return session

    def message(self, turn: Turn, role: str, message: JsonObject) -> None:
        if role == "user":
            self.prompt(turn, message, content_text(message.get("content")))
        elif role == "assistant":
            self.reply(turn, message)
        elif role == "toolResult":
            self.result(turn, message)
        elif role == "bashExecution":
            turn.result(
                turn.own_command(required_text(message, "command")),
                content_text(message.get("output")),
                exit_code=as_integer(message.get("exitCode")),
                stopped="interrupted" if message.get("cancelled") is True else None,
            )
        elif role in ("compaction", "compactionSummary", "branch_summary", "branchSummary"):
            turn.say("system", message.get("summary"), "summary")
        elif role in ("custom_message", "custom", "hookMessage"):
            if message.get("display") is True:
                name = as_text(message.get("customType")) or "extension"
                turn.say("system", content_text(message.get("content")), name=name)
        elif role == "usage":
            turn.say("system", "[request outside the conversation]", name="usage")
        elif role != "system":
            self.source.unknown(role)

    def prompt(self, turn: Turn, message: JsonObject, text: str) -> None:
        if skill := _SKILL.match(text):
            text = f"/skill:{skill[1]} {text[skill.end() :]}".rstrip()
        # What a subagent has from before its start is a copy of the person's own prompts.
        began = self.state.get("began")
        turn.prompt(text, to_subagent=began is not None and not (turn.time and turn.time.timestamp() < began))

    def reply(self, turn: Turn, message: JsonObject) -> None:
        calls = OpenCalls(self.state.setdefault("calls", {}))
        for block in one_or_many(message.get("content")):
            fields = as_object(block)
            kind, name = fields.get("type"), as_text(fields.get("name"))
            if kind == "toolCall":
                calls.add(
                    turn.call(
                        name, as_text(fields.get("id")), fields.get("arguments"), self.actions.get(name)
                    )
                )
            elif kind == "thinking":
                turn.say("assistant", fields.get("thinking"), "thinking")
            else:
                turn.say("assistant", block_text(block))
        if message.get("stopReason") == "aborted":
            turn.interruption(as_text(message.get("errorMessage")))
        elif message.get("stopReason") == "error":
            turn.failure(as_text(message.get("errorMessage")))

    def result(self, turn: Turn, message: JsonObject) -> None:
        text, failed = content_text(message.get("content")), as_flag(message.get("isError"))
        name = as_text(message.get("toolName"))
        exit_code = as_integer(as_object(message.get("details")).get("exitCode"))
        if exit_code is None and failed and (exited := _EXIT_CODE.search(text[-100:])):
            exit_code = int(exited[1])
        result = OpenCalls(self.state.setdefault("calls", {})).result(
            turn.session,
            turn.id,
            turn.time,
            as_text(message.get("toolCallId")),
            text,
            failed=bool(exit_code) or failed,
            exit_code=exit_code,
            stopped="interrupted" if failed and text.rstrip().endswith(_ABORTED) else None,
        )
        if result.name is None:
            result.name, result.action = name, self.actions.get(name) or action_of(name)
        turn.traces.append(result)


def _is_counted_elsewhere(details: JsonObject) -> bool:
    """Whether a result's tokens are the sum of subagents that have logs of their own."""
    runs = [details, *map(as_object, as_list(details.get("completions")))]
    return any(as_object(child).get("sessionFile") for run in runs for child in as_list(run.get("results")))
