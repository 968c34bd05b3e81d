"""Rows read straight from the pages of an SQLite file whose trees are broken.

apsw's SQLite is built without `.recover`. The layout is in SQLite's "Database File Format".
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from smithd.daemon.store.connection import PAGE_BYTES

_TABLE_LEAF = 13
# The kinds of page that hold rows: where their cell pointers start, and what comes before a cell's size.
_LAYOUTS = {_TABLE_LEAF: (8, 0), 10: (8, 0), 2: (12, 4)}
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_GARBLED = (ValueError, IndexError, struct.error)


def rows_in(path: Path) -> Iterator[tuple[int | None, list[Any]]]:
    """The key and the fields of each row that is whole, of whatever table. An index has no keys."""
    if path.stat().st_size < PAGE_BYTES:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        free = _free_pages(data)
        for number in range(2, len(data) // PAGE_BYTES + 1):
            if number not in free and (page := _page(data, number))[0] in _LAYOUTS:
                first, skipped = _LAYOUTS[page[0]]
                for place in range(first, min(first + 2 * int.from_bytes(page[3:5]), PAGE_BYTES), 2):
                    with suppress(*_GARBLED):  # The next cell may be whole.
                        yield _cell(data, page, int.from_bytes(page[place : place + 2]) + skipped)


def _page(data: mmap.mmap, number: int) -> bytes:
    return data[(number - 1) * PAGE_BYTES : number * PAGE_BYTES] if number > 0 else b""


def _free_pages(data: mmap.mmap) -> set[int]:
    """They may still hold rows that were deleted."""
    free, trunk = set(), int.from_bytes(data[32:36])
    while trunk not in free and len(page := _page(data, trunk)) == PAGE_BYTES:
        following, count, *leaves = struct.unpack(f">{PAGE_BYTES // 4}I", page)
        free |= {trunk, *leaves[:count]}
        trunk = following
    return free


def _varint(data: bytes, place: int) -> tuple[int, int]:
    """Its value, and the place after it."""
    value = 0
    for end in range(place, place + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    return value << 8 | data[place + 8], place + 9


def _cell(data: mmap.mmap, page: bytes, place: int) -> tuple[int | None, list[Any]]:
    size, place = _varint(page, place)
    key, place = _varint(page, place) if page[0] == _TABLE_LEAF else (None, place)
    if size > len(data) or (key or 0) >= 2**63:
        raise ValueError("no row")
    most = PAGE_BYTES - 35 if page[0] == _TABLE_LEAF else (PAGE_BYTES - 12) * 64 // 255 - 23
    least = (PAGE_BYTES - 12) * 32 // 255 - 23
    here = size if size <= most else least + (size - least) % (PAGE_BYTES - 4)
    here = here if here <= most else least
    payload, following = bytearray(page[place : place + here]), page[place + here : place + here + 4]
    while len(payload) < size:
        if not any(overflow := _page(data, int.from_bytes(following))):
            raise ValueError("the rest of the row is lost")
        following = overflow[:4]
        payload += overflow[4:]
    return key, _fields(bytes(payload[:size]))


def _fields(record: bytes) -> list[Any]:
    start, place = _varint(record, 0)
    fields: list[Any] = []
    end = start
    while place < start:
        type, place = _varint(record, place)
        size = (type - 12) // 2 if type >= 12 else 8 if type == 7 else _INTEGER_BYTES.get(type, 0)
        value, end = record[end : end + size], end + size
        if type >= 12:
            fields.append(value.decode(errors="replace") if type % 2 else value)
        elif type == 7:
            fields.append(struct.unpack(">d", value)[0])
        else:
            fields.append(_CONSTANTS[type] if type in _CONSTANTS else int.from_bytes(value, signed=True))
    if end != len(record):
        raise ValueError("its fields do not fill it")
    return fields
