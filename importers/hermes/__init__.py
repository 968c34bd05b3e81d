"""Hermes Agent: its state.db, and the JSON and JSONL files that it wrote before, or writes beside it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, NewSession, Record, Source, State, Update
from smithd.model import JsonObject, Session

from ..common.fields import as_list, as_object, as_text
from ..common.logs import resume_command
from ..common.migrations import in_database
from ..common.places import moved
from .conversation import Conversation
from .database import is_database, read_database
from .messages import time_of


def detect(source: Source) -> bool:
    return is_database(source) or any(
        _is_snapshot(record) or record.get("role") == "session_meta" for record in source.head
    )


def _is_snapshot(record: JsonObject) -> bool:
    return {"session_id", "session_start", "platform"} <= record.keys()


def read(source: Source, state: State) -> Iterator[Record]:
    if source.tables:
        yield from read_database(source, state)
        return
    lines = []
    for record in source.records():
        if _is_snapshot(record):
            yield from _read_file(source, record, list(map(as_object, as_list(record.get("messages")))))
        else:
            lines.append(record)
    if lines:
        yield from _read_file(source, next((x for x in lines if x.get("role") == "session_meta"), {}), lines)


def _read_file(source: Source, info: JsonObject, messages: list[JsonObject]) -> Iterator[Record]:
    id = as_text(info.get("session_id")) or source.filename.removesuffix(".jsonl")
    database = source.path.parent.parent / "state.db"
    if in_database(source, database, "SELECT 1 FROM messages WHERE session_id = ?", id):
        yield Update(id=id)  # The file has only what the model still sees, and cannot tell a fork.
        return
    conversation = Conversation(id, as_text(info.get("model")), info.get("platform") == "subagent")
    conversation.read(source, messages)
    if conversation.traces:
        cwd = as_text(as_object(info.get("model_config")).get("cwd"))
        yield NewSession(id=id, cwd=cwd, created_at=time_of(source, info, "session_start"))
        yield from conversation.traces


def locations(environment: Mapping[str, str]) -> list[Path]:
    """Not the folders themselves, which hold credentials."""
    home = moved(environment, "HERMES_HOME", ".hermes")
    profiles = [home, *sorted(filter(Path.is_dir, home.glob("profiles/*")))]
    return [profile / name for profile in profiles for name in ("state.db", "sessions")]


def resume(session: Session) -> list[str] | None:
    folder = Path(session.log or "").parent
    profile = [f"--profile={folder.name}"] if folder.parent.name == "profiles" else []
    return resume_command(session, "hermes", *profile, "--resume")


FORMAT = Format(
    name="hermes",
    title="Hermes Agent",
    detect=detect,
    read=read,
    locations=locations,
    variables=("HERMES_HOME",),
    scratch=("sessions/request_dump_*.json",),
    resume=resume,
    resumes_anywhere=True,
    remembers=True,
    passed_for=("anthropic", "jsonl", "openai-chat"),
)
