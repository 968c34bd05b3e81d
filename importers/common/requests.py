"""A request to OpenAI's Chat or Responses API or to Anthropic's, logged alone or with its response."""

from contextlib import suppress
from typing import Any

from msgspec import Struct

from smithd.formats.lines import parse_json
from smithd.model import JsonObject

from .fields import as_list, as_object, as_text
from .messages import Fields, is_turn
from .responses import is_item, is_response, items_of

_REQUEST = ("request", "requestbody", "req", "body")
_RESPONSE = ("response", "responsebody", "res", "resp")
_STREAM_STARTS = ("data:", "event:")


class Response(Struct):
    messages: list[Any] = []
    id: str | None = None
    # What it tells of the whole exchange, such as the time and the tokens.
    fields: JsonObject = {}


def _body(value: Any) -> Any:
    """Proxies log a body as text, or beside its URL and headers. Those may hold keys, and are left out."""
    if isinstance(value, dict) and "body" in value:
        value = value["body"]
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError):  # Then it is a reply's text.
            return parse_json(value)
    return value


def _has_input(body: JsonObject, is_answered: bool) -> bool:
    """Requests for embeddings, and many data sets, have an `input` too."""
    if isinstance(body.get("input"), str):
        return is_answered or "instructions" in body or "previous_response_id" in body
    return any("role" in x or is_item(x) for x in map(as_object, as_list(body.get("input"))))


def as_conversation(record: JsonObject) -> JsonObject:
    """A request with its `messages` and other fields at the top. Any other record stays as it is."""
    fields = Fields(record)
    body = as_object(_body(fields.take(_REQUEST, dict | str)))
    if not (body or "input" in record):
        return record
    is_answered = is_response(record) or any(is_response(_body(record[x])) for x in fields.keys(_RESPONSE))
    if isinstance(body.get("messages"), list) or _has_input(body, is_answered):
        record = body | {key: value for key, value in fields.rest.items() if value is not None}
        if metadata := as_object(body.get("metadata")) | as_object(record.get("metadata")):
            record["metadata"] = metadata
    if "messages" in record or "role" in record or not _has_input(record, is_answered):
        return record
    record = dict(record)
    given, system = record.pop("input"), record.pop("instructions", None)
    messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return record | {"messages": messages} | ({"system": system} if system else {})


def take_response(fields: Fields) -> Response | None:
    """It stands in a field of its own, or among the request's. One of an unknown shape is left there."""
    rest = fields.rest
    if as_list(rest.get("choices")) or is_response(rest):
        own = ("choices", "output", "object", "usage")
        body = {key: rest.pop(key) for key in own if key in rest} | {"model": rest.get("model")}
        return _response(body | {"id": rest.get("id")} if is_response(body) else body)
    for key in fields.keys(_RESPONSE):
        if response := _response(_body(rest[key])):
            del rest[key]
            return response
    return _response({"error": rest.pop("error")}) if rest.get("error") else None


def has_response(fields: Fields) -> bool:
    return bool(fields.keys(_RESPONSE, dict | list | str))


def _response(body: Any) -> Response | None:
    if isinstance(body, str):
        is_stream = body.lstrip().startswith(_STREAM_STARTS)
        return None if is_stream else Response([{"role": "assistant", "content": body}])
    body = as_object(body)
    chosen = as_object(as_object(next(iter(as_list(body.get("choices"))), None)).get("message"))
    messages = items_of(body) if is_response(body) or chosen or is_turn(body) else []
    if error := body.get("error"):
        messages.append({"role": "system", "content": as_object(error).get("message") or error})
    if not (messages or is_response(body)):
        return None
    told = {key: body[key] for key in ("created", "created_at", "usage") if body.get(key)}
    return Response(messages, as_text(body.get("id")), told)


def messages_of(record: JsonObject) -> list[Any]:
    """A response that stands alone as its items, each with what it tells of them all. Or else the record."""
    if not is_response(record):
        return [record]
    shared = {"timestamp": record.get("created_at"), "user": record.get("user")}
    shared["session_id"] = as_object(record.get("conversation")).get("id") or record.get("session_id")
    return [item | shared for item in items_of(record)]
