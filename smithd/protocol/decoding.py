"""Turning a line into a checked request."""

import json
import math
from typing import Any

import msgspec

from smithd.density import has_more_values
from smithd.errors import LimitError, SmithError, ValidationError
from smithd.protocol.framing import INVALID_REQUEST, MAX_VALUES, PARSE_ERROR, UNKNOWN_METHOD
from smithd.protocol.methods import METHODS
from smithd.protocol.request import MAX_BATCH, Request
from smithd.text import well_formed

# Far below the depth at which an encoder or SQLite gives up, so that what is stored can be returned.
MAX_DEPTH = 128


class Envelope(msgspec.Struct):
    """A request, or why it is none. Only a notification gets no reply."""

    id: int | float | str | None = None
    notification: bool = False
    request: Request[Any] | None = None
    error: SmithError | None = None
    code: int | None = None


class _Identified(msgspec.Struct):
    id: int | float | str | None = None


def decode(line: bytes | bytearray) -> Envelope:
    if has_more_values(line, MAX_VALUES):
        return _refused(line, f"a request may have at most {MAX_VALUES:,} JSON values")
    try:
        message = _parse(line)
    except MemoryError:
        return _refused(line, "the request needs more memory than the daemon's limit allows")
    except RecursionError:
        return Envelope(error=LimitError(f"a request may be nested at most {MAX_DEPTH} deep"))
    except ValueError as error:
        return Envelope(error=ValidationError(f"the request is not JSON: {error}"), code=PARSE_ERROR)
    if not isinstance(message, dict) or isinstance(message.get("id"), bool | list | dict):
        problem = "a request is one JSON object, whose `id` is a number or a string"
        return Envelope(error=ValidationError(problem), code=INVALID_REQUEST)
    id, name, params = message.get("id"), message.get("method"), message.get("params")
    if message.get("jsonrpc") != "2.0" or not isinstance(name, str):
        problem = 'a request needs `"jsonrpc": "2.0"` and a `method`'
        return Envelope(id, error=ValidationError(problem), code=INVALID_REQUEST)
    envelope = Envelope(id, notification="id" not in message)
    if name not in METHODS:
        envelope.error = ValidationError(f"there is no method {name[:100]!r}; `rpc.discover` lists them")
        envelope.code = UNKNOWN_METHOD
    elif len(line) > 2 * MAX_DEPTH and _too_deep(params):
        envelope.error = LimitError(f"a request may be nested at most {MAX_DEPTH} deep")
    elif len(line) > MAX_BATCH and (name_of_list := _too_long(params)):
        envelope.error = LimitError(f"`{name_of_list}` may have at most {MAX_BATCH:,} items")
    else:
        try:
            envelope.request = msgspec.convert({} if params in (None, []) else params, METHODS[name])
        except msgspec.ValidationError as error:
            envelope.error = ValidationError(f"{name}: {str(error).replace('`$.', '`')}")
    return envelope


def _refused(line: bytes | bytearray, problem: str) -> Envelope:
    """Looking for the id alone builds none of the other values."""
    try:
        id = msgspec.json.decode(line, type=_Identified).id
    except (msgspec.DecodeError, ValueError, RecursionError):
        id = None
    return Envelope(id, error=LimitError(problem))


def _parse(line: bytes | bytearray) -> Any:
    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # Half an emoji is no reason to lose a turn, and this parser's errors say more.
        return well_formed(json.loads(line.decode(), parse_constant=_finite, parse_float=_finite))


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number


def _too_long(params: object) -> str | None:
    fields = params.items() if isinstance(params, dict) else ()
    return next(
        (
            name[:100]
            for name, value in fields
            if isinstance(value, list) and value[MAX_BATCH : MAX_BATCH + 1]
        ),
        None,
    )


def _too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            item
            for outer in level
            if isinstance(outer, dict | list)
            for item in (outer.values() if isinstance(outer, dict) else outer)
        ]
        if not level:
            return False
    return True
