"""Fixes in words."""

from collections.abc import Iterator

from smithd import quoting
from smithd.ids import short_id, short_trace_id
from smithd.model import Trace
from smithd.protocol.advice import Fix, Unresolved
from smithd.text import one_line, printable
from smithd.turns.diffs import diff_of
from smithd.turns.pairing import Pair
from smithd.turns.shell import command_line
from smithd.turns.totals import relative

# How many lines of diffs a story has, and each of them at least.
_DIFF_LINES, _FEWEST_DIFF_LINES = 48, 4


def record(found: list[Fix | Unresolved], budget: int) -> str:
    heads = [
        f"[{each.failure.created_at.astimezone().date()} {each.label}, "
        f"session {one_line(short_id(each.session), 100)}, "
        f"trace {one_line(short_trace_id(each.failure.id), 100)}]"
        for each in found
    ]
    return quoting.fitted_record(heads, [each.text for each in found], budget)


def label(each: Fix | Unresolved) -> str:
    if isinstance(each, Fix):
        return "fixed" if each.passed else "fixed, after another error"
    return "passed when it was repeated, with no change" if each.passed_again else "NOT seen to be fixed"


def story(each: Fix | Unresolved, folder: str) -> str:
    lines = [f"$ {command_line(each.command)}"] if each.command else []
    lines.append(one_line(each.error, 300))
    if isinstance(each, Fix):
        lines += ["Then:", *([f"({each.omitted_steps} earlier steps)"] if each.omitted_steps else [])]
    elif each.followed:
        lines.append("What followed, which is no known fix:")
    steps = each.steps if isinstance(each, Fix) else each.followed
    room = max(_DIFF_LINES // (sum(step.action == "edit" for step in steps) or 1), _FEWEST_DIFF_LINES)
    return "\n".join([*lines, *(line for step in steps for line in _step(step, folder, room))])


def _step(trace: Trace, folder: str, room: int) -> Iterator[str]:
    call = Pair(trace)
    if trace.kind == "message":
        yield f"- said: {one_line(trace.content, 400)}"
    elif call.action == "edit" and call.paths:
        yield f"- edited: {one_line(', '.join(relative(path, folder) for path in call.paths), 200)}"
        diff = printable(diff_of(trace.content, trace.parts, len(call.paths), context=1) or "").splitlines()
        yield from (
            f"  {line.replace(f' {folder}/', ' ', line.startswith('***'))[:160]}" for line in diff[:room]
        )
        if diff[room:]:
            yield f"  … {len(diff) - room:,} more lines"
    elif call.command:
        yield f"- ran{' outside the sandbox' if call.leaves_sandbox else ''}: {command_line(call.command)}"
    else:
        yield f"- {one_line(trace.name or 'tool', 40)}: {one_line(trace.content, 240)}"
