"""The parts of an MCP reply: a bounded record, its headings, and the call to make next."""

import json
import re
from collections.abc import Iterable

from smithd import quoting
from smithd.ids import short_id, short_trace_id
from smithd.model import Hit, Trace
from smithd.text import one_line, printable
from smithd.turns.diffs import quoted_edit

# No reply is longer: about 2,500 tokens.
MAX_REPLY = 10_000
# The rest is for remarks after the record.
MAX_RECORD = MAX_REPLY - 800


def record(pieces: Iterable[tuple[str, str]]) -> str:
    """Headings with their texts, as one bounded record."""
    heads, texts = [], []
    for head, text in pieces:
        heads.append(f"[{one_line(head, 400)}]")
        texts.append(printable(text).strip())
    return quoting.fitted_record(heads, texts, MAX_RECORD)


def speaker(each: Hit | Trace) -> str:
    kind = {"message": None, "tool_call": "call", "tool_result": "result"}.get(each.kind or "", each.kind)
    who = " ".join(filter(None, (one_line(each.name or each.role or "", 60), kind)))
    if isinstance(each, Trace) and each.metadata.get("other_branch"):
        who += " (taken back)"
    return f"{who} (failed)" if each.success is False else who


def heading(each: Hit | Trace, place: str | None = None) -> str:
    """`place` is its project or file, where that is news."""
    type = each.type if isinstance(each, Hit) else "trace"
    # A title or a summary is read by its session.
    name = {"trace": f"trace {short_trace_id(each.id)}", "summary": None}.get(type, f"{type} {each.id}")
    facts = [
        f"{each.created_at.astimezone():%Y-%m-%d} {speaker(each)}".strip(),
        place and f"in {place}",
        each.session and f"session {short_id(each.session)}",
        name,
    ]
    return ", ".join(filter(None, facts))


def text_of(trace: Trace) -> str:
    """An edit is given as a diff."""
    is_call = trace.kind == "tool_call"
    diff = is_call and quoted_edit(trace.action, trace.content, trace.parts, trace.paths)
    return printable(diff or trace.content).strip()


def read_call(session: str, trace: str | None = None, **more: object) -> str:
    """It stands outside the record, so an id that could pass for words is left to its heading."""
    ids = {"session": short_id(session)} | ({"trace": short_trace_id(trace)} if trace else {})
    safe = {name: id if re.fullmatch(r"[\w./:-]{1,50}", id) else "..." for name, id in ids.items()}
    return f"read({', '.join(f'{name}={json.dumps(value)}' for name, value in (safe | more).items())})"


def with_next(text: str, hits: Iterable[Hit | Trace]) -> str:
    """Add how to read the best hit in a session. A title names no place, so a trace beside it is taken."""
    places = [
        (x.session, x.id if isinstance(x, Trace) or x.type == "trace" else None) for x in hits if x.session
    ]
    if not (text and places):
        return text
    session = places[0][0]
    trace = next((trace for its, trace in places if its == session and trace), None)
    return f"{text}\nFor more: {read_call(session, trace)}"
