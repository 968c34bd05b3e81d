"""What a span needs from other lines of its file: its ancestors' attributes, and its log records."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from smithd.model import JsonObject

from . import content
from .otlp import Event, Key, Span, events_in, spans_in

USER = ("user.id", "enduser.id", "gen_ai.user", "llm.user", "traceloop.association.properties.user_id")
CONVERSATION = ("gen_ai.conversation.id", "session.id", "traceloop.association.properties.session_id")
OPERATION = "gen_ai.operation.name"
_DEEPEST = 200
# A span that is missing for longer, by the file's own clock, was dropped or lies in another file.
_PATIENCE = timedelta(minutes=10)


def label(attributes: JsonObject, names: tuple[str, ...]) -> str | None:
    values = (attributes.get(name) for name in names)
    return next((text[:200] for x in values if type(x) in (str, int) and (text := str(x).strip())), None)


class Outline:
    def __init__(self, records: Iterable[JsonObject]) -> None:
        self.spans: dict[Key, Span] = {}
        self.events: dict[Key, list[Event]] = {}
        self._end: datetime | None = None
        self._with_content: set[Key] = set()
        for record in records:
            self._take(record)
        self._above_content = {x.key for key in self._with_content for x in self._ancestors(key)}
        calls = [self.spans[key] for key in self._with_content if key in self.spans]
        # What this app sets only on the spans around its calls.
        self._from_above = [
            names
            for names in (USER, CONVERSATION)
            if any(not label(call.attributes, names) and self.inherited(call, names) for call in calls)
        ]

    def _take(self, record: JsonObject) -> None:
        for event in filter(content.is_message, events_in(record)):
            if event not in (events := self.events.setdefault(event.key, [])):
                events.append(event)
            if content.has_text(event):
                self._with_content.add(event.key)
        for span in spans_in(record):
            kept = {x: span.attributes[x] for x in (*USER, *CONVERSATION, OPERATION) if x in span.attributes}
            self.spans[span.key] = Span(span.key, span.parent, attributes=kept)
            self._end = max(filter(None, (self._end, span.end)), default=None)
            if content.has_content(span):
                self._with_content.add(span.key)

    def _ancestors(self, key: Key) -> Iterator[Span]:
        span = self.spans.get(key)
        for _ in range(_DEEPEST):
            if not (span := self.spans.get(span.parent) if span and span.parent else None):
                return
            yield span

    def inherited(self, span: Span, names: tuple[str, ...]) -> str | None:
        labels = (label(each.attributes, names) for each in (span, *self._ancestors(span.key)))
        return next(filter(None, labels), None)

    def is_early(self, span: Span) -> bool:
        """Whether a span that tells whose it is may yet be written: its own, or an ancestor."""
        if not (self._end and span.end and span.end > self._end - _PATIENCE):
            return False
        if span.key not in self.spans:
            return True
        top = [span, *self._ancestors(span.key)][-1]
        return bool(top.parent) and not all(self.inherited(span, names) for names in self._from_above)

    def is_below_a_tool(self, span: Span) -> bool:
        return any(each.attributes.get(OPERATION) == "execute_tool" for each in self._ancestors(span.key))

    def is_told_by_another(self, span: Span) -> bool:
        """An agent's span repeats its calls, and two instrumentations may wrap one. The innermost counts."""
        if span.key in self._above_content:
            return True
        is_bare = span.key not in self._with_content
        return is_bare and any(each.key in self._with_content for each in self._ancestors(span.key))

    def with_events(self, span: Span) -> Span:
        events = [*span.events, *(logged := self.events.get(span.key, []))]
        if logged and not content.has_content(span):  # An earlier import may have had only these times.
            span = replace(span, start=logged[0].time or span.start, end=logged[-1].time or span.end)
        details = next((event.attributes for event in events if event.name == content.DETAILS), {})
        return replace(span, attributes=details | span.attributes, events=events)
