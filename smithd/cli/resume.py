"""`smith resume` and `smith handoff`."""

import os
import sys
from dataclasses import asdict

import click

from smithd.cli import output
from smithd.client.blocking import Client
from smithd.client.resuming import Elsewhere, Here, Impossible, hand_over_note, smith_command, way_back
from smithd.errors import UnavailableError
from smithd.text import printable


@click.command()
@click.argument("session")
@output.json_option
def resume(session: str, as_json: bool) -> None:
    """Reopen a session in its own agent and folder.

    SESSION is an id, or a unique start of one. For another machine's session, this prints the ssh command.
    With --json it starts nothing, and prints what it would.

    \b
    Example:
      smith resume 3f2a
    """
    if as_json:
        output.print_json(asdict(_way_back(session)))
    else:
        reopen(session)


@click.command()
@click.argument("session")
@output.json_option
def handoff(session: str, as_json: bool) -> None:
    """Print a note that lets any agent carry on from a session.

    SESSION is an id, or a unique start of one.

    \b
    Example:
      codex "$(smith handoff 3f2a)"
    """
    print_note(session, as_json)


def _way_back(id: str) -> Here | Elsewhere:
    with Client() as client:
        session = client.sessions.find(id)
        way = way_back(client, session)
    if isinstance(way, Impossible):
        raise UnavailableError(
            printable(
                f"this session cannot be resumed: {way.reason}. "
                f"`{smith_command('handoff', session.id)}` prints a note to paste into any agent."
            )
        )
    return way


def reopen(id: str) -> None:
    way = _way_back(id)
    if isinstance(way, Elsewhere):
        click.echo(f"This session ran on {way.host}. To resume it there:", err=True)
        click.echo(way.command)
        return
    env = {**os.environ, **way.env, "PWD": way.folder}
    sys.stdout.flush()
    try:
        os.chdir(way.folder)
        os.execve(way.argv[0], way.argv, {name: value for name, value in env.items() if value is not None})
    except OSError as error:
        raise UnavailableError(f"cannot start {way.argv[0]} in {way.folder}: {error.strerror}") from error


def print_note(id: str, as_json: bool = False) -> None:
    with Client() as client:
        session = client.sessions.find(id)
        note = hand_over_note(client, session)
    if as_json:
        output.print_json({"session": session.id, "note": note})
    else:
        click.echo(note)
