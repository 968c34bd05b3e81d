"""One session's history, as an agent uses it."""

import json
import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self

import msgspec

from smithd.agents.paging import every, newest_first
from smithd.client.blocking import Client
from smithd.errors import ConflictError, NotFoundError, ValidationError
from smithd.model import Content, JsonObject, Session, Trace
from smithd.protocol.imports import ImportReport
from smithd.protocol.memory import Fact
from smithd.protocol.recall import Recalled
from smithd.protocol.search import NO_USER, Hits

Message = dict[str, Any]

_PAGE_TRACES = 50


class AgentHistory:
    """A handle on one session, which is created by its first write. The daemon is first used by a method.

    With a `user`, every search and recall sees that user's sessions only. Without one they see what
    belongs to no user, unless a call names one. `agent` and `project` label the session, and filter nothing.
    """

    def __init__(
        self,
        session: str | None = None,
        *,
        user: str | None = None,
        agent: str | None = None,
        project: str | None = None,
        client: Client | None = None,
    ) -> None:
        for name, value in (("session", session), ("user", user)):
            if value is not None and not (isinstance(value, str) and value):
                raise ValidationError(f"`{name}` must be text that is not empty, or None; it is {value!r}")
        if not isinstance(client, Client | None):
            raise ValidationError("`client` must be a Client; AsyncAgentHistory takes an AsyncClient")
        self.session = session or str(uuid.uuid4())
        self.user = user
        self.client = client or Client()
        self._owns_client = client is None
        self.labels: dict[str, Any] = {"user": user, "agent": agent, "project": project}

    def log_turn(
        self, /, role: str, content: Content, metadata: JsonObject | None = None, **fields: Any
    ) -> Trace:
        """Store a message. A true or false `success` in `metadata` also becomes the trace's own."""
        if isinstance(metadata, dict) and isinstance(metadata.get("success"), bool):
            fields.setdefault("success", metadata["success"])
        return self.add_trace(role, content, metadata=metadata, **fields)

    def add_trace(self, /, role: str, content: Content, **fields: Any) -> Trace:
        """Store any trace, such as a tool's call or result. `fields` are those of `traces.add`."""
        self.open()
        return self.client.traces.add(session=self.session, role=role, content=content, **fields)

    def log_messages(self, messages: Iterable[Any], *, mask: bool = True) -> int:
        """Store what is new in a conversation, and return how many traces that was.

        The messages, items or whole responses are those of OpenAI's or Anthropic's API, as dicts or objects.
        """
        if isinstance(messages, str | Mapping) or hasattr(messages, "model_dump"):
            raise ValidationError(f"`messages` must be a list, not a {type(messages).__name__}")
        given = as_json(list(messages))
        self.open()
        return self.client.traces.log_messages(self.session, given, mask).added

    def remember(self, /, text: str, **fields: Any) -> Fact:
        """Store a fact of this history's user. `fields` are those of `facts.add`, such as `key`."""
        if fields.setdefault("user", self.user) != self.user:
            raise ValidationError("a history keeps the facts of its own `user` only")
        if self.user is None and fields.get("key") and fields.get("shared") is None:
            # A guest's words would take the shared value's place, and reach every user.
            values = self.client.memory.list(user=NO_USER, key=fields["key"], current_only=True)
            if any(isinstance(fact, Fact) and fact.shared for fact in values):
                raise ConflictError(f"all users share the key {fields['key']!r}; give `shared` to change it")
        return self.client.facts.add(text, **fields)

    def recent(self, n: int = 10) -> list[Trace]:
        """The session's newest `n` traces, oldest first."""
        return _last(n, self._newest_first())

    def recent_turns(self, n: int = 10) -> list[Trace]:
        """As `recent`, but only messages: no tool calls, results or thoughts."""
        return _last(n, (trace for trace in self._newest_first() if trace.kind == "message"))

    def recent_messages(self, n: int = 10) -> list[Message]:
        """As `recent_turns`, in the form that chat models take."""
        return [{"role": trace.role, "content": trace.content} for trace in self.recent_turns(n)]

    def search(
        self,
        /,
        query: str = "",
        limit: int = 20,
        success_only: bool = False,
        *,
        this_session: bool = False,
        **filters: Any,
    ) -> Hits:
        """Find words, in all sessions or in this one. `filters` are further parameters of `search`."""
        scope = self._scope(this_session, filters)
        scope.setdefault("with_content", True)
        return self.client.search(query, limit=limit, success_only=success_only, **scope)

    def recall(
        self, /, query: str, limit: int = 4, *, this_session: bool = False, **filters: Any
    ) -> Recalled:
        """Find what bears on a question. `filters` are further parameters of `recall`."""
        return self.client.recall(query, limit=limit, **self._scope(this_session, filters))

    def summarize(self, model: Callable[[list[Message]], str] | None = None) -> str:
        """Write the session's summary, and store it. If `model` fails, that raises, and a summary stays."""
        session = self.open()
        if model is None:
            return self.client.sessions.summarize(self.session).summary
        if session.summary is None:
            self.client.sessions.summarize(self.session)
        from smithd.agents.summarizing import summarize_with

        return summarize_with(self.client, self.session, model).summary

    def summary(self) -> str | None:
        """The stored summary."""
        session = self.info()
        return session.summary if session else None

    def import_jsonl(
        self, path: str | os.PathLike[str], *, format: str | None = None, skip_bad: bool = False
    ) -> ImportReport:
        """Import a log, whose traces keep their own sessions. Doing it again adds only what is new.

        A log with a bad line is refused whole, unless `skip_bad` is set.
        """
        if self.user is not None:
            raise ValidationError(
                "a log names its own sessions, which may be another user's; "
                "import it with `client.import_logs([path], user=...)`"
            )
        paths = [os.path.abspath(os.path.expanduser(path))]
        if not skip_bad and (errors := self.client.import_logs(paths, format, dry_run=True).errors):
            first = errors[0]
            place = f"{first.path}, line {first.line}" if first.line else first.path
            raise ValidationError(f"nothing was imported: {place}: {first.message}")
        return self.client.import_logs(paths, format)

    def export_jsonl(self, path: str | os.PathLike[str], *, all_sessions: bool = False) -> int:
        """Write this session, or all that this handle may see, as smith's JSONL. Return the trace count."""
        scope, target, traces = self._scope(not all_sessions, {}), Path(path).expanduser().resolve(), 0
        # A failure halfway must not cost the export that is there already.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".smith-") as folder:
            draft = Path(folder, "export")
            draft.touch(0o600)
            with draft.open("w", encoding="utf-8") as file:
                for record in every(lambda cursor: self.client.export(cursor, framed=True, **scope)):
                    print(json.dumps(record, ensure_ascii=False, separators=(",", ":")), file=file)
                    traces += record["type"] == "trace"
            draft.replace(target)
        return traces

    def info(self) -> Session | None:
        """The session, if it exists. It is a `ConflictError` if it is not this user's.

        Every method asks anew, since a session may be deleted and its id taken by somebody else.
        """
        try:
            session = self.client.sessions.get(self.session)
        except NotFoundError:
            return None
        owner = self._owner(session)
        if owner == self.user:
            return session
        if owner is not None:
            raise ConflictError(f"the session {self.session!r} belongs to another user")
        if session.trace_count or session.subagent_count or session.summary:
            raise ConflictError(f"the session {self.session!r} has a history, and belongs to no user")
        return session

    def open(self) -> Session:
        """The session, after creating it or filling in its missing labels if need be."""
        while (session := self.info()) is None:
            with suppress(ConflictError):  # Somebody else was quicker, and `info` tells who.
                return self.client.sessions.create(id=self.session, **self.labels)
        if not self._missing_labels(session):
            return session
        # Two users must not both take over one empty session.
        with self.client.locks.holding(f"session {uuid.uuid5(uuid.NAMESPACE_OID, self.session)}", timeout=10):
            return self.client.sessions.update(self.session, **self._missing_labels(self.info() or session))

    def close(self) -> None:
        """Close the client, unless it was passed in."""
        if self._owns_client:
            self.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _owner(self, session: Session) -> str | None:
        """A subagent that names no user belongs to its parent's."""
        seen = {session.id}
        with suppress(NotFoundError):
            while not session.user and session.parent and session.parent not in seen:
                seen.add(session.parent)
                session = self.client.sessions.get(session.parent)
        return session.user or None

    def _missing_labels(self, session: Session) -> dict[str, Any]:
        return {name: value for name, value in self.labels.items() if value and not getattr(session, name)}

    def _scope(self, this_session: bool, filters: dict[str, Any]) -> dict[str, Any]:
        if self.user is not None and filters.get("user", self.user) != self.user:
            raise ValidationError("a history that has a `user` cannot look at another's")
        self.info()
        user = self.user or filters.get("user") or NO_USER
        return filters | {"user": user} | ({"session": self.session} if this_session else {})

    def _newest_first(self) -> Iterator[Trace]:
        if self.info():
            yield from newest_first(self.client, self.session, _PAGE_TRACES)


def as_json(value: Any) -> Any:
    """It may hold the objects of an SDK."""
    return msgspec.to_builtins(value, enc_hook=_plain)


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", warnings=False)
    if isinstance(value, Mapping):
        return dict(value)
    raise ValidationError(f"a message holds a {type(value).__name__}, which is no JSON")


def _last(n: int, newest_first: Iterator[Trace]) -> list[Trace]:
    if n < 0:
        raise ValidationError(f"`n` must be 0 or more; it is {n}")
    return list(islice(newest_first, n))[::-1]
