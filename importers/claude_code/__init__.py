"""Claude Code: a JSONL file for each session and subagent, with a line for each block of a reply."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, Record, Source, State, Writer
from smithd.model import JsonObject

from ..common.branches import Convert, link_by, read_branching
from ..common.fields import as_text
from ..common.logs import convert_each, resume_command
from ..common.places import app_folders, moved
from .reader import Reader
from .sessions import TITLE_KEYS
from .writer import write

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
    def each(source: Source, state: State, convert: Convert) -> Iterator[Record]:
        return convert_each(source, convert)

    return read_branching(source, state, lambda *its: Reader(*its).convert, _link, each, by_prompts=True)


def _link(line: JsonObject) -> tuple[str | None, str | None] | None:
    if line.get("isSidechain") is True:
        return None
    if line.get("type") == "user":
        return link_by(line, "uuid", "parentUuid")
    return as_text(line.get("uuid")), as_text(line.get("parentUuid"))


def locations(environment: Mapping[str, str]) -> list[Path]:
    """Its own place, and those in which Xcode and Claude Desktop run it, if they do."""
    xcode = Path(environment["HOME"], "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig")
    desktop = [folder / "local-agent-mode-sessions" for folder in app_folders(environment, "Claude")]
    return [
        moved(environment, "CLAUDE_CONFIG_DIR", ".claude") / "projects",
        *([xcode / "projects"] if xcode.is_dir() else []),
        # The folders around these hold the person's uploads, and the agent's own work.
        *sorted(projects for folder in desktop for projects in folder.glob("*/*/local_*/.claude/projects")),
    ]


FORMAT = Format(
    name="claude-code",
    title="Claude Code",
    detect=detect,
    read=read,
    locations=locations,
    variables=("CLAUDE_CONFIG_DIR",),
    scratch=("projects/*/*/tool-results", ".claude/projects/*/memory"),
    resume=lambda session: resume_command(session, "claude", "--resume"),
    writer=Writer(program="claude", write=write),
    appends=True,
    version=4,
    forks_repeat=True,
)
