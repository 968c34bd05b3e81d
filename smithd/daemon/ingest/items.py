"""Runs, memories and tasks being added to a batch."""

from datetime import datetime
from typing import Any

import msgspec

from smithd.daemon.memory.limits import check_size
from smithd.daemon.store.values import from_micros, to_micros
from smithd.errors import LimitError
from smithd.formats import Item
from smithd.model import Count, Id
from smithd.protocol.imports import Buried, Namespace
from smithd.protocol.memory import Episode, Fact, Memory, Text, Working
from smithd.protocol.runs import Run
from smithd.protocol.tasks import Duration, Name, Task

_TYPES: dict[str, type[Item]] = {
    each.__name__: each for each in (Run, Working, Episode, Fact, Namespace, Task, Buried)
}
# What a request's declaration checks, and a result's does not.
_BOUNDS: dict[type, dict[str, Any]] = {
    Fact: {"text": Text},
    Task: {
        "namespace": Id,
        "key": Name,
        "attempts": Count,
        "failures": Count,
        "lease_ms": Duration,
        "ttl_ms": Duration | None,
    },
}


def decoded(type_name: str, data: bytes) -> Item:
    return msgspec.json.decode(data, type=_TYPES[type_name])


def checked(item: Item) -> Item:
    """A copy in which each field has its type, and each time is in UTC."""
    if isinstance(item, Memory):
        try:
            check_size(item)
        except LimitError as error:
            raise ValueError(error) from None
    item = decoded(type(item).__name__, msgspec.json.encode(item))
    for name, bound in _BOUNDS.get(type(item), {}).items():
        try:
            msgspec.convert(getattr(item, name), bound)
        except msgspec.ValidationError as error:
            raise ValueError(f"`{name}`: {error}") from None
    for holder in (item, *(item.earlier if isinstance(item, Task) else ())):
        for name in holder.__struct_fields__:
            if isinstance(instant := getattr(holder, name), datetime):
                if instant.tzinfo is None:
                    raise ValueError(f"`{name}` has no time zone")
                setattr(holder, name, from_micros(to_micros(instant)))
    return item
