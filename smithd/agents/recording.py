"""What the framework adapters share: a trace shows an item as text, and keeps the item itself in `parts`."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from smithd import quoting
from smithd.agents.paging import newest_first
from smithd.client.blocking import Client
from smithd.config import MaskingConfig, load_config
from smithd.errors import NotFoundError, ValidationError
from smithd.formats.actions import action_of
from smithd.formats.blocks import block_text, joined, without_media
from smithd.masking import Masker, masker_for, shown_by_call
from smithd.model import JsonObject, NewTrace, Trace

if TYPE_CHECKING:  # mypy knows this package by its folder in the checkout.
    from importers.common.tools import tool_call
else:
    from smithd.importers.common.tools import tool_call

log = logging.getLogger(__name__)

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


def hide_secrets(
    client: Client, traces: Iterable[NewTrace], calls: Mapping[str | None, NewTrace | Trace]
) -> None:
    """Mask all but what `keep` put in, which the framework must get back. `calls` are by their ids."""
    masker = _masker(client)
    for trace in traces:
        if trace.kind == "tool_result" and (call := calls.get(trace.call_id)):
            shown = shown_by_call(call.name, call.action, call.command, call.paths, call.parts)
            trace.content = masker.withheld(trace.content, shown)
        fields: dict[str, str] = {}
        if trace.parts:
            trace.parts = [*masker.json(trace.parts, fields)[:-1], trace.parts[-1]]
        for name in ("content", "name", "command", "paths"):
            setattr(trace, name, masker.json(getattr(trace, name)))
        # A call's content repeats its arguments, without the names that give them away.
        for secret, marker in fields.items():
            trace.content = trace.content.replace(secret, marker)


def _masker(client: Client) -> Masker:
    try:
        return masker_for(load_config(client.places.config).masking)
    except ValidationError as error:  # As in the daemon, an error in the file blocks no write.
        log.warning("%s", error)
        return masker_for(MaskingConfig())


def recorded(client: Client, session: str) -> Iterator[Trace]:
    """A session's traces, newest first."""
    with suppress(NotFoundError):  # A session is made by its first write.
        yield from newest_first(client, session, _PAGE_TRACES)
