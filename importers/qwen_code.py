"""Qwen Code: a JSONL file for each session and subagent, with Gemini's parts in Claude Code's envelope."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from smithd.formats import Format, NewSession, Record, Source, State, Usage
from smithd.formats.actions import action_of
from smithd.formats.blocks import joined
from smithd.model import JsonObject

from .common.branches import link_by, read_branching
from .common.fields import BadRecord, as_count, as_list, as_object, as_text, digest
from .common.gemini_parts import add_prompt, outcome, part_texts, result_text, typed_text
from .common.logs import resume_command
from .common.places import moved
from .common.times import parse_time
from .common.tools import OpenCalls
from .common.turns import Turn

_INJECTED = ("system-reminder", "qwen:user-prompt-submit-context")
_TYPED = (None, "mid_turn_user_message", "realtime_message")
_BOOKKEEPING = """agent_bootstrap agent_retry agent_session_ready at_command attribution_snapshot
    background_task_completed branch_checkpoint custom_title file_history_snapshot goal_state goal_turn_end
    managed_session_commit_v1 managed_session_event_v1 managed_session_header_v1 omni_recall parent_session
    rewind session_artifact_event session_artifact_snapshot session_model session_source
    session_sources_snapshot turn_result user_text_elements"""
_HOLDS_NOTHING = tuple(_BOOKKEEPING.split())
_AFTER_SUMMARY = "\n\nResume the prior task using the summary above."
# In the id of a request for the conversation itself, whose reply has a line of its own.
_MAIN_REQUEST = "########"
_SHELL_REPORT = re.compile(
    r"Command: (?>.*?\nDirectory: [^\n]*\nOutput: )(.*)\nError: \(none\)\nExit Code: -?\d+\nSignal: \(none\)"
    r"\nProcess Group PGID: \S+",
    re.DOTALL,
)


def detect(source: Source) -> bool:
    return any(
        "uuid" in line
        and "sessionId" in line
        and ("parts" in as_object(line.get("message")) or "systemPayload" in line)
        for line in source.head
    )


def read(source: Source, state: State) -> Iterator[Record]:
    return read_branching(
        source, state, lambda *its: _Reader(*its).convert, lambda line: link_by(line, "uuid", "parentUuid")
    )


class _Reader:
    """The state holds the open tool `calls`, and whether the next prompt is a slash command's `expansion`."""

    def __init__(self, source: Source, state: State) -> None:
        self.source = source
        self.state = state
        self.announced: NewSession | None = None

    def convert(self, line: JsonObject) -> Sequence[Record]:
        kind, payload = line.get("type"), as_object(line.get("systemPayload"))
        if kind not in ("user", "assistant", "tool_result", "system"):
            self.source.unknown(kind)
            return []
        session, id = _session(line), as_text(line.get("uuid"))
        if not (session.id and id):
            raise BadRecord("`sessionId` or `uuid` is missing or not text")
        turn = Turn(session.id, id, parse_time(line.get("timestamp")), as_text(line.get("model")))
        parts = as_list(as_object(line.get("message")).get("parts"))
        if kind == "user":
            self.prompt(turn, line, parts, payload)
        elif kind == "assistant":
            self.reply(turn, line, parts)
        elif kind == "tool_result":
            self.results(turn, as_object(line.get("toolCallResult")), parts)
        else:
            self.event(turn, line.get("subtype"), payload)
        session.title = as_text(payload.get("customTitle"))
        # An artifact's line has the folder of the artifact.
        if session == self.announced or str(line.get("subtype")).startswith("session_artifact"):
            return turn.traces
        self.announced = session
        return [session, *turn.traces]

    def prompt(self, turn: Turn, line: JsonObject, parts: list[object], payload: JsonObject) -> None:
        text, subtype = typed_text(parts, _INJECTED), line.get("subtype")
        if subtype not in _TYPED:
            turn.say("system", text, name=str(subtype).replace("_", " "))
        elif self.state.pop("expansion", False):
            turn.say("system", text, name="command")
        else:
            if shown := as_text(payload.get("displayText")):
                text = joined([shown, *part_texts([each for each in parts if "text" not in as_object(each)])])
            add_prompt(turn, text, to_subagent=line.get("isSidechain") is True)

    def reply(self, turn: Turn, line: JsonObject, parts: list[object]) -> None:
        # One reply may come in several lines with one uuid.
        turn.id += f"-{digest(msgspec.json.encode(parts, order='sorted').decode())[:8]}"
        self.state.pop("expansion", None)
        calls = OpenCalls(self.state.setdefault("calls", {}))
        for part in map(as_object, parts):
            if call := as_object(part.get("functionCall")):
                calls.add(turn.call(as_text(call.get("name")), as_text(call.get("id")), call.get("args")))
            elif part.get("thought"):
                turn.say("assistant", part.get("text"), "thinking")
            else:
                turn.say("assistant", joined(part_texts(part)))
        keys = ("promptTokenCount", "cachedContentTokenCount", "candidatesTokenCount", "totalTokenCount")
        turn.spend(_usage(as_object(line.get("usageMetadata")), keys))

    def results(self, turn: Turn, about: JsonObject, parts: list[object]) -> None:
        """A line answers one call. Further parts are media that go with the answer."""
        answers = (as_object(as_object(part).get("functionResponse")) for part in parts)
        answer = next(filter(None, answers), {})
        name, text = as_text(answer.get("name")), result_text(parts)
        # A subagent's lines have no status.
        status = about.get("status") or (
            "error" if "error" in as_object(answer.get("response")) else "success"
        )
        ended = outcome(status, text, is_command=action_of(name) == "run")
        if report := _SHELL_REPORT.fullmatch(text):
            text = report[1]
        calls, call_id = (
            OpenCalls(self.state.setdefault("calls", {})),
            answer.get("id") or about.get("callId"),
        )
        result = calls.result(turn.session, turn.id, turn.time, as_text(call_id), text, **ended)
        if result.name is None:
            result.name, result.action = name, action_of(name)
        turn.traces.append(result)

    def event(self, turn: Turn, subtype: object, payload: JsonObject) -> None:
        if subtype == "ui_telemetry":
            _request(turn, as_object(payload.get("uiEvent")))
        elif subtype == "chat_compression":
            # The rest repeats earlier turns. So does all of it, when only tool output was cleared.
            first = as_object(next(iter(as_list(payload.get("compressedHistory"))), None))
            summary, trailer, _ = joined(part_texts(first.get("parts"))).partition(_AFTER_SUMMARY)
            if trailer or "<state_snapshot>" in summary:
                turn.say("system", summary, "summary")
        elif subtype == "slash_command":
            if payload.get("phase") == "invocation" and not payload.get("hiddenInvocation"):
                turn.prompt(payload.get("rawCommand"))
                self.state["expansion"] = payload.get("sentToModel") is True
            shown = map(as_object, as_list(payload.get("outputHistoryItems")))
            turn.say("system", joined(as_text(item.get("text")) for item in shown), name="command")
        elif subtype == "agent_launch_prompt":
            turn.prompt(payload.get("displayText"), to_subagent=True)
        elif subtype not in _HOLDS_NOTHING:
            self.source.unknown(subtype)


def _session(line: JsonObject) -> NewSession:
    id, agent = as_text(line.get("sessionId")), as_text(line.get("agentId"))
    session = NewSession(id=id, cwd=as_text(line.get("cwd")), branch=as_text(line.get("gitBranch")))
    if id and agent and line.get("isSidechain") is True:
        session.id, session.parent, session.agent = f"{id}/{agent}", id, as_text(line.get("agentName"))
    if origin := as_text(as_object(line.get("forkedFrom")).get("sessionId")):
        session.metadata = {"forked_from": origin}
    return session


def _request(turn: Turn, event: JsonObject) -> None:
    """A request to the model. Only here are errors logged, and the tokens of work such as compression."""
    # A subagent with a task has a log of its own. The program's own, as for memory, have none.
    if "subagent_task_name" in event:
        return
    name, is_main = event.get("event.name"), _MAIN_REQUEST in str(event.get("prompt_id"))
    if name == "qwen-code.api_error" and is_main:
        turn.failure(as_text(event.get("error_message") or event.get("error")))
    elif name == "qwen-code.api_response" and not is_main:
        keys = ("input_token_count", "cached_content_token_count", "output_token_count", "total_token_count")
        turn.model = as_text(event.get("model"))
        turn.say("system", "[request outside the conversation]", name="usage")
        turn.spend(_usage(event, keys))


def _usage(counts: JsonObject, keys: tuple[str, ...]) -> Usage:
    sent, cached, written, total = (as_count(counts.get(key)) for key in keys)
    # Some providers count thoughts as output and others beside it. The total has them once.
    return Usage(input=max(sent - cached, 0), output=max(written, total - sent), cache_read=cached)


def locations(environment: Mapping[str, str]) -> list[Path]:
    """The credentials lie one folder further up."""
    variable = "QWEN_RUNTIME_DIR" if environment.get("QWEN_RUNTIME_DIR") else "QWEN_HOME"
    return [moved(environment, variable, ".qwen") / "projects"]


FORMAT = Format(
    name="qwen-code",
    title="Qwen Code",
    detect=detect,
    read=read,
    locations=locations,
    variables=("QWEN_RUNTIME_DIR", "QWEN_HOME"),
    scratch=(
        *(f"projects/-*/{name}" for name in ("diagnostics", "memory", "tool-results", "workflows")),
        "projects/-*/meta.json",
        "projects/-*/extract-cursor.json",
        *(f"projects/-*/chats/*.{end}" for end in ("runtime.json", "worktree.json")),
        *(f"projects/-*/subagents/*/*.{end}" for end in ("meta.json", "jsonl.stream")),
    ),
    resume=lambda session: resume_command(session, "qwen", "--resume"),
    appends=True,
    forks_repeat=True,
    passed_for=("claude-code",),
)
