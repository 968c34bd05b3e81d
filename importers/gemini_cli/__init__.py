"""Gemini CLI: one JSON document for each session, or JSONL in which a message comes again as it grows."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, Record, Source, State, Writer
from smithd.model import JsonObject, Session

from ..common.logs import from_first_message, resume_command, second_hand
from .reader import Reader
from .writer import write

_LEFTOVER = re.compile(r"\.jsonl?\.(?:tmp|unreadable)-")
_SCRATCH_FOLDERS = ("checkpoints", "logs", "memory", "tool-outputs", "*/plans")


def detect(source: Source) -> bool:
    return _is_side_file(source) or any(map(_is_header, source.head[:1]))


def _is_header(record: JsonObject) -> bool:
    return "sessionId" in record and "projectHash" in record


def _is_side_file(source: Source) -> bool:
    """Whether it is one of the files that lie around the chats: prompt lists, checkpoints, tool output.

    Their folder is watched whole, to notice new projects. Some look like other formats' logs, so they are
    claimed here, and give nothing.
    """
    _, in_folder, below = source.path.as_posix().rpartition("/.gemini/tmp/")
    if in_folder and (below.split("/")[1:2] != ["chats"] or _LEFTOVER.search(below)):
        return True
    return source.path.name == "logs.json" and any(
        "sessionId" in prompt and "messageId" in prompt for prompt in source.head[:1]
    )


def read(source: Source, state: State) -> Iterator[Record]:
    if _is_side_file(source):
        return
    # Resuming a .json session carries it on in a .jsonl file, and leaves the old one behind.
    superseded = source.path.suffix == ".json" and source.path.with_suffix(".jsonl").is_file()
    for record in from_first_message(source, state, Reader(source, state, superseded).convert):
        yield second_hand(record) if superseded else record


def locations(environment: Mapping[str, str]) -> list[Path]:
    """The credentials lie one folder further up. In the Mac's sandbox it writes to the cache."""
    home = Path(environment.get("GEMINI_CLI_HOME") or environment["HOME"])
    sandboxed = home / ".cache/.gemini"
    return [home / ".gemini/tmp", *([sandboxed / "tmp"] if sandboxed.is_dir() else [])]


def resume(session: Session) -> list[str] | None:
    """It looks for a session of the sandbox only from within that."""
    options = ["--sandbox"] if "/.cache/.gemini/tmp/" in (session.log or "") else []
    return resume_command(session, "gemini", *options, "--resume")


FORMAT = Format(
    name="gemini-cli",
    title="Gemini CLI",
    detect=detect,
    read=read,
    locations=locations,
    variables=("GEMINI_CLI_HOME",),
    scratch=tuple(f".gemini/tmp/*/{folder}" for folder in _SCRATCH_FOLDERS),
    resume=resume,
    writer=Writer(program="gemini", write=write),
    appends=True,
    version=3,
    # It is asked first, so that no other format takes its side files for logs.
    looseness=-1,
    forks_repeat=True,
)
