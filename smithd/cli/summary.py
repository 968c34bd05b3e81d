"""`smith summary`."""

import os
import re
import sys
import textwrap
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import click

from smithd import markdown
from smithd.cli import output
from smithd.cli.daemon_link import call
from smithd.cli.filters import filter_options, given, whole_id
from smithd.cli.options import limit_option, markdown_option
from smithd.cli.output import paint
from smithd.errors import NotFoundError, SmithError
from smithd.repository import project_of
from smithd.text import counted, one_line


@click.command()
@click.argument("session", required=False)
@filter_options("project", "source", "user", "agent", "host", "since", "until")
@markdown_option
@limit_option("Digest the latest N sessions (200).")
@click.option("--full", is_flag=True, help="With --since: each day's requests, files and commits.")
@click.option("--use-model", is_flag=True, help="Have the model of config.toml write it.")
@output.json_option
def summary(
    session: str | None,
    format: str,
    limit: int | None,
    full: bool,
    use_model: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Sum up a session, or a period such as last week.

    By default it is the latest session in this project. With --since, it is a stand-up note on all
    projects: a line or two a session.

    \b
    Examples:
      smith summary 3f2a
      smith summary 3f2a --use-model
      smith summary --since 'last week' --until 'this week' --format markdown
    """
    if filters["since"]:
        if use_model:
            raise click.UsageError("--use-model is for one session, not for a digest with --since")
        until = datetime.fromisoformat(filters["until"]) if filters["until"] else datetime.now(UTC)
        if datetime.fromisoformat(filters["since"]) >= until:
            raise click.UsageError(f"--since must be before {'--until' if filters['until'] else 'now'}")
        _digest(given(filters | {"session": session, "limit": limit}), format, full, as_json)
        return
    if filters["until"] or limit or full:
        raise click.UsageError("--until, --limit and --full are for a digest, which needs --since")
    id = _named(session) if session else _latest(given(filters))
    note = call("sessions.summarize", id=id)
    if use_model:
        note |= _written_by_model(id)
    if as_json:
        output.print_json(note)
    elif format == "markdown":
        click.echo((markdown.contained if "model" in note else markdown.note)(note["summary"]))
    else:
        output.print_lines(note_lines(note["summary"], titled="model" not in note))
    if (later := call("sessions.find", id=id, latest=True)["id"]) != id:
        output.tell(f"The conversation goes on in the session {one_line(later, 200)}.")
    if "error" in note:
        output.tell(f"smith: {note['error']['message']}\nThis is the plain summary instead.")
        sys.exit(1)


def _written_by_model(session: str) -> dict[str, Any]:
    """The fields to lay over the plain note: the model's text, or why there is none."""
    from msgspec.structs import asdict

    from smithd.agents.models import configured_model
    from smithd.agents.summarizing import summarize_with
    from smithd.client.blocking import Client

    try:
        with Client() as client:
            written = summarize_with(client, session, configured_model())
    except SmithError as error:
        return {"error": {"type": error.type, "message": str(error)}}
    if written.left:
        left = counted(written.left, "trace")
        output.tell(f"The cap on spending left out the last {left}. Run this again to go on.")
    return asdict(written)


def _digest(params: dict[str, Any], format: str, full: bool, as_json: bool) -> None:
    from smithd.cli import digest
    from smithd.cli.zone import zone_of_days

    result = call("digest", zone=zone_of_days(), **params)
    if as_json:
        output.print_json(result)
    elif result["projects"] or result["left_out_traces"]:
        output.print_lines(
            (digest.markdown_lines if format == "markdown" else digest.text_lines)(result, full)
        )
    if not result["projects"]:
        output.tell(f"No work found for {digest.period(result)}.")
        sys.exit(1)


def _named(session: str) -> str:
    try:
        return whole_id(session)
    except NotFoundError as error:
        raise NotFoundError(f"{error}; a period goes after --since, as in --since yesterday") from None


def _latest(filters: dict[str, Any]) -> str:
    project = filters.pop("project", None) or project_of(os.getcwd())[0]
    found = call("sessions.list", project=project, subagents=False, by="updated", limit=1, **filters)
    for session in found["sessions"]:
        return str(session["id"])
    raise NotFoundError(
        f"there is no {'such ' if filters else ''}session in {project}; name one from `smith sessions`"
    )


def note_lines(note: str, titled: bool = True) -> Iterator[str]:
    """A note with its headings in bold, wrapped to the terminal."""
    size = output.terminal_size()
    for number, line in enumerate(paint(note).split("\n")):
        heading = (titled and number == 0) or (line.endswith(":") and line[0] not in " -")
        indent = " " * len(re.split(r"[^ \d.-]", line, maxsplit=1)[0][:6])
        rows = (
            textwrap.wrap(line, min(size.columns, 110), subsequent_indent=indent) if size and line else [line]
        )
        yield from (paint(row, bold=True) if heading else row for row in rows)
