"""`smith search`."""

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
from smithd.text import caveat


@click.command()
@click.argument("query", nargs=-1)
@click.option("-i", "--interactive", is_flag=True, help="Open the search screen.")
@click.option("--inline/--full-screen", default=None, help="Where the screen opens.")
@click.option("--widget", is_flag=True, hidden=True)
@click.option(
    "--mode",
    type=click.Choice(["fuzzy", "exact", "recall"]),
    help="fuzzy is the default. exact: a substring, ignoring case only. recall: a question, with -i.",
)
@limit_option("At most N hits (20).", default=20)
@click.option("--cursor", help="The next page, from the last one's JSON.")
@filter_options()
@output.json_option
def search(
    query: tuple[str, ...],
    interactive: bool,
    inline: bool | None,
    widget: bool,
    mode: str | None,
    limit: int,
    cursor: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Find words, their forms, parts and misspellings.

    A query may hold "a phrase", !unwanted, this | that, and the filters project:, source:, role:, tool:,
    since:, until: and is:failed. With no query, it prints the newest traces.

    \b
    Examples:
      smith search arm64 linker
      smith search --project . --since 'last week' -- --force-with-lease
    """
    text = " ".join(query)
    if interactive and as_json:
        raise click.UsageError("--json is for printed hits, not for the screen (-i)")
    if inline is not None and not interactive:
        raise click.UsageError("--inline and --full-screen are for the screen (-i)")
    if interactive:
        from smithd.cli.screen import open_screen

        open_screen(text, mode, given(filters), inline, widget)
        return
    if mode == "recall":
        raise click.UsageError("--mode recall is for the screen (-i); to print, use `smith recall QUERY`")
    result = call("search", query=text, mode=mode or "fuzzy", limit=limit, cursor=cursor, **given(filters))
    if as_json:
        output.print_json(result)
    else:
        for typed, meant in result["corrections"].items():
            lead = "Showing" if result["hits"][0]["match"] == "typo" else "Further down:"
            output.tell(f"{lead} {', '.join(meant[:3])} for {typed}")
        output.print_lines(line for hit in result["hits"] for line in hit_lines(hit))
    if not result["hits"]:
        output.tell(_nothing_found(result["narrowed"], result["suggestion"]))
        sys.exit(1)


def hit_lines(hit: dict[str, Any]) -> Iterator[str]:
    facts = [
        paint(output.local_time(hit["created_at"]), dim=True),
        paint(short_id(hit["session"]), fg="yellow") if hit["session"] else "",
        paint(hit["id"], fg="yellow") if hit["type"] == "memory" else "",
        paint(hit["source"] or "", dim=True),
        paint(output.project_name(hit["project"]), fg="magenta") if hit["project"] else "",
        paint(
            output.speaker(hit) + (" (failed)" if hit["success"] is False else ""),
            fg=output.speaker_colour(hit),
        ),
        paint(caveat(hit.get("match"), hit.get("dropped", [])), fg="yellow"),
    ]
    yield "  ".join(fact.replace("\n", " ") for fact in facts if click.unstyle(fact))
    line, place = "    ", 0
    for start, end in hit["highlights"]:
        line += paint(hit["snippet"][place:start]) + paint(hit["snippet"][start:end], fg="red", bold=True)
        place = end
    yield line + paint(hit["snippet"][place:])


def _nothing_found(narrowed: list[str], suggestion: str | None) -> str:
    if not call("daemon.status")["change"]:
        return "Nothing is stored yet. `smith import` reads your agents' logs."
    nothing = f"Nothing found within {' '.join(narrowed)}." if narrowed else "Nothing found."
    return f"{nothing} {suggestion}" if suggestion else nothing
