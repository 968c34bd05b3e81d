"""A capability for Pydantic AI: it records runs, gives conversations back, and offers recall as a tool."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import AgentRunResult, DeferredToolRequests, FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability, AgentNode, WrapRunHandler
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart
from pydantic_ai.models import ModelRequestContext

from smithd.agents.history import AgentHistory
from smithd.agents.pydantic_ai_runs import RunRecorder, conversation
from smithd.agents.recording import RECALL_TOOL
from smithd.client.blocking import Client
from smithd.errors import ValidationError
from smithd.protocol.search import NO_USER

__all__ = ["SmithHistory"]

# The most that recall can be told to leave out.
_EXCLUDED_TRACES = 10_000


@dataclass(kw_only=True)
class SmithHistory(AbstractCapability[Any]):
    """Records into `session`, or else into the session named as the run's `conversation_id`.

    It reads and recalls only what belongs to its `user`, or with none to no user. With `mask`, secrets are
    masked in the stored messages too, so those come back changed.
    """

    session: str | None = None
    user: str | None = None
    project: str | None = None
    recall: bool = True
    mask: bool = False
    client: Client = field(default_factory=Client)
    # Of one run. A failed run has no result to read its messages from.
    _recorder: RunRecorder | None = field(default=None, init=False, repr=False)
    _messages: list[ModelMessage] = field(default_factory=list, init=False, repr=False)
    _raised: list[tuple[ToolCallPart, Exception]] = field(default_factory=list, init=False, repr=False)
    _returned: dict[str | None, Any] = field(default_factory=dict, init=False, repr=False)
    _streamed: bool = field(default=False, init=False, repr=False)

    def messages(self, session: str | None = None, *, unfinished: bool = False) -> list[ModelMessage]:
        """A conversation, for `message_history`. `unfinished` adds the runs that did not complete."""
        if (session := session or self.session) is None:
            raise ValidationError("name a `session`: the `conversation_id` of the runs that you want back")
        self._history(session).info()  # Refuses another user's session.
        return conversation(self.client, session, unfinished)

    @classmethod
    def get_serialization_name(cls) -> None:
        """An agent's spec cannot hold a client."""

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return FunctionToolset([Tool(self._recall, name=RECALL_TOOL)]) if self.recall else None

    async def for_run(self, ctx: RunContext[Any]) -> "SmithHistory":
        return replace(self)

    async def before_node_run(self, ctx: RunContext[Any], *, node: "AgentNode[Any]") -> "AgentNode[Any]":
        self._messages = ctx.messages  # The run goes on filling this list; that of `wrap_run` stays empty.
        if final := getattr(node, "final_result", None):  # Only `run_stream` ends with such a node.
            self._streamed = True
            self._returned[final.tool_call_id] = "Final result processed."
        await self._save(ctx)
        return node

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        await self._save(ctx)
        return request_context

    async def after_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, result: Any, **_: Any
    ) -> Any:
        self._returned[call.tool_call_id] = getattr(result, "return_value", result)
        return result

    async def on_tool_execute_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, error: Exception, **_: Any
    ) -> Any:
        self._raised.append((call, error))
        raise error

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        history = self._history(self.session or ctx.conversation_id, ctx.agent.name if ctx.agent else None)
        recorder = self._recorder = await asyncio.to_thread(self._begin, history, ctx)
        try:
            result = await handler()
        except BaseException as error:
            await asyncio.to_thread(recorder.end, self._own_messages(ctx), error, self._raised)
            raise
        messages = result.new_messages()
        if self._streamed and not isinstance(result.output, DeferredToolRequests):
            messages = [*messages, *self._last_results(messages[-1])]
        await asyncio.to_thread(recorder.end, messages, None, [])
        return result

    def _last_results(self, last: ModelMessage) -> list[ModelRequest]:
        """`run_stream` gives these to its caller alone, and no conversation can go on without them."""
        if not isinstance(last, ModelResponse) or last.state != "complete" or not last.tool_calls:
            return []
        results = [
            ToolReturnPart(call.tool_name, self._returned[call.tool_call_id], call.tool_call_id)
            if call.tool_call_id in self._returned
            else ToolReturnPart(call.tool_name, "No result.", call.tool_call_id, outcome="interrupted")
            for call in last.tool_calls
        ]
        return [ModelRequest(results, run_id=last.run_id, conversation_id=last.conversation_id)]

    def _own_messages(self, ctx: RunContext[Any]) -> list[ModelMessage]:
        return [message for message in self._messages if message.run_id == ctx.run_id]

    async def _save(self, ctx: RunContext[Any]) -> None:
        if self._recorder:
            await asyncio.to_thread(self._recorder.save, self._own_messages(ctx))

    def _recall(self, question: str) -> str:
        """Look up what earlier conversations said or did about something.

        Args:
            question: What you want to know, in plain words.
        """
        own = self._recorder.stored()[-_EXCLUDED_TRACES:] if self._recorder else []
        recalled = self.client.recall(question, user=self.user or NO_USER, exclude_traces=own)
        return recalled.text or "Nothing relevant was found."

    def _history(self, session: str | None, agent: str | None = None) -> AgentHistory:
        return AgentHistory(session, user=self.user, agent=agent, project=self.project, client=self.client)

    def _begin(self, history: AgentHistory, ctx: RunContext[Any]) -> RunRecorder:
        history.open()
        return RunRecorder(self.client, history.session, ctx.run_id, self.mask)
