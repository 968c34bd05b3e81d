"""`smith runs`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from smithd.cli import output, records
from smithd.cli.daemon_link import call, each, wait
from smithd.cli.filters import given
from smithd.cli.options import Json, expires_option, limit_option, options, run_or_pass_on
from smithd.cli.output import fail_if_empty, paint, report
from smithd.cli.records import Record, named, stated
from smithd.ids import short_id
from smithd.text import one_line

_COLOURS = {
    "queued": "blue",
    "in_progress": "yellow",
    "requires_action": "magenta",
    "cancelling": "yellow",
    "cancelled": "blue",
    "failed": "red",
    "completed": "green",
    "expired": "red",
}
_STATUS = click.Choice(list(_COLOURS))

_list_options = options(
    click.option("--session", metavar="ID", help="Only this session's."),
    click.option("--status", type=_STATUS, help="Only those with this status."),
    click.option("--agent-type", metavar="NAME", help="Only this type of agent's."),
    click.option("--user", metavar="NAME", help="Only those in this user's sessions."),
    limit_option("At most N runs."),
    output.json_option,
)
_settings = options(
    click.option("--config", type=Json(), help="An object, such as of the model and its settings."),
    click.option("--metadata", type=Json(), help="An object of your own."),
    expires_option,
    output.json_option,
)


@click.group(invoke_without_command=True)
@_list_options
@click.pass_context
def runs(context: click.Context, /, **params: Any) -> None:
    """See and manage runs: each one go of an agent at a session.

    With no command, it lists them. A unique start of an ID is enough.

    \b
    Examples:
      smith runs --status failed
      smith runs show 3f2a
    """
    run_or_pass_on(context, list_runs)


@runs.command("list")
@_list_options
def list_runs(as_json: bool, **filters: Any) -> None:
    """List runs, newest first.

    \b
    Example:
      smith runs list --session 3f2a
    """
    result = call("runs.list", **given(filters))
    report(result, as_json, map(_line, result["runs"]))
    if result["cursor"] and not filters["limit"]:
        output.tell("There are older ones; filters reach them.")
    fail_if_empty(result["runs"], "No runs.")


def _line(run: Record) -> str:
    cells = [
        paint(one_line(short_id(run["id"]), 80), fg="yellow"),
        paint(output.local_time(run["created_at"]), dim=True),
        paint(f"{run['status']:15}", fg=_COLOURS[run["status"]]),
        one_line(run["agent_type"], 24),
        paint(f"in {one_line(short_id(run['session']), 80)}", dim=True),
        one_line(_error(run), 80),
    ]
    return "  ".join(cells).rstrip()


def _error(run: Record) -> str:
    return "{code}: {message}".format_map(run["last_error"]) if run["last_error"] else ""


@runs.command()
@click.argument("session")
@click.option("--agent-type", metavar="NAME", help="What kind of agent runs.")
@click.option("--id", metavar="ID", help="Its id, if not a new one.")
@_settings
def create(session: str, as_json: bool, **params: Any) -> None:
    """Queue a run in a session, and print its id.

    \b
    Example:
      smith runs create 3f2a --agent-type planner --config '{"model": "small"}' --expires 10m
    """
    run = call("runs.create", **given({"session": session}), **stated(params))
    report(run, as_json, [paint(run["id"])])


@runs.command()
@click.argument("id")
@output.json_option
def show(id: str, as_json: bool) -> None:
    """Print a run with its traces.

    \b
    Example:
      smith runs show 3f2a
    """
    run = named("run", id)
    traces = list(each("runs.traces", "traces", id=run["id"], limit=500))
    report(run | {"traces": traces}, as_json, _details(run, traces))


def _details(run: Record, traces: list[Record]) -> Iterator[str]:
    yield from records.field_lines(run | {"last_error": _error(run)})
    for trace in traces:
        heading = output.speaker(trace) + (" (failed)" if trace["success"] is False else "")
        time = paint(output.local_time(trace["created_at"], "%T"), dim=True)
        yield ""
        yield f"{paint(heading, fg=output.speaker_colour(trace), bold=True)}  {time}"
        yield from (f"  {line}" for line in paint(trace["content"]).rstrip().split("\n"))


@runs.command()
@click.argument("id")
@click.option("--status", type=_STATUS, help="It must be one that can follow the present one.")
@click.option("--error", nargs=2, metavar="CODE MESSAGE", help="Its last error.")
@click.option("--clear-error", is_flag=True, help="Clear its last error.")
@_settings
def update(id: str, error: tuple[str, str] | None, clear_error: bool, as_json: bool, **params: Any) -> None:
    """Change a run. An object is replaced whole.

    \b
    Example:
      smith runs update 3f2a --status failed --error rate_limit 'Too many requests'
    """
    fields = stated(params)
    if error or clear_error:
        fields["last_error"] = error and {"code": error[0], "message": error[1]}
    if not fields:
        raise click.UsageError("give something to change, such as --status")
    run = wait("runs.update", keep_nulls=True, id=named("run", id)["id"], **fields)
    report(run, as_json, [_line(run)])


@runs.command()
@click.argument("id")
@output.json_option
def delete(id: str, as_json: bool) -> None:
    """Delete a run. Its traces stay in the session.

    \b
    Example:
      smith runs delete 3f2a
    """
    result = call("runs.delete", id=named("run", id)["id"])
    report(result, as_json, ["Deleted."])
    sys.exit(not result["deleted"])
