"""ChatGPT's data export: conversations, each a tree of messages."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote

from smithd.formats import Format, NewSession, NewTrace, Record, Source, State
from smithd.formats.actions import action_of
from smithd.formats.blocks import AUDIO, DOCUMENT, IMAGE, block_text, joined
from smithd.formats.lines import parse_json
from smithd.model import JsonObject, Kind

from .common.fields import BadRecord, as_list, as_object, as_text, digest
from .common.logs import convert_each
from .common.times import parse_time
from .common.tools import tool_call

_CITATION = re.compile(r" ?(?:【[^【】†\n]*†[^【】\n]*】|\ue200[^\ue200\ue201]*\ue201)|[\ue203\ue204\ue206]")
# Unlike a citation, this mark stands for a word of the sentence: the second item of its list.
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_NOT_CONVERSATION = ("model_editable_context", "reasoning_recap", "user_editable_context")
_CONTENT_TYPES = (
    *_NOT_CONVERSATION,
    *("text", "multimodal_text", "code", "execution_output", "computer_output", "thoughts", "system_error"),
    *("tether_quote", "tether_browsing_display", "tether_browsing_code", "sonic_webpage"),
)
_MEDIA = {"image_asset_pointer": IMAGE, "audio_asset_pointer": AUDIO}
# The first reasoning models' thoughts are written as this tool's.
_THINKER = "a8km123"


def detect(source: Source) -> bool:
    return any(
        ("mapping" in item and ("current_node" in item or "create_time" in item))
        or item.keys() >= {"title", "create_time", "conversation_id"}
        or _holds_nodes(item.get("mapping"))
        for item in source.head
    )


def _holds_nodes(mapping: Any) -> bool:
    return any(as_object(node).keys() >= {"parent", "message"} for node in as_object(mapping).values())


def read(source: Source, state: State) -> Iterator[Record]:
    return convert_each(source, lambda conversation: _convert(conversation, source))


def _convert(conversation: JsonObject, source: Source) -> list[Record]:
    own_id = as_text(conversation.get("conversation_id")) or as_text(conversation.get("id"))
    nodes = {key: as_object(node) for key, node in as_object(conversation.get("mapping")).items()}
    if not nodes:
        raise BadRecord(f"the conversation {own_id or 'with no id'} has no `mapping` of messages")
    session = own_id or f"chatgpt-{digest(min(nodes) + str(conversation.get('create_time')))}"
    visible = _way_to(_current_node(conversation, nodes), nodes, {})
    shown = set(visible)
    # For each node, the latest trace at or above it.
    latest: dict[str, NewTrace | None] = {}
    traces: list[NewTrace] = []
    reports: set[str] = set()
    for end in [*visible[-1:], *nodes]:
        for key in _way_to(end, nodes, latest):
            above = latest[key] = latest.get(as_text(nodes[key].get("parent")) or "")
            message = nodes[key].get("message")
            try:
                found = [_trace(source, session, key, message, above)]
                # Each later state of the widget repeats its report.
                report = _trace(source, session, f"{key}:report", _report(source, message), found[0] or above)
            except BadRecord as error:
                source.skip(f"the message {key} of the conversation {session} {error}")
                continue
            if report and report.content not in reports:
                reports.add(report.content)
                found.append(report)
            for trace in filter(None, found):
                if trace.role == "assistant":
                    trace.model = trace.model or as_text(conversation.get("default_model_slug"))
                if key not in shown:
                    trace.metadata = {"other_branch": True}
                latest[key] = trace
                traces.append(trace)
    if not traces:
        return []
    described = NewSession(
        id=session,
        title=as_text(conversation.get("title")),
        created_at=parse_time(conversation.get("create_time")),
        metadata={"url": f"https://chatgpt.com/c/{quote(own_id, safe='')}"} if own_id else None,
    )
    return [described, *traces]


def _current_node(conversation: JsonObject, nodes: dict[str, JsonObject]) -> str:
    """The end of the thread that ChatGPT shows: the one named, or else the newest."""
    named = as_text(conversation.get("current_node"))
    if named and named in nodes:
        return named

    def written(key: str) -> float:
        time = parse_time(as_object(nodes[key].get("message")).get("create_time"))
        return time.timestamp() if time else 0

    parents = {as_text(node.get("parent")) for node in nodes.values()}
    return max([key for key in nodes if key not in parents] or nodes, key=written)


def _way_to(end: str, nodes: dict[str, JsonObject], known: dict[str, Any]) -> list[str]:
    """The nodes from the root, or from below a known one, down to `end`. `children` may be missing."""
    way: dict[str, None] = {}
    key: str | None = end
    while key is not None and key in nodes and key not in known and key not in way:
        way[key] = None
        key = as_text(nodes[key].get("parent"))
    return list(reversed(way))


def _report(source: Source, message: Any) -> JsonObject | None:
    """Deep Research's report, which is a message within the state of its widget."""
    metadata = as_object(as_object(message).get("metadata"))
    widget = as_object(metadata.get("chatgpt_sdk")).get("widget_state")
    if isinstance(widget, str) and "report_message" in widget:
        try:
            widget = parse_json(widget)
        except ValueError as error:
            source.skip(f"a research report is not JSON: {error}")
    if not (report := as_object(as_object(widget).get("report_message"))):
        return None
    time = report.get("create_time") or message.get("create_time")
    return {"author": {"role": "assistant"}, "content": report.get("content"), "create_time": time}


def _trace(source: Source, session: str, key: str, message: Any, above: NewTrace | None) -> NewTrace | None:
    if message is None:
        return None
    author = as_object(as_object(message).get("author"))
    if not (role := as_text(author.get("role"))):
        raise BadRecord("has no author")
    content, metadata = as_object(message.get("content")), as_object(message.get("metadata"))
    if metadata.get("is_visually_hidden_from_conversation") and role != "tool":
        return None
    if content and content.get("content_type", "text") not in _CONTENT_TYPES:
        source.unknown(content["content_type"])
    text = _text(content)
    if role == "user":
        text = _with_uploads(text, as_list(metadata.get("attachments")))
    else:
        text = _CITATION.sub("", _ENTITY.sub(r"\1", text))
    if not text.strip() or content.get("content_type") in _NOT_CONVERSATION:
        return None
    time = _not_before(parse_time(message.get("create_time")), above)
    model = as_text(metadata.get("model_slug")) if role == "assistant" else None
    recipient = as_text(message.get("recipient"))
    if role == "assistant" and recipient not in (None, "all"):
        return tool_call(session, key, time, recipient, key, text, model)
    kind: Kind = "thinking" if content.get("content_type") == "thoughts" else "message"
    if role == "tool" and author.get("name") == _THINKER:
        role, kind = "assistant", "thinking"
    trace = NewTrace(
        session=session, id=key, created_at=time, role=role, kind=kind, content=text, model=model
    )
    if role == "tool":
        trace.kind, trace.name = "tool_result", as_text(author.get("name"))
        if above and above.call_id:  # One call can have a row of results.
            trace.call_id, trace.name = above.call_id, above.name
        trace.action = action_of(trace.name)
    if content.get("content_type") == "system_error" or metadata.get("is_error") is True:
        trace.success = False
    return trace


def _with_uploads(text: str, attachments: list[Any]) -> str:
    """A prompt with the names of its files. An image has a placeholder already, which gets the name."""
    lines = text.split("\n") if text else []
    for file in map(as_object, attachments):
        mark = IMAGE if str(file.get("mime_type") or file.get("mimeType")).startswith("image/") else DOCUMENT
        named = f"{mark} {as_text(file.get('name')) or ''}".rstrip()
        if mark in lines:
            lines[lines.index(mark)] = named
        else:
            lines.append(named)
    return "\n".join(lines)


def _not_before(time: datetime | None, above: NewTrace | None) -> datetime | None:
    """Traces are shown in the order of time, and a reply must not come before what it answers."""
    return max(filter(None, (time, above.created_at if above else None)), default=None)


def _text(content: JsonObject) -> str:
    parts = [
        block_text(part) or _MEDIA.get(str(as_object(part).get("content_type")))
        for part in as_list(content.get("parts"))
    ]
    thoughts = [as_text(as_object(thought).get("content")) for thought in as_list(content.get("thoughts"))]
    return joined([*parts, *thoughts, *(as_text(content.get(key)) for key in ("url", "text", "result"))])


FORMAT = Format(name="chatgpt", title="ChatGPT", detect=detect, read=read, version=2, forks_repeat=True)
