"""Cline: its store of sessions, and the task folders of its older versions, Roo Code and Kilo Code."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, Record, Source, State
from smithd.model import Session

from ..common.logs import resume_command
from ..common.places import EDITORS, editor_folders, moved
from . import store, tasks

_TASK_SCRATCH = (
    "checkpoints",
    "command-output",
    "context_history.json",
    "focus_chain_*",
    "history_item.json",
    "settings.json",
    "task_metadata.json",
)


def detect(source: Source) -> bool:
    return store.detect(source) or tasks.detect(source)


def read(source: Source, state: State) -> Iterator[Record]:
    return tasks.read(source, state) if tasks.detect(source) else store.read(source, state)


def locations(environment: Mapping[str, str]) -> list[Path]:
    data = moved(environment, "CLINE_DIR", ".cline") / "data"
    if environment.get("CLINE_DATA_DIR"):
        data = moved(environment, "CLINE_DATA_DIR", "")
    sessions = data / "sessions"
    if environment.get("CLINE_SESSION_DATA_DIR"):
        sessions = moved(environment, "CLINE_SESSION_DATA_DIR", "")
    editors = [user / "globalStorage" for user in editor_folders(environment, EDITORS)]
    return [sessions, data / "tasks", *(top / name / "tasks" for top in editors for name in tasks.AGENTS)]


def resume(session: Session) -> list[str] | None:
    """A task reopens only in its editor."""
    return None if session.metadata.get("task_folder") else resume_command(session, "cline", "--id")


FORMAT = Format(
    name="cline",
    title="Cline, Roo Code and Kilo Code",
    detect=detect,
    read=read,
    locations=locations,
    variables=("CLINE_DIR", "CLINE_DATA_DIR", "CLINE_SESSION_DATA_DIR"),
    scratch=(
        "sessions/*/*.compaction.json",
        "sessions/*/hooks.jsonl",
        "tasks/_index.json",
        *(f"tasks/*/{name}" for name in _TASK_SCRATCH),
    ),
    resume=resume,
    remembers=True,
    forks_repeat=True,
    passed_for=("anthropic", "openai-chat", "jsonl"),
)
