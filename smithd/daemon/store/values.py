"""Turning Python values into columns, and back."""

import base64
import time
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypeVar

import msgspec

from smithd.errors import LimitError, ValidationError
from smithd.protocol.request import MAX_LIMIT

T = TypeVar("T")
# An integer that SQLite can hold.
Column = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
# Follows a column. Its one value is a JSON list, so that the statement is the same for any number of items.
AMONG = "IN (SELECT value FROM json_each(?))"

# Work on shared tasks and locks goes by the hub's clock.
CLOCK: ContextVar[Callable[[], int] | None] = ContextVar("clock", default=None)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND


def to_micros(instant: datetime) -> int:
    micros = (instant - _EPOCH) // _MICROSECOND
    if not _EARLIEST <= micros <= _LATEST:
        raise ValidationError(f"the time {instant.isoformat()} lies outside the years 1 to 9999 in UTC")
    return micros


def from_micros(micros: int) -> datetime:
    return _EPOCH + _MICROSECOND * micros


def now_micros() -> int:
    return clock() if (clock := CLOCK.get()) else time.time_ns() // 1000


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def from_json(text: str | None, empty: Any = None) -> Any:
    return empty if text is None else msgspec.json.decode(text)


def to_cursor(place: object) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(place)).decode()


def from_cursor(cursor: str, shape: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(cursor), type=shape)
    except (ValueError, msgspec.DecodeError) as error:
        raise ValidationError("`cursor` is not one that this method gave") from error


def checked_limit(limit: int | None) -> int:
    if limit is not None and limit > MAX_LIMIT:
        raise LimitError(f"`limit` may be at most {MAX_LIMIT}; page on with `cursor`")
    return MAX_LIMIT if limit is None else limit


class Where:
    """Conditions that all must hold, with their bound values."""

    def __init__(self) -> None:
        self.conditions: list[str] = []
        self.values: list[Any] = []

    def add(self, condition: str, *values: object) -> None:
        self.conditions.append(condition)
        self.values += values

    def given(self, condition: str, value: object) -> None:
        """Add the condition unless its value is None."""
        if value is not None:
            self.add(condition, to_micros(value) if isinstance(value, datetime) else value)

    def __str__(self) -> str:
        return " AND ".join(self.conditions) or "1"
