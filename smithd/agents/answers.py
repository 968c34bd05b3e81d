"""What a model gives, whole or in pieces, and the trace that comes of it."""

import asyncio
import inspect
import time
import traceback
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from smithd.model import Usage

END = object()


@dataclass(frozen=True)
class Reply:
    """What a model may return or yield in place of plain text. `tools` names the tools that it called."""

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


class Answer:
    """The pieces that have come so far."""

    def __init__(self) -> None:
        self._started = self._last = time.monotonic()
        self._last_at = datetime.now(UTC)
        self._replies: list[Reply] = []

    def add(self, piece: Any) -> str:
        """Return its text. The chunks of chat APIs have None where they have no text."""
        self._replies.append(piece if isinstance(piece, Reply) else Reply("" if piece is None else piece))
        self._last, self._last_at = time.monotonic(), datetime.now(UTC)
        return self._replies[-1].text

    def fields(self, error: BaseException | None) -> dict[str, Any]:
        text, latest_first = "".join(reply.text for reply in self._replies), self._replies[::-1]
        usage = next((reply.usage for reply in latest_first if reply.usage), None)
        model = next((reply.model for reply in latest_first if reply.model), None)
        # An abandoned stream may be noticed only after later turns.
        is_abandoned = isinstance(error, GeneratorExit) and bool(self._replies)
        seconds = (self._last if is_abandoned else time.monotonic()) - self._started
        metadata: dict[str, Any] = {"duration_ms": round(seconds * 1000)}
        fields = {"content": text, "metadata": metadata, "usage": usage, "model": model}
        if error is None:
            tokens = usage and usage.input + usage.output + usage.cache_read + usage.cache_write
            tools = [name for reply in self._replies for name in reply.tools]
            metadata |= {"success": True, "tokens_used": tokens, "tools_called": tools}
            return fields | {"success": True}
        if isinstance(error, Exception):
            metadata |= {"success": False, "error": type(error).__name__}
            cause = "".join(traceback.format_exception_only(error)).strip()
            return fields | {"content": f"{text}\n\nThe model failed: {cause}".lstrip(), "success": False}
        metadata |= {"partial": True} if text else {}
        fields |= {"content": text or "Interrupted.", "stopped": "interrupted"}
        return fields | ({"created_at": self._last_at} if is_abandoned else {})


def pieces_of(given: Any) -> Generator[object, None, None]:
    """Closing it closes the model's stream."""
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping):
        yield from given
    else:
        yield given if isinstance(given, Reply) else Reply(given)


async def async_pieces_of(given: Any) -> AsyncGenerator[object, None]:
    """A blocking stream is read in threads."""
    if isinstance(given, AsyncIterable):
        try:
            async for piece in given:
                yield piece
        finally:
            if inspect.isasyncgen(given):
                await given.aclose()
        return
    pieces = pieces_of(given)
    while (piece := await asyncio.to_thread(next, pieces, END)) is not END:
        yield piece
