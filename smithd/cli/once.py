"""`smith once` and `smith lock`."""

import sys
from contextlib import suppress
from typing import Any

import click

from smithd import checkout
from smithd.cli import output, replaying
from smithd.cli.options import (
    Duration,
    claim_options,
    key_option,
    lease_option,
    namespace_option,
    owner_option,
)
from smithd.cli.wrapped_command import NOT_FOUND, NOT_RUNNABLE, Command, own_exit_codes, recover_marks
from smithd.client.blocking import Client
from smithd.client.leases import Waiter
from smithd.errors import NotFoundError
from smithd.protocol.once import is_of_once
from smithd.protocol.tasks import DEFAULT_LEASE_MS

_NOT_STARTED = (NOT_RUNNABLE, NOT_FOUND)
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

    The first caller in this checkout runs it; with --namespace, the first anywhere. The others wait, and get
    its output and exit status. One that failed is run again by a later caller, up to three times. One that
    succeeded counts for ever, or for its --ttl. It exits 125 if another command ran under this title, if the
    stdout that was kept is cut or masked, or if smith fails.

    \b
    Example:
      smith once "install deps" --ttl 1h -- npm ci
    """
    given = {name: value for name, value in options.items() if value is not None}
    waiter, run = Waiter(None if timeout is None else timeout / 1000), Command(command)
    with own_exit_codes(), Client() as smith:
        if "namespace" not in given:
            given["namespace"] = checkout.namespace()
        record, retry = replaying.record_of(command), False
        while True:
            with smith.tasks.claiming(title, on_lost=run.stop, retry=retry, **given) as held:
                if held.claimed:
                    held.result = run.run(held, record=True) | record
                    status = held.result["exit_code"]
                    if (run.interrupted or status in _NOT_STARTED) and not held.lost:
                        if not status:
                            output.tell("smith: the command was interrupted, so it does not count as done")
                        sys.exit(status)  # It has no outcome, so the task is free again.
                    if status:
                        held.fail(f"exit status {status}")
            if held.claimed:
                sys.exit(status)
            task, retry = held.task, False
            if task.status == "pending":
                recover_marks()
                wait = waiter.request(task)
                if sys.stderr.isatty():
                    output.tell(f"smith: waiting for {task.owner or 'another caller'}")
                with suppress(NotFoundError):  # It was deleted, so it is free.
                    task = smith.tasks.wait(namespace=wait.namespace, key=wait.key, wait_ms=wait.wait_ms)
                if task.status == "pending":
                    continue
            # Release 0.1.0 counted a command that could not be started as a failure.
            never_ran = is_of_once(task.result) and task.result["exit_code"] in _NOT_STARTED
            if not never_ran and not replaying.ran_another(task, command):
                if held.task.status == "failed":
                    output.tell(f"smith: it has failed {task.failures} times; --force runs it again")
                sys.exit(replaying.replay(task))
            if task.status == "done" and not given.get("force"):
                sys.exit(replaying.refuse(task))
            retry = True  # What failed was not this command.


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
        recover_marks()
        with smith.locks.holding(name, on_lost=run.stop, **terms) as held:
            outcome = run.run(held, record=False)
        sys.exit(outcome["exit_code"])
