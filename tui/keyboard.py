"""Reading keys from the first moment on, and passing them to Textual through a pipe."""

import os
import re
import select
import termios
import threading
import tty
from collections.abc import Callable
from contextlib import ExitStack, suppress

TYPE_CHECKING = False  # Importing `typing` would delay the keyboard.
if TYPE_CHECKING:
    from typing import Any

# How long the rest of an escape sequence may take. Textual waits as long.
_ESCAPE_SECONDS = 0.1
_ECHOED_BYTES = 1000


class Keyboard:
    """While this is open, stdin is the pipe, where keys wait in order until Textual reads them."""

    def __init__(self) -> None:
        # The start of the input, for the first frame to echo, and what to call when there is more.
        self.typed = b""
        self.on_input: Callable[[], None] = lambda: None

    def __enter__(self) -> "Keyboard":
        with ExitStack() as undo:
            self._terminal = os.dup(0)
            undo.callback(os.close, self._terminal)
            before = termios.tcgetattr(0)
            undo.callback(self._restore, before)
            termios.tcsetattr(0, termios.TCSANOW, _raw(termios.tcgetattr(0)))  # Another time would drop keys.
            waiting = self._read(0)
            # Until now, the terminal made a newline of Enter, which would read as Ctrl-J.
            self.typed = waiting.replace(b"\n", b"\r") if before[tty.IFLAG] & termios.ICRNL else waiting

            stdin, self._pipe = os.pipe()
            self._stopped, stop = os.pipe()
            for descriptor in (self._pipe, stdin, self._stopped, stop):
                undo.callback(os.close, descriptor)
            os.set_blocking(self._pipe, False)
            os.dup2(stdin, 0)
            undo.callback(os.dup2, self._terminal, 0)

            thread = threading.Thread(target=self._relay, args=[self.typed], daemon=True)
            thread.start()
            undo.callback(thread.join)
            undo.callback(os.write, stop, b".")
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._undo.close()

    def _restore(self, attributes: "list[Any]") -> None:
        # Unread input may be the terminal's answers to Textual, which are not for the shell.
        with suppress(termios.error):  # The terminal has gone.
            termios.tcsetattr(self._terminal, termios.TCSAFLUSH, attributes)

    def _read(self, seconds: float) -> bytes:
        return os.read(self._terminal, 4096) if select.select([self._terminal], [], [], seconds)[0] else b""

    def _relay(self, keys: bytes) -> None:
        unsent = b""
        while True:
            while keys.endswith(b"\x1b") and (rest := self._read(_ESCAPE_SECONDS)):
                keys += rest
            unsent += _unambiguous(keys)
            keys = b""
            readable, writable, _ = select.select(
                [self._terminal, self._stopped], [self._pipe] if unsent else [], []
            )
            if self._stopped in readable:
                return
            if writable:
                unsent = unsent[os.write(self._pipe, unsent) :]
            if readable:
                if not (keys := self._read(0)):
                    return  # The terminal has gone.
                self.typed = (self.typed + keys)[:_ECHOED_BYTES]
                self.on_input()


def _raw(attributes: "list[Any]") -> "list[Any]":
    """No echo, and Enter, Ctrl-C, Ctrl-R and Ctrl-S come as they are. Output stays as it was."""
    attributes[tty.IFLAG] &= ~(termios.IXON | termios.IXOFF | termios.ICRNL | termios.INLCR | termios.IGNCR)
    attributes[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
    attributes[tty.CC][termios.VMIN] = 1
    return attributes


def _unambiguous(keys: bytes) -> bytes:
    """Two kinds of key, in the kitty protocol's codes.

    Textual reads Alt-1 to Alt-9 as what a Mac's Option key types, such as £. And once Esc has waited
    beside the next key, the two would read as Alt with that key.
    """
    keys = re.sub(rb"\x1b([1-9])", lambda digit: b"\x1b[%d;3u" % ord(digit[1]), keys)
    return re.sub(rb"\x1b(?=\x1b*\Z)", b"\x1b[27u", keys)
