"""A chat that remembers, around any model."""

import asyncio
import inspect
import threading
import uuid
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable
from contextlib import aclosing, closing
from datetime import UTC, datetime
from typing import Any, Generic, Self, TypeVar

from smithd.agents import prompt
from smithd.agents.answers import END, Answer, Reply, async_pieces_of, pieces_of
from smithd.agents.history import AgentHistory, Message, as_json
from smithd.agents.history_async import AsyncAgentHistory
from smithd.agents.journal import Journal
from smithd.agents.models import name_of
from smithd.agents.periodic import PeriodicSummaries, reply_times
from smithd.errors import ValidationError
from smithd.formats.blocks import text_of
from smithd.model import NewTrace
from smithd.protocol.recall import Piece, Recalled, TraceName

Said = str | list[Any]
Given = str | Reply | Iterable[str | Reply | None] | AsyncIterable[str | Reply | None]
Model = Callable[[list[Message]], Given | Awaitable[Given]]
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
        self._is_closed = False
        self._unfinished: set[Answer] = set()

    def _begin(self, message: Said) -> tuple[list[Message], Answer]:
        if not isinstance(message, str | list):
            raise ValidationError(f"a message must be text or a list of parts, not {type(message).__name__}")
        answer, parts = Answer(), as_json(message)
        text = text_of(parts)
        recent = prompt.recent_turns(self._journal.recent(2 * self.recent_turns), self.recent_budget)
        recalled = self._recall(text, [TraceName(said.session, said.id) for said, _ in recent if said.id])
        self.recalled = recalled.hits
        metadata: dict[str, Any] = {"recalled_traces": len(recalled)}
        if isinstance(message, str):
            self._log("user", text, metadata=metadata)
        else:
            self._log("user", text, metadata=metadata | {"sent_as_parts": True}, parts=parts)
        self._unfinished.add(answer)
        return prompt.messages_of(self.system, recalled.text, recent, message), answer

    def _recall(self, text: str, sent_anyway: list[TraceName]) -> Recalled:
        if not self.recall_budget:
            return Recalled([], "")
        return self._journal.recall(text, self.recall_top_k, self.recall_budget, sent_anyway)

    def _end(self, answer: Answer, error: BaseException | None = None) -> None:
        try:
            self._unfinished.remove(answer)
        except KeyError:  # The agent was closed while a stream lay abandoned.
            return
        if self._log("assistant", **answer.fields(error)):
            self._summaries.turn_ended()

    def _log(self, role: str, content: str, **fields: Any) -> bool:
        # With its own id and time, a trace can be stored late, and sent twice.
        fields = {"id": str(uuid.uuid4()), "created_at": datetime.now(UTC), **fields}
        return self._journal.write(
            NewTrace(session=self._history.session, role=role, content=content, **fields)
        )

    def _summarize(self) -> str:
        self._summaries.wait()
        return self._history.summarize(self._summary_model)

    def _close(self) -> None:
        for answer in list(self._unfinished):
            self._end(answer, GeneratorExit())
        self._summaries.wait()
        self._runner.close()
        self._is_closed = True
        self._journal.close()


class SmartAgent(_Agent[AgentHistory]):
    """Sends each message to `model` with the recent turns and what it recalls, and logs both sides."""

    def chat(self, text: Said) -> str:
        """Return the model's answer. A model's error is logged, and then raised."""
        return "".join(self.stream(text))

    def stream(self, text: Said) -> Generator[str, None, None]:
        """Yield the answer in pieces, as the model does. If the rest is not read, it is logged as stopped."""
        messages, answer = self._begin(text)
        try:
            with closing(self._pieces(self.model(messages))) as pieces:
                yield from filter(None, map(answer.add, pieces))
        except BaseException as error:
            self._end(answer, error)
            raise
        self._end(answer)

    def _pieces(self, given: Any) -> Generator[object, None, None]:
        if inspect.isawaitable(given):
            given = self._run(given)
        if not isinstance(given, AsyncIterable):
            yield from pieces_of(given)
            return
        pieces = async_pieces_of(given)
        try:
            while (piece := self._run(anext(pieces, END))) is not END:
                yield piece
        finally:
            if not self._is_closed:  # Or closing the loop has closed the stream.
                self._run(pieces.aclose())

    def _run(self, work: Awaitable[Any]) -> Any:
        with self._runner_lock:
            return self._runner.run(_awaited(work))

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

    async def chat(self, text: Said) -> str:
        """Return the model's answer. A model's error is logged, and then raised."""
        return "".join([piece async for piece in self.stream(text)])

    async def stream(self, text: Said) -> AsyncGenerator[str, None]:
        """Yield the answer in pieces, as the model does. If the rest is not read, it is logged as stopped."""
        beginning = asyncio.ensure_future(asyncio.to_thread(self._begin, text))
        try:
            messages, answer = await asyncio.shield(beginning)
        except asyncio.CancelledError as error:
            # The thread logs the message all the same, which must not stay without an end.
            await asyncio.to_thread(self._end, (await beginning)[1], error)
            raise
        try:
            given = await asyncio.to_thread(self.model, messages)
            async with aclosing(
                async_pieces_of(await given if inspect.isawaitable(given) else given)
            ) as pieces:
                async for piece in pieces:
                    if new := answer.add(piece):
                        yield new
        except (Exception, asyncio.CancelledError, GeneratorExit) as error:
            await asyncio.to_thread(self._end, answer, error)
            raise
        await asyncio.to_thread(self._end, answer)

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


def _text_only(model: Callable[[list[Message]], str | Reply]) -> Callable[[list[Message]], str]:
    def text(messages: list[Message]) -> str:
        return "".join(map(Answer().add, pieces_of(model(messages))))

    # A summary records which model wrote it.
    text.__name__ = name_of(model)
    return text


async def _awaited(answer: Awaitable[Any]) -> Any:
    return await answer
