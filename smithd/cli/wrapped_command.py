"""Running the command of `smith once` and `smith lock`."""

import base64
import ctypes
import os
import selectors
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from smithd.cli import output
from smithd.cli.processes import end_tree
from smithd.errors import SmithError, WaitTimeout
from smithd.text import well_formed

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
    except SystemExit as end:
        # A shell ends its loop only for a program that the signal itself has ended.
        if end.code == 128 + signal.SIGINT:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        raise


class Command:
    def __init__(self, arguments: tuple[str, ...]) -> None:
        self._arguments = arguments
        self._process: subprocess.Popen[bytes] | None = None
        self._prctl = getattr(ctypes.CDLL(None), "prctl", None)
        self._stopper: threading.Thread | None = None
        # The signal that ended it, if one did.
        self.signal: int | None = None

    def stop(self, number: int = signal.SIGTERM, frame: object = None) -> None:
        """End it and what it has started, so that none of it runs on beside the next holder."""
        if self._process and not self._stopper:
            self.signal = number
            self._stopper = threading.Thread(target=end_tree, args=(self._process.pid, number))
            self._stopper.start()

    def run(self, token: int | None, record: bool) -> dict[str, Any]:
        """Run it to its end. Return its `exit_code`, and with `record` what it printed."""
        pipe = subprocess.PIPE if record else None
        try:
            self._process = process = subprocess.Popen(
                self._arguments,
                stdout=pipe,
                stderr=pipe,
                env=os.environ | {"SMITH_TOKEN": str(token)},
                close_fds=False,  # It gets what the shell passed. Python's own are never inherited.
                preexec_fn=self._die_with_parent,
            )
        except OSError as error:
            status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
            outcome = {
                "exit_code": status,
                "stderr": well_formed(f"smith: {self._arguments[0]}: {error.strerror}\n"),
            }
            replay(outcome)
            return outcome
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self.stop)
        # A terminal sends Ctrl-C to the command too, which may well carry on.
        signal.signal(signal.SIGINT, (lambda *_: None) if os.isatty(0) else self.stop)
        with process:
            printed = _pass_on(process) if record else {}
        if self._stopper:
            self._stopper.join()
        if process.returncode < 0:
            self.signal = -process.returncode
        elif not process.returncode:
            self.signal = None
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
        ended = False
        # A server that it has left running may keep the pipes open, so they are emptied once after its end.
        while selector.get_map() and not ended:
            ended = process.poll() is not None
            for pipe, _ in selector.select(0.1):
                if not (data := os.read(pipe.fd, 1 << 20)):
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
    except OSError as error:
        # Others still wait for the outcome, so the command goes on.
        if not isinstance(error, BrokenPipeError) and stream is not sys.stderr.buffer:
            output.tell(f"smith: cannot pass the output on: {error.strerror}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def replay(outcome: dict[str, Any]) -> None:
    for name, stream in _streams().items():
        if cut := outcome.get(f"{name}_cut"):
            output.tell(f"smith: the first {cut:,} bytes of the command's {name} were not kept")
        _write(
            stream,
            str(outcome.get(name) or "").encode() or base64.b64decode(outcome.get(f"{name}_base64", "")),
        )
