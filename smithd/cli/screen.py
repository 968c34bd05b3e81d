"""Opening the search screen, and doing what was chosen on it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from smithd.errors import ValidationError


def open_screen(
    query: str, mode: str | None, filters: dict[str, Any], inline: bool | None, widget: bool
) -> None:
    """With `widget`, it prints `edit` or `run` and then the shell's new line, or nothing to leave that be.

    With no `mode`, config.toml chooses.
    """
    # Textual reads stdin and draws on stderr. Without a terminal there it would wait for ever.
    if not (os.isatty(0) and os.isatty(2)):
        raise ValidationError(
            "the screen needs a terminal on stdin and stderr; without one, use `smith search QUERY`"
        )
    with _terminal_as_stdout():
        choice = import_module("smithd.tui.launch").run(query, mode, filters, inline, widget)
    if choice is None:
        return
    if choice.action == "text":
        print(f"edit\n{choice.value}" if widget else choice.value)
    elif widget:
        from smithd.resuming.ways import smith_command

        options = [f"--{name}={value}" for name, value in (("in", choice.agent), ("at", choice.at)) if value]
        print(f"run\n{smith_command(choice.action, choice.value, *options)}")
    else:
        from smithd.cli.resume import print_note, reopen

        if choice.action == "resume":
            reopen(choice.value, choice.agent, choice.at)
        else:
            print_note(choice.value)


@contextmanager
def _terminal_as_stdout() -> Iterator[None]:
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
