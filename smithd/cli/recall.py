"""`smith recall`."""

from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import call
from smithd.cli.filters import filter_options, given, whole_id_if_stored
from smithd.cli.options import budget_option, limit_option, text_of


@click.command()
@click.argument("query", nargs=-1, required=True)
@limit_option("At most N pieces (4).")
@budget_option(6000)
@click.option("--exclude-session", metavar="ID", help="Leave out this session and its subagents.")
@filter_options()
@output.json_option
def recall(
    query: tuple[str, ...],
    limit: int | None,
    budget: int | None,
    exclude_session: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Ask a question, and get the pieces of the past that bear on it.

    What it prints is ready for a prompt. With - it reads the query from stdin.

    \b
    Examples:
      smith recall 'why did we drop the redis cache?'
      smith recall --project . what did we do yesterday
    """
    text, excluded = text_of(query), whole_id_if_stored(exclude_session)
    result = call(
        "recall", query=text, limit=limit, budget=budget, exclude_session=excluded, **given(filters)
    )
    if result["warning"]:
        output.tell(result["warning"])
    if as_json:
        output.print_json(result)
    elif result["text"]:
        output.print_record(result["text"])
    elif result["hits"]:
        output.tell("The budget has no room for any piece.")
    output.fail_if_empty(result["hits"], "Nothing in the history bears on that.")
