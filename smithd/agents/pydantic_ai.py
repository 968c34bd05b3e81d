"""A capability for Pydantic AI: it records runs, gives conversations back, and offers recall as a tool."""

import asyncio
import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from pydantic_ai import AgentRunResult, FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability, AgentNode, WrapRunHandler
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ToolCallPart

from smithd.agents.history import AgentHistory
from smithd.agents.recording import RECALL_TOOL, call_trace, keep, kept, recorded, result_trace, text_of
from smithd.client.blocking import Client
from smithd.errors import ValidationError
from smithd.model import JsonObject, Kind, NewTrace, Stopped, Usage
from smithd.protocol.runs import RunError

__all__ = ["SmithHistory"]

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


@dataclass(kw_only=True)
class SmithHistory(AbstractCapability[Any]):
    """Records into `session`, or else into the session named as the run's `conversation_id`.

    With a `user`, it reads and recalls that user's sessions only. With `mask`, secrets are masked in the
    stored messages too, so those come back changed.
    """

    session: str | None = None
    user: str | None = None
    project: str | None = None
    recall: bool = True
    mask: bool = False
    client: Client = field(default_factory=Client)
    # Of one run. A failed run has no result to read these from.
    _messages: list[ModelMessage] = field(default_factory=list, init=False, repr=False)
    _raised: list[tuple[ToolCallPart, Exception]] = field(default_factory=list, init=False, repr=False)

    def messages(self, session: str | None = None, *, unfinished: bool = False) -> list[ModelMessage]:
        """A conversation, for `message_history`. `unfinished` adds those of failed and cancelled runs."""
        if (session := session or self.session) is None:
            raise ValidationError("name a `session`: the `conversation_id` of the runs that you want back")
        self._history(session).info()  # Refuses another user's session.
        messages: dict[str, JsonObject] = {}
        for trace in sorted(recorded(self.client, session), key=lambda trace: trace.position):
            if (part := kept(trace, _FRAMEWORK)) and (part["finished"] or unfinished):
                message = messages.setdefault(trace.id.rpartition(":")[0], part["message"] | {"parts": []})
                message["parts"] += part["message"]["parts"]
        return ModelMessagesTypeAdapter.validate_json(json.dumps([*messages.values()]))

    @classmethod
    def get_serialization_name(cls) -> None:
        """An agent's spec cannot hold a client."""

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return FunctionToolset([Tool(self._recall, name=RECALL_TOOL)]) if self.recall else None

    async def for_run(self, ctx: RunContext[Any]) -> "SmithHistory":
        return replace(self)

    async def before_node_run(self, ctx: RunContext[Any], *, node: "AgentNode[Any]") -> "AgentNode[Any]":
        self._messages = ctx.messages  # The run goes on filling this list; that of `wrap_run` stays empty.
        return node

    async def on_tool_execute_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, error: Exception, **_: Any
    ) -> Any:
        self._raised.append((call, error))
        raise error

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        history = self._history(self.session or ctx.conversation_id, ctx.agent.name if ctx.agent else None)
        run = await asyncio.to_thread(self._begin, history, ctx)
        try:
            result = await handler()
        except BaseException as error:
            messages = [message for message in self._messages if message.run_id == ctx.run_id]
            await asyncio.to_thread(self._end, history.session, run, messages, error)
            raise
        await asyncio.to_thread(self._end, history.session, run, result.new_messages(), None)
        return result

    def _recall(self, question: str) -> str:
        """Look up what earlier conversations said or did about something.

        Args:
            question: What you want to know, in plain words.
        """
        return self.client.recall(question, user=self.user).text or "Nothing relevant was found."

    def _history(self, session: str | None, agent: str | None = None) -> AgentHistory:
        return AgentHistory(session, user=self.user, agent=agent, project=self.project, client=self.client)

    def _begin(self, history: AgentHistory, ctx: RunContext[Any]) -> str:
        history.open()
        run = self.client.runs.create(history.session, _FRAMEWORK, metadata={"run_id": ctx.run_id})
        return self.client.runs.update(run.id, status="in_progress").id

    def _end(self, session: str, run: str, messages: list[ModelMessage], error: BaseException | None) -> None:
        plain = json.loads(ModelMessagesTypeAdapter.dump_json(messages))
        traces = [trace for message in plain for trace in _traces(session, message, finished=error is None)]
        _keep_in_order(traces)
        if isinstance(error, Exception):
            traces += self._failures(session, traces, error)
        for trace in traces:
            trace.run = run
        self.client.traces.add_many(traces, mask=self.mask)
        if isinstance(error, Exception):
            self.client.runs.update(run, "failed", RunError(type(error).__name__, str(error)))
        else:
            self.client.runs.update(run, "completed" if error is None else "cancelled")

    def _failures(self, session: str, traces: list[NewTrace], error: Exception) -> list[NewTrace]:
        """No message holds the error that ended a run. If a tool raised it, it is that tool's result."""
        answered = {trace.call_id for trace in traces if trace.kind == "tool_result"}
        raised = [(call, cause) for call, cause in self._raised if call.tool_call_id not in answered]
        failures = [
            result_trace(session, str(uuid.uuid4()), call.tool_name, call.tool_call_id, _told(cause), False)
            for call, cause in raised
        ]
        if not any(cause is error for _, cause in raised):
            failures.append(NewTrace(session=session, role="system", content=_told(error), success=False))
        return failures


def _told(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _traces(session: str, message: JsonObject, finished: bool) -> Iterator[NewTrace]:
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
        keep(trace, _FRAMEWORK, message=message | {"parts": [part] if part else []}, finished=finished)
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


def _keep_in_order(traces: list[NewTrace]) -> None:
    """A session is listed by time, but tools end in any order, and a provider has its own clock."""
    latest = None
    for trace in traces:
        trace.created_at = latest = max(filter(None, (latest, trace.created_at)), default=None)
