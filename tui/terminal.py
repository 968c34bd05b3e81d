"""Drawing with plain escape codes, until Textual takes the terminal over."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .spans import Spans

ALTERNATE_SCREEN, _MAIN_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
# Hide the cursor, and bracket pastes.
_BEGIN = "\x1b[?25l\x1b[?2004h"
# The reverse, and no more reports of focus: inline, Textual leaves those on if stdin is a pipe.
_END = "\x1b[?2004l\x1b[?25h\x1b[?1004l"
_ATTRIBUTES = {"bold": 1, "dim": 2, "italic": 3, "underline": 4, "reverse": 7}
_COLOURS = {"red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}


class Canvas:
    """The lines that the screen will have. Between drawings the cursor is at their start."""

    def __init__(self, inline: bool, below_prompt: bool) -> None:
        self._inline, self._below_prompt = inline, below_prompt
        self._codes = _ATTRIBUTES if "NO_COLOR" in os.environ else _ATTRIBUTES | _COLOURS
        self._lock = threading.Lock()
        self._ours = True

    def __enter__(self) -> "Canvas":
        # The shell's key leaves the cursor on the prompt's line, and wants it back there. Textual's own
        # padding erases from that line down, and on the top line tmux saves all that to its scrollback.
        _write(_BEGIN + ("\n" * self._below_prompt if self._inline else ALTERNATE_SCREEN + "\x1b[H"))
        return self

    def __exit__(self, *error: object) -> None:
        if self.release():
            _write("\x1b[J" if self._inline else _MAIN_SCREEN)
        _write(_END + "\x1b[A\r\x1b[K" * self._below_prompt)

    def draw(self, lines: Callable[[], list[Spans]]) -> None:
        """Any thread may draw. The lines are made under the lock, so that no older ones come last."""
        with self._lock:
            if self._ours:
                drawn = ["".join(self._styled(*span) for span in line) or "\x1b[K" for line in lines()]
                back = f"\x1b[{len(drawn) - 1}A" if len(drawn) > 1 else ""
                # Without wrapping, in case the terminal takes a character for wider than it is.
                _write("\x1b[?7l\r" + "\r\n".join(drawn) + f"{back}\r\x1b[?7h")

    def release(self) -> bool:
        """Draw no more. It tells whether the terminal was still ours."""
        with self._lock:
            ours, self._ours = self._ours, False
        return ours

    def _styled(self, text: str, style: str) -> str:
        codes = ";".join(str(self._codes[word]) for word in style.split() if word in self._codes)
        return f"\x1b[{codes}m{text}\x1b[0m" if codes and text else text


def _write(text: str) -> None:
    sys.stderr.buffer.write(text.encode(sys.stderr.encoding, "replace"))
    sys.stderr.flush()


@contextmanager
def terminal_as_stdout() -> Iterator[None]:
    """Textual asks stdout for the terminal's size, and `$(smith)` makes that a pipe."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)
