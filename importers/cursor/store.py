"""The CLI's `store.db`: one chat, as blobs that name each other by their digests.

The value that names the first blob may also hold an encryption key.
"""

from collections.abc import Iterator

import apsw

from smithd.formats import NewSession, NewTrace, Source
from smithd.formats.lines import parse_json

from ..common.extracts import Extract, read_extract
from ..common.fields import BadRecord, as_object, as_text
from ..common.logs import object_beside
from ..common.places import folder_of
from ..common.times import parse_time
from .messages import Messages, in_session

_EXTRACT = "cursor_store_extract"
_FIELDS = """agentId latestRootBlobId name createdAt
    subagentInfo.rootParentAgentId subagentInfo.parentAgentId"""
_UNNAMED = "New Agent"
# Fields of the root blob, which is a protocol buffer. An archive lists what a summary has replaced.
_MESSAGES, _WORKSPACES, _ARCHIVES = 1, 9, 13


def is_store(source: Source) -> bool:
    return source.tables == {"blobs", "meta"} or _EXTRACT in source.tables


def read_store(source: Source) -> Iterator[NewSession | NewTrace]:
    messages, session, has_begun = Messages(source), NewSession(), False
    for id, row in read_extract(source, _EXTRACT, lambda db: _extract(source, db)):
        if about := as_object(row.get("chat")):
            session = NewSession(
                id=id,
                parent=as_text(about.get("parentId")),
                title=as_text(about.get("title")),
                cwd=as_text(about.get("cwd")),
                created_at=parse_time(about.get("createdAt")),
            )
            continue
        try:
            traces = messages.traces(row.get("role"), row.get("content"), as_object(row.get("options")))
        except BadRecord as error:
            source.skip(str(error))
            continue
        if traces and not has_begun:
            has_begun = True
            yield session
        yield from (in_session(trace, id, bool(session.parent)) for trace in traces)


def _extract(source: Source, db: apsw.Connection) -> Extract:
    paths = ", ".join(f"'$.{field}'" for field in _FIELDS.split())
    query = f"SELECT json_extract(CAST(unhex(value) AS TEXT), {paths}) FROM meta WHERE key = '0'"
    try:
        id, root_id, title, created, top, parent = parse_json(db.execute(query).get or "[]")
        root = _fields(_blob(db, root_id)) if root_id else {}
        archives = [_fields(_blob(db, each.hex())) for each in root.get(_ARCHIVES, ())]
    except (apsw.SQLError, ValueError) as error:
        source.skip(f"the list of its messages cannot be read: {error}")
        return
    id, parent = as_text(id) or source.path.parent.name, as_text(top or parent)
    session = f"{parent}/{id}" if parent else id
    folders = [folder_of(each.decode(errors="replace")) for each in root.get(_WORKSPACES, ())]
    beside = object_beside(source, source.path.with_name("meta.json"), "folder")
    cwd, title = beside.get("cwd"), beside.get("title") or title
    about = {"parentId": parent, "title": None if title == _UNNAMED else title, "createdAt": created}
    yield session, {"chat": about | {"cwd": cwd or (folders[-1] if folders else None)}}
    for blob in (blob for holder in (*archives, root) for blob in holder.get(_MESSAGES, ())):
        try:
            message = as_object(parse_json(_blob(db, blob.hex())))
        except ValueError as error:
            source.skip(f"a message cannot be read: {error}")
            continue
        if message.get("role") != "system":
            options = as_object(message.get("providerOptions")).get("cursor")
            yield (
                session,
                {"role": message.get("role"), "content": message.get("content"), "options": options},
            )


def _blob(db: apsw.Connection, id: object) -> bytes:
    data: bytes | None = db.execute("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?", (str(id),)).get
    if data is None:
        raise ValueError("its blob is missing")
    return data


def _fields(data: bytes) -> dict[int, list[bytes]]:
    """The fields of a protocol buffer that are bytes, by their numbers."""
    found, at = dict[int, list[bytes]](), 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, kind = divmod(tag, 8)
        if kind in (1, 5):
            at += 8 if kind == 1 else 4
            continue
        value, at = _varint(data, at)
        if kind == 2:
            found.setdefault(number, []).append(data[at : at + value])
            at += value
    return found


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ValueError("a blob is damaged")
