"""OTLP's JSON as plain spans and events."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import Struct

from smithd.model import JsonObject

from ..common.fields import as_list, as_object, as_text
from ..common.times import parse_time

# The ids of a trace and of a span in it.
Key = tuple[str, str]


class Event(Struct):
    """A log record, or an event of a span."""

    key: Key
    name: str
    time: datetime | None
    attributes: JsonObject
    body: Any


class Span(Struct):
    key: Key
    parent: Key | None = None
    start: datetime | None = None
    end: datetime | None = None
    # With those of its resource.
    attributes: JsonObject = {}
    events: list[Event] = []
    error: str | None = None


def spans_in(record: JsonObject) -> Iterator[Span]:
    for resource, span in _items(record, "resourceSpans", "scopeSpans", "spans"):
        key, status = _key(span), as_object(span.get("status"))
        attributes, parent = resource | _attributes(span.get("attributes")), as_text(span.get("parentSpanId"))
        has_failed = status.get("code") in (2, "2", "STATUS_CODE_ERROR")
        error = as_text(status.get("message")) or as_text(attributes.get("error.type")) or "It failed."
        yield Span(
            key,
            (key[0], parent) if parent else None,
            parse_time(span.get("startTimeUnixNano")),
            parse_time(span.get("endTimeUnixNano")),
            attributes,
            [_event(key, {}, as_object(event)) for event in as_list(span.get("events"))],
            error if has_failed else None,
        )


def events_in(record: JsonObject) -> Iterator[Event]:
    for resource, event in _items(record, "resourceLogs", "scopeLogs", "logRecords"):
        yield _event(_key(event), resource, event)


def _items(record: JsonObject, *levels: str) -> Iterator[tuple[JsonObject, JsonObject]]:
    for group in map(as_object, as_list(record.get(levels[0]))):
        resource = _attributes(as_object(group.get("resource")).get("attributes"))
        for scope in map(as_object, as_list(group.get(levels[1]))):
            yield from ((resource, as_object(item)) for item in as_list(scope.get(levels[2])))


def _key(item: JsonObject) -> Key:
    return as_text(item.get("traceId")) or "", as_text(item.get("spanId")) or ""


def _event(key: Key, resource: JsonObject, event: JsonObject) -> Event:
    attributes = resource | _attributes(event.get("attributes"))
    name = as_text(event.get("eventName") or event.get("name") or attributes.get("event.name")) or ""
    time = parse_time(event.get("timeUnixNano")) or parse_time(event.get("observedTimeUnixNano"))
    return Event(key, name, time, attributes, _value(event.get("body")))


def _attributes(pairs: Any) -> JsonObject:
    return {str(pair.get("key")): _value(pair.get("value")) for pair in map(as_object, as_list(pairs))}


def _value(typed: Any) -> Any:
    kind, value = next(iter(as_object(typed).items()), ("", None))
    if kind == "arrayValue":
        return [_value(item) for item in as_list(as_object(value).get("values"))]
    if kind == "kvlistValue":
        return _attributes(as_object(value).get("values"))
    if kind == "intValue" and isinstance(value, str) and value.removeprefix("-").isdecimal():
        return int(value) if len(value) <= 20 else value
    return value
