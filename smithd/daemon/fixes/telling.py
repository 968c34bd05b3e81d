"""Fixes in words."""

from smithd import quoting
from smithd.model import Trace
from smithd.protocol.advice import Fix, Unresolved
from smithd.text import one_line
from smithd.turns.failures import command_line


def of_fixes(fixes: list[Fix], unresolved: list[Unresolved], budget: int) -> str:
    heads, texts = [], []
    both: list[Fix | Unresolved] = [*fixes, *unresolved]
    for each in both:
        lines = [f"$ {command_line(each.command)}"] if each.command else []
        lines.append(one_line(each.error, 300))
        if isinstance(each, Fix):
            label = "fixed" if each.passed else "this error went away, and another came"
            lines.append("Then:")
            if each.omitted_steps:
                lines.append(f"({each.omitted_steps} earlier steps)")
            lines += map(_step, each.steps)
        else:
            label = "NOT seen to be fixed"
            if each.followed:
                lines += ["What followed, which is no known fix:", *map(_step, each.followed)]
        day, trace = each.failure.created_at.astimezone().date(), one_line(each.failure.id, 100)
        heads.append(f"[{day} {label}, session {one_line(each.session, 100)}, trace {trace}]")
        texts.append("\n".join(lines))
    return quoting.fitted_record(heads, texts, budget)


def _step(trace: Trace) -> str:
    if trace.kind == "message":
        return f"- said: {one_line(trace.content, 400)}"
    if trace.command:
        return f"- ran: {command_line(trace.command)}"
    return f"- {one_line(trace.name or 'tool', 40)}: {one_line(trace.content, 240)}"
