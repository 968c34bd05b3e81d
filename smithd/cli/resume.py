"""`smith resume` and `smith handoff`."""

import os
import sys
from dataclasses import asdict

import click

from smithd.cli import output
from smithd.client.blocking import Client
from smithd.errors import NotFoundError, UnavailableError
from smithd.repository import project_of
from smithd.resuming.rewriting import write
from smithd.resuming.ways import Elsewhere, Here, Impossible, Rewrite, hand_over_note, smith_command, way_back
from smithd.text import printable


@click.command()
@click.argument("session", required=False)
@click.option("--branch", metavar="NAME", help="Take this project's latest session on that branch.")
@click.option("--in", "agent", metavar="AGENT", help="Go on in claude, codex, gemini, opencode or pi.")
@click.option("--at", metavar="TRACE", help="Fork after this trace's turn. `smith show --ids` gives ids.")
@click.option("--here", is_flag=True, help="Go on in the current folder.")
@output.json_option
def resume(
    session: str | None, branch: str | None, agent: str | None, at: str | None, here: bool, as_json: bool
) -> None:
    """Carry on from a session, in its own agent or another.

    SESSION is an id, or a unique start of one. If the agent has no log of it, smith writes one from its
    history. With --json it starts nothing, and prints what it would.

    \b
    Examples:
      smith resume 3f2a
      smith resume --branch fix-arm64
      smith resume 3f2a --in codex --at 7be01c4a
    """
    if (session is None) == (branch is None):
        raise click.UsageError("give SESSION or --branch")
    session = _latest_on(str(branch)) if session is None else session
    if as_json:
        output.print_json(asdict(_way_back(session, agent, at, here, may_ask=False)))
    else:
        reopen(session, agent, at, here)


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


def _latest_on(branch: str) -> str:
    """Every project has a `main`, so those of other projects do not count."""
    project = project_of(os.getcwd())[0]
    with Client() as client:
        found = client.sessions.list(project=project, branch=branch, subagents=False, by="updated")
    if not (ids := [each.id for each in found if not each.parent]):
        raise NotFoundError(f"no session in {project} has worked on the branch {branch!r}")
    return ids[0]


def _way_back(id: str, agent: str | None, at: str | None, here: bool, may_ask: bool) -> Here | Elsewhere:
    with Client() as client:
        session = client.sessions.find(id, latest=True)
        way = way_back(client, session, agent, at, os.getcwd() if here else None)
        if isinstance(way, Impossible) and way.needs_folder and may_ask and sys.stdin.isatty():
            asked = printable(f"{way.reason[0].upper()}{way.reason[1:]}. Go on in {os.getcwd()}?")
            if click.confirm(asked, err=True):
                way = way_back(client, session, agent, at, os.getcwd())
        if isinstance(way, Rewrite):
            way, told = write(client, way)
            output.tell(printable(told))
    if isinstance(way, Impossible) and way.elsewhere:
        output.tell(
            printable(f"It cannot go on here: {way.reason}.{' --here takes this folder.' * way.needs_folder}")
        )
        return way.elsewhere
    if isinstance(way, Impossible):
        note = f"`{smith_command('handoff', session.id)}` prints a note to paste into any agent."
        cure = "--here resumes it in this folder." if way.needs_folder else note
        if way.needs_agent:
            cure = f"--in AGENT continues it in another agent, and {cure}"
        raise UnavailableError(printable(f"this session cannot be resumed: {way.reason}. {cure}"))
    return way


def reopen(id: str, agent: str | None = None, at: str | None = None, here: bool = False) -> None:
    way = _way_back(id, agent, at, here, may_ask=True)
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
        session = client.sessions.find(id, latest=True)
        note = hand_over_note(client, session)
    if as_json:
        output.print_json({"session": session.id, "note": note})
    else:
        click.echo(note)
