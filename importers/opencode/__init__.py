"""OpenCode: its database, the tree of JSON files that came before it, and `opencode export`."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, NewSession, Record, Source, State, Writer
from smithd.formats.lines import parse_json
from smithd.model import JsonObject, Session

from ..common.fields import BadRecord, as_count, as_list, as_object, as_text
from ..common.logs import resume_command, second_hand
from ..common.migrations import in_database
from .database import databases, has_session, is_database, read_database
from .messages import Message, from_next_schema, session_of, traces_of
from .writer import write


def detect(source: Source) -> bool:
    return is_database(source) or any(_is_export(each) or _is_session(each) for each in source.head[:1])


def _is_export(document: JsonObject) -> bool:
    return "messages" in document and _is_session(as_object(document.get("info")))


def _is_session(info: JsonObject) -> bool:
    return "id" in info and "projectID" in info and isinstance(info.get("time"), dict)


def read(source: Source, state: State) -> Iterator[Record]:
    if is_database(source):
        yield from read_database(source, state)
        return
    state.clear()
    for document in source.records():
        try:
            if "messages" in document:
                messages = map(_exported, map(as_object, as_list(document["messages"])))
                info = as_object(document.get("info"))
                yield from _records(source, session_of(info), info, messages)
            else:
                yield from _read_tree(source, document)
        except BadRecord as error:
            source.skip(str(error))


def _records(
    source: Source, session: NewSession, info: JsonObject, messages: Iterable[Message]
) -> list[Record]:
    traces = traces_of(source, session, messages, as_object(info.get("revert")))
    return [session, *traces] if traces else []


def _exported(message: JsonObject) -> Message:
    if "type" in message:
        return from_next_schema(message)
    return as_object(message.get("info")), [as_object(part) for part in as_list(message.get("parts"))]


def _read_tree(source: Source, info: JsonObject) -> Iterator[Record]:
    """The session in storage/session/PROJECT/, with its files in storage/message/ and storage/part/."""
    session = session_of(info)
    storage = source.path.parent.parent.parent
    if source.path.parent.parent.name != "session":
        raise BadRecord("its messages are in other files: import OpenCode's whole storage folder")
    infos = _files(source, storage / "message", info["id"])
    infos.sort(key=lambda message: as_count(as_object(message.get("time")).get("created")))
    messages = ((message, _files(source, storage / "part", message.get("id"))) for message in infos)
    if in_database(source, storage.parent / "opencode.db", "SELECT 1 FROM session WHERE id = ?", info["id"]):
        session.title = None
        yield from map(second_hand, _records(source, session, info, messages))
    else:
        yield from _records(source, session, info, messages)


def _files(source: Source, folder: Path, id: object) -> list[JsonObject]:
    """The objects in the folder that an id names. An id comes from a log, and must not lead elsewhere."""
    name = as_text(id)
    if not name or name == ".." or "/" in name or "\0" in name:
        return []
    found = []
    for path in sorted((folder / name).glob("*.json")):
        try:
            found.append(as_object(parse_json(path.read_bytes())))
        except (OSError, ValueError) as error:
            source.skip(f"{folder.name}/{name}/{path.name} cannot be read: {error}")
    return found


def locations(environment: Mapping[str, str]) -> list[Path]:
    found = databases(environment, "opencode")
    return [*found, found[0].parent / "storage" / "session"]


def is_logged(session: Session) -> bool:
    """Once it has a database, it no longer looks at the files in storage/session/PROJECT/."""
    log = Path(session.log or "")
    database = log.parent.parent.parent.parent / "opencode.db" if log.suffix == ".json" else log
    return not database.is_file() or has_session(database, session.id)


FORMAT = Format(
    name="opencode",
    title="OpenCode",
    detect=detect,
    read=read,
    version=2,
    locations=locations,
    variables=("XDG_DATA_HOME", "OPENCODE_DB"),
    resume=lambda session: resume_command(session, "opencode", "--session"),
    writer=Writer(program="opencode", write=write, is_logged=is_logged),
    remembers=True,
    forks_repeat=True,
)
