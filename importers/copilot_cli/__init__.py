"""GitHub Copilot CLI: a JSONL file of events for each session, with its subagents' events among them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, Record, Source, State

from ..common.fields import as_object
from ..common.logs import from_first_message, resume_command
from .reader import Reader
from .workspace import is_workspace, renaming

_SCRATCH = ("files", "checkpoints", "research", "rewind-*", "plan.md", "session.db", "*.lock")


def detect(source: Source) -> bool:
    return is_workspace(source) or _has_start(source)


def _has_start(source: Source) -> bool:
    return any(
        event.get("type") == "session.start" and "sessionId" in as_object(event.get("data"))
        for event in source.head
    )


def read(source: Source, state: State) -> Iterator[Record]:
    if is_workspace(source):
        yield renaming(source)
        return
    # A rewind cuts the log short, and it is then read from its start.
    earlier = {} if source.offset else state.pop("events", {})
    if not source.offset and _has_start(source):
        state.clear()
    reader = Reader(source, state)
    yield from from_first_message(source, state, reader.convert)
    yield from reader.events.finish(earlier)


def locations(environment: Mapping[str, str]) -> list[Path]:
    return [Path(environment.get("COPILOT_HOME") or Path(environment["HOME"], ".copilot"), "session-state")]


FORMAT = Format(
    name="copilot-cli",
    title="GitHub Copilot CLI",
    detect=detect,
    read=read,
    locations=locations,
    variables=("COPILOT_HOME",),
    scratch=(
        "session-state/.session-operation-locks",
        *(f"session-state/*/{name}" for name in _SCRATCH),
    ),
    resume=lambda session: resume_command(session, "copilot", "--resume"),
    appends=True,
    remembers=True,
    version=3,
    forks_repeat=True,
)
