"""`smith fixes` and `smith blame`."""

import os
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
from smithd.repository import project_of
from smithd.stdin import ends_of_stdin
from smithd.text import one_line

_filters = filter_options("project", "source", "user", "since", "until")
# The daemon reads both ends of a longer output.
_END_BYTES = 100_000


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("error", nargs=-1)
@limit_option("At most N fixes (3).", most=100)
@_filters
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


@click.command()
@click.argument("path")
@limit_option("At most N sessions (20).")
@_filters
@output.json_option
def blame(path: str, limit: int | None, as_json: bool, **filters: Any) -> None:
    """List the sessions that changed a file, and what was asked of each.

    A relative PATH that is not here, and was never changed here, may be the end of any file's path.

    \b
    Example:
      smith blame src/billing.py
    """
    whole, params = os.path.abspath(path), given(filters) | {"limit": limit}
    root = project_of(os.path.dirname(whole))[0]
    result = call("blame", path=whole, root=root, **params)
    if not result["changes"] and (real := os.path.realpath(path)) != whole:
        result = call("blame", path=real, root=project_of(os.path.dirname(real))[0], **params)
    if not result["changes"] and not os.path.isabs(path) and not os.path.exists(path):
        result = call("blame", path=path, **params)
    output.report(result, as_json, (line for change in result["changes"] for line in _lines(change, whole)))
    output.fail_if_empty(result["changes"], f"No session is known to have changed {path}.")


def _lines(change: dict[str, Any], asked: str) -> Iterator[str]:
    facts = [
        paint(output.local_time(change["changed_at"]), dim=True),
        paint(one_line(short_id(change["session"]), 100), fg="yellow"),
        paint(one_line(change["source"] or "", 40), dim=True),
        paint(one_line(change["path"], 200), fg="magenta") if change["path"] != asked else "",
    ]
    yield "  ".join(fact for fact in facts if click.unstyle(fact))
    yield "    " + one_line(
        change["request"]["content"] if change["request"] else "(no request is stored)", 300
    )
