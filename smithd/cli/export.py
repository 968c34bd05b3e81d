"""`smith export`."""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import each
from smithd.cli.filters import filter_options, given

Record = dict[str, Any]


@click.command()
@click.option(
    "--format",
    type=click.Choice(["smith", "openai"]),
    default="smith",
    help="smith: everything, for `smith import`. openai: chat JSONL, a session a line.",
)
@filter_options()
def export(format: str, **filters: Any) -> None:
    """Print sessions, traces, runs, memories and tasks as JSON lines.

    \b
    Examples:
      smith export --project . > shop.jsonl
      ssh server smith export --since 7d | smith import -
    """
    records = each("export", "records", framed=True, inherited=format == "openai", **given(filters))
    # On a terminal it is all ASCII, so that no stored control character gets through.
    encode = json.JSONEncoder(ensure_ascii=sys.stdout.isatty(), separators=(",", ":")).encode
    written = 0
    for record in _chats(records) if format == "openai" else records:
        written += sys.stdout.buffer.write(encode(record).encode() + b"\n")
    sys.stdout.buffer.flush()
    if not written:
        output.tell("Nothing to export.")
        sys.exit(1)


def _chats(records: Iterable[Record]) -> Iterator[Record]:
    traces = (record for record in records if record["type"] == "trace" and record["kind"] != "thinking")
    for _, session in groupby(traces, key=lambda trace: trace["session"]):
        yield {"messages": _messages(session)}


def _messages(traces: Iterable[Record]) -> list[Record]:
    messages: list[Record] = []
    unanswered: list[str] = []
    for trace in traces:
        if trace["kind"] == "tool_call":
            # The calls of one reply are one message, with the text before them.
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            unanswered.append(trace.get("call_id") or trace["id"])
            function = {"name": trace.get("name", "tool"), "arguments": _arguments(trace)}
            call = {"id": unanswered[-1], "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
        elif trace["kind"] == "tool_result":
            answered = trace.get("call_id") or (unanswered[0] if unanswered else trace["id"])
            unanswered = [id for id in unanswered if id != answered]
            messages.append({"role": "tool", "tool_call_id": answered, "content": trace["content"]})
        else:
            known = trace["role"] in ("system", "developer", "user", "assistant")
            messages.append({"role": trace["role"] if known else "user", "content": trace["content"]})
    return messages


def _arguments(call: Record) -> str:
    parts = call.get("parts")
    if isinstance(parts, list) and parts and isinstance(parts[0], dict) and "input" in parts[0]:
        return json.dumps(parts[0]["input"], ensure_ascii=False)
    return json.dumps(
        {"command": call["command"]} if "command" in call else {"input": call["content"]}, ensure_ascii=False
    )
