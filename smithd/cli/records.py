"""What `smith memory` and `smith runs` share: short ids, kinds of value, and printing fields."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import each
from smithd.cli.filters import Command, Duration
from smithd.errors import ConflictError, NotFoundError, ValidationError

Record = dict[str, Any]


def named(noun: str, start: str) -> Record:
    """The memory or run with this id, or else the only one whose id starts so. It counts as no use."""
    method, field = ("runs.list", "runs") if noun == "run" else ("memory.list", "memories")
    if not start:
        raise ValidationError(f"the {noun}'s id is empty")
    found: list[Record] = []
    for record in each(method, field, id_prefix=start):
        if record["id"] == start:
            return dict(record)
        found.append(record)
    if not found:
        raise NotFoundError(f"no {noun}'s id starts with {start!r}")
    if found[1:]:
        listed = ", ".join(record["id"] for record in found[:5]) + (", ..." if found[5:] else "")
        raise ConflictError(f"several {field} start with {start!r}: {listed}")
    return found[0]


def text_of(words: tuple[str, ...]) -> str:
    """The arguments as one text, or stdin for `-`."""
    return sys.stdin.buffer.read().decode(errors="replace").strip() if words == ("-",) else " ".join(words)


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


expires_option = click.option("--expires", "expires_at", type=Expiry(), help="Such as 7d, a date, or never.")
limit_option = click.option("-n", "--limit", type=click.IntRange(1, 10_000), metavar="N", help="At most N.")


def options(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add


def stated(params: dict[str, Any]) -> dict[str, Any]:
    """The options that were given. An empty value clears its field."""
    return {
        name: [one for one in value if one != ""]
        if isinstance(value, tuple)
        else None
        if value == ""
        else value
        for name, value in params.items()
        if value is not None and value != ()
    }


def list_or_pass_on(context: click.Context, listing: click.Command) -> None:
    """A bare group lists. Before a command its filters are refused, since `clear` must not miss one."""
    typed = click.core.ParameterSource.COMMANDLINE
    if context.invoked_subcommand is None:
        context.invoke(listing, **context.params)
    elif any(context.get_parameter_source(name) is typed for name in context.params.keys() - {"as_json"}):
        raise click.UsageError(f"put the options after `{context.invoked_subcommand}`")
    else:
        context.default_map = {context.invoked_subcommand: {"as_json": context.params["as_json"]}}


def report(result: Any, as_json: bool, lines: Iterable[str]) -> None:
    if as_json:
        output.print_json(result)
    else:
        output.print_lines(lines)


def fail_if_empty(found: list[Any], message: str) -> None:
    if not found:
        output.tell(message)
        sys.exit(1)


def plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def field_lines(fields: Record) -> Iterator[str]:
    """Each field that is set, with a line for each item of a list."""
    for name, value in fields.items():
        if value is False or value in (None, "", [], {}):
            continue
        if name.endswith("_at"):
            name, value = name.removesuffix("_at"), output.local_time(value, "%F %T")
        text = "\n".join(map(plain, value if isinstance(value, list) else [value]))
        for number, line in enumerate(output.paint(text).split("\n")):
            yield output.paint(f"{'' if number else name.replace('_', ' '):16}", dim=True) + line
