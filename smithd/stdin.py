"""Reading standard input, which may never end."""

import sys

from smithd.errors import LimitError


def read_stdin(limit_mib: int) -> bytes:
    data = sys.stdin.buffer.read((limit_mib << 20) + 1)
    if len(data) > limit_mib << 20:
        raise LimitError(f"stdin has more than {limit_mib} MiB, which is the most that this command takes")
    return data
