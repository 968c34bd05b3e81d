"""The commands of `smith memory` that follow a task: its working memory, and its episode."""

from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import call, wait
from smithd.cli.memory_parts import (
    OUTCOME,
    details,
    importance_option,
    lesson_option,
    line,
    owner_options,
    tag_option,
)
from smithd.cli.options import Duration, Json, expires_option, object_or_text, options, text_of
from smithd.cli.output import report
from smithd.cli.records import stated

_task = options(click.argument("task"), owner_options, output.json_option)
_about_the_task = options(
    click.option("--goal", help="What it is for."),
    click.option("--context", type=Json(), help="An object that describes the situation."),
    tag_option,
    importance_option,
    expires_option,
)


@click.command()
@_task
@_about_the_task
@click.option("--state", type=Json(), help="An object of your own values, such as a cursor.")
@click.option("--idle", "idle_ms", type=Duration(), help="It is paused when left alone this long.")
def start(task: str, as_json: bool, **params: Any) -> None:
    """Begin a task's working memory, or set its fields.

    \b
    Example:
      smith memory start 'Fix CI' --goal 'green on arm64' --context '{"branch": "main"}'
    """
    found = wait("working.update", keep_nulls=True, task=task, **stated(params))
    report(found, as_json, [line(found)])


@click.command()
@_task
def working(as_json: bool, **params: Any) -> None:
    """Print a task's working memory.

    \b
    Example:
      smith memory working 'Fix CI'
    """
    found = call("working.get", **params)
    report(found, as_json, details(found))


@click.command()
@_task
@click.argument("data", nargs=-1, required=True)
@click.option("--type", metavar="NAME", help="Such as state, user, system or dom.")
@importance_option
def observe(data: tuple[str, ...], as_json: bool, **params: Any) -> None:
    """Note what was seen in a task. DATA is text, a JSON object, or - for stdin.

    \b
    Example:
      smith memory observe 'Fix CI' 'the runner has no libpq'
    """
    found = call("working.observe", data=object_or_text(text_of(data)), **params)
    report(found, as_json, [line(found)])


@click.command()
@_task
@click.argument("action")
@click.argument("parameters", required=False)
@click.option("--result", help="What came of it. Like PARAMETERS, it is text or a JSON object.")
@click.option("--failed", is_flag=True, help="It did not work.")
def act(
    action: str, parameters: str | None, result: str | None, failed: bool, as_json: bool, **params: Any
) -> None:
    """Note what was done in a task, and how that went.

    \b
    Example:
      smith memory act 'Fix CI' pip psycopg2 --failed --result 'pg_config not found'
    """
    params |= {"parameters": object_or_text(parameters), "result": object_or_text(result)}
    found = call("working.act", type=action, success=not failed, **params)
    report(found, as_json, [line(found)])


@click.command()
@_task
@click.argument("outcome", type=OUTCOME)
@lesson_option
def finish(as_json: bool, **params: Any) -> None:
    """Turn a task's working memory into an episode.

    \b
    Example:
      smith memory finish 'Fix CI' success --lesson 'Install libpq-dev first'
    """
    found = call("working.finish", **params)
    report(found, as_json, details(found))


@click.command()
@_task
@click.argument("outcome", type=OUTCOME)
@lesson_option
@_about_the_task
@click.option("--duration", "duration_ms", type=Duration(), help="How long it took.")
@click.option("--actions", type=Json(), help="A list of objects: type, parameters, result, success.")
@click.option("--observations", type=Json(), help="A list of objects: data, type, importance.")
def episode(task: str, as_json: bool, **params: Any) -> None:
    """Store a task that has ended, with no working memory before it.

    \b
    Example:
      smith memory episode 'Upgrade Postgres' failure --lesson 'The disk needs twice the room'
    """
    found = call("episodes.add", task=task, **stated(params))
    report(found, as_json, details(found))


COMMANDS = [start, working, observe, act, finish, episode]
