"""Stored traces as the steps that any agent can be given."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import zip_longest

from msgspec.structs import replace

from smithd.formats import Called, Said, Step
from smithd.masking import Masker
from smithd.model import RECAP, Trace
from smithd.turns.pairing import Pair, Pairing, is_tool_work
from smithd.turns.requests import is_slash_command, tells_the_topic

# Named `system` messages that are about the log, or only for the person's eyes.
_NO_SPEAKERS = (None, "usage", "pull request", "notice", "command")


def through_turn_of(traces: list[Trace], at: Trace) -> list[Trace]:
    """Up to the next prompt."""
    place = next(n for n, trace in enumerate(traces) if (trace.session, trace.id) == (at.session, at.id))
    later = (
        n for n in range(place + 1, len(traces)) if (traces[n].role, traces[n].kind) == ("user", "message")
    )
    return traces[: next(later, None)]


def steps_of(traces: Iterable[Trace], masker: Masker, now: datetime) -> list[Step]:
    """Without thoughts, settings, and what was taken back. Some traces were stored unmasked."""
    steps: list[Step] = []
    for number, item in enumerate(_paired(traces)):
        # All must be older than what is said from now on.
        time = min((item.call if isinstance(item, Pair) else item).created_at, now - timedelta(seconds=1))
        time = time.astimezone(UTC)
        if isinstance(item, Pair):
            steps.append(_call(item, f"call_{number}", time, masker))
        elif text := masker.text(_whole(item)).strip():
            if item.role in ("user", "assistant"):
                steps.append(Said("user" if item.role == "user" else "assistant", text, time))
            elif item.role != "system" or item.name not in _NO_SPEAKERS:
                steps.append(
                    Said("user", f"[From {item.name or item.role}, not from the user]\n{text}", time)
                )
    return steps


def _paired(traces: Iterable[Trace]) -> list[Trace | Pair]:
    pairing, items = Pairing(), list[Trace | Pair]()
    for trace in traces:
        if trace.metadata.get("other_branch"):
            continue
        if is_tool_work(trace):
            pair, is_new = pairing.add(trace)
            items += [pair] if is_new else []
        elif trace.kind == "message":
            items.append(trace)
        elif trace.kind == "summary" and trace.name != RECAP and not any(map(_is_work, items)):
            # The log began with a compaction, so nothing else records the earlier work.
            items.append(replace(trace, role="system", name="a summary of the earlier conversation"))
    followed = zip_longest(items, map(_is_work, items[1:]))
    return [item for item, is_answered in followed if is_answered or not _is_own_command(item)]


def _is_work(item: Trace | Pair) -> bool:
    return isinstance(item, Pair) or item.role == "assistant"


def _is_own_command(item: Trace | Pair) -> bool:
    """One such as `/model` is for the agent's program, unless the model then answers."""
    if isinstance(item, Pair) or item.role != "user":
        return False
    return is_slash_command(item.content.strip()) and not tells_the_topic(item.content)


def _whole(trace: Trace) -> str:
    return (
        f"{trace.content}\n[smith left out {trace.omitted:,} characters]" if trace.omitted else trace.content
    )


def _call(pair: Pair, id: str, time: datetime, masker: Masker) -> Called:
    call, result = pair.call, pair.result
    arguments = pair.arguments or (
        {"input": call.content} if call.kind == "tool_call" and call.content else {}
    )
    output = "\n".join(_texts(pair.results)) if pair.results else "[No result was recorded.]"
    exit_code = result and result.metadata.get("exit_code")
    return Called(
        id=id,
        name=re.sub(r"[^a-zA-Z0-9_-]", "_", call.name or "tool")[:64],
        arguments={} if pair.command else masker.json(arguments),
        command=pair.command and masker.text(pair.command),
        output=masker.text(output) or "[No output.]",
        time=time,
        failed=bool(result and (result.success is False or result.stopped)),
        exit_code=exit_code if type(exit_code) is int else None,
    )


def _texts(results: list[Trace]) -> Iterator[str]:
    return (_whole(result) for result in results if result.content)
