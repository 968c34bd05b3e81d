"""The lines that a host sends on stdin, read in bounded memory."""

import os
import sys

from smithd.errors import LimitError

# After this much of one line, its end is no longer waited for.
_ENDLESS_BYTES = 512 << 20


class Lines:
    """A line that has more than `limit` bytes is cut a little after that, and its rest is dropped."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._buffer = bytearray()
        self._dropped = 0

    def read(self) -> bytes:
        """The next line. It is empty at the end."""
        searched = 0
        while not (end := self._buffer.find(b"\n", searched) + 1):
            searched = len(self._buffer)
            if not (more := os.read(sys.stdin.fileno(), 1 << 16)):
                end = searched
                break
            if searched <= self._limit or b"\n" in more:
                self._buffer += more
            else:
                self._dropped += len(more)
            if self._dropped > _ENDLESS_BYTES:
                raise LimitError(f"a line of stdin does not end; one may have {self._limit >> 20} MiB")
        line, self._dropped = bytes(self._buffer[:end]), 0
        del self._buffer[:end]
        return line
