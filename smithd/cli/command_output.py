"""Passing a command's output on, and keeping the end of it."""

import os
import selectors
import stat
import subprocess
import sys
import time
from typing import Any, BinaryIO

from smithd.cli import output
from smithd.protocol.once import KEPT_BYTES, STREAMS, set_output

# For the last words of a helper, as in `make > >(tee log)`.
_LINGER_SECONDS = 0.25


def _stream(name: str) -> BinaryIO:
    return (sys.stdout if name == "stdout" else sys.stderr).buffer


def write(name: str, data: bytes) -> None:
    stream = _stream(name)
    try:
        stream.write(data)
        stream.flush()
    except OSError as error:
        # Others still wait for the outcome, so the command goes on.
        if not isinstance(error, BrokenPipeError) and name == "stdout":
            output.tell(f"smith: cannot pass the output on: {error.strerror}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def pass_on(process: subprocess.Popen[bytes]) -> dict[str, Any]:
    """Print what the process prints, as it comes, and return the end of it."""
    kept, sizes = {name: bytearray() for name in STREAMS}, dict.fromkeys(STREAMS, 0)
    with selectors.DefaultSelector() as selector:
        for name in STREAMS:
            selector.register(getattr(process, name), selectors.EVENT_READ, name)
        deadline, is_last = float("inf"), False
        while selector.get_map() and not is_last:
            if process.poll() is not None:
                deadline = min(deadline, time.monotonic() + _LINGER_SECONDS)
            is_last = time.monotonic() > deadline
            for pipe, _ in selector.select(0.05):
                if not (data := os.read(pipe.fd, 1 << 20)):
                    selector.unregister(pipe.fileobj)
                write(pipe.data, data)
                sizes[pipe.data] += len(data)
                kept[pipe.data] += data
                del kept[pipe.data][:-KEPT_BYTES]
        for pipe in selector.get_map().values():
            _keep_reading(pipe.fd, _stream(pipe.data))
    printed: dict[str, Any] = {}
    for name, tail in kept.items():
        set_output(printed, name, bytes(tail))
        if sizes[name] > len(tail):
            printed[f"{name}_cut"] = sizes[name] - len(tail)
    return printed


def _keep_reading(pipe: int, stream: BinaryIO) -> None:
    """A child that was left running would die at its next write, if its pipe had no reader."""
    mode = os.fstat(stream.fileno()).st_mode
    # Whoever reads smith's own output through a pipe would have to wait for that child.
    is_read = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
    subprocess.run(
        ["/bin/sh", "-c", "exec 3<&0; (cat; exec cat >/dev/null) <&3 &"],
        stdin=pipe,
        stdout=subprocess.DEVNULL if is_read else stream,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
        cwd="/",
        start_new_session=True,
        check=True,
    )
