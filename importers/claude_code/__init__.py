"""Claude Code: a JSONL file for each session and subagent, with a line for each block of a reply."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, Record, Source, State

from ..common.fields import as_text
from ..common.logs import convert_each, resume_command
from .reader import Reader
from .sessions import TITLE_KEYS

# Files that hold no message yet, or never will, start with one of these types, each known by a key.
_BOOKKEEPING_KEYS = {
    **TITLE_KEYS,
    "summary": "leafUuid",
    "file-history-snapshot": "snapshot",
    "queue-operation": "sessionId",
    "permission-mode": "sessionId",
    "attachment": "sessionId",
    "progress": "sessionId",
}


def detect(source: Source) -> bool:
    for line in source.head:
        kind = as_text(line.get("type")) or ""
        if kind in ("user", "assistant") and "message" in line and "sessionId" in line:
            return True
        if kind in _BOOKKEEPING_KEYS and _BOOKKEEPING_KEYS[kind] in line:
            return True
    return False


def read(source: Source, state: State) -> Iterator[Record]:
    return convert_each(source, Reader(source, state).convert)


def locations(environment: Mapping[str, str]) -> list[Path]:
    return [Path(environment.get("CLAUDE_CONFIG_DIR") or Path(environment["HOME"], ".claude"), "projects")]


FORMAT = Format(
    name="claude-code",
    title="Claude Code",
    detect=detect,
    read=read,
    locations=locations,
    variables=("CLAUDE_CONFIG_DIR",),
    resume=lambda session: resume_command(session, "claude", "--resume"),
    appends=True,
    version=2,
    forks_repeat=True,
)
