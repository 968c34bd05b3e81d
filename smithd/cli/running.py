"""Running the command of `smith once` and `smith lock`."""

import base64
import ctypes
import os
import selectors
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from smithd.cli import output
from smithd.errors import SmithError, WaitTimeout

# As `timeout` and shells have them.
TIMED_OUT, SMITH_FAILED, NOT_RUNNABLE, NOT_FOUND = 124, 125, 126, 127
# So much of the end of each stream is kept for the others. Escaped in full, both still fit a result.
KEPT_BYTES = 320_000

_PR_SET_PDEATHSIG = 1


@contextmanager
def own_exit_codes() -> Iterator[None]:
    """Keep smith's failures apart from the command's."""
    try:
        yield
    except SmithError as error:
        output.tell(f"smith: {error}")
        sys.exit(TIMED_OUT if isinstance(error, WaitTimeout) else SMITH_FAILED)


class Command:
    def __init__(self, arguments: tuple[str, ...]) -> None:
        self._arguments = arguments
        self._process: subprocess.Popen[bytes] | None = None
        self._prctl = getattr(ctypes.CDLL(None), "prctl", None)

    def stop(self, number: int = signal.SIGTERM, frame: object = None) -> None:
        if self._process:
            self._process.send_signal(number)

    def run(self, token: int | None, record: bool) -> dict[str, Any]:
        """Run it to its end. Return its `exit_code`, and with `record` what it printed."""
        pipe = subprocess.PIPE if record else None
        try:
            self._process = process = subprocess.Popen(
                self._arguments,
                stdout=pipe,
                stderr=pipe,
                env=os.environ | {"SMITH_TOKEN": str(token)},
                preexec_fn=self._die_with_parent,
            )
        except OSError as error:
            status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
            outcome = {"exit_code": status, "stderr": f"smith: {self._arguments[0]}: {error.strerror}\n"}
            replay(outcome)
            return outcome
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self.stop)
        signal.signal(signal.SIGINT, lambda *_: None if os.isatty(0) else self.stop(signal.SIGINT))
        with process:
            printed = _pass_on(process) if record else {}
        return {
            "exit_code": process.returncode if process.returncode >= 0 else 128 - process.returncode
        } | printed

    def _die_with_parent(self) -> None:
        """If smith is killed, another takes over, and two must not run. Only Linux offers this."""
        if self._prctl:
            self._prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _streams() -> dict[str, BinaryIO]:
    return {"stdout": sys.stdout.buffer, "stderr": sys.stderr.buffer}


def _pass_on(process: subprocess.Popen[bytes]) -> dict[str, Any]:
    """Print what the process prints, as it comes, and return the end of it."""
    kept, sizes, streams = (
        {name: bytearray() for name in _streams()},
        dict.fromkeys(_streams(), 0),
        _streams(),
    )
    with selectors.DefaultSelector() as selector:
        for name in kept:
            selector.register(getattr(process, name), selectors.EVENT_READ, name)
        # A server that it has left running may keep the pipes open.
        while selector.get_map() and ((ready := selector.select(0.2)) or process.poll() is None):
            for pipe, _ in ready:
                if not (data := os.read(pipe.fd, 1 << 16)):
                    selector.unregister(pipe.fileobj)
                _write(streams[pipe.data], data)
                sizes[pipe.data] += len(data)
                kept[pipe.data] += data
                del kept[pipe.data][:-KEPT_BYTES]
    printed: dict[str, Any] = {}
    for name, tail in kept.items():
        try:
            printed[name] = tail.decode()
        except UnicodeDecodeError:
            printed[f"{name}_base64"] = base64.b64encode(tail).decode()
        if sizes[name] > len(tail):
            printed[f"{name}_cut"] = sizes[name] - len(tail)
    return printed


def _write(stream: BinaryIO, data: bytes) -> None:
    try:
        stream.write(data)
        stream.flush()
    except BrokenPipeError:
        # Its reader has left, but others still wait for the outcome.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def replay(outcome: dict[str, Any]) -> None:
    for name, stream in _streams().items():
        if cut := outcome.get(f"{name}_cut"):
            output.tell(f"smith: the first {cut:,} bytes of the command's {name} were not kept")
        _write(stream, outcome.get(name, "").encode() or base64.b64decode(outcome.get(f"{name}_base64", "")))
