"""Cursor's agent: its transcripts, and the store that its CLI keeps of each chat."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Amendment, Format, NewTrace, Record, Source, State
from smithd.model import Session

from ..common.logs import resume_command
from .slugs import slug_of
from .store import is_store, read_store
from .transcripts import FOLDER, chat_folders, is_transcript, read_transcript


def detect(source: Source) -> bool:
    return is_store(source) or is_transcript(source)


def read(source: Source, state: State) -> Iterator[Record]:
    session, turns = "", list[list[str]]()
    for record in read_store(source) if is_store(source) else read_transcript(source):
        if isinstance(record, NewTrace):
            if record.role == "user" or not turns:
                turns.append([])
            session = record.session
            turns[-1].append(str(record.id))
        yield record
    if turns:
        if state.get("session") == session and not _is_made_up(session):
            for id in _taken_back(state["turns"], turns):
                yield Amendment(session=session, id=id, other_branch=True)
        state.update(session=session, turns=turns)


def _taken_back(before: list[list[str]], now: list[list[str]]) -> list[str]:
    """A rewind leaves a chat's first turns and drops the last. Any other loss is not the person's doing."""
    ids = {id for turn in now for id in turn}
    kept = [turn[0] in ids for turn in before]
    if all(kept) or not kept[0]:
        return []
    return [id for turn in before[kept.index(False) :] for id in turn if id not in ids]


def locations(environment: Mapping[str, str]) -> list[Path]:
    """The stores, each project's transcripts, and those of the home folder even before there are any.

    The folders around them can hold the tokens of MCP servers, so `projects` itself is not named.
    """
    projects = Path(environment["HOME"], ".cursor", "projects")
    transcripts = {projects / slug_of(environment["HOME"]) / FOLDER, *projects.glob(f"*/{FOLDER}")}
    return [*sorted(transcripts), *chat_folders(environment)]


def _is_made_up(session: str) -> bool:
    """By smith, for a file that was renamed."""
    return session.startswith("cursor-")


def resume(session: Session) -> list[str] | None:
    return None if _is_made_up(session.parent or session.id) else resume_command(session, "agent", "--resume")


FORMAT = Format(
    name="cursor",
    title="Cursor",
    detect=detect,
    read=read,
    version=2,
    locations=locations,
    variables=("CURSOR_CONFIG_DIR", "XDG_CONFIG_HOME"),
    scratch=(".cursor/chats/*/*/*.json", ".config/cursor/chats/*/*/*.json"),
    resume=resume,
    remembers=True,
)
