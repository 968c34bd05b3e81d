"""`smith fixes`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import call
from smithd.cli.filters import filter_options, given
from smithd.cli.options import limit_option
from smithd.cli.output import paint
from smithd.ids import short_id
from smithd.stdin import ends_of_stdin
from smithd.text import one_line

# The daemon reads both ends of a longer output.
_END_BYTES = 100_000


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("error", nargs=-1)
@limit_option("At most N fixes (3).", most=100)
@filter_options("project", "source", "user", "since", "until")
@output.json_option
def fixes(error: tuple[str, ...], limit: int | None, as_json: bool, **filters: Any) -> None:
    """Find what fixed an error last time. Paste it, or pipe it in.

    \b
    Examples:
      smith fixes 'fatal: The current branch has no upstream branch'
      cargo build 2>&1 | smith fixes
    """
    text = " ".join(error)
    if text == "-" or not (error or sys.stdin.isatty()):
        text = ends_of_stdin(_END_BYTES, limit_mib=256).decode(errors="replace")
    if not text.strip():
        raise click.UsageError("Give an error, or pipe one in.")
    result = call("fixes", error=text, limit=limit, budget=50_000, **given(filters))
    if as_json:
        output.print_json(result)
    elif sys.stdout.isatty():
        output.print_lines(_for_a_person([*result["fixes"], *result["unresolved"]]))
    else:  # It may be an agent's shell, where the past must not pass for instructions.
        output.print_record(result["text"])
    if not result["fixes"]:
        output.tell(
            "It has happened before, with no known fix."
            if result["unresolved"]
            else "No such failure is known."
        )
        sys.exit(1)


def _for_a_person(found: list[dict[str, Any]]) -> Iterator[str]:
    for number, each in enumerate(found):
        yield from [""] if number else []
        facts = [
            paint(output.local_time(each["failure"]["created_at"]), dim=True),
            paint(one_line(short_id(each["session"]), 100), fg="yellow"),
            paint(output.project_name(each["project"]), fg="magenta"),
            paint(each["label"], bold=True),
        ]
        yield "  ".join(fact for fact in facts if click.unstyle(fact))
        for line in each["text"].split("\n"):
            yield f"  {output.diff_line(line, margin=2) if line.startswith('  ') else paint(line)}"
