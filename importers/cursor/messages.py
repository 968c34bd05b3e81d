"""Messages as traces. A transcript and the CLI's store give the same ids for what both have."""

import re
from collections import Counter
from datetime import datetime
from typing import Any

from smithd.formats import PARENT_AGENT, NewTrace, Source
from smithd.formats.blocks import (
    IMAGE,
    block_text,
    block_texts,
    content_text,
    inside,
    joined,
    without_elements,
)
from smithd.model import JsonObject, Kind

from ..common.fields import BadRecord, as_flag, as_object, as_text, digest, one_or_many
from ..common.times import parse_time
from ..common.tools import OpenCalls, tool_call

_INJECTED = ("attached_files", "manually_attached_skills", "system_reminder", "timestamp", "user_info")
# How Cursor's own queries begin, when a task in the background has ended. Nothing else marks them.
_FOLLOW_UPS = ("Briefly inform the user about the task result", "Perform any necessary follow-up actions")
_TIME = re.compile(r"<timestamp>([^<]*)</timestamp>")
_EXIT_CODE = re.compile(r"Exit code: (-?\d{1,9})\s")
_OUTPUT = re.compile(r"Exit code: \S+\s+Command output:\s+```\n(.*)```", re.DOTALL)


class Messages:
    """Makes traces that are still without their session."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._repeats: Counter[str] = Counter()
        self._calls = OpenCalls({})
        # The id of each call's trace, by the model's id for the call, which a transcript lacks.
        self._call_ids: dict[str, str] = {}
        # Only a prompt tells its time, which then stands for its whole turn.
        self._time: datetime | None = None

    def traces(self, role: Any, content: Any, options: JsonObject) -> list[NewTrace]:
        if role not in ("user", "assistant", "tool"):
            if role != "system":
                self._source.unknown(role)
            return []
        if not isinstance(content, str | list):
            raise BadRecord("`message.content` is neither text nor a list")
        if options.get("isSummary"):
            return self.said("system", content_text(content), kind="summary")
        if role == "user":
            return self._prompt(block_texts(content))
        return [trace for block in one_or_many(content) for trace in self._block(block, options)]

    def said(self, role: str, text: str, kind: Kind = "message", **fields: Any) -> list[NewTrace]:
        trace = NewTrace(session="", role=role, kind=kind, content=text, **fields)
        return [self._numbered(trace)] if text else []

    def _numbered(self, trace: NewTrace) -> NewTrace:
        """Cursor rewrites the file, so a trace is known by what it says, not by its line."""
        key = digest(f"{trace.role} {trace.name} {trace.content}")
        self._repeats[key] += 1
        trace.id, trace.created_at = f"{key}-{self._repeats[key]}", self._time
        return trace

    def _prompt(self, texts: list[str]) -> list[NewTrace]:
        text = joined(texts)
        query, context = inside(text, "user_query"), text.partition("<user_query>")[0]
        if stamp := _TIME.search(context):
            self._time = parse_time(re.sub("[()]", "", stamp[1]))
        if (query or "").lstrip().startswith(_FOLLOW_UPS):
            told = joined([inside(context, "system_notification"), query])
            return self.said("system", told.strip(), name="notification")
        if query is not None:
            return self.said("user", joined([query.strip(), *(each for each in texts if each == IMAGE)]))
        if text.lstrip().startswith("<user_info>") and text.rstrip().endswith(">"):
            return []  # The rules and the state of the folder, with which a chat begins.
        return self.said("user", joined(without_elements(each, _INJECTED) for each in texts).strip())

    def _block(self, block: Any, options: JsonObject) -> list[NewTrace]:
        fields = as_object(block)
        kind = fields.get("type")
        if kind in ("tool_use", "tool-call"):
            name, arguments = fields.get("name") or fields.get("toolName"), fields.get("input")
            call = self._numbered(
                tool_call("", "", None, as_text(name), None, arguments or fields.get("args"))
            )
            call.call_id = self._call_ids[str(fields.get("toolCallId"))] = str(call.id)
            return [self._calls.add(call)]
        if kind == "tool-result":
            return self._result(fields, as_object(options.get("highLevelToolCallResult")))
        if kind in ("reasoning", "thinking"):
            thought = as_text(fields.get("text") or fields.get("thinking")) or ""
            return self.said("assistant", thought.strip(), kind="thinking")
        text = block_text(block)
        if not text and kind not in (None, "text", "redacted-reasoning"):
            self._source.unknown(kind)
        return self.said("assistant", text.strip().removesuffix("[REDACTED]").rstrip())

    def _result(self, block: JsonObject, outcome: JsonObject) -> list[NewTrace]:
        if not (call := self._call_ids.pop(str(block.get("toolCallId")), None)):
            return []
        text = content_text(block.get("result")) or content_text(block.get("experimental_content"))
        exit_code, output = _EXIT_CODE.match(text), _OUTPUT.match(text)
        result = self._calls.result(
            "",
            f"{call}:result",
            self._time,
            call,
            output[1].rstrip() if output else text,
            failed=None if exit_code else as_flag(outcome.get("isError")),
            exit_code=int(exit_code[1]) if exit_code else None,
            stopped="refused" if "rejected" in as_object(outcome.get("output")) else None,
        )
        return [result]


def in_session(trace: NewTrace, session: str, is_subagent: bool) -> NewTrace:
    trace.session = session
    if is_subagent and trace.role == "user":
        trace.name = PARENT_AGENT
    return trace
