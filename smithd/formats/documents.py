"""JSON that is not in lines: an array, or pretty-printed objects. It is parsed an item at a time."""

import re
from collections.abc import Generator
from contextlib import suppress
from itertools import accumulate, islice
from typing import IO, Any, NamedTuple

from smithd.density import Outline, count_values
from smithd.formats.lines import (
    MAX_VALUES,
    NO_MEMORY,
    PADDING,
    TOO_DENSE,
    parse_json,
    past_remarks,
    without_trailing_commas,
)
from smithd.formats.streams import CHUNK_BYTES, Damaged

# Far below the depth at which a parser, an encoder or SQLite gives up.
MAX_DEPTH = 256
# Of items in a row that are too short for a message. Reporting millions of them one by one takes minutes.
MAX_SCRAPS, _SCRAP_BYTES = 100_000, 24

# So much of a record tells its format.
_FIRST_EVENTS = 100_000

_BRACKET = re.compile(rb"[\[\]{}]")
# Brackets as steps of +1 and -1, in signed bytes.
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NO_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
# A whole pair is matched to keep it, and an escaped backslash since what follows it is no escape.
_SURROGATES = re.compile(
    rb"\\(?:\\|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)
# Python writes these. A quote that follows a letter ends a key, so no text is touched.
_NOT_A_NUMBER = re.compile(rb'(?<=\w)":\s*(?:NaN|-?Infinity)')


class Refused(NamedTuple):
    """Stands for an item that is beyond a limit."""

    cause: str
    line: int


class _Stretch:
    """An item, or what lies between two. Once it is beyond a limit, nothing of it is kept."""

    def __init__(self, longest: int) -> None:
        self._longest = longest
        self._data = bytearray()
        self._values = self._scraps = 0
        self._refusal: str | None = None
        self._first_line = self._line = 1

    def add(self, data: bytes, outline: bytes) -> None:
        self._line += data.count(b"\n")
        if self._refusal:
            return
        self._data += data
        self._values += count_values(outline)
        if self._values > MAX_VALUES:
            self._refusal, self._data = TOO_DENSE, bytearray()
        elif len(self._data) > self._longest:
            self._refusal = f"it is longer than smith's limit of {self._longest >> 20} MB"
            self._data = bytearray()

    def end(self, is_item: bool) -> list[Any]:
        """Its values. The next stretch begins."""
        data, refusal, line = self._data, self._refusal, self._first_line
        self._data, self._values, self._refusal, self._first_line = bytearray(), 0, None, self._line
        try:
            if refusal:
                return [Refused(refusal, line)]
            if not is_item and not (data := bytearray(past_remarks(bytes(data)).strip(PADDING + b","))):
                return []
            if not is_item:
                self._scraps += 1 + data.count(b",")
            else:
                self._scraps = self._scraps + 1 if len(data) < _SCRAP_BYTES else 0
            if self._scraps > MAX_SCRAPS:
                raise Damaged(
                    f"more items in a row are too short for a message than smith's limit of {MAX_SCRAPS:,}"
                )
            if is_item:
                return [parse_json(data, exact=True)]
            return list(parse_json(b"[%s]" % data, exact=True))
        except MemoryError:
            return [Refused(NO_MEMORY, line)]
        except ValueError as error:
            # Python converts integers up to a length that can be set, to 640 digits at the least.
            cause = "a number has over 640 digits" if "digits" in str(error) else None
            raise Damaged(cause or f"the JSON is broken ({error} of the item on line {line})") from None


def items(file: IO[bytes], is_array: bool, longest: int) -> Generator[Any, None, None]:
    """An array's items, or else the file's values. Raises `Damaged` after the last whole one."""
    outliner, stretch = Outline(), _Stretch(longest)
    depth, in_array = 0, False
    while chunk := file.read(CHUNK_BYTES):
        outline, start = outliner.of(chunk), 0
        if (after := _depth_after(outline, depth)) is not None:
            stretch.add(chunk, outline)
            depth = after
            continue
        for found in _BRACKET.finditer(outline):
            opens = found[0] in b"[{"
            if depth > (not opens):
                depth += 1 if opens else -1
                if depth > MAX_DEPTH:
                    raise Damaged(f"the JSON is nested over {MAX_DEPTH} deep")
                continue
            end = found.end() if depth else found.start()
            stretch.add(chunk[start:end], outline[start:end])
            yield from stretch.end(is_item=bool(depth))
            start = end
            if depth:
                depth = 0
            elif is_array and found[0] == (b"]" if in_array else b"["):
                in_array, start = not in_array, found.end()
            elif opens:
                depth = 1
            else:
                raise Damaged("the JSON is broken (a bracket closes nothing)")
        stretch.add(chunk[start:], outline[start:])
    if depth or in_array:
        raise Damaged("the JSON is cut off")
    yield from stretch.end(is_item=False)


def _depth_after(outline: bytes, depth: int) -> int | None:
    """The depth after a chunk that lies wholly within one item. It spares a loop over a large item."""
    steps = outline.translate(_STEPS, _NO_BRACKETS).replace(b"\x01\xff", b"")
    depths = list(accumulate(memoryview(steps).cast("b"), initial=depth))
    return depths[-1] if min(depths) > 0 and max(depths) < MAX_DEPTH else None


def beginning(start: bytes) -> Any:
    """As much of a value as its first bytes hold, for telling the format of one that is long or cut."""
    import ijson  # type: ignore[import-untyped]

    builder = ijson.ObjectBuilder()
    event = None
    with suppress(ijson.JSONError, ValueError):  # The bytes end half-way, as expected.
        data = _cleaned(without_trailing_commas(past_remarks(start).decode(errors="replace")).encode())
        for event, value in islice(
            ijson.basic_parse(data, use_float=True, buf_size=len(data)), _FIRST_EVENTS
        ):
            builder.event(event, value)
    if event == "map_key":
        builder.event("string", "")
    return getattr(builder, "value", None)


def _cleaned(data: bytes) -> bytes:
    data = _SURROGATES.sub(lambda found: rb"\ufffd" if found[1] else found[0], data)
    return _NOT_A_NUMBER.sub(b'":null', data)
