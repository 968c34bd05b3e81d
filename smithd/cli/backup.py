"""`smith backup` and `smith restore`."""

import json
import os
import subprocess
import sys
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import wait
from smithd.cli.output import counted
from smithd.client import launch
from smithd.errors import StorageError, UnavailableError
from smithd.places import Places
from smithd.protocol.framing import result_of


def on_the_file(*arguments: str) -> dict[str, Any]:
    """Have `smithd.daemon.offline` do something."""
    command = [sys.executable, "-P", "-m", "smithd.daemon.offline", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise StorageError(f"the {arguments[0]} was cut off: {done.stderr.strip().rpartition(chr(10))[2]}")
    return dict(result_of(json.loads(done.stdout)))


def with_no_daemon(*arguments: str) -> dict[str, Any]:
    """The same, while no client can start one. A daemon that ran before runs again afterwards."""
    if (places := Places()).external:
        raise UnavailableError("with SMITH_SOCKET set, stop that daemon and do this in its own home")
    with launch.turn_to_start(places):
        ran = launch.stop(places)
        try:
            return on_the_file(*arguments)
        finally:
            if ran and (said := launch.start(places)):
                output.tell(said)


def holdings(found: dict[str, Any]) -> str:
    return f"{counted(found['sessions'], 'session')} and {counted(found['traces'], 'trace')}"


@click.command()
@click.argument("file", type=click.Path(dir_okay=False))
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@output.json_option
def backup(file: str, overwrite: bool, as_json: bool) -> None:
    """Copy the store to one SQLite file, while work goes on.

    \b
    Example:
      smith backup ~/backups/smith.db
    """
    made = wait("backup", path=os.path.abspath(file), overwrite=overwrite)
    if as_json:
        output.print_json(made)
    else:
        click.echo(output.paint(f"Wrote {made['path']}: {holdings(made)}, {made['bytes'] / 1e6:,.1f} MB."))


@click.command()
@click.argument("file")
@output.yes_option
@output.json_option
def restore(file: str, yes: bool, as_json: bool) -> None:
    """Put a backup in the store's place. The store that it replaces is kept.

    \b
    Example:
      smith restore ~/backups/smith.db
    """
    output.tell(f"{file} is sound, and has {holdings(on_the_file('check', os.path.abspath(file)))}.")
    output.confirm("It brings back whatever was forgotten since. Replace the store with it?", yes)
    done = with_no_daemon("restore", os.path.abspath(file))
    if as_json:
        output.print_json(done)
    else:
        click.echo(
            output.paint("Restored." + (f" The replaced store is {done['kept']}" if done["kept"] else ""))
        )
