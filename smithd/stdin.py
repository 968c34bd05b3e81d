"""Reading standard input, which may never end."""

import sys

from smithd.errors import LimitError

TYPE_CHECKING = False  # Importing `typing` would slow every hook.
if TYPE_CHECKING:
    from typing import IO


def read_stdin(limit_mib: int) -> bytes:
    return read_limited(sys.stdin.buffer, "stdin", limit_mib)


def read_limited(stream: "IO[bytes]", name: str, limit_mib: int) -> bytes:
    data = stream.read((limit_mib << 20) + 1)
    if len(data) > limit_mib << 20:
        raise _too_long(name, limit_mib)
    return data


def ends_of_stdin(kept: int, limit_mib: int) -> bytes:
    """All of stdin, or of a long one the first and the last `kept` bytes."""
    start, end = sys.stdin.buffer.read(kept), b""
    size = len(start)
    # A terminal gives its end only once.
    while size and size % kept == 0 and (more := sys.stdin.buffer.read(kept)):
        end, size = (end + more)[-kept:], size + len(more)
        if size > limit_mib << 20:
            raise _too_long("stdin", limit_mib)
    return start + (b"\n" if size > 2 * kept else b"") + end


def _too_long(name: str, limit_mib: int) -> LimitError:
    return LimitError(f"{name} has more than {limit_mib} MiB, which is the limit for this command")
