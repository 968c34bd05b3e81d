"""Cline's store: a folder for each session, with a manifest and the messages of each of its agents."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from smithd.formats import NewSession, NewTrace, Record, Source, State, Update, Usage
from smithd.formats.blocks import block_text, content_text, joined, without_elements, without_media
from smithd.model import JsonObject, Stopped

from ..common.anthropic_blocks import add_reply, blocks_of
from ..common.deletions import dropped
from ..common.fields import as_count, as_list, as_object, as_text, one_or_many, required_text
from ..common.logs import convert_each, object_beside
from ..common.shell import typed_command
from ..common.times import parse_time
from ..common.tools import parsed_arguments
from ..common.turns import Turn
from .tools import ACTIONS, SPEECH, named_files, spoken

_INPUT = re.compile(r'<(user_input|user_command)\b(?: slash="([^"]*)")?[^>]*>(.*)</\1>\s*', re.DOTALL)
# What Cline sends in the person's name.
_OWN_PROMPTS = (
    "[TASK RESUMPTION]",
    "[SYSTEM]",
    "System-delivered teammate",
    "The user approved switching to act mode.",
)
_NOTICES = ("completion_reminder", "loop_detection_notice", "mistake_stop_notice", "recovery_notice")
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,10})")
_REFUSALS = ("rejected by the user and not executed", "NOT a tool or system failure")


def detect(source: Source) -> bool:
    return any(
        {"sessionId", "agent", "messages"} <= record.keys() or _is_manifest(record)
        for record in source.head[:1]
    )


def _is_manifest(record: JsonObject) -> bool:
    return {"session_id", "workspace_root", "enable_tools"} <= record.keys()


def read(source: Source, state: State) -> Iterator[Record]:
    return convert_each(source, lambda record: _convert(source, state, record))


def _convert(source: Source, state: State, record: JsonObject) -> list[Record]:
    if _is_manifest(record):
        title = as_text(as_object(record.get("metadata")).get("title"))
        return [Update(id=required_text(record, "session_id"), title=title, cwd=as_text(record.get("cwd")))]
    id = required_text(record, "sessionId")
    lead = id.partition("__")[0]
    manifest = object_beside(source, source.path.parent / f"{lead.rpartition('/')[2]}.json", "folder")
    session = NewSession(id=id, cwd=as_text(manifest.get("cwd")))
    if lead != id:
        session.parent, session.agent = lead, as_text(record.get("agent"))
    else:
        about = as_object(manifest.get("metadata"))
        origin = as_object(about.get("fork")).get("forkedFromSessionId") or about.get("restoredFromSessionId")
        session.title = as_text(about.get("title"))
        session.metadata = {"forked_from": origin} if as_text(origin) else None
    reader = _Reader(source, session)
    messages = enumerate(as_list(record.get("messages")))
    traces = [trace for number, message in messages for trace in reader.traces(number, as_object(message))]
    return [session, *traces, *dropped(state, id, traces, recounted=False)] if traces else []


class _Reader:
    def __init__(self, source: Source, session: NewSession) -> None:
        self._source = source
        self._session = session
        # One use of `run_commands` makes a call for each command, as each has an outcome of its own.
        self._calls: dict[str | None, list[NewTrace]] = {}

    def traces(self, number: int, message: JsonObject) -> list[NewTrace]:
        id, model = as_text(message.get("id")), as_text(as_object(message.get("modelInfo")).get("id"))
        turn = Turn(self._session.id or "", id or str(number), parse_time(message.get("ts")), model)
        blocks, about = blocks_of(self._source, message.get("content")), as_object(message.get("metadata"))
        if about.get("displayRole") == "error":
            turn.failure(content_text(blocks))
        elif about.get("kind") in ("compaction", "compaction_summary"):
            turn.say("system", content_text(blocks), "summary")
        elif message.get("role") == "assistant":
            add_reply(turn, blocks, lambda block: self._call(turn, block))
        elif (role := message.get("role")) not in ("user", "tool"):
            if role != "system":
                self._source.unknown(role)
            turn.say("system", content_text(blocks), name=as_text(role))
        else:
            for block in blocks:
                if block.get("type") == "tool_result":
                    self._result(turn, block)
            self._words(turn, about, blocks)
        turn.spend(_usage(as_object(message.get("metrics"))))
        return turn.traces

    def _words(self, turn: Turn, about: JsonObject, blocks: list[JsonObject]) -> None:
        text = joined(map(_typed, blocks))
        paths = (as_text(block.get("path")) for block in blocks if block.get("type") == "file")
        unnamed = [path for path in paths if path and re.split(r"[/\\]", path)[-1] not in text]
        is_notice = about.get("displayRole") in ("system", "status") or about.get("kind") in _NOTICES
        if is_notice or text.startswith(_OWN_PROMPTS):
            turn.say("system", text, name="cline")
        else:
            text = joined([text, *(f"[file: {path}]" for path in unnamed)])
            turn.prompt(text, to_subagent=bool(self._session.parent))

    def _call(self, turn: Turn, block: JsonObject) -> None:
        name, id, given = as_text(block.get("name")), as_text(block.get("id")), block.get("input")
        if name in SPEECH:
            turn.say("assistant", spoken(given))
            return
        self._calls[id] = calls = []
        for number, arguments in enumerate((name == "run_commands" and _commands(given)) or [given]):
            calls.append(
                turn.call(name, f"{id}:{number}" if id and number else id, arguments, ACTIONS.get(name))
            )
        if calls[0].action == "read":
            calls[0].paths = calls[0].paths or named_files(given)

    def _result(self, turn: Turn, block: JsonObject) -> None:
        calls = self._calls.pop(as_text(block.get("tool_use_id")), [])
        content, flagged = block.get("content"), block.get("is_error") is True
        if block.get("name") == "ask_question" and not flagged:
            turn.prompt(content_text(content), to_subagent=bool(self._session.parent))
        outcomes = one_or_many(parsed_arguments(content))
        for number, call in enumerate(calls):
            own = outcomes[number : number + 1] if len(outcomes) == len(calls) else outcomes
            text = joined(map(_output, own))
            failed = flagged or any(as_object(each).get("success") is False for each in own)
            exited = _EXIT_CODE.match(str(as_object(own[0]).get("error"))) if own else None
            stopped: Stopped | None = "refused" if flagged and any(x in text for x in _REFUSALS) else None
            turn.result(
                call, text, failed=failed, exit_code=int(exited[1]) if exited else None, stopped=stopped
            )


def _typed(block: JsonObject) -> str:
    text = without_elements(block_text(block), ("mode_notice",))
    if wrapped := _INPUT.fullmatch(text):
        text = without_elements(wrapped[3], ("mode_notice",))
        return f"/{wrapped[2]} {text}" if wrapped[2] and not text.startswith("/") else text
    return text


def _commands(given: Any) -> list[str]:
    """Each is a line for the shell, or a program with its `args`."""
    commands = []
    for each in one_or_many(as_object(given).get("commands") or given):
        if fields := as_object(each):
            each = (
                [fields.get("command"), *as_list(fields["args"])]
                if "args" in fields
                else fields.get("command")
            )
        if command := typed_command(each):
            commands.append(command)
    return commands


def _output(outcome: Any) -> str:
    """The text of a block, of Cline's own reports, or else of any JSON."""
    if outcome is None or isinstance(outcome, str):
        return outcome or ""
    fields = as_object(outcome)
    error = as_text(fields.get("error"))
    if "success" in fields and "query" in fields:
        text = joined(map(_output, one_or_many(fields.get("result"))))
        return joined([text, error if error and error not in text else None])
    if fields.get("type") in ("text", "image") or "finishReason" in fields:
        return block_text(fields)
    return error if error and len(fields) == 1 else msgspec.json.encode(without_media(outcome)).decode()


def _usage(metrics: JsonObject) -> Usage:
    """Its input includes the cached tokens."""
    keys = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
    given, output, read, written = (as_count(metrics.get(key)) for key in keys)
    return Usage(given - read - written if given >= read + written else given, output, read, written)
