"""`smith tasks`."""

import json
import os
import socket
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import click

from smithd import checkout
from smithd.cli import output, task_exchange
from smithd.cli.daemon_link import call, wait
from smithd.cli.filters import filter_options, given, whole_id_if_stored
from smithd.cli.options import (
    Duration,
    claim_options,
    duration_text,
    key_option,
    lease_option,
    limit_option,
    namespace_option,
    options,
    run_or_pass_on,
    ttl_option,
)
from smithd.cli.output import fail_if_empty, paint, report
from smithd.errors import NotFoundError, ValidationError
from smithd.protocol.once import is_of_once
from smithd.protocol.tasks import CHECKOUT_PREFIX, DEFAULT_NAMESPACE
from smithd.text import counted, last_name, one_line

_COLOURS = {"pending": "yellow", "done": "green", "failed": "red", "lapsed": "magenta", "expired": "blue"}

_token = click.option("--token", type=int, required=True, help="What the claim gave.")
_list_options = options(
    namespace_option,
    click.option(
        "--status",
        multiple=True,
        type=click.Choice(["pending", "done", "failed"]),
        help="Only with this status.",
    ),
    click.option("--owner", metavar="NAME", help="Only this owner's."),
    click.option("--session", metavar="ID", help="Only this session's."),
    click.option("--include-expired", is_flag=True, help="Also those that no longer count."),
    limit_option("At most N tasks."),
    filter_options("since", "until"),
    output.json_option,
)


def _on_a_task(command: Callable[..., None]) -> click.Command:
    naming = options(click.argument("title"), namespace_option, key_option, output.json_option)
    return tasks.command()(naming(command))


def _here_first(params: dict[str, Any]) -> dict[str, Any]:
    """With no namespace given, a task that `smith once` has in this checkout goes before `default`'s."""
    if params["namespace"] is None:
        with suppress(NotFoundError, ValidationError):  # There is none, or the folder is gone.
            here = checkout.namespace(create=False)
            call("tasks.get", title=params["title"], key=params["key"], namespace=here)
            return params | {"namespace": here}
    return params


@click.group(invoke_without_command=True)
@_list_options
@click.pass_context
def tasks(context: click.Context, /, **params: Any) -> None:
    """See and manage the tasks that agents claim.

    With no command, it lists them.

    \b
    Examples:
      smith tasks
      smith tasks --status failed --since today
    """
    run_or_pass_on(context, list_tasks)


@tasks.command("list")
@click.argument("query", nargs=-1)
@_list_options
def list_tasks(query: tuple[str, ...], status: tuple[str, ...], as_json: bool, **params: Any) -> None:
    """List tasks, the latest change first. With QUERY, those that hold it.

    \b
    Example:
      smith tasks list --status failed report
    """
    params |= {"query": " ".join(query) or None, "status": status or None}
    # A claim may name a session that is not stored, and that name goes before the start of another's.
    session = params["session"]
    if session and not call("tasks.list", session=session, include_expired=True, limit=1)["tasks"]:
        params["session"] = whole_id_if_stored(session)
    result = call("tasks.list", max_chars=None if as_json else 2000, **params)
    report(result, as_json, map(_line, result["tasks"]))
    fail_if_empty(result["tasks"], "No tasks.")


def _state(task: dict[str, Any]) -> str:
    return "lapsed" if task["lapsed"] else "expired" if task["expired"] else str(task["status"])


def _line(task: dict[str, Any]) -> str:
    state = _state(task)
    detail = task["reason"] or _text(task["result"])
    if state == "pending":
        detail = f"{task['owner'] or 'held'} until {output.local_time(task['lease_until'], '%H:%M:%S')}"
    cells = [
        paint(output.local_time(task["updated_at"]), dim=True),
        paint(f"{state:7}", fg=_COLOURS[state]),
        paint(one_line(_place(task), 24), fg="magenta"),
        one_line(task["title"] or task["key"], 80),
        paint(one_line(detail, 80), dim=True),
    ]
    return "  ".join(cells).rstrip()


def _place(task: dict[str, Any]) -> str:
    """A checkout's namespace says nothing to a reader."""
    folder = is_of_once(task["result"]) and task["result"].get("folder")
    return (
        f"{last_name(folder)}/"
        if folder and task["namespace"].startswith(CHECKOUT_PREFIX)
        else str(task["namespace"])
    )


def _text(result: Any) -> str:
    if is_of_once(result):
        result = result.get("stdout")
    return (
        ""
        if result is None
        else result
        if isinstance(result, str)
        else json.dumps(result, ensure_ascii=False)
    )


def _details(task: dict[str, Any]) -> Iterator[str]:
    fields = {name: task[name] for name in ("title", "namespace", "key")} | {"status": _state(task)}
    fields |= {name: task[name] for name in ("owner", "attempts", "session", "reason")}
    if is_of_once(task["result"]):
        fields |= {name: task["result"].get(name) for name in ("command", "folder")}
    for name in ("claimed_at", "lease_until", "finished_at", "expires_at"):
        fields[name.replace("_at", "").replace("_", " ")] = task[name] and output.local_time(
            task[name], "%F %T"
        )
    for name, value in (fields | {"result": _text(task["result"])}).items():
        if value:
            yield f"{name:12}{paint(str(value))}"
    for attempt in task["earlier"]:
        outcome = one_line(attempt["reason"] or _text(attempt["result"]), 80)
        when = output.local_time(attempt["ended_at"], "%F %T")
        yield paint(
            f"{'earlier':12}{when}  {attempt['status']}  {attempt['owner'] or ''}  {outcome}".rstrip()
        )


@_on_a_task
def show(as_json: bool, **params: Any) -> None:
    """Print a task, with its earlier attempts.

    \b
    Example:
      smith tasks show 'install deps'
    """
    task = call("tasks.get", **_here_first(params))
    report(task, as_json, _details(task))


@_on_a_task
@claim_options
def claim(as_json: bool, owner: str | None, **params: Any) -> None:
    """Claim a task and print the token. It exits 1 if it is refused.

    \b
    Example:
      token=$(smith tasks claim 'Q3 report' --lease 10m)
    """
    owner = owner or f"{socket.gethostname()}:{os.getppid()}"
    result = call("tasks.claim", owner=owner, request_id=str(uuid.uuid4()), **params)
    report(result, as_json, [str(result["token"])] if result["claimed"] else [])
    if not result["claimed"]:
        output.tell(click.unstyle(_line(result["task"])))
        sys.exit(1)


@_on_a_task
@_token
@lease_option
def renew(as_json: bool, **params: Any) -> None:
    """Extend a claim's lease.

    \b
    Example:
      smith tasks renew 'Q3 report' --token 17
    """
    task = call("tasks.renew", **params)
    report(task, as_json, [_line(task)])


@_on_a_task
@_token
@click.option("--result", metavar="TEXT", help="What came of it.")
def complete(as_json: bool, **params: Any) -> None:
    """End a claim as done.

    \b
    Example:
      smith tasks complete 'Q3 report' --token 17 --result q3.pdf
    """
    task = call("tasks.complete", **params)
    report(task, as_json, [_line(task)])


@_on_a_task
@_token
@click.option("--reason", metavar="TEXT", help="What went wrong.")
def fail(as_json: bool, **params: Any) -> None:
    """End a claim as failed.

    \b
    Example:
      smith tasks fail 'Q3 report' --token 17 --reason 'no data yet'
    """
    task = call("tasks.fail", **params)
    report(task, as_json, [_line(task)])


@_on_a_task
@click.option("--timeout", "wait_ms", type=Duration(), help="Wait at most this long.")
def wait_command(as_json: bool, **params: Any) -> None:
    """Wait until a task ends. It exits 1 unless the task is done, and has not expired.

    \b
    Example:
      smith tasks wait 'Q3 report' --timeout 5m
    """
    task = wait("tasks.wait", **_here_first(params))
    report(task, as_json, _details(task))
    sys.exit(_state(task) != "done")


@_on_a_task
def delete(as_json: bool, **params: Any) -> None:
    """Delete a task, so that it can be claimed again.

    \b
    Example:
      smith tasks delete 'install deps'
    """
    result = call("tasks.delete", **_here_first(params))
    if not result["deleted"]:
        raise NotFoundError(f"there is no task {params['title']!r}")
    report(result, as_json, ["Deleted."])


@tasks.command()
@namespace_option
@filter_options("until")
@output.json_option
def prune(namespace: str | None, until: str | None, as_json: bool) -> None:
    """Delete expired tasks. With --until, also all that ended before then.

    \b
    Example:
      smith tasks prune --until 30d
    """
    result = call("tasks.prune", namespace=namespace, before=until)
    report(result, as_json, [f"Deleted {counted(result['removed'], 'task')}."])


@tasks.command()
@namespace_option
@output.yes_option
@output.json_option
def clear(namespace: str | None, yes: bool, as_json: bool) -> None:
    """Delete all of a namespace's tasks, running ones too.

    With none named, those of `default` and of this checkout.

    \b
    Example:
      smith tasks clear --namespace crawl
    """
    which = (
        f"the namespace {namespace!r}"
        if namespace
        else f"this checkout and of the namespace {DEFAULT_NAMESPACE!r}"
    )
    output.confirm(f"Delete every task of {which}?", yes)
    names = [namespace] if namespace else [DEFAULT_NAMESPACE, checkout.namespace(create=False)]
    removed = sum(call("tasks.clear", namespace=name)["removed"] for name in names)
    report({"removed": removed}, as_json, [f"Deleted {counted(removed, 'task')}."])


@tasks.command()
@namespace_option
@output.json_option
def stats(namespace: str | None, as_json: bool) -> None:
    """Count each namespace's tasks.

    \b
    Example:
      smith tasks stats
    """
    result, columns = call("tasks.stats", namespace=namespace), (*_COLOURS, "waiting", "claims")
    lines = [paint("".join(f"{name:>9}" for name in columns) + "  namespace", bold=True)]
    for found in result["namespaces"]:
        lines.append(
            "".join(f"{found[name]:>9,}" for name in columns) + f"  {one_line(found['namespace'], 60)}"
        )
    report(result, as_json, lines)


@tasks.command()
@namespace_option
@lease_option
@ttl_option
@click.option(
    "--max-attempts", type=click.IntRange(1), metavar="N", help="How often a failing task is tried."
)
@click.option("--max-finished", type=click.IntRange(1), metavar="N", help="How many finished tasks are kept.")
@click.option("--reset", is_flag=True, help="Put back smith's own values for the rest.")
@output.json_option
def configure(namespace: str | None, reset: bool, as_json: bool, **values: Any) -> None:
    """Print or set a namespace's defaults.

    \b
    Example:
      smith tasks configure --namespace crawl --ttl 1d --max-attempts 5
    """
    params = values if reset else given(values)
    result = wait("tasks.configure", keep_nulls=True, namespace=namespace or "default", **params)
    report(result, as_json, map(_setting, result, result.values()))


def _setting(name: str, value: int | None) -> str:
    """In the words of the flag that sets it."""
    shown = "none" if value is None else duration_text(value) if name.endswith("_ms") else value
    return f"{name.removesuffix('_ms').replace('_', '-'):14}{shown}"


@tasks.command()
@namespace_option
@output.json_option
def events(namespace: str | None, as_json: bool) -> None:
    """Print what happens to tasks from now on. With --json, an object a line.

    \b
    Example:
      smith tasks events --namespace crawl
    """
    output.json_owed, after = False, None
    while True:
        page = wait("tasks.events", namespace=namespace, after=after)
        if page["missed"]:
            output.tell("Some events were missed.")
        for event in page["events"]:
            facts = [output.local_time(event["at"], "%T"), f"{event['type']:8}", event["namespace"]]
            facts += [one_line(event[name], 80) for name in ("title", "owner") if event[name]]
            click.echo(json.dumps(event) if as_json else paint("  ".join(facts)))
        after = page["after"]


tasks.add_command(task_exchange.export)
tasks.add_command(task_exchange.import_tasks)


@tasks.command()
@output.json_option
def locks(as_json: bool) -> None:
    """List the locks that are held.

    \b
    Example:
      smith tasks locks
    """
    result = call("locks.list")
    lines = [
        f"{one['name']}  {one['owner'] or 'held'} until {output.local_time(one['lease_until'], '%T')}, "
        f"{one['waiting']} waiting"
        for one in result["locks"]
    ]
    report(result, as_json, map(paint, lines))
    fail_if_empty(lines, "No lock is held.")
