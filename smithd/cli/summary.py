"""`smith summary`."""

import os
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import call
from smithd.cli.filters import filter_options, given
from smithd.cli.output import paint
from smithd.errors import NotFoundError
from smithd.repository import project_of


@click.command()
@click.argument("session", required=False)
@filter_options("project")
@output.json_option
def summary(session: str | None, as_json: bool, **filters: Any) -> None:
    """Sum up a session, by default the latest in this project.

    \b
    Example:
      smith summary 3f2a
    """
    id = call("sessions.find", id=session)["id"] if session else _latest(given(filters).get("project"))
    note = call("sessions.summarize", id=id)
    if as_json:
        output.print_json(note)
    else:
        output.print_lines(note_lines(note["summary"]))


def _latest(project: str | None) -> str:
    project = project or project_of(os.getcwd())[0]
    for session in call("sessions.list", project=project, subagents=False, by="updated", limit=1)["sessions"]:
        return str(session["id"])
    raise NotFoundError(f"there is no session in {project}; name one from `smith sessions`")


def note_lines(note: str) -> Iterator[str]:
    """A note with its headings in bold, wrapped to the terminal."""
    size = output.terminal_size()
    for number, line in enumerate(paint(note).split("\n")):
        heading = number == 0 or (line.endswith(":") and line[0] not in " -")
        indent = " " * len(re.split(r"[^ \d.-]", line, maxsplit=1)[0][:6])
        rows = (
            textwrap.wrap(line, min(size.columns, 110), subsequent_indent=indent) if size and line else [line]
        )
        yield from (paint(row, bold=True) if heading else row for row in rows)
