"""`smith sources`."""

import os
from collections.abc import Iterator
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import call
from smithd.cli.imports import import_logs, problem_line, unknown_records
from smithd.cli.options import log_format_option, run_or_pass_on
from smithd.cli.output import paint
from smithd.errors import NotFoundError
from smithd.text import counted

_SHOWN_PROBLEMS = 5


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def sources(context: click.Context, as_json: bool) -> None:
    """See and choose the files and folders that are watched for logs.

    With no command, it lists them.

    \b
    Examples:
      smith sources
      smith sources add ~/my-agent/logs
    """
    run_or_pass_on(context, list_sources)


@sources.command("list")
@output.json_option
def list_sources(as_json: bool) -> None:
    """List what is watched, with the problems of each path.

    \b
    Example:
      smith sources list
    """
    result = call("sources.list")
    if as_json:
        output.print_json(result)
    elif result["sources"]:
        found = sorted(result["sources"], key=lambda source: not source["exists"])
        # Nobody has all the tools that smith knows.
        shown = [each for each in found if each["exists"] or each["kept"] or not each["known"]]
        output.print_lines(line for source in shown for line in _lines(source))
        if absent := len(found) - len(shown):
            places = counted(absent, "other place")
            output.print_lines(
                [paint(f"{places} of known tools: imported if they appear; --json lists them", dim=True)]
            )
    else:
        output.tell("Nothing is watched yet. `smith import` finds your agents' logs, and watches them.")


def _lines(source: dict[str, Any]) -> Iterator[str]:
    kept = (
        f"; {source['kept']:,} kept in {max(source['kept_bytes'] / 1e6, 0.1):,.1f} MB"
        if source["kept"]
        else ""
    )
    if not source["exists"]:
        yield paint(f"{source['path']}  not there; imported if it appears{kept}", dim=True)
        return
    facts = counted(source["files"], "log") + (
        f" ({', '.join(source['formats'])})" if source["formats"] else ""
    )
    facts += f", {counted(source['ignored'], 'other file')}" if source["ignored"] else ""
    facts += f", of the user {source['user']}" if source["user"] else ""
    yield f"{paint(source['path'], bold=True)}  {paint(facts + kept)}"
    if source["unknown"]:
        yield paint(f"    passed over {unknown_records(source['unknown'])}", fg="yellow")
    for problem in source["problems"][:_SHOWN_PROBLEMS]:
        yield paint(f"    {problem_line(problem)}", fg="red")
    if source["problems"][_SHOWN_PROBLEMS:]:
        yield "    ... and more, which --json lists"


@sources.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False))
@log_format_option
@click.option("--user", metavar="NAME", help="Give this user to the sessions that name none.")
@output.json_option
@click.pass_context
def add(
    context: click.Context, paths: tuple[str, ...], format: str | None, user: str | None, as_json: bool
) -> None:
    """Import files or folders, and watch them from now on.

    \b
    Example:
      smith sources add ~/my-agent/logs
    """
    context.invoke(import_logs, paths=paths, format=format, user=user, watch=True, as_json=as_json)


@sources.command()
@click.argument("path", type=click.Path(readable=False))
@output.json_option
def remove(path: str, as_json: bool) -> None:
    """Stop watching a path. What was imported from it stays.

    \b
    Example:
      smith sources remove ~/my-agent/logs
    """
    result = call("sources.remove", path=os.path.abspath(path))
    if not result["removed"]:
        raise NotFoundError(f"{os.path.abspath(path)} is not watched; `smith sources` lists what is")
    if as_json:
        output.print_json(result)
    else:
        click.echo(paint(f"No longer watching {os.path.abspath(path)}. Its history stays."))
