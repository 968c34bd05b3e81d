"""The command line. Each command's module loads only when it is called."""

import os
import sys
from collections.abc import Callable
from importlib import import_module

import click

from smithd.crashes import report_crash
from smithd.errors import LimitError, SmithError, file_error
from smithd.text import printable
from smithd.version import VERSION

# Under each heading of the help: a command's name, and its module.
COMMANDS = {
    "Find and read": {"search": "search", "sessions": "sessions", "show": "sessions", "summary": "summary"},
    "Mark a session": {"rename": "marks", "star": "marks"},
    "Ask the history": {"recall": "recall", "fixes": "fixes", "blame": "blame", "chat": "chat"},
    "See the activity": {"stats": "stats", "tail": "tail"},
    "Carry on from a session": {"resume": "resume", "handoff": "resume"},
    "Bring history in and out": {"import": "imports", "sources": "sources", "export": "export"},
    "Share work among agents": {"once": "once", "lock": "once", "tasks": "tasks", "hub": "hub"},
    "Keep an agent's state": {"remember": "memory", "memory": "memory", "runs": "runs", "diary": "diary"},
    "Connect agents": {"setup": "setup", "mcp": "serving", "hook": "serving"},
    "Take care of the store": {
        "forget": "forget",
        "redact": "forget",
        "backup": "backup",
        "restore": "backup",
        "doctor": "doctor",
    },
    "Set smith up": {"init": "init", "semantic": "semantic", "daemon": "daemon", "uninstall": "uninstall"},
}
_MODULES = {name: module for group in COMMANDS.values() for name, module in group.items()}


class _LazyGroup(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in _MODULES:
            return None
        found = vars(import_module(f"smithd.cli.{_MODULES[name]}")).values()
        return next(
            command for command in found if isinstance(command, click.Command) and command.name == name
        )

    def resolve_command(
        self, context: click.Context, arguments: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = arguments[0]
        if name in _MODULES or name.startswith("-") or context.resilient_parsing:
            return super().resolve_command(context, arguments)
        from difflib import get_close_matches
        from shlex import join

        if name in ("help", "version"):
            advice = f"Try `{join(['smith', *arguments[1:], f'--{name}'])}`."
        elif close := get_close_matches(name, _MODULES, 1, 0.7):
            advice = f"Did you mean `smith {close[0]}`?"
        else:
            advice = f"To look for it, run `{join(['smith', 'search', *arguments])}`."
        raise click.UsageError(printable(f"No such command {name!r}. {advice}"), context)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in COMMANDS.items():
            commands = [(name, self.get_command(context, name)) for name in names]
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{name:9}", each.get_short_help_str(66)) for name, each in commands if each]
                )


@click.group(
    cls=_LazyGroup, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(VERSION, prog_name="smith", message="%(prog)s %(version)s")
@click.pass_context
def smith(context: click.Context) -> None:
    """Search all that your AI agents have said and done.

    With no command, smith opens the search screen, and imports the logs that it finds.

    \b
    Examples:
      smith
      smith search biuld arm64
      smith search --help
    """
    if context.invoked_subcommand is None:
        from smithd.cli.screen import open_screen

        open_screen("", None, {}, None, False)


def main(command: Callable[[], object] = lambda: smith(prog_name="smith")) -> None:
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # The shell has closed it.
            setattr(sys, name, stream := open(os.devnull, "w"))  # noqa: SIM115
        # A terminal that lacks a character must not cost the whole output.
        stream.reconfigure(errors="replace")
    try:
        command()
    except SmithError as error:
        _fail(error)
    except OSError as error:
        _fail(file_error(error))
    except MemoryError:
        _fail(LimitError("the command needs more memory than the limit of this process allows"))
    except Exception as error:
        crash = report_crash(error, "SMITH_DEBUG=1 shows where")
        if os.environ.get("SMITH_DEBUG"):
            raise
        _fail(crash)


def _fail(error: SmithError) -> None:
    from smithd.cli import output

    if output.json_owed:
        output.print_json({"error": {"type": error.type, "message": str(error)}})
    sys.exit(f"smith: {printable(str(error))}")
