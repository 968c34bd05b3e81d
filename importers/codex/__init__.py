"""Codex CLI: a JSONL rollout for each thread, in which events repeat most of the conversation's items."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, Record, Source, State, Update, Writer
from smithd.model import Session

from ..common.logs import convert_each, resume_command
from ..common.places import moved
from ..common.undo import UndoStack, read_undoing
from .files import INDEX, ROOTS, names_in
from .reader import Reader
from .threads import thread_header
from .writer import write


def detect(source: Source) -> bool:
    return _is_index(source) or (bool(source.head) and thread_header(source.head[0]) is not None)


def _is_index(source: Source) -> bool:
    return bool(source.head) and source.head[0].keys() >= {"id", "thread_name"}


def read(source: Source, state: State) -> Iterator[Record]:
    if _is_index(source):
        return (Update(id=thread, title=name) for thread, name in names_in(source).items())
    return read_undoing(source, state, _read_rollout)


def _read_rollout(source: Source, state: State, stack: UndoStack) -> Iterator[Record]:
    reader = Reader(source, state, stack)
    yield from convert_each(source, reader.convert)
    yield from reader.title_from_index()


def locations(environment: Mapping[str, str]) -> list[Path]:
    """Its own place, and the one in which Xcode runs it, if it does."""
    xcode = Path(environment["HOME"], "Library/Developer/Xcode/CodingAssistant/codex")
    homes = [moved(environment, "CODEX_HOME", ".codex"), *([xcode] if xcode.is_dir() else [])]
    return [home / name for home in homes for name in (*ROOTS, INDEX)]


def resume(session: Session) -> list[str] | None:
    """Codex refuses a thread that is archived."""
    if "archived_sessions" in Path(session.log or "").parts:
        return resume_command(session, "sh", "-c", 'codex unarchive "$0" && exec codex resume "$0"')
    return resume_command(session, "codex", "resume")


FORMAT = Format(
    name="codex",
    title="Codex CLI",
    detect=detect,
    read=read,
    locations=locations,
    variables=("CODEX_HOME",),
    resume=resume,
    writer=Writer(program="codex", write=write),
    appends=True,
    version=4,
)
