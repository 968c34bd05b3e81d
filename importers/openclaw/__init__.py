"""OpenClaw: pi's entries, in a database for each agent and before that in a JSONL file for each session."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from smithd.formats import Format, Record, Source, State, Update
from smithd.formats.lines import parse_json
from smithd.model import JsonObject, Session

from ..common.branches import Convert, read_branching
from ..common.fields import as_object, as_text, required_text
from ..common.logs import from_first_message, object_beside, resume_command
from ..common.pi_entries import has_header, link
from ..common.places import moved
from .database import is_database, read_database
from .reader import Chat, Reader

_INDEX = "sessions.json"
_IN_SESSIONS = re.compile(r"/agents/[^/]+/sessions/[^/]+$")
_CUSTOM_TYPES = ("openclaw", "model-snapshot")


def detect(source: Source) -> bool:
    if is_database(source) or _is_index(source) or _is_cold_archive(source):
        return True
    return has_header(source) and bool(
        _IN_SESSIONS.search(source.found_at.as_posix())
        or _IN_SESSIONS.search(source.name)
        or any(map(_is_own, source.head))
    )


def _is_own(entry: JsonObject) -> bool:
    custom = as_text(entry.get("customType")) or ""
    return custom.startswith(_CUSTOM_TYPES) or "__openclaw" in as_object(entry.get("message"))


def _is_index(source: Source) -> bool:
    return source.filename == _INDEX and any(
        key.startswith("agent:") and "sessionId" in as_object(chat)
        for index in source.head[:1]
        for key, chat in index.items()
    )


def _is_cold_archive(source: Source) -> bool:
    return any(x.get("kind") == "header" and "sessionId" in x and "generation" in x for x in source.head[:1])


def read(source: Source, state: State) -> Iterator[Record]:
    if is_database(source):
        return read_database(source, state)
    if _is_index(source):
        chats = (each for index in source.records() for each in _chats(index).items())
        return (Update(id=id, title=chat.title) for id, chat in chats if chat.title)
    each = _unwrapped if _is_cold_archive(source) else from_first_message
    return read_branching(source, state, _converter, link, each)


def _converter(source: Source, state: State) -> Convert:
    def chat_of(id: str) -> Chat:
        index = object_beside(source, source.path.with_name(_INDEX), "title")
        return _chats(index).get(id, Chat(id))

    return Reader(source, state, chat_of).convert


def _chats(index: JsonObject) -> dict[str, Chat]:
    """By the id of its latest session. The index knows no earlier ones."""
    chats = {}
    for key, value in index.items():
        fields = as_object(value)
        if id := as_text(fields.get("sessionId")):
            parent = as_object(index.get(str(fields.get("spawnedBy")))).get("sessionId")
            chats[id] = Chat(
                id, key, as_text(fields.get("label") or fields.get("displayName")), as_text(parent)
            )
    return chats


def _unwrapped(source: Source, state: State, convert: Convert) -> Iterator[Record]:
    """An old session is moved from the database to a file of its rows."""

    def convert_row(line: JsonObject) -> Sequence[Record]:
        if line.get("kind") != "event":
            return []
        return convert(parse_json(required_text(as_object(line.get("row")), "event_json")))

    return from_first_message(source, state, convert_row)


def locations(environment: Mapping[str, str]) -> list[Path]:
    """Of each agent, only the database and the transcripts. Credentials lie beside them."""
    home = moved(environment, "OPENCLAW_HOME", "")
    tops = [home / ".openclaw", *sorted(home.glob(".openclaw-*")), home / ".clawdbot"]
    if environment.get("OPENCLAW_STATE_DIR"):
        tops = [moved(environment, "OPENCLAW_STATE_DIR", "")]
    agents = [tops[0] / "agents/main", *(each for top in tops for each in sorted(top.glob("agents/*/")))]
    return [
        agent / name
        for agent in dict.fromkeys(agents)
        for name in ("agent/openclaw-agent.sqlite", "sessions")
    ]


def resume(session: Session) -> list[str] | None:
    """By its chat's key, which outlasts a rewind. The command also finds a recent session by its id."""
    key = as_text(session.metadata.get("session_key"))
    if key and key.startswith("agent:") and not session.parent:
        return ["openclaw", "resume", key]
    return resume_command(session, "openclaw", "resume")


FORMAT = Format(
    name="openclaw",
    title="OpenClaw",
    detect=detect,
    read=read,
    locations=locations,
    variables=("OPENCLAW_STATE_DIR", "OPENCLAW_HOME"),
    scratch=tuple(
        f"agents/*/sessions/{name}"
        for name in (
            "*.checkpoint.*.jsonl*",
            "*.jsonl.bak*",
            "*.jsonl.lock",
            "*.trajectory.jsonl*",
            "*.trajectory-path.json*",
            f"{_INDEX}.*",
            "skills-prompts",
        )
    ),
    resume=resume,
    resumes_anywhere=True,
    appends=True,
    remembers=True,
    forks_repeat=True,
    passed_for=("pi",),
)
