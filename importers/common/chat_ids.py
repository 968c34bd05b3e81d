"""The ids and times of a generic log's traces, which come from what is said."""

from datetime import datetime, time
from hashlib import blake2b
from typing import Any

import msgspec

from smithd.formats import NewTrace

from .fields import digest
from .messages import Message, traces_of
from .times import as_local, as_utc

# A conversation's id of this length, such as a UUID, is unique. Shorter ones recur in data sets.
UNIQUE_ID_LENGTH = 32

_encode = msgspec.json.Encoder(order="sorted").encode


def _written(message: Message) -> datetime | None:
    """Its time for ids, which are the same in every zone."""
    return message.time and as_utc(message.time)


def link_of(before: str, message: Message) -> str:
    """A digest of a message and of those before it, so that one said twice has two ids."""
    said = [(piece.kind, piece.content, piece.name) for piece in message.pieces]
    data = _encode((before, message.id, _written(message), message.role, said))
    return blake2b(data, digest_size=8).hexdigest()


def instant_of(message: Message) -> float | None:
    """Its time, unless that is only a day."""
    written = _written(message)
    return written.timestamp() if written and written.time() != time.min else None


def _time(message: Message, last: list[Any]) -> datetime | None:
    """`last` keeps the time before it, which tells the two meanings of an hour when summer time ends."""
    if message.time is None or message.time.tzinfo:
        return message.time
    time = as_local(message.time, *last[2:])
    last[2:] = [time.timestamp()]
    return time


def traces_in_turn(
    session: str, message: Message, last: list[Any], calls: dict[str, Any], named: bool
) -> list[NewTrace]:
    """A message's traces. `last` and `calls` are what its session has seen so far, and are updated."""
    if not message.pieces:
        return []
    # A message with an id or time of its own keeps its id when the lines before it are removed.
    stamp = digest(f"{message.id} {_written(message)}") if message.id or message.time else ""
    stands_alone, dated = stamp and stamp != last[1], instant_of(message) is not None
    # A dated file with no session field keeps its traces' ids although its session gets another.
    scope = session if message.time and (named or not dated) else ""
    if stands_alone and message.id and dated:  # Ids alone may recur. The text is left out, to be revised.
        link = digest(f"{session if named else ''} {stamp} {message.role}")
    else:
        link = link_of(scope + ("" if stands_alone else last[0]), message)
    last[:2] = link, stamp
    return traces_of(message, session, link, _time(message, last), calls)
