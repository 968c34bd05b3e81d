"""What is taken from `state.vscdb`, which also holds the login token and each chat's encryption keys.

Only the rows of chats are asked for, and of those only the fields that are named here.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apsw

from smithd.errors import ValidationError
from smithd.formats import Source, State
from smithd.formats.lines import parse_json
from smithd.model import JsonObject

from ..common.extracts import Extract
from ..common.fields import as_list, as_object, as_text, digest
from ..common.workspaces import path_of, workspace_folder

TABLE = "cursorDiskKV"

_HEADER = ("composerId", "name", "createdAt", "lastUpdatedAt", "workspaceIdentifier")
_KIN = ("subagentInfo.parentComposerId", "subagentComposerIds")
_CHAT = (*_HEADER, "modelConfig.modelName", "fullConversationHeadersOnly")
_BUBBLE = ("bubbleId", "type", "createdAt", "timingInfo.clientRpcSendTime", "modelInfo.modelName", "text")
_MORE_OF_BUBBLE = ("thinking.text", "toolFormerData", "tokenCount", "errorDetails.message", "isSimulatedMsg")
_BUBBLE_FIELDS = (*_BUBBLE, *_MORE_OF_BUBBLE, "context.selectedImages", "context.fileSelections")
_JSON = "iif(json_valid(CAST(value AS TEXT)), CAST(value AS TEXT), NULL)"
# A range of keys can use the index, which LIKE cannot.
_BELOW = "key > ?1 || ':' AND key < ?1 || ';'"


def _picked(fields: tuple[str, ...], value: str = _JSON) -> str:
    """SQL for those fields of a value, as bytes, since one bad byte in a text would end the whole query."""
    paths = ", ".join(f"'$.{field}'" for field in fields)
    return f"CAST(json_extract({value}, {paths}) AS BLOB)"


def _named(fields: tuple[str, ...], picked: bytes | None) -> JsonObject:
    values = parse_json(picked) if picked else ()
    return {field: value for field, value in zip(fields, values, strict=False) if value is not None}


def _listed(
    db: apsw.Connection, table: str, key: str, path: str, fields: tuple[str, ...]
) -> list[JsonObject]:
    """Those fields of each item of a list in one row."""
    row = f"(SELECT {_JSON} FROM {table} WHERE key = ?)"
    query = f"SELECT {_picked(fields, 'value')} FROM json_each({row}, '$.{path}') WHERE type = 'object'"
    return [_named(fields, picked) for (picked,) in db.execute(query, (key,))]


@dataclass
class Database:
    source: Source
    state: State
    db: apsw.Connection

    def changed_chats(self) -> Extract:
        """Each chat that has changed, and then its bubbles. The one that changed last comes last."""
        known, marks = self.state.get("chats", {}), self._marks()
        changed = [id for id, mark in marks.items() if known.get(id) != mark]
        parents = self.state.setdefault("parents", {})
        for id in changed:
            kin = self._chat(id, _KIN)
            parents |= {child: id for child in as_list(kin.get(_KIN[1])) if as_text(child)}
            parents |= {id: parent} if (parent := as_text(kin.get(_KIN[0]))) else {}
        for id in changed:
            chat, root = self._chat(id, _CHAT), _root(id, parents)
            if bubbles := self._bubbles(id, as_list(chat.get("fullConversationHeadersOnly"))):
                about = {
                    "parentId": None if root == id else root,
                    "title": self._headers.get(id, {}).get("name") or chat.get("name"),
                    "createdAt": chat.get("createdAt"),
                    "model": chat.get("modelConfig.modelName"),
                    "cwd": self._folder(id) or self._folder(root),
                }
                session = id if root == id else f"{root}/{id}"
                yield session, {"chat": about}
                yield from ((session, bubble) for bubble in bubbles)
        self.state["chats"] = marks

    def _marks(self) -> dict[str, str]:
        """A row that is written again gets a new rowid, so the index alone reveals changes."""
        query = f"SELECT key, rowid, octet_length(value) FROM {TABLE} WHERE {_BELOW} ORDER BY +rowid"
        marks = {}
        for key, *own in self.db.execute(query, ("composerData",)):
            id = key.partition(":")[2]
            query = f"SELECT count(*), total(rowid) FROM {TABLE} WHERE {_BELOW}"
            bubbles = self.db.execute(query, (f"bubbleId:{id}",)).get
            marks[id] = digest(repr((own, bubbles, self._headers.get(id))))
        return marks

    @functools.cached_property
    def _headers(self) -> dict[str, JsonObject]:
        """The list of chats, which later versions keep in a table of its own."""
        found = []
        if "ItemTable" in self.source.tables:
            found += _listed(self.db, "ItemTable", "composer.composerHeaders", "allComposers", _HEADER)
        if self.db.execute("SELECT 1 FROM pragma_table_info('composerHeaders') WHERE name = 'value'").get:
            rows = self.db.execute(f"SELECT composerId, {_picked(_HEADER)} FROM composerHeaders")
            found += [_named(_HEADER, picked) | {"composerId": id} for id, picked in rows]
        return {str(each.get("composerId")): each for each in found}

    def _chat(self, id: str, fields: tuple[str, ...]) -> JsonObject:
        query = f"SELECT {_picked(fields)} FROM {TABLE} WHERE key = ?"
        return _named(fields, self.db.execute(query, (f"composerData:{id}",)).get)

    def _bubbles(self, chat: str, order: list[Any]) -> list[JsonObject]:
        """Those that the chat shows, and then those that it no longer does."""
        rows = {bubble["bubbleId"]: bubble for bubble in self._rows(chat)}
        if not order:  # Early versions keep them in the chat itself.
            inline = _listed(self.db, TABLE, f"composerData:{chat}", "conversation", _BUBBLE_FIELDS)
            return inline or sorted(rows.values(), key=lambda bubble: str(bubble.get("createdAt")))
        ids = (str(as_object(header).get("bubbleId")) for header in order)
        shown = [rows.pop(id) for id in ids if id in rows]
        # Many of the others are only earlier copies.
        said = set(map(_said, shown))
        return shown + [bubble | {"undone": True} for bubble in rows.values() if _said(bubble) not in said]

    def _rows(self, chat: str) -> Iterator[JsonObject]:
        query = f"""SELECT key, octet_length(value), {_picked(_BUBBLE_FIELDS)}
            FROM {TABLE} WHERE {_BELOW} ORDER BY +rowid"""
        for key, size, picked in self.db.execute(query, (f"bubbleId:{chat}",)):
            if picked:
                bubble = _named(_BUBBLE_FIELDS, picked)
                yield bubble | {"bubbleId": str(bubble.get("bubbleId", key.split(":", 2)[2]))}
            elif size:
                self.source.skip(f"the value of {key} is not JSON")

    def _folder(self, id: str) -> str | None:
        header = self._headers.get(id, {})
        workspace = as_object(
            header.get("workspaceIdentifier") or self._chat(id, _HEADER).get("workspaceIdentifier")
        )
        if folder := path_of(workspace.get("uri")):
            return folder
        # Finding it is slow, so it is remembered.
        found = self.state.setdefault("workspaces", {})
        name = as_text(workspace.get("id")) or found.get(id) or self._workspaces.get(id)
        if not name or not name.isalnum():
            return None
        found[id] = name
        return workspace_folder(self.source, self._storage / name)

    @property
    def _storage(self) -> Path:
        return self.source.found_at.parent.parent / "workspaceStorage"

    @functools.cached_property
    def _workspaces(self) -> dict[str, str]:
        """In older versions, only each workspace's own database tells which chats are its."""
        found: dict[str, str] = {}
        for path in sorted(self._storage.glob("*/state.vscdb")):
            try:
                with Source(path).database() as db:
                    chats = _listed(db, "ItemTable", "composer.composerData", "allComposers", _HEADER)
            except (apsw.Error, OSError, ValidationError) as error:
                self.source.warn(f"the chats of workspace {path.parent.name} are unknown: {error}")
            else:
                found |= {str(chat.get("composerId")): path.parent.name for chat in chats}
        return found


def _said(bubble: JsonObject) -> str:
    call = as_object(bubble.get("toolFormerData")).get("toolCallId")
    return digest(repr((call, *map(bubble.get, ("type", "text", "thinking.text", "errorDetails.message")))))


def _root(id: str, parents: dict[str, str]) -> str:
    seen = set()
    while id in parents and id not in seen:
        seen.add(id)
        id = parents[id]
    return id


def has_chat(path: Path, id: str) -> bool:
    """Whether the database at `path` has that chat's messages."""
    files = (each.stat() for each in (path, Path(f"{path}-wal")) if each.exists())
    return id in _chats_with_messages(path, tuple((each.st_size, each.st_mtime_ns) for each in files))


@functools.lru_cache(maxsize=2)
def _chats_with_messages(path: Path, stamp: object) -> frozenset[str]:
    """Hundreds of transcripts ask in a row, and opening the database may mean copying it."""
    query = f"""SELECT substr(key, 14) FROM {TABLE} chat WHERE {_BELOW} AND EXISTS (
        SELECT 1 FROM {TABLE} WHERE key > 'bubbleId' || substr(chat.key, 13) || ':'
            AND key < 'bubbleId' || substr(chat.key, 13) || ';')"""
    with Source(path).database() as db:
        return frozenset(id for (id,) in db.execute(query, ("composerData",)))
