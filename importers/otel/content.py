"""The messages and tokens of a call to a model, in each form that the GenAI conventions have had."""

import re
from contextlib import suppress
from typing import Any

from smithd.formats import Usage
from smithd.formats.blocks import AUDIO, DOCUMENT, IMAGE
from smithd.formats.lines import parse_json
from smithd.model import JsonObject

from ..common.fields import BadRecord, as_count, as_list, as_object, as_text, one_or_many
from .otlp import Event, Span

DETAILS = "gen_ai.client.inference.operation.details"
_CHOICE = "gen_ai.choice"
_ROLE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message").fullmatch
_INDEXED = re.compile(r"gen_ai\.(prompt|completion)\.(\d{1,6})\.(?:tool_calls\.(\d{1,6})\.)?(.+)").fullmatch
_INPUT, _OUTPUT, _SYSTEM = "gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions"
_MEDIA = {"image": IMAGE, "audio": AUDIO}


def is_message(event: Event) -> bool:
    return event.name in (DETAILS, _CHOICE) or bool(_ROLE_EVENT(event.name))


def has_content(span: Span) -> bool:
    names = (_INPUT, _OUTPUT, "gen_ai.prompt.0.content", "gen_ai.completion.0.content")
    return any(map(span.attributes.get, names)) or any(map(has_text, span.events))


def has_text(event: Event) -> bool:
    if event.name == DETAILS:
        return bool(event.attributes.get(_INPUT) or event.attributes.get(_OUTPUT))
    return is_message(event) and bool(_of_event(event).get("content"))


def messages_of(span: Span) -> tuple[list[JsonObject], list[JsonObject]]:
    """Those of the request and those of the response, as chat messages."""
    attributes = span.attributes
    if attributes.get(_INPUT) or attributes.get(_OUTPUT):
        system = [{"role": "system", "parts": _listed(attributes, _SYSTEM)}]
        asked = [*system, *_listed(attributes, _INPUT)]
        return list(map(_of_parts, asked)), list(map(_of_parts, _listed(attributes, _OUTPUT)))
    if events := [event for event in span.events if is_message(event) and event.name != DETAILS]:
        asked = [_of_event(event) for event in events if event.name != _CHOICE]
        return asked, [_of_event(event) for event in events if event.name == _CHOICE]
    return _indexed(attributes, "prompt", "user"), _indexed(attributes, "completion", "assistant")


def usage_of(attributes: JsonObject) -> Usage | None:
    def count(*names: str) -> int:
        return max(as_count(attributes.get(f"gen_ai.usage.{name}")) for name in names)

    read = count("cache_read.input_tokens", "cache_read_input_tokens")
    written = count("cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens")
    given = count("input_tokens", "prompt_tokens")
    # The conventions count cached tokens as input. Some instrumentations pass on Anthropic's, which do not.
    fresh = given - read - written if given >= read + written else given
    usage = Usage(fresh, count("output_tokens", "completion_tokens"), read, written)
    return None if usage == Usage() else usage


def _listed(attributes: JsonObject, name: str) -> list[Any]:
    """Spans have it as JSON in a string, and events as a structure."""
    value = attributes.get(name) or []
    if isinstance(value, str) and (name != _SYSTEM or value.lstrip().startswith("[{")):
        try:
            value = parse_json(value)
        except ValueError:
            raise BadRecord(
                f"`{name}` is not JSON; OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT may have cut it"
            ) from None
    return one_or_many(value)


def _of_parts(message: Any) -> JsonObject:
    if not isinstance(message, dict):
        raise BadRecord("a message is not an object")
    if "parts" not in message:
        return {"content": None} | message
    return {"role": message.get("role"), "content": [_block(part) for part in as_list(message["parts"])]}


def _block(part: Any) -> Any:
    kind = as_text(as_object(part).get("type")) or ""
    if kind == "text":
        return part.get("content") or part.get("text") or ""
    if kind in ("reasoning", "thinking"):
        return {"type": "thinking", "thinking": part.get("content")}
    if kind in ("tool_call", "server_tool_call"):
        arguments = part.get("arguments", part.get(kind))
        return {"type": "tool_use", "id": part.get("id"), "name": part.get("name"), "input": arguments}
    if kind in ("tool_call_response", "server_tool_call_response"):
        result = next((part[name] for name in ("response", "result", kind) if name in part), None)
        return {"type": "tool_result", "tool_use_id": part.get("id"), "content": result}
    if kind in ("blob", "file", "uri", "binary"):
        medium = part.get("modality") or part.get("mime_type") or part.get("media_type")
        return _MEDIA.get(str(medium).partition("/")[0], DOCUMENT)
    return part


def _of_event(event: Event) -> JsonObject:
    """A span's own event has the body's fields as attributes."""
    body = as_object(event.body) or event.attributes
    body = as_object(body.get("message")) or body
    named = _ROLE_EVENT(event.name)
    message = {"role": named[1] if named else "assistant", "content": body.get("content")}
    if message["role"] == "tool":
        return message | {"tool_call_id": body.get("id")}
    return message | {"tool_calls": body.get("tool_calls")}


def _blocks_in(text: Any) -> Any:
    """An indexed attribute has a list of parts as JSON."""
    if isinstance(text, str) and text.startswith('[{"type"'):
        with suppress(ValueError):  # Then someone typed it.
            return parse_json(text)
    return text


def _indexed(attributes: JsonObject, side: str, role: str) -> list[JsonObject]:
    messages: dict[int, JsonObject] = {}
    calls: dict[int, dict[int, JsonObject]] = {}
    for name, value in attributes.items():
        if (found := _INDEXED(name)) and found[1] == side:
            message = messages.setdefault(number := int(found[2]), {"role": role, "content": None})
            holder = calls.setdefault(number, {}).setdefault(int(found[3]), {}) if found[3] else message
            holder[found[4].removeprefix("function.")] = _blocks_in(value) if found[4] == "content" else value
    for number, its_calls in calls.items():
        messages[number]["tool_calls"] = [its_calls[place] for place in sorted(its_calls)]
    return [messages[number] for number in sorted(messages)]
