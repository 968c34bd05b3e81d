"""What the framework adapters share: a trace shows an item as text, and keeps the item itself in `parts`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from smithd import quoting
from smithd.agents.paging import newest_first
from smithd.client.blocking import Client
from smithd.errors import NotFoundError
from smithd.formats.actions import action_of
from smithd.model import JsonObject, NewTrace, Trace

if TYPE_CHECKING:  # mypy knows this package by its folder in the checkout.
    from importers.common.blocks import block_text, joined, without_media
    from importers.common.tools import tool_call
else:
    from smithd.importers.common.blocks import block_text, joined, without_media
    from smithd.importers.common.tools import tool_call

RECALL_TOOL = "smith_recall"

_PAGE_TRACES = 200


def text_of(content: Any) -> str:
    """A string, content blocks or any JSON value as text. What smith recalled is not history again."""
    if isinstance(content, list | tuple):
        return joined(map(text_of, content))
    if isinstance(content, dict):
        # Other objects have a `type` and a `text` too, beside fields that matter.
        is_block = "text" not in content or str(content.get("type")).endswith("text")
        if is_block and (text := block_text(content)):
            return text_of(text)
        # Not as JSON, whose escapes would run into the words.
        return joined(f"{key}: {text_of(value)}" for key, value in content.items())
    return "" if content is None else quoting.without_records(str(without_media(content)))


def call_trace(session: str, id: str, name: str | None, call_id: str | None, arguments: Any) -> NewTrace:
    trace = tool_call(session, id, None, name, call_id, arguments)
    trace.content = quoting.ASKED if name == RECALL_TOOL else text_of(trace.content)
    return trace


def result_trace(
    session: str, id: str, name: str | None, call_id: str | None, output: Any, success: bool | None
) -> NewTrace:
    return NewTrace(
        session=session,
        id=id,
        role="tool",
        kind="tool_result",
        name=name,
        call_id=call_id,
        action=action_of(name),
        content=text_of(output),
        success=success,
    )


def keep(trace: NewTrace, framework: str, **original: Any) -> None:
    trace.parts = [*(trace.parts or []), {"type": framework, **original}]


def kept(trace: Trace, framework: str) -> JsonObject | None:
    """What `keep` put in a trace. One that something else wrote into the session has none."""
    part = trace.parts[-1] if isinstance(trace.parts, list) and trace.parts else None
    return part if isinstance(part, dict) and part.get("type") == framework else None


def recorded(client: Client, session: str) -> Iterator[Trace]:
    """A session's traces, newest first."""
    with suppress(NotFoundError):  # A session is made by its first write.
        yield from newest_first(client, session, _PAGE_TRACES)
