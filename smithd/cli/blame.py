"""`smith blame`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from smithd.blaming.asking import Answer, Blamer, deed
from smithd.checkout import working_folder
from smithd.cli import output
from smithd.cli.daemon_link import call
from smithd.cli.filters import filter_options, given
from smithd.cli.options import limit_option
from smithd.cli.output import paint
from smithd.ids import short_id, short_trace_id
from smithd.text import one_line
from smithd.turns.requests import only_steers

# More turns than this are listed without their diffs.
_FEW = 3


@click.command()
@click.argument("path", required=False)
@click.option("--commit", metavar="REV", help="The conversations behind this commit.")
@click.option("--pr", metavar="N", help="Those behind this pull request, by its number or URL.")
@click.option("-i", "--interactive", is_flag=True, help="Open them on the screen.")
@limit_option("At most N sessions or turns (20).", default=20)
@filter_options("project", "source", "user", "since", "until")
@output.json_option
def blame(
    path: str | None,
    commit: str | None,
    pr: str | None,
    interactive: bool,
    limit: int,
    as_json: bool,
    **filters: Any,
) -> None:
    """Find the conversation behind a line, file, commit or PR.

    FILE:LINE and FILE:FIRST-LAST give the turns that wrote those lines. A file or a folder gives the sessions
    that changed it. A relative PATH that is not here, and was never changed here, may be the end of any path.

    \b
    Examples:
      smith blame src/billing.py:42
      smith blame src/billing/
      smith blame --commit HEAD~2
      smith blame --pr 65
    """
    if sum(map(bool, (path, commit, pr))) != 1:
        raise click.UsageError("Give one of PATH, --commit and --pr.")
    if interactive:
        from smithd.cli.screen import open_screen

        if as_json:
            raise click.UsageError("--json is for printed answers, not for the screen (-i)")
        target = path or (f"@{commit}" if commit else f"#{pr}" if pr and pr.isdigit() else pr)
        open_screen(f"blame:{target}", "fuzzy", given(filters), None, False)
        return
    blamer = Blamer(call, str(working_folder()), given(filters), limit)
    answer = blamer.path(path) if path else blamer.commit(commit) if commit else blamer.pull_request(pr or "")
    document = {"changes": answer.changes, "unexplained": answer.unexplained}
    output.report(document, as_json, _lines(answer))
    if answer.remark:
        output.tell(answer.remark)
    sys.exit(0 if answer.changes else 1)


def _lines(answer: Answer) -> Iterator[str]:
    in_detail = bool(answer.path) and any(change["lines"] for change in answer.changes)
    for number, change in enumerate(answer.changes):
        yield from [""] if number and in_detail else []
        facts = [
            paint(output.local_time(change["changed_at"]), dim=True),
            paint(one_line(short_id(change["session"]), 100), fg="yellow"),
            paint(one_line(change["source"] or "", 40), dim=True),
            paint(one_line(deed(change, answer), 200), fg="magenta"),
        ]
        yield "  ".join(fact for fact in facts if click.unstyle(fact))
        asked = one_line(change["request"]["content"] if change["request"] else "(no request is stored)", 300)
        if in_detail:
            yield from _details(change, asked, with_diff=len(answer.changes) <= _FEW)
        else:
            yield f"    {asked}"
            if change["prompt"] and not only_steers(change["prompt"]["content"]):
                yield f"    {paint('then', dim=True)} {one_line(change['prompt']['content'], 200)}"


def _details(change: dict[str, Any], asked: str, with_diff: bool) -> Iterator[str]:
    title = one_line(change["title"] or "", 200)
    rows = {
        "request": asked,
        "then": change["prompt"] and change["prompt"]["content"],
        "session": None if asked.startswith(title.rstrip("…")) else title,
        "agent": change["explanation"],
        "answer": change["answer"],
        "commit": change["commit"],
        "pr": change["pull_request"],
        "read": f"smith show {short_id(change['session'])} --at {short_trace_id(change['edit']['id'])}",
    }
    yield from (
        f"    {paint(f'{name:9}', dim=True)}{one_line(text, 400)}" for name, text in rows.items() if text
    )
    for line in change["diff"].split("\n") if with_diff else ():
        yield f"    {output.diff_line(line.expandtabs(4))}"
