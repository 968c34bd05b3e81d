"""`smith once` and `smith lock`."""

import json
import sys
from contextlib import suppress
from typing import Any

import click

from smithd.cli import output
from smithd.cli.options import (
    Duration,
    claim_options,
    key_option,
    lease_option,
    namespace_option,
    owner_option,
)
from smithd.cli.wrapped_command import SMITH_FAILED, Command, own_exit_codes, replay
from smithd.client.blocking import Client
from smithd.client.leases import Waiter
from smithd.errors import NotFoundError
from smithd.protocol.tasks import DEFAULT_LEASE_MS, Task

_timeout = click.option("--timeout", type=Duration(), help="Wait at most this long, then exit 124.")
_command = click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)


class _Wrapper(click.Command):
    """It takes nothing out of the command that it runs, such as the flag of `git push --force`."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        typed, advice = tuple(arguments), "Put smith's options first, then --, and then the command."
        try:
            rest = super().parse_args(context, arguments)
        except click.NoSuchOption as error:
            context.fail(f"{error.format_message()} {advice}")
        command = context.params["command"]
        if not context.resilient_parsing and typed[-len(command) :] != command:
            context.fail(advice)
        return rest


@click.command(cls=_Wrapper)
@click.argument("title")
@_command
@namespace_option
@key_option
@claim_options
@_timeout
def once(title: str, command: tuple[str, ...], timeout: int | None, **options: Any) -> None:
    """Run a command once, however many ask for it.

    The first caller runs it. The others wait, and get its output and exit status. One that failed is run
    again by a later caller, up to three times. One that succeeded counts for ever, or for its --ttl.
    smith's own failures exit 125.

    \b
    Example:
      smith once "install deps" --ttl 1h -- npm ci
    """
    given = {name: value for name, value in options.items() if value is not None}
    waiter, run = Waiter(None if timeout is None else timeout / 1000), Command(command)
    with own_exit_codes(), Client() as smith:
        while True:
            with smith.tasks.claiming(title, on_lost=run.stop, **given) as held:
                if held.claimed:
                    held.result = run.run(held.token, record=True)
                    if run.signal and not held.lost:
                        sys.exit(held.result["exit_code"])  # It has no outcome, so the task is free again.
                    if held.result["exit_code"]:
                        held.fail(f"exit status {held.result['exit_code']}")
            if held.claimed:
                sys.exit(held.result["exit_code"])
            if held.task.status == "failed":
                output.tell(
                    f"smith: not run, as it has failed {held.task.failures} times; --force runs it again"
                )
            if held.task.status != "pending":
                _exit_as(held.task)
            if sys.stderr.isatty():
                output.tell(f"smith: waiting for {held.task.owner or 'another caller'}")
            with suppress(NotFoundError):  # It was deleted, so it is free.
                wait = waiter.request(held.task)
                task = smith.tasks.wait(namespace=wait.namespace, key=wait.key, wait_ms=wait.wait_ms)
                if task.status == "done" or (task.status == "failed" and _exit_code(task) > 0):
                    _exit_as(task)


def _exit_code(task: Task) -> int:
    """The status of the command that ran for the task, or -1 if the task was none of this command's."""
    code = task.result.get("exit_code") if isinstance(task.result, dict) else None
    return code if isinstance(code, int) else -1


def _exit_as(task: Task) -> None:
    if (code := _exit_code(task)) >= 0:
        replay(task.result)
        sys.exit(code)
    if task.status == "failed":
        output.tell(f"smith: {task.reason}")
        sys.exit(SMITH_FAILED)
    if task.result is not None:
        click.echo(output.paint(task.result if isinstance(task.result, str) else json.dumps(task.result)))
    sys.exit(0)


@click.command(cls=_Wrapper)
@click.argument("name")
@_command
@owner_option
@lease_option
@_timeout
def lock(
    name: str, command: tuple[str, ...], lease_ms: int | None, owner: str | None, timeout: int | None
) -> None:
    """Run a command while holding a lock.

    Callers get the lock in the order in which they came. It exits with the command's status, and with 125
    for smith's own failures.

    \b
    Example:
      smith lock deploy -- ./deploy.sh
    """
    run, seconds = Command(command), None if timeout is None else timeout / 1000
    terms: dict[str, Any] = {
        "timeout": seconds,
        "owner": owner,
        "lease_ms": DEFAULT_LEASE_MS if lease_ms is None else lease_ms,
    }
    with own_exit_codes(), Client() as smith:
        with smith.locks.holding(name, on_lost=run.stop, **terms) as held:
            outcome = run.run(held.token, record=False)
        sys.exit(outcome["exit_code"])
