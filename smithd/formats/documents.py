"""JSON that is not in lines: an array, or pretty-printed objects. It is streamed."""

import codecs
import re
from collections.abc import Generator
from contextlib import suppress
from typing import IO, Any

import ijson  # type: ignore[import-untyped]
import msgspec

from smithd.formats.guard import Guard
from smithd.formats.lines import PADDING, parse_json
from smithd.formats.streams import CHUNK_BYTES, Damaged

_LARGEST_READ = 16 << 20
# A whole pair is matched to keep it, and an escaped backslash since what follows it is no escape.
_SURROGATES = re.compile(
    rb"\\(?:\\|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)
# Python writes these. A quote that follows a letter ends a key, so no text is touched.
_NOT_A_NUMBER = re.compile(rb'(?<=\w)":\s*(?:NaN|-?Infinity)')
_encode = msgspec.json.Encoder(decimal_format="number").encode


def items(file: IO[bytes], is_array: bool, longest: int) -> Generator[Any, None, None]:
    """An array's items, or else the file's values. Raises `Damaged` after the last whole one."""
    found = ijson.sendable_list()
    # With `use_float`, an integer beyond 64 bits would end the reading.
    parser = ijson.items_coro(found, "item" if is_array else "", multiple_values=True)
    decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
    held, unfinished, ended, guard = b"", 0, False, Guard()
    try:
        while not ended:
            # The parser starts an unfinished string anew with each piece, so pieces grow with the item.
            data = file.read(min(max(CHUNK_BYTES, unfinished), _LARGEST_READ))
            unfinished, ended = unfinished + len(data), not data
            held += decoder.decode(data, ended).encode()
            # No escape holds a comma, so that is a safe place to divide.
            cut = len(held) if ended else held.rfind(b",") + 1
            piece, held = _cleaned(held[:cut]), held[cut:]
            piece, refusal = guard.safe_part(piece)
            damage = _feed(parser, piece, ended and not refusal) or refusal
            if found:
                unfinished = 0
            found.reverse()
            while found:
                yield parse_json(_encode(found.pop()), exact=True)  # This turns Decimals into floats.
            if damage:
                raise damage
            if unfinished > longest:
                raise Damaged(f"an item is longer than smith's limit of {longest >> 20} MB")
    except (RecursionError, ValueError) as error:
        raise Damaged(f"the JSON cannot be read ({error})") from None
    finally:
        with suppress(ijson.JSONError):  # It objects to being closed half-way.
            parser.close()


def _feed(parser: Any, piece: bytes, last: bool) -> Damaged | None:
    try:
        if piece:
            parser.send(piece)
        if last:
            parser.close()
    except (ijson.JSONError, ArithmeticError) as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        cause = cause.partition("\n")[0].rstrip(".")  # The other lines quote the text, unmasked.
        return Damaged("the JSON is cut off" if "premature EOF" in cause else f"the JSON is broken ({cause})")
    return None


def _cleaned(data: bytes) -> bytes:
    data = data.rstrip(b"\0\x1a")
    if b"\\ud" in data or b"\\uD" in data:
        data = _SURROGATES.sub(lambda found: rb"\ufffd" if found[1] else found[0], data)
    if b"NaN" in data or b"Infinity" in data:
        data = _NOT_A_NUMBER.sub(b'":null', data)
    return data


def beginning(start: bytes) -> Any:
    """As much of a value as its first bytes hold, for telling the format of one that is long or cut."""
    builder = ijson.ObjectBuilder()
    event = None
    with suppress(ijson.JSONError, ValueError):  # The bytes end half-way, as expected.
        data = _cleaned(start.lstrip(PADDING).decode(errors="replace").encode())
        for event, value in ijson.basic_parse(data, use_float=True, buf_size=len(data)):
            builder.event(event, value)
    if event == "map_key":
        builder.event("string", "")
    return getattr(builder, "value", None)
