"""Spans as sessions. Each call to a model repeats its conversation, and gives only what is new."""

from collections.abc import Iterator
from datetime import datetime

from smithd.errors import ValidationError
from smithd.formats import Guess, Record, Source
from smithd.model import JsonObject
from smithd.text import counted

from ..common.fields import BadRecord, as_text
from ..common.logs import convert_each, second_hand
from ..common.messages import Message, Piece, read_message, traces_of
from ..common.threads import Snapshot, Thread, Threads, digest_of
from . import content
from .otlp import Event, Key, Span, events_in, spans_in
from .outline import CONVERSATION, OPERATION, USER, Outline, label

_CALLS = ("chat", "text_completion", "generate_content", "invoke_agent", "invoke_workflow")
# They hold no conversation.
_PASSED_OVER = ("embeddings", "embedding", "retrieval", "create_agent")
# A shorter id, such as `call_0`, recurs in other conversations.
_UNIQUE_CALL_LENGTH = 16
_NOT_CAPTURED = (
    "the instrumentation did not capture it, or sent it to another file as log records; set "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"
)


class Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._outline = Outline(source.records_ahead())
        self._threads = Threads({})
        self._seen: set[Key] = set()
        self._read = self._bare = self._waiting = 0

    def read(self) -> Iterator[Record]:
        if self._outline.events:  # Their lines give no traces, so forgetting would not find them in a copy.
            self._source.decline_copy()
        yield from convert_each(self._source, self._convert)
        if self._bare and not self._read:
            raise ValidationError(f"its GenAI spans have no message text: {_NOT_CAPTURED}")
        if self._bare:
            self._source.warn(f"{self._bare:,} of its GenAI spans lack message text: {_NOT_CAPTURED}")
        if self._waiting:
            calls = counted(self._waiting, "call")
            self._source.warn(f"left {calls} for a later import, as the spans around them have not ended")

    def _convert(self, record: JsonObject) -> list[Record]:
        spans = [self._outline.with_events(span) for span in spans_in(record)]
        spans += self._without_spans(list(filter(content.is_message, events_in(record))))
        records: list[Record] = []
        # A batch is grouped by instrumentation, and not by time.
        for span in sorted(spans, key=lambda span: span.end.timestamp() if span.end else 0):
            try:
                records += self._span(span) or self._mention(span)
            except BadRecord as error:
                self._source.skip(str(error))
                records += self._mention(span)
        return records

    def _without_spans(self, events: list[Event]) -> Iterator[Span]:
        """The calls of which the file has only log records."""
        outline = self._outline
        for key in dict.fromkeys(event.key for event in events if event.key not in outline.spans):
            if not key[1]:
                self._source.skip("a GenAI event has no span id, so its conversation is unknown")
                continue
            first, last = outline.events[key][0], outline.events[key][-1]
            attributes = {OPERATION: "chat"} | first.attributes
            yield outline.with_events(Span(key, None, first.time, last.time, attributes))

    def _mention(self, span: Span) -> list[Record]:
        """A span that gives nothing may still repeat a session's text, and must be forgotten with it."""
        return [Guess(id=x["id"], name=x["name"]) for x in self._threads.found_by(digest_of(span.key[0]))]

    def _span(self, span: Span) -> list[Record]:
        if span.key in self._seen and span.key[1]:
            return []
        self._seen.add(span.key)
        operation = span.attributes.get(OPERATION) or span.attributes.get("llm.request.type")
        if operation in _PASSED_OVER or (
            operation != "execute_tool" and self._outline.is_told_by_another(span)
        ):
            return []
        if operation == "execute_tool" or content.has_content(span):
            if not self._outline.is_early(span):
                return self._tool(span) if operation == "execute_tool" else self._call(span)
            self._waiting += 1
            self._source.decline_copy()
            return []
        if operation in _CALLS:
            self._bare += 1
        elif operation:
            self._source.unknown(operation)
        return []

    def _call(self, span: Span) -> list[Record]:
        asked, replies = ([read_message(self._source, x) for x in side] for side in content.messages_of(span))
        self._read += 1
        self._bare += any(message.role == "user" and not message.pieces for message in asked)
        if span.error:
            replies.append(Message(role="system", pieces=[Piece("message", span.error)]))
        user = self._outline.inherited(span, USER)
        # What a tool asks of a model is not the person's conversation.
        is_inner = self._outline.is_below_a_tool(span)
        name = None if is_inner else self._outline.inherited(span, CONVERSATION)
        snapshot = Snapshot(
            messages=asked + replies,
            replies=len(replies),
            usage=content.usage_of(span.attributes),
            scope=(name, user),
            is_named=bool(name),
        )
        # An ancestor's name may come only in a later import, and must not change the id.
        own_name = name and label(span.attributes, CONVERSATION)
        thread, news = self._threads.follow(snapshot, lambda: self._begin(span, own_name))
        history = set() if thread["last"][0] else {id(message) for message in snapshot.history}
        model = label(span.attributes, ("gen_ai.response.model", "gen_ai.request.model"))
        records, answers = self._session(span, thread, user), {id(message) for message in replies}
        for message in news:
            message.model = model
            if id(message) in history:  # An earlier file may have it, with its time and tokens.
                records += map(second_hand, self._traces(span, thread, message, None))
            else:
                records += self._traces(
                    span, thread, message, span.end if id(message) in answers else span.start
                )
        for call, (tool, _) in thread["calls"].items():
            self._threads.note(_lead(span, call, tool), thread)
            self._threads.note(_lead(span, None, tool), thread)
        return records

    def _tool(self, span: Span) -> list[Record]:
        """Its result is also in the next call's messages, if there is a next call."""
        attributes = span.attributes
        name, call = (
            as_text(attributes.get("gen_ai.tool.name")),
            as_text(attributes.get("gen_ai.tool.call.id")),
        )
        result = attributes.get("gen_ai.tool.call.result", span.error)
        if result is None:
            return []
        blocks: list[JsonObject] = []
        for thread in reversed(self._threads.found_by(_lead(span, call, name))):
            waiting = [
                id for id, (tool, _) in thread["calls"].items() if (id == call if call else tool == name)
            ]
            if len(waiting) != 1:  # A call has brought it already, or only the next can tell whose it is.
                return []
            call = waiting[0]
            thread["answered"].append(call)
            break
        else:
            thread = (self._threads.found_by(digest_of(span.key[0])) or [self._begin(span, None)])[-1]
            call, arguments = call or span.key[1], attributes.get("gen_ai.tool.call.arguments")
            blocks.append({"type": "tool_use", "id": call, "name": name, "input": arguments})
        self._read += 1
        failed = True if span.error else None
        blocks.append({"type": "tool_result", "tool_use_id": call, "content": result, "is_error": failed})
        message = read_message(self._source, {"role": "assistant", "content": blocks})
        user = self._outline.inherited(span, USER)
        return self._session(span, thread, user) + self._traces(span, thread, message, span.end)

    def _begin(self, span: Span, name: str | None) -> Thread:
        is_free = name and name not in self._threads
        id = name if name and is_free else f"{name or 'chat'}-{digest_of(span.key, span.start)}"
        return self._threads.begin(id, name or "chat")

    def _session(self, span: Span, thread: Thread, user: str | None) -> list[Record]:
        self._threads.note(digest_of(span.key[0]), thread)
        guess = Guess(id=thread["id"], name=thread["name"], user=user)
        if not thread["last"][0]:
            guess.agent = label(span.attributes, ("gen_ai.agent.name",))
            service = label(span.attributes, ("service.name",))
            guess.metadata = {"service": service} if service else None
        return [guess]

    def _traces(self, span: Span, thread: Thread, message: Message, time: datetime | None) -> list[Record]:
        link = thread["last"][0] = digest_of(thread["last"][0], span.key)
        return [*traces_of(message, thread["id"], link, time, thread["calls"])]


def _lead(span: Span, call: str | None, tool: str | None) -> str:
    """What leads from a tool's span to the conversation that asked for it."""
    is_unique = call and len(call) >= _UNIQUE_CALL_LENGTH
    return digest_of(None if is_unique else span.key[0], call, None if call else tool)
