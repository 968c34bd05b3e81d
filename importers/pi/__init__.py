"""pi: a JSONL file for each session, with a header and then a line for each message."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, NewSession, Record, Source, State, Writer
from smithd.model import Session

from ..common.branches import read_branching
from ..common.logs import resume_command
from ..common.pi_entries import EntryReader, has_header, link
from ..common.places import moved
from .writer import write

# The extension pi-subagents keeps their logs in a folder that is named like the parent's log.
_BELOW_PARENT = re.compile(r"/\d{4}-[\d-]+T[\d-]+Z_([^_/]+)/(?:forks|.+/run-\d+)/[^/]+$")


def read(source: Source, state: State) -> Iterator[Record]:
    return read_branching(source, state, lambda *its: _Reader(*its).convert, link)


class _Reader(EntryReader):
    def describe(self, session: NewSession) -> None:
        if parent := _BELOW_PARENT.search(self.source.path.as_posix()):
            session.parent = parent[1]


def locations(environment: Mapping[str, str]) -> list[Path]:
    folders = [moved(environment, "PI_CODING_AGENT_DIR", ".pi/agent") / "sessions"]
    if environment.get("PI_CODING_AGENT_SESSION_DIR"):
        folders.append(moved(environment, "PI_CODING_AGENT_SESSION_DIR", ""))
    return folders


def resume(session: Session) -> list[str] | None:
    """By its file where that is still there, since pi looks an id up only in its usual folders."""
    log = session.log or ""
    if os.path.isabs(log) and log.endswith(".jsonl") and os.path.isfile(log):
        return ["pi", "--session", log]
    return resume_command(session, "pi", "--session")


FORMAT = Format(
    name="pi",
    title="pi",
    detect=has_header,
    read=read,
    locations=locations,
    variables=("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
    # Debug copies of the subagents' logs, in another shape.
    scratch=("subagent-artifacts",),
    resume=resume,
    writer=Writer(program="pi", write=write),
    appends=True,
    version=2,
    forks_repeat=True,
)
