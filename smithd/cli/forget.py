"""`smith forget` and `smith redact`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from smithd.agents.history import AgentHistory
from smithd.agents.outbox import Outbox
from smithd.cli import output
from smithd.cli.daemon_link import wait
from smithd.cli.filters import filter_options, given
from smithd.cli.records import named
from smithd.client.blocking import Client
from smithd.stdin import read_stdin
from smithd.text import counted, one_line

_COUNTED = ("sessions", "traces", "runs", "memories", "tasks", "lessons", "logs")
_LISTED = 10

_dry_run = click.option("--dry-run", is_flag=True, help="Only show what would go.")


@click.command()
@filter_options("session", "project", "user", "since", "until")
@click.option("--trace", metavar="ID", help="Only this trace of the --session.")
@click.option("--memory", metavar="ID", help="Only this memory.")
@click.option("--text", metavar="TEXT", help="Blank this wherever it occurs. With -, it is read from stdin.")
@output.yes_option
@_dry_run
@output.json_option
def forget(text: str | None, yes: bool, dry_run: bool, as_json: bool, **filters: Any) -> None:
    """Erase history for good, or blank a leaked secret everywhere.

    It erases what the filters select, or blanks the --text. It shows what will go, and asks first.

    \b
    Examples:
      smith forget --session 3b29
      smith forget --project . --since 2h
      smith forget --text -        # asks for a secret, which so stays out of the shell's history
    """
    if text == "-":
        typed = sys.stdin.isatty()
        text = (
            click.prompt("Text", hide_input=True, err=True)
            if typed
            else read_stdin(1).decode(errors="replace")
        )
    if (text is None) == (not any(filters.values())):
        raise click.UsageError(
            "Give either --text, or some of --session, --project, --user, --since, --until and --memory."
        )
    if filters["memory"]:
        filters["memory"] = named("memory", filters["memory"])["id"]
    _erase(
        "forget", given(filters) | {"text": text}, "blank it in" if text else "forget", yes, dry_run, as_json
    )


@click.command()
@output.yes_option
@_dry_run
@output.json_option
def redact(yes: bool, dry_run: bool, as_json: bool) -> None:
    """Mask the stored history again, by today's patterns.

    \b
    Example:
      smith redact --dry-run
    """
    _erase("redact", {}, "mask secrets in", yes, dry_run, as_json)


def _erase(method: str, params: dict[str, Any], verb: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    _store_waiting_messages()
    told = wait(method, **params, dry_run=True)
    found = any(told[name] for name in _COUNTED)
    # A text may linger in free pages and safety copies, though no record has it any more.
    if erasing := found or bool(params.get("text")):
        for line in _plan(told, verb):
            output.tell(line)
    if erasing and not dry_run:
        output.confirm("This cannot be undone. Go on?", yes)
        told = wait(method, **params)
    if as_json:
        output.print_json(told)
    elif erasing and not dry_run:
        whole = method == "forget" and not any(told[x] for x in ("ids", "forks", "beginnings", "warning"))
        click.echo("Done. None of smith's files has it any more." if whole else "Done.")
    if erasing:
        _list("These may still have it. smith leaves them alone:", told["elsewhere"])
    _list("It is also part of these ids, which stay:", told["ids"])
    if told["warning"]:
        output.tell(told["warning"])
    elif not found and not told["ids"]:
        output.tell("No stored record had it." if params else "Nothing needs masking.")
    if told["warning"] or (params and not found and not told["ids"]):
        sys.exit(1)


def _store_waiting_messages() -> None:
    """They would otherwise stay in their files, and be stored afterwards."""
    with Client() as client:
        Outbox(AgentHistory(client=client)).deliver()


def _plan(told: dict[str, Any], verb: str) -> Iterator[str]:
    names = {"memories": "memory", "lessons": "diary lesson", "logs": "kept log"}
    counts = [counted(told[name], names.get(name, name[:-1])) for name in _COUNTED if told[name]]
    yield f"This will {verb} {', '.join(counts)}:" if counts else "This will erase what deleted records left."
    if told["projects"]:
        yield f"  in {one_line(', '.join(told['projects']), 2000)}"
    yield from (f"  {one_line(example, 200)}" for example in told["examples"])
    if told["forks"]:
        yield "These forks stay whole, with the messages that they began with:"
        yield from (f"  {one_line(id, 200)}" for id in told["forks"])
    if told["beginnings"]:
        yield "It began in these sessions, which stay:"
        yield from (f"  {one_line(id, 200)}" for id in told["beginnings"])
    if told["safety_copies"]:
        yield "It also deletes smith's own safety copies:"
        yield from (f"  {path}" for path in told["safety_copies"])


def _list(heading: str, items: list[str]) -> None:
    if items:
        more = [f"and {len(items) - _LISTED:,} more, which --json lists"] if items[_LISTED:] else []
        output.tell("\n  ".join([heading, *items[:_LISTED], *more]))
