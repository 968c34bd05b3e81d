"""Printing: colour only on a terminal, and stored text never steers one."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sized
from datetime import datetime
from itertools import chain, islice
from typing import Any

import click

from smithd.text import last_name, one_line, printable

# Whether `--json` was given and its document is still to be printed.
json_owed = False


def _note_json(context: click.Context, parameter: click.Parameter, given: bool) -> bool:
    global json_owed
    json_owed = given
    return given


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_note_json, help="Print one JSON document."
)


yes_option = click.option("-y", "--yes", is_flag=True, help="Don't ask first.")


def confirm(question: str, yes: bool) -> None:
    """Return only if the answer is yes."""
    if yes:
        return
    if not sys.stdin.isatty():
        try:  # A pipe has brought the input, and a person may still be there.
            sys.stdin = open("/dev/tty") if sys.stderr.isatty() else sys.stdin  # noqa: SIM115
        except OSError as error:
            raise click.ClickException("there is no terminal to ask at; give --yes") from error
    try:
        click.confirm(question, abort=True, err=True)
    except click.Abort:
        raise click.ClickException("nothing was changed; --yes goes on without asking") from None


def print_json(document: object) -> None:
    global json_owed
    json_owed = False
    # On a terminal it is all ASCII, so that no stored control character gets through.
    terminal = sys.stdout.isatty()
    sys.stdout.buffer.write(
        json.dumps(document, ensure_ascii=terminal, indent=2 if terminal else None).encode()
    )
    sys.stdout.buffer.write(b"\n")
    sys.stdout.buffer.flush()


def paint(text: str, **style: Any) -> str:
    """Printable text, styled if it goes to a terminal."""
    plain = printable(text)
    return (
        click.style(plain, **style)
        if style and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        else plain
    )


def tell(message: str) -> None:
    """Progress and warnings."""
    click.echo(printable(message), err=True)


def terminal_size() -> os.terminal_size | None:
    if not sys.stdout.isatty():
        return None
    size = os.get_terminal_size()
    return size if size.columns and size.lines else os.terminal_size((80, 24))


def print_lines(lines: Iterable[str]) -> None:
    """Print lines that `paint` made, through a pager if they overflow the terminal."""
    lines = iter(lines)
    if size := terminal_size():
        first = list(islice(lines, size.lines))
        rows = sum(1 + len(click.unstyle(line)) // (size.columns + 1) for line in first)
        lines = chain(first, lines)
        if rows >= size.lines and sys.stdin.isatty():
            click.echo_via_pager((f"{line}\n" for line in lines), color=True)
            return
    for line in lines:
        sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def report(result: object, as_json: bool, lines: Iterable[str]) -> None:
    if as_json:
        print_json(result)
    else:
        print_lines(lines)


def fail_if_empty(found: Sized, message: str) -> None:
    if not found:
        tell(message)
        sys.exit(1)


def print_rows(rows: Mapping[str, Any]) -> None:
    """Each name that has a value, beside it."""
    print_lines(f"{name:10}{paint(value)}" for name, value in rows.items() if value)


def print_record(record: str) -> None:
    """Print a text that was made for a prompt."""
    print_lines(paint(line, dim=not line.startswith(">")) for line in record.split("\n") if record)


def diff_line(line: str, margin: int = 0) -> str:
    colour = {"+": "green", "-": "red"}.get(line[margin : margin + 1])
    return paint(line, fg=colour) if colour else paint(line, dim=True)


def local_time(instant: str, form: str = "%Y-%m-%d %H:%M") -> str:
    try:
        return datetime.fromisoformat(instant).astimezone().strftime(form)
    except (OverflowError, ValueError):
        return instant  # At the edge of the calendar.


def project_name(project: str | None) -> str:
    return one_line(last_name(project), 24)


def speaker(trace: Mapping[str, Any]) -> str:
    """Who or what a trace or hit is from."""
    kind, name = trace["kind"], one_line(trace["name"] or "", 40)
    if kind in ("tool_call", "tool_result"):
        return (name or "tool") + (" result" if kind == "tool_result" else "")
    if kind is None and trace["type"] == "memory":
        return name
    if kind is None:
        return f"{trace['type']} in {name}" if name else str(trace["type"])
    return name or str(trace["role"] if kind == "message" else kind)


def speaker_colour(trace: Mapping[str, Any]) -> str:
    if trace["success"] is False:
        return "red"
    if trace["kind"] == "message" and trace["role"] in ("user", "assistant"):
        return "green" if trace["role"] == "user" and trace["name"] is None else "cyan"
    return "blue"
