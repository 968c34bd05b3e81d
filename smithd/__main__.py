"""The program `smith`."""

import gc
import os
import sys


def main() -> None:
    # An agent waits for each hook, and click alone takes as long to load as a whole hook may.
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & {*sys.argv}:
        from smithd.agents.hook import run

        run(sys.argv[2:])
    elif _opens_screen(sys.argv[1:]):
        _open_screen(*sys.argv[5:])
    else:
        gc.disable()
        from smithd.cli import main as run_command

        # Looking for cycles among click's objects, now and at the exit, only slows a command.
        gc.freeze()
        gc.enable()
        run_command()


def _opens_screen(arguments: list[str]) -> bool:
    """Whether this is bare `smith` or the shell's key. Completion also runs bare `smith`."""
    is_widget = arguments[:-1] == ["search", "-i", "--widget", "--"]
    return (is_widget or not arguments) and bool(sys.stdout) and "_SMITH_COMPLETE" not in os.environ


def _open_screen(line: str | None = None) -> None:
    """The first frame does not wait for click, which loads only if there is a choice or an error."""
    from importlib import import_module

    widget, choice, failure = line is not None, None, None
    try:
        if not (choice := import_module("smithd.tui.launch").run(line or "", None, {}, None, widget)):
            return
    except Exception as error:
        failure = error
    from smithd.cli import main as run_command
    from smithd.cli.screen import act_on

    def finish() -> None:
        if failure:
            raise failure
        act_on(choice, widget)

    run_command(finish)


if __name__ == "__main__":
    main()
