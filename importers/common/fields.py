"""Reading records in which any field may be missing or of the wrong type."""

import re
from hashlib import blake2b
from typing import Any

from smithd.model import JsonObject

_WHOLE_NUMBER = re.compile(r"\s*(\d{1,13})(?:\.0{1,2})?\s*", re.ASCII).fullmatch


class BadRecord(ValueError):
    """A record that cannot be imported. The message names the cause."""


def as_text(value: Any) -> str | None:
    """The value if it is a string that is not empty."""
    return value if isinstance(value, str) and value else None


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def one_or_many(value: Any) -> list[Any]:
    """A list as it is, and anything else as a list of one."""
    return value if isinstance(value, list) else [value]


def as_flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None


def as_integer(value: Any) -> int | None:
    return value if type(value) is int else None


def as_count(value: Any) -> int:
    """A number of tokens, also as `1200.0` or `"1200"`, or else 0. The bound leaves room to add counts up."""
    if type(value) in (float, str) and (whole := _WHOLE_NUMBER(str(value))):
        value = int(whole[1])
    return value if type(value) is int and 0 < value < 2**40 else 0


def required_text(record: JsonObject, key: str) -> str:
    value = record.get(key)
    if not isinstance(value, str):
        raise BadRecord(f"`{key}` is missing" if value is None else f"`{key}` is not text")
    return value


def digest(text: str) -> str:
    """A short stand-in for a text, for ids and for the state, which must hold no log text."""
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def keep_newest(entries: dict[str, Any], limit: int) -> None:
    """Drop a table's oldest entries, so that the state stays small however long the log grows."""
    while len(entries) > limit:
        del entries[next(iter(entries))]
