"""VS Code's chat, where Copilot runs: a file for each chat, in the storage of its workspace."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from smithd.formats import Amendment, Format, NewSession, NewTrace, Record, Source, State
from smithd.model import JsonObject

from ..common.fields import as_object, as_text, digest
from ..common.logs import convert_each, second_hand
from ..common.places import VS_CODES, editor_folders, folder_of
from ..common.times import parse_time
from ..common.workspaces import workspace_folder
from .copies import forked_requests, latest_file, originals
from .edits import apply, is_chat, requests_of
from .requests import Request


def detect(source: Source) -> bool:
    return any(map(is_chat, source.head[:1]))


def read(source: Source, state: State) -> Iterator[Record]:
    reader = _Reader(source, state)
    records = convert_each(source, reader.convert)
    yield from records if reader.is_latest else map(second_hand, records)
    yield from reader.taken_back()
    for kinds in reader.unknown.values():
        for kind in kinds:
            source.unknown(kind)


class _Reader:
    """A request's traces come with each line that changes it, and revise those before them."""

    def __init__(self, source: Source, state: State) -> None:
        self._source = source
        self._state = state
        self._chat: dict[str, Any] = {}
        self._session: NewSession | None = None
        self._first: tuple[str, Any] | None = None
        latest = latest_file(source.found_at)
        self.is_latest = latest == source.found_at
        is_in_workspace = latest.parent.name == "chatSessions"
        self._folder = workspace_folder(source, latest.parent.parent) if is_in_workspace else None
        # The ends of each request's trace ids. A file that is written again has lost what was taken back.
        self._given: dict[str, list[str]] = state.setdefault("given", {})
        self.unknown: dict[str, list[Any]] = {}

    def convert(self, record: JsonObject) -> list[Record]:
        requests = apply(self._source, self._chat, record)
        if not (requests or self._session):
            return []
        if "originals" not in self._state and (copies := forked_requests(self._chat)):
            self._state["originals"] = originals(self._source, copies)
        session = self._about(requests)
        if self._state.setdefault("session", session.id) != session.id:
            self._state["session"] = session.id
            self._given.clear()
        records: list[Record] = [] if session == self._session else [session]
        for each in requests:
            id, time = self._identity(each)
            request = Request(str(session.id), id, each | {"timestamp": time})
            made = request.records()
            for agent in (one for one in made if isinstance(one, NewSession)):
                agent.cwd = session.cwd
            own = [str(one.id) for one in made if isinstance(one, NewTrace) and one.session == session.id]
            self._given[id] = sorted({*self._given.get(id, ()), *(one.removeprefix(id) for one in own)})
            self.unknown[id] = request.unknown
            records += made
        self._session = session
        return records

    def _about(self, requests: list[JsonObject]) -> NewSession:
        chat = self._chat
        # An export has neither an id nor a time, so its first request stands for it.
        id, start = self._first = self._first or self._identity(requests[0])
        title = as_text(chat.get("customTitle")) or as_text(chat.get("computedTitle"))
        return NewSession(
            id=as_text(chat.get("sessionId")) or f"vscode-{digest(id)}",
            title=title if self.is_latest else None,
            cwd=folder_of(chat.get("workingDirectory")) or self._folder,
            created_at=parse_time(chat.get("creationDate") or start),
        )

    def _identity(self, request: JsonObject) -> tuple[str, Any]:
        """Its id and time. A fork's copy gets those of its original, by which smith knows it."""
        own = request.get("requestId"), request.get("timestamp")
        id, time = self._state.get("originals", {}).get(str(own[0]), own)
        return as_text(id) or digest(f"{time} {request.get('message')}"), time

    def taken_back(self) -> Iterator[Amendment]:
        if not (self._chat and self.is_latest):
            return
        live = {self._identity(each)[0] for each in requests_of(self._chat) if not _is_undone(each)}
        for id in sorted(self._given.keys() - live):
            for end in self._given.pop(id):
                yield Amendment(session=self._state["session"], id=id + end, other_branch=True)


def _is_undone(request: JsonObject) -> bool:
    """It stays in the file until the next prompt, so that it can be redone."""
    undo = request.get("shouldBeRemovedOnSend")
    return bool(request.get("isHidden") or (undo and not as_object(undo).get("afterUndoStop")))


def locations(environment: Mapping[str, str]) -> list[Path]:
    """Only the chats' own folders: extensions keep whatever they like beside them."""
    found = []
    for user in editor_folders(environment, VS_CODES):
        found += [user / "globalStorage/emptyWindowChatSessions"]
        found += sorted(user.glob("workspaceStorage/*/chatSessions"))
    return found


FORMAT = Format(
    name="vscode-chat",
    title="VS Code",
    detect=detect,
    read=read,
    locations=locations,
    variables=("XDG_CONFIG_HOME",),
    remembers=True,
    forks_repeat=True,
)
