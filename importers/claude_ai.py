"""Claude.ai's data export: conversations, each with a list of messages."""

import mimetypes
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote

from smithd.formats import Format, NewSession, NewTrace, Record, Source, State
from smithd.formats.blocks import DOCUMENT, IMAGE, block_text, joined
from smithd.model import JsonObject, Kind

from .common.fields import BadRecord, as_flag, as_list, as_object, as_text, digest, one_or_many
from .common.logs import convert_each
from .common.times import parse_time
from .common.tools import OpenCalls, tool_call

_ROLES = {"human": "user", "user": "user", "assistant": "assistant"}
_BLOCK_TYPES = ("text", "thinking", "tool_use", "tool_result", "voice_note", "image", "token_budget", "flag")
# The parent of a conversation's first message.
_ROOT = "00000000-0000-4000-8000-000000000000"
_THINKING = re.compile(r"<antThinking>((?:(?!<antThinking>).)*?)</antThinking>", re.DOTALL)
_ARTIFACT_TAG = re.compile(r'<antArtifact\b(?:[^<>]*?\btitle="([^"]*)")?[^<>]*>|</antArtifact>')


def detect(source: Source) -> bool:
    return any("chat_messages" in item and ("uuid" in item or "name" in item) for item in source.head)


def read(source: Source, state: State) -> Iterator[Record]:
    return convert_each(source, lambda conversation: _convert(conversation, source))


def _convert(conversation: JsonObject, source: Source) -> list[Record]:
    own_id, messages = as_text(conversation.get("uuid")), conversation.get("chat_messages")
    if not isinstance(messages, list):
        raise BadRecord(f"the conversation {own_id or 'with no id'} has no list of `chat_messages`")
    session = own_id or f"claude-ai-{digest(str(messages[:1]))}"
    reader, ordered = _Reader(source, session), _in_order([as_object(message) for message in messages])
    left = _left_behind([message for _, message in ordered], conversation.get("current_leaf_message_uuid"))
    for place, (number, message) in enumerate(ordered):
        if role := _ROLES.get(str(message.get("sender")).lower()):
            before = len(reader.traces)
            reader.add(message, as_text(message.get("uuid")) or str(number), role)
            for trace in reader.traces[before:] if place in left else ():
                trace.metadata = {"other_branch": True}
        else:
            source.skip(f"message {number} of the conversation {session} has no known `sender`")
    if not reader.traces:
        return []
    described = NewSession(
        id=session,
        title=as_text(conversation.get("name")),
        created_at=parse_time(conversation.get("created_at")),
        metadata={"url": f"https://claude.ai/chat/{quote(own_id, safe='')}"} if own_id else None,
    )
    return [described, *reader.traces]


def _in_order(messages: list[JsonObject]) -> list[tuple[int, JsonObject]]:
    """Numbered messages by time. Exports shuffle them, and give a prompt and its answer the same time."""
    numbered = list(enumerate(messages, 1))
    times = [time for message in messages if (time := parse_time(message.get("created_at")))]
    # With one time for more than an exchange, or with none, the list's own order is all there is.
    if len(times) < len(messages) or len(set(times)) * 2 < len(times):
        return numbered
    return sorted(numbered, key=lambda each: (times[each[0] - 1], each[1].get("sender") == "assistant"))


def _left_behind(messages: list[JsonObject], leaf: Any) -> set[int]:
    """The places of messages that an edit or a retry has replaced. The last leaf stands, if none is named."""
    place_of = {as_text(message.get("uuid")) or f"#{place}": place for place, message in enumerate(messages)}
    named = [str(message.get("parent_message_uuid")) for message in messages]
    if not any(parent in place_of for parent in named):
        return set()
    # A message whose parent is not in the export follows the one before it.
    parents = [
        -1 if parent == _ROOT else place_of.get(parent, place - 1) for place, parent in enumerate(named)
    ]
    left = set(place_of.values())
    place = place_of.get(as_text(leaf) or _ROOT, max(left - set(parents), default=len(messages) - 1))
    while place in left:
        left.remove(place)
        place = parents[place]
    return left


class _Reader:
    def __init__(self, source: Source, session: str) -> None:
        self._source = source
        self.traces: list[NewTrace] = []
        self._session = session
        self._calls = OpenCalls({})
        self._last_call: str | None = None

    def add(self, message: JsonObject, message_id: str, role: str) -> None:
        time = parse_time(message.get("created_at"))
        blocks = [as_object(block) for block in as_list(message.get("content"))]
        # `text` repeats the blocks, where there are any.
        plain = as_text(message.get("text")) or ""
        strange = [block for block in blocks if block.get("type", "text") not in _BLOCK_TYPES]
        for block in strange:
            self._source.unknown(block["type"])
        if role == "user":
            typed = joined(block_text(block) for block in blocks if block not in strange) or plain
            self._say(message_id, time, role, "message", joined([typed, *_attached(message)]))
            # Nothing says that the person wrote these.
            self._say(f"{message_id}:other", time, "system", "message", joined(map(block_text, strange)))
            return
        before = len(self.traces)
        for number, block in enumerate(blocks):
            self._block(block, f"{message_id}:{number}", parse_time(block.get("start_timestamp")) or time)
        if len(self.traces) == before:
            self._block({"text": plain}, f"{message_id}:0", time)

    def _block(self, block: JsonObject, trace_id: str, time: datetime | None) -> None:
        kind = block.get("type")
        if kind == "tool_use":
            self._last_call = as_text(block.get("id")) or trace_id
            name, arguments = as_text(block.get("name")), block.get("input")
            call = tool_call(self._session, trace_id, time, name, self._last_call, arguments)
            self.traces.append(self._calls.add(call))
        elif kind == "tool_result":
            call_id = as_text(block.get("tool_use_id")) or self._last_call
            text, failed = _result_text(block.get("content")), as_flag(block.get("is_error"))
            self.traces.append(
                self._calls.result(self._session, trace_id, time, call_id, text, failed=failed)
            )
        elif kind == "thinking":
            self._say(trace_id, time, "assistant", "thinking", as_text(block.get("thinking")) or "")
        else:
            text = block_text(block)
            self._say(f"{trace_id}:thinking", time, "assistant", "thinking", joined(_THINKING.findall(text)))
            text = _ARTIFACT_TAG.sub(lambda tag: tag[1] or "", _THINKING.sub("", text))
            self._say(trace_id, time, "assistant", "message", text.strip())

    def _say(self, trace_id: str, time: datetime | None, role: str, kind: Kind, text: str) -> None:
        if text.strip():
            self.traces.append(
                NewTrace(
                    session=self._session, id=trace_id, created_at=time, role=role, kind=kind, content=text
                )
            )


def _attached(message: JsonObject) -> Iterator[str]:
    """The text of pasted documents, and a placeholder for each file that the export only names."""
    named = set()
    for attachment in map(as_object, as_list(message.get("attachments"))):
        name = as_text(attachment.get("file_name"))
        named.add(name)
        yield joined([f"{DOCUMENT} {name or ''}".rstrip(), as_text(attachment.get("extracted_content"))])
    for file in map(as_object, [*as_list(message.get("files")), *as_list(message.get("files_v2"))]):
        if (name := as_text(file.get("file_name"))) not in named:
            named.add(name)
            is_image = (mimetypes.guess_type(name or "")[0] or "").startswith("image/")
            yield f"{IMAGE if is_image else DOCUMENT} {name or ''}".rstrip()


def _result_text(content: Any) -> str:
    """A search's results have a title and an address, and not always a text."""
    return joined(
        text
        for block in one_or_many(content)
        for text in (*(as_text(as_object(block).get(key)) for key in ("title", "url")), block_text(block))
    )


FORMAT = Format(name="claude-ai", title="Claude.ai", detect=detect, read=read, version=2, forks_repeat=True)
