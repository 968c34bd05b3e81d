"""A chat that remembers, around any model."""

import asyncio
import inspect
import threading
import time
import traceback
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, Self, TypeVar

from smithd.agents import prompt
from smithd.agents.history import AgentHistory, Message
from smithd.agents.history_async import AsyncAgentHistory
from smithd.agents.journal import Journal
from smithd.agents.models import name_of
from smithd.agents.periodic import PeriodicSummaries, reply_times
from smithd.errors import ValidationError
from smithd.model import NewTrace, Usage
from smithd.protocol.recall import Piece, Recalled, TraceName


@dataclass(frozen=True)
class Reply:
    """What a model may return in place of plain text. `tools` names the tools that it called."""

    text: str
    usage: Usage | None = None
    tools: Sequence[str] = ()
    model: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError(f"a model must return text or a Reply with text, not {type(self.text).__name__}")
        if not isinstance(self.usage, Usage | None):
            raise TypeError(f"a Reply's `usage` must be a smithd.Usage, not {type(self.usage).__name__}")
        if isinstance(self.tools, str) or not all(isinstance(name, str) for name in self.tools):
            raise TypeError("a Reply's `tools` must be a list of names")


Model = Callable[[list[Message]], str | Reply | Awaitable[str | Reply]]
History = TypeVar("History", bound=AgentHistory | AsyncAgentHistory)


class _Agent(Generic[History]):
    """A turn's beginning and end, which are the same with and without asyncio."""

    def __init__(
        self,
        model: Model,
        history: History,
        *,
        system: str | None = None,
        recall_top_k: int = 4,
        recall_budget: int = 6000,
        recent_turns: int = 5,
        recent_budget: int = 24_000,
        summarize_every: int = 20,
        summary_model: Callable[[list[Message]], str | Reply] | None = None,
    ) -> None:
        """A turn is a message and its reply, and budgets are characters. A count of 0 turns its part off."""
        if min(recall_top_k, recall_budget, recent_turns, recent_budget, summarize_every) < 0:
            raise ValidationError("an agent's counts and budgets must be 0 or more")
        if inspect.iscoroutinefunction(summary_model):
            raise ValidationError("`summary_model` runs in a thread of its own, so it must not be async")
        self.model, self.history, self.system = model, history, system
        self.recall_top_k, self.recall_budget = recall_top_k, recall_budget
        self.recent_turns, self.recent_budget = recent_turns, recent_budget
        # What the latest turn recalled.
        self.recalled: list[Piece] = []
        given: AgentHistory | AsyncAgentHistory = history
        self._history = given._blocking if isinstance(given, AsyncAgentHistory) else given
        self._summary_model = _text_only(summary_model) if summary_model else None
        self._journal = Journal(self._history)
        self._summaries = PeriodicSummaries(self._history, summarize_every, self._summary_model)
        # One loop for all turns of a blocking agent: an async model's connections belong to their loop.
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._runner_lock = threading.Lock()

    def _begin(self, text: str) -> list[Message]:
        if not isinstance(text, str):
            raise ValidationError(f"a message must be text, not {type(text).__name__}")
        recent = prompt.recent_turns(self._journal.recent(2 * self.recent_turns), self.recent_budget)
        recalled = self._recall(text, [TraceName(said.session, said.id) for said, _ in recent if said.id])
        self.recalled = recalled.hits
        self._log("user", text, metadata={"recalled_traces": len(recalled)})
        return prompt.messages_of(self.system, recalled.text, recent, text)

    def _recall(self, text: str, sent_anyway: list[TraceName]) -> Recalled:
        if not (self.recall_top_k and self.recall_budget and text.strip()):
            return Recalled([], "")
        return self._journal.recall(text, self.recall_top_k, self.recall_budget, sent_anyway)

    def _end(self, outcome: Reply | BaseException, started: float) -> None:
        metadata: dict[str, Any] = {"duration_ms": round((time.monotonic() - started) * 1000)}
        fields: dict[str, Any]
        if isinstance(outcome, Reply):
            usage = outcome.usage
            tokens = usage and usage.input + usage.output + usage.cache_read + usage.cache_write
            metadata |= {"success": True, "tokens_used": tokens, "tools_called": list(outcome.tools)}
            content, fields = outcome.text, {"success": True, "usage": usage, "model": outcome.model}
        elif isinstance(outcome, Exception):
            metadata |= {"success": False, "error": type(outcome).__name__}
            cause = "".join(traceback.format_exception_only(outcome)).strip()
            content, fields = f"The model failed: {cause}", {"success": False}
        else:
            content, fields = "Interrupted.", {"stopped": "interrupted"}
        if self._log("assistant", content, metadata=metadata, **fields):
            self._summaries.turn_ended()

    def _log(self, role: str, content: str, **fields: Any) -> bool:
        # With its own id and time, a trace can be stored late, and sent twice.
        fields |= {"id": str(uuid.uuid4()), "created_at": datetime.now(UTC)}
        return self._journal.write(
            NewTrace(session=self._history.session, role=role, content=content, **fields)
        )

    def _summarize(self) -> str:
        self._summaries.wait()
        return self._history.summarize(self._summary_model)

    def _close(self) -> None:
        self._summaries.wait()
        self._runner.close()
        self._journal.close()


class SmartAgent(_Agent[AgentHistory]):
    """Sends each message to `model` with the recent turns and what it recalls, and logs both sides."""

    def chat(self, text: str) -> str:
        """Return the model's answer. A model's error is logged, and then raised."""
        started = time.monotonic()
        messages = self._begin(text)
        try:
            answer = self.model(messages)
            if inspect.isawaitable(answer):
                with self._runner_lock:
                    answer = self._runner.run(_awaited(answer))
            reply = _as_reply(answer)
        except BaseException as error:
            self._end(error, started)
            raise
        self._end(reply, started)
        return reply.text

    def summarize(self) -> str:
        """Write the summary now."""
        return self._summarize()

    def turn_count(self) -> int:
        """How many turns the session has stored, failed ones too."""
        return len(reply_times(self._history))

    def close(self) -> None:
        """Wait for a summary that is being written, and store what is left. The history stays open."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class AsyncSmartAgent(_Agent[AgentHistory | AsyncAgentHistory]):
    """`SmartAgent` for asyncio. A model that is not async runs in a thread."""

    async def chat(self, text: str) -> str:
        """Return the model's answer. A model's error is logged, and then raised."""
        started = time.monotonic()
        messages = await asyncio.to_thread(self._begin, text)
        try:
            answer = await asyncio.to_thread(self.model, messages)
            reply = _as_reply(await answer if inspect.isawaitable(answer) else answer)
        except (Exception, asyncio.CancelledError) as error:
            await asyncio.to_thread(self._end, error, started)
            raise
        await asyncio.to_thread(self._end, reply, started)
        return reply.text

    async def summarize(self) -> str:
        """Write the summary now."""
        return await asyncio.to_thread(self._summarize)

    async def turn_count(self) -> int:
        """How many turns the session has stored, failed ones too."""
        return len(await asyncio.to_thread(reply_times, self._history))

    async def close(self) -> None:
        """Wait for a summary that is being written, and store what is left. The history stays open."""
        await asyncio.to_thread(self._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


def _as_reply(answer: Any) -> Reply:
    return answer if isinstance(answer, Reply) else Reply(answer)


def _text_only(model: Callable[[list[Message]], str | Reply]) -> Callable[[list[Message]], str]:
    def text_of(messages: list[Message]) -> str:
        return _as_reply(model(messages)).text

    # A summary records which model wrote it.
    text_of.__name__ = name_of(model)
    return text_of


async def _awaited(answer: Awaitable[str | Reply]) -> str | Reply:
    return await answer
