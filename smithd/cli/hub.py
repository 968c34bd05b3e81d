"""`smith hub`."""

import os
import sys
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import call, wait
from smithd.cli.options import run_or_pass_on
from smithd.stdin import read_stdin
from smithd.text import counted


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def hub(context: click.Context, as_json: bool) -> None:
    """Share tasks, locks and history among machines.

    The hub is a PostgreSQL, MongoDB or Redis server of yours. With no command, this is `status`.

    \b
    Example:
      smith hub join postgresql://smith@db.example/smith
    """
    run_or_pass_on(context, status)


@hub.command()
@click.argument("url", envvar="SMITH_HUB_URL")
@click.option("--tasks-only", is_flag=True, help="Share tasks and locks, and no history.")
@output.json_option
def join(url: str, tasks_only: bool, as_json: bool) -> None:
    """Join a hub: a PostgreSQL, MongoDB or Redis server. With -, the URL is read from stdin.

    After the first machine, the others need its key in SMITH_HUB_KEY.

    \b
    Example:
      SMITH_HUB_KEY=$(ssh laptop smith hub key) smith hub join mongodb://db.example/smith
    """
    if url == "-" and sys.stdin.isatty():
        url = click.prompt("URL", hide_input=True, err=True)
    elif url == "-":
        url = read_stdin(1).decode("utf-8-sig", "replace").strip().partition("\n")[0]
    joined = wait(
        "hub.join", url=url.strip(), key=os.environ.get("SMITH_HUB_KEY") or None, history=not tasks_only
    )
    _show(joined, as_json)
    if joined["moved"] or joined["superseded"]:
        output.tell(
            f"{joined['moved']:,} tasks and locks moved to the hub; it had {joined['superseded']:,} already."
        )
    if joined["made_key"]:
        output.tell(
            "History is encrypted with a new key. Other machines need it, and `smith hub key` prints it."
        )


@hub.command()
@output.json_option
def key(as_json: bool) -> None:
    """Print the key that history is encrypted with.

    \b
    Example:
      smith hub key
    """
    found = call("hub.key")
    output.report(found, as_json, [found["key"]])


@hub.command()
@output.json_option
def status(as_json: bool) -> None:
    """Describe the hub. It exits 1 if none is joined, or it cannot be used.

    \b
    Example:
      smith hub status
    """
    _show(found := call("hub.status"), as_json)
    sys.exit(1 if found["problem"] or not found["joined"] else 0)


@hub.command()
@output.json_option
def sync(as_json: bool) -> None:
    """Sync now, and wait for it. It also happens in the background.

    \b
    Example:
      smith hub sync
    """
    done = wait("hub.sync")
    if as_json:
        output.print_json(done)
    elif done["sent"] or done["received"]:
        click.echo(f"Sent {counted(done['sent'], 'record')}, and received {done['received']:,}.")
    else:
        click.echo("Up to date: there was nothing left to send or receive.")


@hub.command()
@output.json_option
def leave(as_json: bool) -> None:
    """Stop sharing. This machine keeps all that it has, and so does the hub.

    \b
    Example:
      smith hub leave
    """
    output.report(left := wait("hub.leave"), as_json, ["Left the hub. This machine keeps all that it has."])
    if left["problem"]:
        output.tell(left["problem"])


def _show(found: dict[str, Any], as_json: bool) -> None:
    if as_json:
        output.print_json(found)
    elif not found["joined"]:
        click.echo("No hub is joined.")
    else:
        synced = (
            found["synced_at"]
            and f"{output.local_time(found['synced_at'])}, among {counted(found['machines'], 'machine')}"
        )
        rows = {
            "hub": found["url"],
            "shares": "tasks, locks and history" if found["history"] else "tasks and locks",
            "synced": synced,
            "unsent": found["unsent"] and f"{found['unsent']:,} sessions and memories",
            "problem": found["problem"],
        }
        output.print_rows(rows)
