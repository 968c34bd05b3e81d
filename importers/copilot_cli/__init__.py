"""GitHub Copilot CLI: a JSONL file of events for each session, with its subagents' events among them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, Record, Source, State

from ..common.fields import as_object
from ..common.logs import from_first_message, resume_command
from .reader import Reader


def detect(source: Source) -> bool:
    return any(
        event.get("type") == "session.start" and "sessionId" in as_object(event.get("data"))
        for event in source.head
    )


def read(source: Source, state: State) -> Iterator[Record]:
    return from_first_message(source, state, Reader(source, state).convert)


def locations(environment: Mapping[str, str]) -> list[Path]:
    return [Path(environment.get("COPILOT_HOME") or Path(environment["HOME"], ".copilot"), "session-state")]


FORMAT = Format(
    name="copilot-cli",
    title="GitHub Copilot CLI",
    detect=detect,
    read=read,
    locations=locations,
    variables=("COPILOT_HOME",),
    resume=lambda session: resume_command(session, "copilot", "--resume"),
    appends=True,
    version=2,
    forks_repeat=True,
)
