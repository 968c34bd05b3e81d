"""A bound on what a reading may take in. A file's size tells too little: it may be packed, or have grown."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

_left: ContextVar[int | None] = ContextVar("bytes left", default=None)


class Exceeded(BaseException):
    """It is no `Exception`, since it must pass the handlers that let an import survive a bad file."""


@contextmanager
def allowance(size: int) -> Iterator[None]:
    token = _left.set(size)
    try:
        yield
    finally:
        _left.reset(token)


def spend(size: int | None) -> None:
    """Count bytes against the allowance, if there is one. None stands for a size that nobody knows."""
    if (left := _left.get()) is not None:
        if size is None or size > left:
            raise Exceeded
        _left.set(left - size)


class _CountedFile(io.FileIO):
    def readinto(self, buffer: Any) -> int:
        spend(size := super().readinto(buffer) or 0)
        return size


def open_counted(path: Path, buffer_size: int = io.DEFAULT_BUFFER_SIZE) -> IO[bytes]:
    return io.BufferedReader(_CountedFile(path), buffer_size)
