"""A generic log's record that lists messages: a whole conversation, or one as far as it has come."""

from collections.abc import Callable
from typing import Any

from smithd.formats import Guess, Record, Source, State

from .chat_ids import UNIQUE_ID_LENGTH, traces_in_turn
from .fields import BadRecord, as_object, as_text, digest
from .logs import second_hand
from .messages import MESSAGE_LISTS, SESSION, Fields, Message, read_message
from .requests import Response, has_response, take_response
from .threads import Snapshot, Thread, Threads, digest_of
from .times import as_local
from .users import user_of


class Conversations:
    def __init__(self, source: Source, state: State, identity: Callable[[int, list[Message]], str]) -> None:
        self._source = source
        self._state = state
        self._identity = identity
        self.threads = Threads(state)

    def convert(self, record: dict[str, Any]) -> list[Record]:
        fields = Fields(record)
        listed = fields.take(MESSAGE_LISTS, list)
        if system := fields.take(("system", "systemprompt"), str | list):
            listed = [{"role": "system", "content": system}, *listed]
        if (response := take_response(fields)) is None and has_response(fields):
            self._source.warn(
                "its response is no API's whole body, and stays in the metadata", of_record=True
            )
        asked, replies = self._messages(listed), self._messages(response.messages if response else [])
        if not (messages := asked + replies):
            raise BadRecord("a conversation has no messages")
        self._state["count"] += 1
        fields = Fields((response.fields if response else {}) | fields.rest)
        session = fields.label(*SESSION) or as_text(as_object(record.get("conversation")).get("id"))
        name = session or fields.label("id", "uuid")
        user, about = self._user(fields, asked), fields.about_session()
        model, usage = fields.take(("model",), str), fields.usage(self._source)
        time = (written := fields.time(self._source)) and as_local(written)
        # A request's `id` is its own, and any other record's is the conversation's.
        shared = session if response else name
        is_named = bool(shared and (response or len(shared) >= UNIQUE_ID_LENGTH))
        snapshot = Snapshot(
            messages=messages,
            replies=len(replies),
            usage=usage,
            scope=(shared, user) if is_named else (shared, user, about.get("project"), about.get("cwd")),
            is_named=is_named,
            response=response.id if response else None,
            previous=as_text(record.get("previous_response_id")),
        )
        mark = _mark(snapshot, name, written, response)
        if repeated := self.threads.found_by(mark):
            return [Guess(id=repeated[0]["id"], name=repeated[0]["name"], user=user, **about)]
        thread, news = self.threads.follow(snapshot, lambda: self._begin(name, user, mark, messages))
        self.threads.note(mark, thread)
        guess = Guess(id=thread["id"], name=thread["name"], user=user, **about)
        is_first = not thread["last"][0]
        history = {id(one) for one in snapshot.history} if is_first and (response or usage) else set()
        if is_first:
            guess.created_at, guess.metadata = None if response and history else time, fields.metadata()
        records: list[Record] = [guess]
        for message in news:
            message.model = message.model or model
            if message.about:  # In a list, these are the message's own.
                message.metadata = message.about | (message.metadata or {})
            if id(message) not in history and (response or not is_first):
                message.time = message.time or written
            traces = traces_in_turn(thread["id"], message, thread["last"], thread["calls"], named=True)
            # If the log has lost its head, the store has those with their tokens.
            records += map(second_hand, traces) if id(message) in history else traces
        return records

    def _messages(self, listed: list[Any]) -> list[Message]:
        messages = []
        for item in listed:
            try:
                messages.append(read_message(self._source, item))
            except BadRecord as error:
                self._source.skip(str(error))
        return [message for message in messages if message.pieces]

    def _user(self, fields: Fields, messages: list[Message]) -> str | None:
        prompts = [message for message in messages if message.role == "user"]
        texts = [piece.content for message in prompts for piece in message.pieces]
        # Someone who is known to be a user may well say their name.
        if (user := user_of(fields.rest)) and self.threads.found_by(digest_of("user", user)):
            return user
        named = {user_of(message.metadata, texts) for message in prompts if message.metadata} - {None}
        return user_of(fields.rest, texts) or (named.pop() if len(named) == 1 else None)

    def _begin(self, name: str | None, user: str | None, mark: str, messages: list[Message]) -> Thread:
        if name and len(name) >= UNIQUE_ID_LENGTH:
            id = name
        else:
            id = f"{name or 'chat'}-{self._identity(self._state['count'], messages)}"
        # Two users may well say the same, and so may one at two times.
        for other in (user or "", mark):
            if id in self.threads:
                id = f"{name or 'chat'}-{digest(f'{id} {other}')}"
        thread = self.threads.begin(id, name or "chat")
        if user:
            self.threads.note(digest_of("user", user), thread)
        return thread


def _mark(snapshot: Snapshot, name: str | None, time: object, response: Response | None) -> str:
    """It is the same only for a record that is written again."""
    said = [(one.role, one.id, one.time, one.pieces) for one in snapshot.messages]
    return digest_of(snapshot.scope, name, time, response and response.id, snapshot.usage, said)
