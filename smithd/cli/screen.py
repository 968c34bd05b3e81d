"""Opening the search screen, and doing what was chosen on it."""

from importlib import import_module
from typing import Any


def open_screen(
    query: str, mode: str | None, filters: dict[str, Any], inline: bool | None, widget: bool
) -> None:
    """With no `mode`, config.toml chooses."""
    if choice := import_module("smithd.tui.launch").run(query, mode, filters, inline, widget):
        act_on(choice, widget)


def act_on(choice: Any, widget: bool) -> None:
    """With `widget`, it prints `edit` or `run` and then the shell's new line."""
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
