"""The stored form of a call's `parts`, whose long strings mostly repeat its content.

Such a string is stored as a tab and `[start,end]`, its place among the content's characters. That is
still JSON, and it can mean nothing else: JSON has no bare tab within a string, and needs none outside.
So no SQL may change a call's content without its parts.
"""

import re
from typing import Any

from smithd.daemon.store.values import from_json, to_json

# The column as it was given.
WHOLE = "iif(instr(parts, char(9)), whole_parts(parts, content), parts)"

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_PLACE = re.compile(r"\t\[(\d+),(\d+)\]")
_SHORTEST = 20
# A string is looked for only so far behind the last one, which keeps the work linear.
_REACH = 1000


def shortened(parts: str, content: str) -> str:
    parts, end = parts.replace("\t", " "), 0

    def place(string: re.Match[str]) -> str:
        nonlocal end
        if len(string[0]) < _SHORTEST:
            return string[0]
        text = from_json(string[0])
        start = content.find(text, end, end + _REACH + len(text))
        if start < 0 or parts.startswith(":", string.end()):  # A field's name must stay a string.
            return string[0]
        end = start + len(text)
        return f"\t[{start},{end}]"

    return _STRING.sub(place, parts)


def whole(*columns: Any) -> str:
    """The SQL function `whole_parts`."""
    parts, content = columns
    return _PLACE.sub(lambda place: to_json(content[int(place[1]) : int(place[2])]), parts)
