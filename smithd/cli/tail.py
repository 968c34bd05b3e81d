"""`smith tail`."""

import json
import os
import select
import sys
import time
from collections.abc import Iterator
from typing import Any

import click

from smithd.cli import output
from smithd.cli.columns import clipped, padded
from smithd.cli.filters import filter_options, given
from smithd.cli.options import limit_option
from smithd.cli.output import paint
from smithd.client.connection import Connection, connect
from smithd.errors import UnavailableError
from smithd.ids import short_id
from smithd.paths import Places

# How soon a quiet tail notices that its pipe was closed.
WAIT_MS = 2000
RETRY_SECONDS = 1.0
PIPED_WIDTH = 240

Json = dict[str, Any]


@click.command()
@limit_option("Begin with the last N traces (10).", least=0, default=10)
@filter_options(without=("type", "until"))
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object a line.")
def tail(limit: int, as_json: bool, **filters: Any) -> None:
    """Follow all agents live, until Ctrl-C.

    \b
    Example:
      smith tail --project . --kind message
    """
    params = given(filters) | ({} if as_json else {"max_chars": 2000})
    day = None
    try:
        for trace in _follow(params, limit):
            if as_json:
                # On a terminal it is all ASCII, so that no stored control character gets through.
                sys.stdout.buffer.write(json.dumps(trace, ensure_ascii=sys.stdout.isatty()).encode() + b"\n")
            else:
                if day != (day := output.local_time(trace["created_at"], "%a %Y-%m-%d")):
                    sys.stdout.write(f"{paint(day, bold=True)}\n")
                sys.stdout.write(f"{_line(trace)}\n")
            sys.stdout.flush()
    except KeyboardInterrupt:
        return
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _follow(params: Json, last: int) -> Iterator[Json]:
    connection = connect(Places())
    page = connection.call("traces.follow", params | {"last": last})
    if not page["traces"]:
        output.tell("Waiting for new traces. Ctrl-C ends it.")
    yield from page["traces"]
    while not _pipe_is_closed():
        place = {"after": page["change"], "seen": page["seen"], "wait_ms": WAIT_MS}
        try:
            page = connection.call("traces.follow", params | place, timeout=None)
        except UnavailableError:
            connection.close()
            connection = _reconnect()
        else:
            yield from page["traces"]


def _reconnect() -> Connection:
    output.tell("The daemon went away; reconnecting.")
    reason = None
    while not _pipe_is_closed():
        time.sleep(RETRY_SECONDS)
        try:
            return connect(Places())
        except UnavailableError as error:
            if reason != (reason := str(error)):
                output.tell(f"Still trying: {reason}")
    raise BrokenPipeError


def _pipe_is_closed() -> bool:
    poll = select.poll()
    poll.register(sys.stdout, select.POLLOUT)  # With an empty mask, macOS reports nothing.
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))


def _line(trace: Json) -> str:
    size = output.terminal_size()
    width = size.columns if size else PIPED_WIDTH
    columns = [
        paint(output.local_time(trace["created_at"], "%H:%M:%S"), dim=True),
        paint(padded((trace["source"] or "").partition("-")[0], 7), dim=True),
        paint(padded(output.project_name(trace["project"]), 16 if width >= 110 else 11), fg="magenta"),
        paint(padded(_who(trace), 9), fg=output.speaker_colour(trace)),
    ]
    used = 39
    if width >= 110:
        session = short_id(trace["parent"] or trace["session"])
        columns.insert(1, paint(padded(session, 13), fg="yellow"))
        used += 19
    text = ("↳ " if trace["parent"] else "") + (trace["content"].strip() or "(no text)")
    return " ".join([*columns, clipped(text, max(width - used, 10))])


def _who(trace: Json) -> str:
    if trace["kind"] == "tool_result":
        return "stopped" if trace["stopped"] else "✗ failed" if trace["success"] is False else "output"
    if trace["kind"] == "tool_call" and len(trace["name"] or "") > 9 and trace["action"]:
        return str(trace["action"])
    return "parent" if trace["parent"] and trace["role"] == "user" else output.speaker(trace)
