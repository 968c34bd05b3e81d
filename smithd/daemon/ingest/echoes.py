"""What smith itself told an agent. Stored again, it would come back as history and crowd out its source."""

import re
from typing import NamedTuple

from smithd import quoting
from smithd.daemon.ingest.batch import SessionPart
from smithd.daemon.store import entries, outputs
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.values import from_json
from smithd.daemon.store.writer import Transaction
from smithd.masking import Masker, Shown
from smithd.quoting import ASKED, LEFT_OUT
from smithd.turns.shell import MAX_COMMAND, Step, steps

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
# Hosts join the server's name to the tool's in many ways, and some put `mcp`, a plug-in or a scope first.
_ASKING_TOOL = re.compile(
    r"(?:mcp[_-]+)?(?:plugin_[\w-]+_|user-|project-[\w-]+-)?smith[_./:-]+(?:search|recall|read|summary|fixes|blame)"
)
# Tools that pass a call on to an MCP server, and the arguments that name the server and its tool.
_PROXIES = ("CallMcpTool", "call_mcp_tool", "mcp", "use_mcp_tool")
_NAMING_KEYS = ("server", "server_name", "tool", "toolName", "tool_name")
# A call in a script that its importer could not take apart, with the start of its command.
_IN_SCRIPT = re.compile(
    r"""\btools\b(?:\.(\w+)\(\s*(?:\{\s*["']?cmd["']?\s*:\s*(["'`])((?:\\.|(?!\2)[^\\])*+))?)?"""
)
_SUBSTITUTION = re.compile(r"[$<]\(|`")
_TAKE_A_PATTERN = ("grep", "jq", "rg", "sed")
_FILTERS = ("cut", "grep", "head", "jq", "less", "rg", "sed", "sort", "tail", "uniq", "wc")


class Call(NamedTuple):
    """What a call means for its result."""

    asks_smith: bool
    shown: Shown


def call_of(call: Entry) -> Call:
    return Call(_only_asks(call), outputs.shown_by(call))


def answered_id(result: Entry) -> str | None:
    """The id of the call whose output this is. A poll gets that of the command which it polls."""
    polled = from_json(result.metadata).get("polls") if '"polls"' in (result.metadata or "") else None
    return polled if isinstance(polled, str) else result.call_id


def _only_asks(call: Entry) -> bool:
    if call.content == ASKED:  # An earlier import has found that.
        return True
    if call.name == "exec" and not call.command and "smith" in call.content:
        inner = _IN_SCRIPT.findall(call.content)
        return bool(inner) and all(
            asks_smith(name, command.replace("\\n", "\n")) for name, _, command in inner
        )
    if call.name in _PROXIES and "smith" in (call.parts or ""):
        match from_json(call.parts):
            case [{"input": dict(given)}]:
                return asks_smith("_".join(str(given[key]) for key in _NAMING_KEYS if key in given), None)
    return asks_smith(call.name, call.command)


def clean(result: Entry, call: Call, masker: Masker) -> bool:
    """Change a result as its call demands. Return whether secrets were withheld."""
    if call.asks_smith:
        leave_out(result)
        return False
    return outputs.withhold(masker, result, call.shown)


def cut_records(entry: Entry) -> None:
    if (text := quoting.without_records(entry.content)) is not entry.content:
        entry.content, entry.parts, entry.digest = text, None, entries.digest(text)
        if entry.role == "user" and entry.kind == "message" and text.strip() == LEFT_OUT:
            entry.role, entry.name = "system", "smith"


def asks_smith(name: str | None, command: str | None) -> bool:
    """Whether all that a call gets back is from smith's history."""
    if not command or "smith" not in command:
        return bool(name and "smith" in name and _ASKING_TOOL.fullmatch(name))
    line = steps(command) if len(command) <= MAX_COMMAND and not _SUBSTITUTION.search(command) else []
    asking = [step.program in ("smith", "smithd") and "".join(step.words[1:2]) in _ASKING for step in line]
    return any(asking) and all(
        not set(step.writes) - {"/dev/null"} and (asks or _only_passes_on(step))
        for asks, step in zip(asking, line, strict=True)
    )


def _only_passes_on(step: Step) -> bool:
    """`| grep` filters smith's answer, but `; grep` and a filter that is given files do work of their own."""
    if step.after != "|" or step.program not in _FILTERS:
        return step.program == "cd"
    operands = [
        word for word in step.words[1:] if word == "-" or not (word.startswith("-") or word.isdigit())
    ]
    recurses = step.program == "grep" and any(re.match("-[a-zA-Z]*[rR]|--recursive", x) for x in step.words)
    return len(operands) <= (step.program in _TAKE_A_PATTERN) and not recurses


def leave_out(entry: Entry) -> None:
    """A call keeps its arguments in `parts`, which are not indexed."""
    entry.content, entry.parts = (ASKED, entry.parts) if entry.kind == "tool_call" else (LEFT_OUT, None)
    entry.digest = entries.digest(entry.content)


def clean_unpaired(tx: Transaction, session: int, part: SessionPart) -> None:
    """The same for the results of calls that an earlier import has stored."""
    for id in part.unpaired:
        if (result := part.traces.get(id)) and (
            call := outputs.stored_call(tx.db, session, answered_id(result.entry))
        ):
            clean(result.entry, call_of(call), tx.masker)
            part.traces[id] = entries.prepare(result.entry)
