"""The options and kinds of value that commands share, so that each has one flag and one meaning."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import click

from smithd.stdin import read_stdin

Command = TypeVar("Command", bound=Callable[..., Any])

_MILLISECONDS = {"ms": 1, "": 1000, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}


class Duration(click.ParamType[int]):
    """Such as 30s or 2h, in milliseconds. A bare number is seconds."""

    name = "duration"

    def convert(self, value: Any, parameter: click.Parameter | None, context: click.Context | None) -> int:
        found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([a-z]*)", str(value))
        if not found or found[2] not in _MILLISECONDS:
            self.fail(f"{value!r} is no duration; try 500ms, 30s, 10m, 2h or 7d", parameter, context)
        return round(float(found[1]) * _MILLISECONDS[found[2]])


def duration_text(milliseconds: int) -> str:
    unit = next(unit for unit in ("d", "h", "m", "s", "ms") if milliseconds % _MILLISECONDS[unit] == 0)
    return f"{milliseconds // _MILLISECONDS[unit]}{unit}"


class Expiry(click.ParamType[str]):
    """A duration from now, or a date. It is empty for `never`."""

    name = "when"

    def convert(self, value: Any, parameter: click.Parameter | None, context: click.Context | None) -> str:
        if value in ("never", ""):
            return ""
        now = datetime.now(UTC)
        try:
            if "-" in value:
                end = datetime.fromisoformat(value).astimezone()
            else:
                end = now + timedelta(milliseconds=Duration().convert(value, parameter, context))
        except (ValueError, OverflowError, click.BadParameter):
            self.fail(f"{value!r} is no expiry; try 10m, 7d, 2040-03-31 or never", parameter, context)
        if end <= now:
            self.fail(f"{value!r} is not in the future", parameter, context)
        return end.isoformat()


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


class Json(click.ParamType[Any]):
    name = "json"

    def convert(self, value: Any, parameter: click.Parameter | None, context: click.Context | None) -> Any:
        try:
            return json.loads(value, parse_constant=_refuse_constant)
        except (ValueError, RecursionError) as error:
            self.fail(f"it is not JSON: {error}", parameter, context)


def object_or_text(text: str | None) -> Any:
    """A JSON object or list as such. All else stays text, so that 1.10 does not become 1.1."""
    try:
        is_nested = text and text.startswith(("{", "["))
        return json.loads(text or "", parse_constant=_refuse_constant) if is_nested else text
    except (ValueError, RecursionError):
        return text


def text_of(words: tuple[str, ...]) -> str:
    """The arguments as one text, or stdin for `-`."""
    return read_stdin(1).decode(errors="replace").strip() if words == ("-",) else " ".join(words)


def options(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator."""

    def add(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add


def run_or_pass_on(context: click.Context, default: click.Command) -> None:
    """A bare group runs its default command. Before another one, --json and --namespace are passed on.

    Other options are refused there: `clear` must not miss a filter, nor `update` take one for a change.
    """
    if context.invoked_subcommand is None:
        context.invoke(default, **context.params)
        return
    assert isinstance(context.command, click.Group)
    name, typed = context.invoked_subcommand, click.core.ParameterSource.COMMANDLINE
    given = {
        key: value for key, value in context.params.items() if context.get_parameter_source(key) is typed
    }
    shared = {"as_json", "namespace"} & {each.name for each in context.command.commands[name].params}
    if given.keys() - shared:
        raise click.UsageError(f"put the options after `{name}`")
    context.default_map = {name: given}


def limit_option(help: str, least: int = 1, most: int = 10_000, **more: Any) -> Callable[[Command], Command]:
    return click.option("-n", "--limit", type=click.IntRange(least, most), metavar="N", help=help, **more)


def budget_option(default: int) -> Callable[[Command], Command]:
    help = f"At most N characters ({default})."
    return click.option("--budget", type=click.IntRange(0), metavar="N", help=help)


expires_option = click.option(
    "--expires", "expires_at", type=Expiry(), help="When it expires: 7d, a date, or never."
)
markdown_option = click.option(
    "--format", type=click.Choice(["text", "markdown"]), default="text", help="How to print it (text)."
)
log_format_option = click.option(
    "--format", metavar="NAME", help="Read the files as this format, whatever they look like."
)


def _namespace(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    if name != "." or context.resilient_parsing:
        return name
    from smithd import checkout

    return checkout.namespace()


namespace_option = click.option(
    "--namespace", metavar="NAME", callback=_namespace, help="The set of tasks; . is this checkout's."
)
key_option = click.option("--key", help="What the task is known by, if not by its title.")
owner_option = click.option("--owner", metavar="NAME", help="Who others are told holds it.")
lease_option = click.option(
    "--lease", "lease_ms", type=Duration(), help="How soon another takes over if the holder falls silent."
)
ttl_option = click.option("--ttl", "ttl_ms", type=Duration(), help="How long a finished task counts.")
claim_options = options(
    click.option("--force", is_flag=True, help="Take the task although it has ended before."),
    click.option("--session", metavar="ID", help="The whole id of the session that the task is part of."),
    owner_option,
    lease_option,
    ttl_option,
)
