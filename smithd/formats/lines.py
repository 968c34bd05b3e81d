"""JSON with a value on each line, and how to tell it from one document."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, Any, Literal

import msgspec

from smithd.density import has_more_values
from smithd.formats.streams import CHUNK_BYTES
from smithd.text import well_formed

try:
    from orjson import loads as _parse_quickly
except ImportError:  # It has no build for the newest Pythons.
    from msgspec.json import decode as _parse_quickly

Layout = Literal["lines", "document"]

# Of one line or item. Parsed, each takes up to 200 bytes, and a message has about ten.
MAX_VALUES = 4_000_000
TOO_DENSE = f"it has more JSON values than smith's limit of {MAX_VALUES:,}"
NO_MEMORY = "parsing it needs more memory than the limit of this process allows"

# What may stand before a line's value, or on a blank line. Crashes leave zeros, and DOS its end mark.
PADDING = codecs.BOM_UTF8 + b" \t\r\n\0\x1a\x1e"

_TEXT_PADDING = "\ufeff \t\r\n\0\x1a\x1e"
_BETWEEN_VALUES = re.compile(f"[{_TEXT_PADDING},]*")
_LENIENT = json.JSONDecoder(strict=False)
_TRAILING_COMMA = re.compile(r",(?=\s*+[\]}])")
_STRING_OR_TRAILING_COMMA = re.compile(rf'("(?:[^"\\]++|\\.)*+"?)|{_TRAILING_COMMA.pattern}', re.DOTALL)
_REMARKS = re.compile(rb"(?:(?:```|//|#)[^\n]*+\s*+)++")
_ARRAY_START = re.compile(rb"\[\s*[\[{\]]")
_LINES_JUDGED = 20


def parse_json(data: bytes | bytearray | str, exact: bool = False) -> Any:
    """Parse JSON. Half an emoji or a bad byte becomes U+FFFD; anything worse raises ValueError.

    Unless it is `exact`, an integer beyond 64 bits may become a float.
    """
    try:
        return msgspec.json.decode(data) if exact else _parse_quickly(data)
    except (ValueError, RecursionError, msgspec.DecodeError):
        text = data if isinstance(data, str) else data.decode(errors="replace")
        try:
            return well_formed(_LENIENT.decode(without_trailing_commas(text).strip(_TEXT_PADDING)))
        except json.JSONDecodeError as error:
            raise ValueError(f"{error.msg.removesuffix(' at')} at character {error.pos + 1}") from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None


def without_trailing_commas(text: str) -> str:
    """With a space for each comma before a closing bracket, as people who edit JSON leave them."""
    if not _TRAILING_COMMA.search(text):
        return text
    return _STRING_OR_TRAILING_COMMA.sub(lambda found: found[1] or " ", text)


def objects_in_a_row(data: bytes) -> list[Any]:
    """The objects on a line that has several, or a comma after its one. Nothing if it holds more."""
    text, objects, at = without_trailing_commas(data.decode(errors="replace")).lstrip(_TEXT_PADDING), [], 0
    try:
        while text.startswith("{", at):
            value, at = _LENIENT.raw_decode(text, at)
            objects.append(well_formed(value))
            at = gap.end() if (gap := _BETWEEN_VALUES.match(text, at)) else at
    except (ValueError, RecursionError):
        return []
    return objects if at == len(text) else []


def objects_by_margin(file: IO[bytes], longest: int) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """Pretty-printed objects, or what is wrong with each, with a line's number.

    Each `{` in the first column starts anew, so that a broken object costs no other.
    """
    block, start, number = bytearray(), 1, 1
    while True:
        line = file.readline(longest)
        if not line or line.startswith(b"{"):
            if len(block) > longest:
                yield start, f"an item is longer than smith's limit of {longest >> 20} MB"
            elif has_more_values(block, MAX_VALUES):
                yield start, TOO_DENSE
            else:
                yield from _objects_in(without_trailing_commas(block.decode(errors="replace")), start)
            block, start = bytearray(), number
        if not line:
            return
        if len(block) <= longest:
            block += line
        number += line.endswith(b"\n")


def _objects_in(text: str, line: int) -> Iterator[tuple[int, dict[str, Any] | str]]:
    at = 0
    while (gap := _BETWEEN_VALUES.match(text, at)) and gap.end() < len(text):
        line += text.count("\n", at, gap.end())
        try:
            value, end = _LENIENT.raw_decode(text, gap.end())
            record = as_record(well_formed(value))
        except json.JSONDecodeError as error:
            line += text.rstrip().count("\n", gap.end(), error.pos)
            cause = error.msg.removesuffix(" at")
            yield line, f"the JSON is broken or cut off ({cause}); its object is left out"
            return
        except (ValueError, RecursionError):
            yield line, "the JSON cannot be read; its object is left out"
            return
        except MemoryError:
            yield line, NO_MEMORY
            return
        yield line, "not a JSON object" if record is None else record
        line, at = line + text.count("\n", gap.end(), end), end


def is_blank(line: bytes) -> bool:
    """Also a Markdown fence, which comes along when a log is copied from a page."""
    return line.strip(PADDING) in (b"", b"```", b"```json", b"```jsonl")


def past_remarks(data: bytes) -> bytes:
    """From the first value on: past padding, a Markdown fence, and comments on lines of their own."""
    data = data.lstrip(PADDING)
    return data[remarks.end() :] if (remarks := _REMARKS.match(data)) else data


def as_record(value: Any) -> dict[str, Any] | None:
    """An object as it is, and a list of objects as the messages of one."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return {"messages": value}
    return value if isinstance(value, dict) else None


def pass_line(file: IO[bytes], most: int | None = None) -> tuple[int, bool]:
    """Read to the end of the line and keep nothing. Return the number of bytes, and whether it ended."""
    size = 0
    while (most is None or size < most) and (piece := file.readline(CHUNK_BYTES)):
        size += len(piece)
        if piece.endswith(b"\n"):
            return size, True
    return size, False


def layout_of(start: bytes) -> Layout:
    """Judge by a file's first bytes. What is not JSON at all counts as lines."""
    start = past_remarks(start)
    first = start[: start.find(b"\n") + 1 or None].rstrip()
    is_array = first == b"[" or bool(_ARRAY_START.match(start))
    if not is_array and (not first.startswith(b"{") or first.endswith(b"}")):
        return "lines"
    lines = [bare for line in start.split(b"\n", _LINES_JUDGED * 2) if (bare := line.strip(PADDING))]
    if len(lines) == 1:
        return "document" if is_array else "lines"
    if not is_array and lines[1].startswith(b'"'):
        return "document"
    # Within a document, a comma or a closing bracket follows each value.
    for line, following in pairwise(lines[:_LINES_JUDGED]):
        if not following.startswith((b",", b"]", b"}")) and _is_whole(line):
            return "lines"
    if first.endswith((b"[", b"{")) or (is_array and first.endswith(b",")):
        return "document"
    return "document" if is_array and not _is_whole(lines[1]) else "lines"


def layout_after_long_line(file: IO[bytes], start: bytes, longest: int) -> Layout:
    """For a first line that opens a list: it is a record if it closes one, and another record follows."""
    end, size = start[-64:], len(start)
    while size < longest and not end.endswith(b"\n") and (piece := file.readline(CHUNK_BYTES)):
        end, size = end[-64:] + piece, size + len(piece)
    followed = end.endswith(b"\n") and file.read(64).lstrip(PADDING).startswith((b"{", b"["))
    return "lines" if followed and end.rstrip().endswith(b"]") else "document"


def _is_whole(line: bytes) -> bool:
    try:
        return line.startswith((b"{", b"[")) and as_record(parse_json(line)) is not None
    except ValueError:
        return False
