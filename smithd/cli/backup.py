"""`smith backup` and `smith restore`."""

import os

import click

from smithd.cli import output
from smithd.cli.daemon_link import wait
from smithd.cli.store_file import holdings, on_the_file, with_no_daemon
from smithd.errors import ConflictError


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
    if os.path.isfile(file) and not overwrite:
        raise ConflictError(f"{file} exists already; --overwrite replaces it")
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
    found = on_the_file("check", os.path.abspath(file))
    for line in (f"{file} is sound, and has {holdings(found)}.", *found["notes"]):
        output.tell(line)
    output.confirm("Replace the store with it?", yes)
    done = with_no_daemon("restore", os.path.abspath(file))
    if as_json:
        output.print_json(done | {"notes": found["notes"]})
    else:
        click.echo(
            output.paint("Restored." + (f" The replaced store is {done['kept']}" if done["kept"] else ""))
        )
