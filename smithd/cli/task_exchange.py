"""The commands of `smith tasks` that exchange tasks with agent-diaries."""

from pathlib import Path
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import wait
from smithd.cli.options import namespace_option
from smithd.cli.output import paint, report
from smithd.errors import ValidationError
from smithd.protocol.framing import MAX_REQUEST_BYTES
from smithd.stdin import read_limited
from smithd.text import counted


@click.command()
@namespace_option
def export(namespace: str | None) -> None:
    """Print a namespace in the shape of agent-diaries' export.

    \b
    Example:
      smith tasks export --namespace crawl > crawl.json
    """
    output.print_json(wait("tasks.export", namespace=namespace))


@click.command("import")
@click.argument("path", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@click.option("--namespace", metavar="NAME", help="Where they go; by default each agent's own id.")
@click.option("--replace", is_flag=True, help="Delete the namespace's tasks first. Otherwise those win.")
@output.json_option
def import_tasks(path: Path, namespace: str | None, replace: bool, as_json: bool) -> None:
    """Import agent-diaries' tasks: an export, a folder or a database.

    \b
    Example:
      smith tasks import crawl.json --namespace crawl
    """
    from smithd.cli.agent_diaries import parsed, states_in

    states: list[tuple[str | None, Any]]
    if str(path) != "-" and (path.is_dir() or path.is_file()):
        states = list(states_in(path))
    else:
        name = "stdin" if str(path) == "-" else str(path)
        with click.open_file(path, "rb") as stream:
            states = [(None, parsed(read_limited(stream, name, MAX_REQUEST_BYTES >> 20), name))]
    if not states:
        raise ValidationError(f"{path} holds no diary of agent-diaries")
    results: dict[str, dict[str, int]] = {}
    for agent, state in states:
        name = namespace or agent or "default"
        counts = wait("tasks.import", state=state, namespace=name, replace=replace and name not in results)
        results[name] = {
            field: count + results.get(name, {}).get(field, 0) for field, count in counts.items()
        }
    lines = [
        f"{name}: imported {counted(one['imported'], 'task')}, kept {one['kept']:,}"
        for name, one in results.items()
    ]
    report({"namespaces": results}, as_json, map(paint, lines))
