"""Codex CLI: a JSONL rollout for each thread, in which events repeat most of the conversation's items."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, Record, Source, State

from ..common.logs import convert_each, resume_command
from .reader import Reader
from .threads import thread_header


def detect(source: Source) -> bool:
    return bool(source.head) and thread_header(source.head[0]) is not None


def read(source: Source, state: State) -> Iterator[Record]:
    reader = Reader(source, state)
    yield from convert_each(source, reader.convert)
    yield from reader.title_from_index()


def locations(environment: Mapping[str, str]) -> list[Path]:
    home = Path(environment.get("CODEX_HOME") or Path(environment["HOME"], ".codex"))
    return [home / "sessions", home / "archived_sessions"]


FORMAT = Format(
    name="codex",
    title="Codex CLI",
    detect=detect,
    read=read,
    locations=locations,
    variables=("CODEX_HOME",),
    resume=lambda session: resume_command(session, "codex", "resume"),
    appends=True,
    version=2,
)
