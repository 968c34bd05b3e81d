"""Noticing a wait for a claim or lock that the waiter itself is inside of, which would never end."""

import hashlib
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from smithd.errors import ConflictError

# The marks of the `smith once` and `smith lock` that a process runs under, with spaces between them.
VARIABLE = "SMITH_HELD"

# The process, thread and asyncio task of each `with` block, by its mark.
_blocks: dict[str, tuple[int, int, object]] = {}


def mark_of(name: str, since: datetime) -> str:
    """It stands for one holding alone, so a child that outlives it may wait for the next."""
    return hashlib.sha256(f"{name} {since.timestamp()}".encode()).hexdigest()[:20]


def _here() -> tuple[int, int, object]:
    task = None
    with suppress(KeyError, RuntimeError):  # No event loop runs.
        task = sys.modules["asyncio"].current_task()
    return os.getpid(), threading.get_ident(), task


@contextmanager
def inside(mark: str) -> Iterator[None]:
    _blocks[mark] = _here()
    try:
        yield
    finally:
        _blocks.pop(mark, None)


def holds_any() -> bool:
    here = _here()[:2]
    return bool(os.environ.get(VARIABLE)) or any(block[:2] == here for block in [*_blocks.values()])


def refuse(mark: str, what: str, blocking: bool) -> None:
    """Raise if the holder cannot go on before this wait has ended."""
    here, block = _here(), _blocks.get(mark)
    stops_it = block and block[:2] == here[:2] and (blocking or block[2] in (None, here[2]))
    if stops_it or mark in os.environ.get(VARIABLE, "").split():
        raise ConflictError(
            f"{what} is held by the very work that asks for it, so this nested call would wait for ever; "
            "give one of them another name"
        )
