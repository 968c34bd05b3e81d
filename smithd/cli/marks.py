"""`smith rename` and `smith star`."""

import click

from smithd.cli import output
from smithd.cli.daemon_link import call
from smithd.cli.filters import whole_id
from smithd.text import one_line


@click.command()
@click.argument("session")
@click.argument("title")
@output.json_option
def rename(session: str, title: str, as_json: bool) -> None:
    """Give a session a title that no import changes. An empty one takes yours away.

    \b
    Example:
      smith rename 3f2a "Fix the arm64 build"
    """
    found = call("sessions.mark", id=whole_id(session), title=title)
    output.report(found, as_json, [f"Its title is now: {one_line(found['title'] or found['id'], 200)}"])


@click.command()
@click.argument("session")
@click.option("--remove", is_flag=True, help="Take the star away.")
@output.json_option
def star(session: str, remove: bool, as_json: bool) -> None:
    """Star a session, so that --starred and is:starred find it.

    \b
    Example:
      smith star 3f2a
    """
    found = call("sessions.mark", id=whole_id(session), starred=not remove)
    title = one_line(found["title"] or found["id"], 200)
    output.report(found, as_json, [f"{'Unstarred' if remove else 'Starred'}: {title}"])
