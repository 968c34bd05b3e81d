"""Goose: its sessions.db, and the JSONL files that came before it and still lie beside it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, NewSession, Record, Source, State
from smithd.model import Session

from ..common.logs import resume_command, second_hand
from ..common.migrations import in_database
from ..common.places import moved
from .database import is_database, read_database
from .messages import traces_of
from .sessions import own_id, session_of


def detect(source: Source) -> bool:
    return is_database(source) or any(
        {"description", "message_count"} <= header.keys()
        and header.keys() & {"working_dir", "total_tokens", "extension_data"}
        for header in source.head[:1]
    )


def read(source: Source, state: State) -> Iterator[Record]:
    return read_database(source, state) if source.tables else _read_file(source)


def _read_file(source: Source) -> Iterator[Record]:
    """A header, which Goose rewrites, and then the messages. The file's name is the session's id."""
    messages = list(source.records())
    header = messages.pop(0) if messages and "role" not in messages[0] else {}
    header["id"] = name = source.filename.removesuffix(".jsonl")
    session = session_of(header, messages[0].get("created") if messages else None)
    if not (traces := traces_of(source, session, header, messages)):
        return
    query = "SELECT CAST(working_dir AS BLOB) FROM sessions WHERE id = ?"
    if row := in_database(source, source.path.with_name("sessions.db"), query, name):
        for trace in traces:
            trace.usage = None
        yield NewSession(id=session.id, cwd=row[0].decode(errors="replace") if row[0] else session.cwd)
        yield from map(second_hand, traces)
    else:
        yield session
        yield from traces


def locations(environment: Mapping[str, str]) -> list[Path]:
    """The same on Linux and macOS."""
    if root := environment.get("GOOSE_PATH_ROOT"):
        return [Path(root, "data/sessions")]
    return [moved(environment, "XDG_DATA_HOME", ".local/share") / "goose/sessions"]


def resume(session: Session) -> list[str] | None:
    command = resume_command(session, "goose", "session", "--resume", "--session-id")
    if command is None or (id := own_id(command[-1])).startswith("-"):
        return None
    return [*command[:-1], id]


FORMAT = Format(
    name="goose",
    title="Goose",
    detect=detect,
    read=read,
    locations=locations,
    variables=("GOOSE_PATH_ROOT", "XDG_DATA_HOME"),
    scratch=("goose/sessions/*.backup", "goose/sessions/*.tmp", "goose/logs"),
    resume=resume,
    remembers=True,
    forks_repeat=True,
    passed_for=("jsonl",),
)
