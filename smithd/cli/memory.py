"""`smith remember` and `smith memory`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from smithd.cli import output, working_memory
from smithd.cli.daemon_link import call, wait
from smithd.cli.filters import filter_options, whole_id
from smithd.cli.memory_parts import (
    NAMES,
    OUTCOME,
    SHARE,
    details,
    importance_option,
    lesson_option,
    line,
    owner_options,
    short_id,
    tag_option,
)
from smithd.cli.options import budget_option, expires_option, limit_option, options, run_or_pass_on, text_of
from smithd.cli.output import fail_if_empty, paint, report
from smithd.cli.records import Record, named, stated
from smithd.text import counted, one_line

_fact_options = options(
    click.option("--confidence", type=SHARE, help="How sure it is."),
    click.option("--source", metavar="NAME", help="Where it comes from, such as observation."),
    click.option("--evidence", multiple=True, help="What shows it; repeat it for more."),
    click.option(
        "--trace", "traces", nargs=2, multiple=True, metavar="SESSION ID", help="A trace as evidence."
    ),
    click.option("--supersedes", multiple=True, metavar="ID", help="A fact that it replaces."),
    click.option("--pinned/--not-pinned", default=None, help="Whether it is part of its user's profile."),
    click.option("--shared/--not-shared", default=None, help="Whether it reaches the chats of all users."),
    tag_option,
    importance_option,
    expires_option,
)
_filters = options(
    click.option(
        "--type",
        multiple=True,
        type=click.Choice(["fact", "episode", "working", "semantic", "episodic"]),
        help="Only these. The last two are other names for the first two.",
    ),
    owner_options,
    filter_options("since", "until"),
    click.option("--min-importance", type=SHARE, help="Only those that matter this much."),
    output.json_option,
)
_current = click.option("--current-only", is_flag=True, help="Leave out superseded facts.")
_limit = limit_option("At most N memories.")
_list_options = options(tag_option, _current, _limit, _filters)


def _fact_fields(params: dict[str, Any]) -> dict[str, Any]:
    fields = stated(params)
    for session, id in fields.pop("traces", []):
        trace = {"session": whole_id(session), "id": id}
        fields.setdefault("evidence", []).append(trace)
    if "supersedes" in fields:
        fields["supersedes"] = [named("memory", id)["id"] for id in fields["supersedes"]]
    return fields


def _chosen(filters: dict[str, Any]) -> dict[str, Any]:
    """An empty filter, as an unset shell variable gives, is sent on to be refused. It must not select all."""
    return {name: value for name, value in filters.items() if value != ()}


@click.command()
@click.argument("text", nargs=-1, required=True)
@click.option("--key", help="For what has one value: the fact supersedes the others with this key.")
@owner_options
@_fact_options
@output.json_option
def remember(text: tuple[str, ...], as_json: bool, **params: Any) -> None:
    """Store a fact for your agents to recall.

    It holds everywhere, unless you name a project or an agent. A known fact is strengthened, and one that
    it contradicts is superseded. With - it reads the text from stdin.

    \b
    Examples:
      smith remember 'Staging listens on 5433'
      smith remember --key editor Helix
      smith remember --project . --expires 7d 'The arm64 runner is down'
    """
    owner = {name: params.pop(name) for name in ("project", "agent", "user")}
    fact = call("facts.add", text=text_of(text), **owner, **_fact_fields(params))
    report(fact, as_json, _news(fact))


def _news(fact: Record) -> Iterator[str]:
    id = paint(short_id(fact["id"]), fg="yellow")
    if fact["times_stated"] == 1:
        yield f"Remembered as {id}."
    else:
        yield f"Strengthened {id}: said {fact['times_stated']} times, confidence {fact['confidence']:.2f}."
    for rival in dict.fromkeys(fact["contradicts"] + fact["supersedes"]):
        for older in call("memory.list", id_prefix=rival)["memories"]:
            if older.get("superseded_by") == fact["id"]:
                yield f"It supersedes {short_id(older['id'])}: {one_line(older['text'], 160)}"


@click.group(invoke_without_command=True, commands=working_memory.COMMANDS)
@_list_options
@click.pass_context
def memory(context: click.Context, /, **params: Any) -> None:
    """See and manage facts, episodes and working memory.

    With no command, it lists them. A unique start of an ID is enough.

    \b
    Examples:
      smith memory --type fact --project .
      smith memory search staging port
    """
    run_or_pass_on(context, list_memories)


@memory.command("list")
@_list_options
def list_memories(as_json: bool, **filters: Any) -> None:
    """List memories, newest first.

    \b
    Example:
      smith memory list --type episode --since 7d
    """
    result = call("memory.list", **_chosen(filters))
    report(result, as_json, map(line, result["memories"]))
    if result["cursor"] and not filters["limit"]:
        output.tell("There are older ones; --until reaches them.")
    fail_if_empty(result["memories"], "No memories. `smith remember TEXT` stores one.")


@memory.command()
@click.argument("query", nargs=-1)
@click.option("--min-score", type=SHARE, help="Leave out weaker hits.")
@_list_options
def search(query: tuple[str, ...], as_json: bool, **filters: Any) -> None:
    """Find memories, best first. With no query, the most valuable.

    \b
    Example:
      smith memory search --project . which port does staging use
    """
    result = call("memory.search", query=text_of(query), **_chosen(filters))
    if result["warning"]:
        output.tell(result["warning"])
    report(result, as_json, _hit_lines(result["hits"]))
    fail_if_empty(result["hits"], "No memory matches.")


def _hit_lines(hits: list[Record]) -> Iterator[str]:
    for hit in hits:
        yield line(hit["memory"])
        yield paint(f"    {hit['score']:.2f}  {one_line(hit['reason'], 200)}", dim=True)


@memory.command("context")
@click.argument("query", nargs=-1, required=True)
@budget_option(4000)
@options(tag_option, _limit, _filters)
def context_for(query: tuple[str, ...], as_json: bool, **filters: Any) -> None:
    """Print what bears on a text, ready for a prompt. With - it reads stdin.

    \b
    Example:
      smith memory context --project . 'deploy to staging'
    """
    result = call("memory.context", query=text_of(query), **_chosen(filters))
    if result["warning"]:
        output.tell(result["warning"])
    report(result, as_json, map(paint, result["text"].splitlines()))
    if result["hits"] and not result["text"]:
        output.tell("The budget has no room for any memory.")
    fail_if_empty(result["hits"], "No memory bears on that.")


@memory.command()
@click.argument("id")
@output.json_option
def show(id: str, as_json: bool) -> None:
    """Print a memory in full. That counts as a use.

    \b
    Example:
      smith memory show 3f2a
    """
    found = call("memory.get", id=named("memory", id)["id"])
    report(found, as_json, details(found))


@memory.command()
@click.argument("id")
@click.option("--text", help="A fact's new text, or - for stdin.")
@_fact_options
@click.option("--outcome", type=OUTCOME, help="An episode's outcome.")
@lesson_option
@output.json_option
def update(id: str, text: str | None, as_json: bool, **params: Any) -> None:
    """Change a memory. A list is replaced whole, and '' empties it.

    \b
    Example:
      smith memory update 3f2a --text 'Staging listens on 5434' --expires never
    """
    fields = _fact_fields(params) | ({} if text is None else {"text": text_of((text,))})
    if not fields:
        raise click.UsageError("give something to change, such as --text")
    found = wait("memory.update", keep_nulls=True, id=named("memory", id)["id"], **fields)
    report(found, as_json, details(found))


@memory.command()
@click.argument("id")
@output.json_option
def delete(id: str, as_json: bool) -> None:
    """Delete a memory. A fact that it had superseded leads again.

    `smith forget --memory` also erases it from the disk.

    \b
    Example:
      smith memory delete 3f2a
    """
    found = named("memory", id)
    result = call("memory.delete", id=found["id"])
    report(result, as_json, [f"Deleted {short_id(found['id'])}: {one_line(found['text'], 160)}"])
    sys.exit(not result["deleted"])


@memory.command()
@output.yes_option
@_filters
def clear(yes: bool, as_json: bool, **filters: Any) -> None:
    """Delete the memories that the filters select, or all.

    \b
    Example:
      smith memory clear --type working --agent crawler
    """
    which = "every memory that these filters select" if stated(filters) else "every memory, of all users"
    output.confirm(f"Delete {which}?", yes)
    result = wait("memory.clear", **_chosen(filters))
    report(result, as_json, [f"Deleted {counted(result['deleted'], 'memory')}."])


@memory.command()
@owner_options
@output.json_option
def stats(as_json: bool, **owner: Any) -> None:
    """Count the memories, and tell which are used most.

    \b
    Example:
      smith memory stats --agent crawler
    """
    result = call("memory.stats", **owner)
    lines = [paint(f"{'':8}{'count':>9}{'importance':>12}{'bytes':>14}", bold=True)]
    for type, found in result["types"].items():
        lines.append(
            f"{NAMES[type]:8}{found['count']:>9,}{found['average_importance']:>12.2f}{found['bytes']:>14,}"
        )
    lines.append(
        f"{counted(result['superseded'], 'fact')} superseded. In the whole store: "
        f"{counted(result['consolidated'], 'episode')} made of working memory, {result['evicted']:,} evicted."
    )
    lines += [
        f"{short_id(one['id'])}  {counted(one['access_count'], 'use')}" for one in result["most_accessed"]
    ]
    report(result, as_json, lines)
