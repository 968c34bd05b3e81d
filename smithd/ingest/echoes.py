"""What smith itself told an agent. Stored again, it would come back as history and crowd out its source."""

import re

import apsw

from smithd import quoting
from smithd.ingest.batch import SessionPart
from smithd.quoting import ASKED, LEFT_OUT
from smithd.store import entries
from smithd.store.entries import Entry
from smithd.summary.shell import steps

_ASKING = (
    "search",
    "recall",
    "fixes",
    "blame",
    "show",
    "summary",
    "sessions",
    "handoff",
    "tail",
    "export",
    "memory",
)
_ASKING_TOOL = re.compile(r"(?:mcp[_-]+)?smith[_./:-]+(?:search|recall|read|summary|fixes|blame)")
_FILTERS = ("cd", "cut", "grep", "head", "jq", "less", "rg", "sed", "sort", "tail", "uniq", "wc")


def cut_records(entry: Entry) -> None:
    if (text := quoting.without_records(entry.content)) is not entry.content:
        entry.content, entry.parts, entry.digest = text, None, entries.digest(text)


def asks_smith(name: str | None, command: str | None) -> bool:
    """Whether all that a call gets back is from smith's history."""
    if not command or "smith" not in command:
        return bool(name and "smith" in name and _ASKING_TOOL.fullmatch(name))
    line = steps(command)
    asking = [step.program == "smith" and "".join(step.words[1:2]) in _ASKING for step in line]
    return any(asking) and all(
        asks or step.program in _FILTERS for asks, step in zip(asking, line, strict=True)
    )


def leave_out(entry: Entry) -> None:
    """A call keeps its arguments in `parts`, which are not indexed."""
    entry.content, entry.parts = (ASKED, entry.parts) if entry.kind == "tool_call" else (LEFT_OUT, None)
    entry.digest = entries.digest(entry.content)


def leave_out_answers(db: apsw.Connection, session: int, part: SessionPart) -> None:
    """Do the same for the results of calls that an earlier reading has stored."""
    if not part.early_results:
        return
    query = """
        SELECT call_id FROM (
            SELECT call_id, kind, digest FROM entries INDEXED BY entries_in_order
            WHERE session = ? ORDER BY created_at DESC, position DESC LIMIT 30)
        WHERE kind = 'tool_call' AND digest = ?"""
    asking = {call for (call,) in db.execute(query, (session, entries.digest(ASKED))) if call}
    for id in part.early_results:
        if (result := part.traces.get(id)) and result.entry.call_id in asking:
            leave_out(result.entry)
            part.traces[id] = entries.prepare(result.entry)
