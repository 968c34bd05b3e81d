"""Pydantic AI's messages as traces: storing those of a run as it goes, and reading them back."""

import json
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ToolCallPart

from smithd.agents.paging import every
from smithd.agents.recording import call_trace, hide_secrets, keep, kept, recorded, result_trace, text_of
from smithd.client.blocking import Client
from smithd.errors import NotFoundError
from smithd.model import JsonObject, Kind, NewTrace, Stopped, Usage
from smithd.protocol.recall import TraceName
from smithd.protocol.runs import RunError

_FRAMEWORK = "pydantic_ai"
_SPOKEN: dict[str, tuple[str, Kind]] = {
    "system-prompt": ("system", "message"),
    "user-prompt": ("user", "message"),
    "text": ("assistant", "message"),
    "thinking": ("assistant", "thinking"),
    "compaction": ("assistant", "summary"),
    "retry-feedback": ("system", "message"),
    "retry-prompt": ("system", "message"),
}
_SUCCESS = {"success": True, "failed": False, "retried": False}
_STOPPED: dict[str, Stopped] = {"denied": "refused", "interrupted": "interrupted", "skipped": "interrupted"}


class RunRecorder:
    """Each part of a message is stored once, also if a history processor then drops or changes it."""

    def __init__(self, client: Client, session: str, run_id: str | None, mask: bool) -> None:
        self._client, self._session, self._mask = client, session, mask
        self._metadata: JsonObject = {"run_id": run_id}
        self._run = client.runs.create(session, _FRAMEWORK, metadata=self._metadata).id
        client.runs.update(self._run, status="in_progress")
        # A save goes on in its thread when the run is cancelled.
        self._saving = threading.Lock()
        self._seen: dict[int, ModelMessage] = {}
        self._stored: dict[object, NewTrace] = {}
        self._calls: dict[str | None, NewTrace] = {}
        self._paid: set[str | None] = set()
        self._latest: datetime | None = None

    def stored(self) -> list[TraceName]:
        return [TraceName(self._session, str(trace.id)) for trace in [*self._stored.values()]]

    def save(self, messages: list[ModelMessage]) -> None:
        """Store those that are new."""
        with self._saving:
            self._store([message for message in messages if id(message) not in self._seen])
            self._seen |= {id(message): message for message in messages}

    def end(
        self,
        messages: list[ModelMessage],
        error: BaseException | None,
        raised: list[tuple[ToolCallPart, Exception]],
    ) -> None:
        with self._saving:
            layout = self._store(messages)
        if layout != _by_message([str(trace.id) for trace in self._stored.values()]):
            self._metadata["messages"] = layout
        if isinstance(error, Exception):
            self._latest = max(filter(None, (self._latest, datetime.now().astimezone())))
            self._add(self._failures(error, raised))
            cause = RunError(type(error).__name__, str(error))
            self._client.runs.update(self._run, "failed", cause, metadata=self._metadata)
        else:
            status: Any = "completed" if error is None else "cancelled"
            self._client.runs.update(self._run, status, metadata=self._metadata)

    def _store(self, messages: list[ModelMessage]) -> list[list[str]]:
        """Return the ids of each message's traces."""
        layout, new, repeats = list[list[str]](), dict[object, NewTrace](), Counter[object]()
        for message in json.loads(ModelMessagesTypeAdapter.dump_json(messages)):
            layout.append([])
            for trace in _traces(self._session, message):
                said = trace.role, trace.kind, trace.call_id, trace.content, trace.created_at
                repeats[said] += 1
                if old := self._stored.get(key := (said, repeats[said])):
                    self._revise(old, trace)
                else:
                    new[key] = trace
                    if trace.usage and message["timestamp"] in self._paid:
                        trace.usage = None
                layout[-1].append(str((old or trace).id))
            if "usage" in message:
                self._paid.add(message["timestamp"])
        self._add([*new.values()])
        self._stored |= new
        return layout

    def _revise(self, old: NewTrace, new: NewTrace) -> None:
        """The framework fills in some fields of a message later."""
        if old.parts[-1] != new.parts[-1]:
            old.parts[-1] = new.parts[-1]
            usage = new.usage if old.usage else None
            with suppress(NotFoundError):  # It was forgotten meanwhile.
                self._client.traces.update(
                    self._session, str(old.id), parts=old.parts, usage=usage, mask=self._mask
                )

    def _add(self, traces: list[NewTrace]) -> None:
        for trace in traces:
            # A session is listed by time, but tools end in any order, and a provider has its own clock.
            self._latest = max(filter(None, (self._latest, trace.created_at)), default=None)
            trace.created_at, trace.run = self._latest, self._run
            if trace.kind == "tool_call":
                self._calls[trace.call_id] = trace
        hide_secrets(self._client, traces, self._calls)
        if traces:
            self._client.traces.add_many(traces, mask=self._mask)

    def _failures(self, error: Exception, raised: list[tuple[ToolCallPart, Exception]]) -> list[NewTrace]:
        """No message holds the error that ended a run. If a tool raised it, it is that tool's result."""
        session = self._session
        answered = {trace.call_id for trace in self._stored.values() if trace.kind == "tool_result"}
        raised = [(call, cause) for call, cause in raised if call.tool_call_id not in answered]
        failures = [
            result_trace(session, str(uuid.uuid4()), call.tool_name, call.tool_call_id, _told(cause), False)
            for call, cause in raised
        ]
        if not any(cause is error for _, cause in raised):
            failures.append(NewTrace(session=session, role="system", content=_told(error), success=False))
        return failures


def conversation(client: Client, session: str, unfinished: bool) -> list[ModelMessage]:
    traces = sorted(recorded(client, session), key=lambda trace: trace.position)
    runs = {run.id: run for run in every(lambda cursor: client.runs.list(session, cursor=cursor))}
    # Runs at the same time do not mix: each comes whole, in the order of their ends.
    by_run: dict[str | None, dict[str, JsonObject]] = {}
    for trace in traces:
        run = runs.get(trace.run or "")
        part, completed = kept(trace, _FRAMEWORK), run is None or run.status == "completed"
        if part and (unfinished or part.get("finished", completed)):  # Release 0.1.0 noted it in the part.
            by_run[trace.run] = by_run.pop(trace.run, {})
            by_run[trace.run][trace.id] = part["message"]
    messages = []
    for id, pieces in by_run.items():
        layout = runs[id].metadata.get("messages") if id in runs else None
        for ids in _by_message([*pieces]) if layout is None else layout:
            if found := [pieces[each] for each in ids if each in pieces]:
                messages.append(found[0] | {"parts": [part for piece in found for part in piece["parts"]]})
    return ModelMessagesTypeAdapter.validate_json(json.dumps(messages))


def _by_message(ids: list[str]) -> list[list[str]]:
    return [list(group) for _, group in groupby(ids, key=lambda id: id.rpartition(":")[0])]


def _told(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _traces(session: str, message: JsonObject) -> Iterator[NewTrace]:
    """Each part with the rest of its message, so that deleting one trace spoils no other."""
    id = uuid.uuid4()
    parts: list[JsonObject] = message["parts"] or [{}]
    for number, part in enumerate(parts):
        trace = _trace(session, f"{id}:{number}", part)
        if time := part.get("timestamp") or message.get("timestamp"):
            trace.created_at = datetime.fromisoformat(time).astimezone()
        trace.model = message.get("model_name")
        if number == 0 and (usage := message.get("usage")):
            read, written = usage["cache_read_tokens"], usage["cache_write_tokens"]
            fresh = max(usage["input_tokens"] - read - written, 0)
            trace.usage = Usage(fresh, usage["output_tokens"], read, written)
        keep(trace, _FRAMEWORK, message=message | {"parts": [part] if part else []})
        yield trace


def _trace(session: str, id: str, part: JsonObject) -> NewTrace:
    kind, name, call_id = part.get("part_kind", "empty"), part.get("tool_name"), part.get("tool_call_id")
    if kind.endswith("tool-call"):
        return call_trace(session, id, name, call_id, part["args"])
    content = _without_files(part.get("content"))
    if kind.endswith("tool-return") or (kind == "retry-prompt" and name):
        outcome = part.get("outcome", "retried")
        trace = result_trace(session, id, name, call_id, content, _SUCCESS.get(outcome))
        trace.stopped = _STOPPED.get(outcome)
        return trace
    if kind == "speech":
        return NewTrace(session=session, id=id, role=part["speaker"], content=text_of(part["transcript"]))
    if kind in _SPOKEN:
        role, trace_kind = _SPOKEN[kind]
        return NewTrace(session=session, id=id, role=role, kind=trace_kind, content=text_of(content))
    return NewTrace(session=session, id=id, role="system", content=f"[{kind}]")


def _without_files(content: Any) -> Any:
    if isinstance(content, list):
        return [_without_files(one) for one in content]
    if not isinstance(content, dict):
        return content
    if content.get("kind") == "binary":
        return f"[{content.get('media_type')}]"
    return {key: _without_files(value) for key, value in content.items()}
