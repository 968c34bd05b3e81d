"""`smith daemon`."""

import sys
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import call
from smithd.cli.options import run_or_pass_on
from smithd.client import launch
from smithd.client.connection import Connection, Disconnected, reach_running
from smithd.errors import UnavailableError
from smithd.paths import Places
from smithd.text import counted, sessions_counted


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def daemon(context: click.Context, as_json: bool) -> None:
    """Start, stop or look at the daemon.

    Any command starts it when it is needed. With no command, this is `status`.

    \b
    Example:
      smith daemon status
    """
    run_or_pass_on(context, status)


@daemon.command()
@output.json_option
def start(as_json: bool) -> None:
    """Start the daemon, unless it runs.

    \b
    Example:
      smith daemon start
    """
    _print_status(call("daemon.status"), as_json)


@daemon.command()
@output.json_option
def stop(as_json: bool) -> None:
    """Stop the daemon, once it has finished the writes under way.

    \b
    Example:
      smith daemon stop
    """
    pid = _stop(Places())
    if as_json:
        output.print_json({"stopped": pid is not None, "pid": pid})
    else:
        click.echo(f"Stopped the daemon (pid {pid})." if pid else "No daemon was running.")


@daemon.command()
@output.json_option
def restart(as_json: bool) -> None:
    """Replace the daemon, also one that hangs.

    \b
    Example:
      smith daemon restart
    """
    places = Places()
    if places.external:
        raise UnavailableError("SMITH_SOCKET is set, so the daemon is not this command's to start")
    _stop(places)
    _print_status(call("daemon.status"), as_json)


@daemon.command()
@output.json_option
def status(as_json: bool) -> None:
    """Describe the daemon. It starts none, and exits 1 if none runs.

    \b
    Example:
      smith daemon status --json
    """
    places = Places()
    connection = _reach(places)
    if connection is None:
        if as_json:
            output.print_json({"running": False, "socket": places.socket, "database": places.database})
        else:
            click.echo(f"No daemon is running on {places.socket}.")
        sys.exit(1)
    _print_status(connection.call("daemon.status", {}), as_json)


@daemon.command()
@click.option("--remove", is_flag=True, help="Take it out of the login again.")
def install(remove: bool) -> None:
    """Start the daemon at each login, so that it misses no log.

    \b
    Examples:
      smith daemon install
      smith daemon install --remove
    """
    from smithd.cli.service import service_for

    service = service_for(Places())
    if not remove:
        problem = service.install()
        click.echo(f"Wrote {service.path}")
        if problem:
            output.tell(f"The system has not taken it up yet ({problem}). Run this again in a login session.")
    elif service.path.exists():
        problem = service.remove()
        click.echo(f"Removed {service.path}" + (f", but {problem}" if problem else ""))
    else:
        click.echo("The daemon is not set to start at login.")


def _reach(places: Places) -> Connection | None:
    try:
        return Connection(places)
    except Disconnected:
        return None if places.external else reach_running(places)


def _stop(places: Places) -> int | None:
    if not places.external:
        return launch.stop(places)
    # Its pid may belong to another container.
    if (connection := _reach(places)) is None:
        return None
    connection.call("daemon.stop", {})
    return int(connection.greeting["pid"])


def _print_status(found: dict[str, Any], as_json: bool) -> None:
    if as_json:
        output.print_json({"running": True} | found)
    else:
        since = output.local_time(found["started_at"])
        subagents = found.get("subagents", 0)  # The daemon may be older than this command.
        sessions = sessions_counted(found["sessions"] - subagents, subagents)
        rows = {
            "running": f"smith {found['version']}, pid {found['pid']}, since {since}",
            "socket": found["socket"],
            "database": found["database"],
            "stored": f"{sessions}, {counted(found['traces'], 'trace')}",
            "pending": counted(found["pending"], "job") if found["pending"] else "nothing",
            "damaged": found["damage"],
        }
        output.print_rows(rows)
    if found["damage"]:
        sys.exit(1)
