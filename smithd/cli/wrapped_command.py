"""Running the command of `smith once` and `smith lock`."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from smithd.cli import command_output, output, processes
from smithd.client import nesting
from smithd.client.leases import Lease
from smithd.errors import SmithError, WaitTimeout, file_error
from smithd.text import well_formed

# As `timeout` and shells have them.
TIMED_OUT, SMITH_FAILED, NOT_RUNNABLE, NOT_FOUND = 124, 125, 126, 127


@contextmanager
def own_exit_codes() -> Iterator[None]:
    """Keep smith's failures apart from the command's."""
    try:
        yield
    except SmithError as error:
        output.tell(f"smith: {error}")
        sys.exit(TIMED_OUT if isinstance(error, WaitTimeout) else SMITH_FAILED)
    except OSError as error:
        output.tell(f"smith: {file_error(error)}")
        sys.exit(SMITH_FAILED)
    except SystemExit as end:
        # A shell ends its loop only for a program that the signal itself has ended.
        if end.code == 128 + signal.SIGINT:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        raise


def recover_marks() -> None:
    """A program in between, such as `env -i` or tox, may have dropped them."""
    marks = [*os.environ.get(nesting.VARIABLE, "").split(), *processes.enclosing_marks()]
    os.environ[nesting.VARIABLE] = " ".join(dict.fromkeys(marks))


class Command:
    def __init__(self, arguments: tuple[str, ...]) -> None:
        self._arguments = arguments
        self._process: subprocess.Popen[bytes] | None = None
        self._mark = ""
        self._stopper: threading.Thread | None = None
        # Its exit status then says nothing about the work.
        self.interrupted = False

    def stop(self, number: int = signal.SIGTERM, frame: object = None) -> None:
        """End it and what it has started, so that none of it runs on beside the next holder."""
        self.interrupted = True
        if self._process and not self._stopper:
            tree = {self._process.pid} if self._process.returncode is None else set()
            stopper = threading.Thread(
                target=processes.end_tree, args=(tree, self._mark, os.getsid(0), number)
            )
            stopper.start()
            self._stopper = stopper

    def run(self, held: Lease, record: bool) -> dict[str, Any]:
        """Run it to its end. Return its `exit_code`, and with `record` what it printed."""
        pipe, self._mark = subprocess.PIPE if record else None, held._mark
        marks = f"{os.environ.get(nesting.VARIABLE, '')} {self._mark}".strip()
        sockets = [each.socket.fileno() for each in held._connections if not each.closed]
        with processes.watched(self._mark, sockets) as watch:
            self._handle_signals()
            try:
                self._process = process = subprocess.Popen(
                    self._arguments,
                    stdout=pipe,
                    stderr=pipe,
                    env=os.environ | {"SMITH_TOKEN": str(held.token), nesting.VARIABLE: marks},
                    close_fds=False,  # It gets what the shell passed. Python's own are never inherited.
                )
            except OSError as error:
                message = well_formed(f"smith: {self._arguments[0]}: {error.strerror}\n")
                command_output.write("stderr", message.encode())
                return {"exit_code": NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE}
            watch(process.pid)
            if self.interrupted:  # While it was being started.
                self.stop()
            with process:
                printed = command_output.pass_on(process) if record else {}
            status = process.returncode
            # One that reads the keys itself, as `ssh -t` does, shows a Ctrl-C only by its status.
            self.interrupted |= status < 0 or status == 128 + signal.SIGINT
            if self.interrupted and (record or status):
                self.stop()
            if self._stopper:
                self._stopper.join()
        return {"exit_code": status if status >= 0 else 128 - status} | printed

    def _handle_signals(self) -> None:
        signal.signal(signal.SIGTERM, self.stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
            signal.signal(signal.SIGHUP, self.stop)
        # A terminal sends Ctrl-C to the command too, which may well carry on.
        signal.signal(signal.SIGINT, self._note_interruption if os.isatty(0) else self.stop)

    def _note_interruption(self, number: int, frame: object) -> None:
        self.interrupted = True
