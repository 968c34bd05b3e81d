"""An exchange's messages, from either generation of llm's tables."""

import mimetypes
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from smithd.formats import Source
from smithd.formats.blocks import joined
from smithd.model import JsonObject

from ..common.fields import BadRecord, as_list, as_object, as_text
from ..common.tables import TableReader
from ..common.uploads import upload
from .conversation import Conversation, json_object


class Responses:
    """Up to version 0.31: a row holds the prompt and the answer."""

    def __init__(self, tables: TableReader) -> None:
        self._tables = tables
        self._tool_rows: dict[tuple[str, str], list[int]] = defaultdict(list)
        for table in ("tool_calls", "tool_results"):  # Neither has an index by response.
            for row in tables.rows(table, "rowid response_id", "ORDER BY rowid"):
                self._tool_rows[table, row["response_id"]].append(row["rowid"])

    def add(self, conversation: Conversation, row: JsonObject) -> None:
        system = joined([*self._fragments("system_fragments", row), as_text(row["system"])])
        conversation.say("system", system)
        # The results of a call are stored with the response that follows it.
        for result in self._tools("tool_results", "name output tool_call_id exception", row):
            conversation.result(result)
        prompt = [*self._fragments("prompt_fragments", row), as_text(row["prompt"]), *self._attachments(row)]
        conversation.say("user", joined(prompt))
        conversation.say("assistant", as_text(row["reasoning"]), "thinking")
        conversation.say("assistant", as_text(row["response"]))
        for call in self._tools("tool_calls", "name arguments tool_call_id", row):
            conversation.call(call)

    def _tools(self, table: str, columns: str, row: JsonObject) -> Iterator[JsonObject]:
        for rowid in self._tool_rows.get((table, row["id"]), ()):
            yield self._tables.row(table, columns, "WHERE rowid = ?", rowid)

    def _fragments(self, table: str, row: JsonObject) -> Iterator[str]:
        in_order = 'WHERE response_id = ? ORDER BY "order"'
        for link in self._tables.rows(table, "fragment_id", in_order, row["id"]):
            yield _fragment(self._tables, link["fragment_id"])

    def _attachments(self, row: JsonObject) -> Iterator[str]:
        links = self._tables.rows("prompt_attachments", "attachment_id", "WHERE response_id = ?", row["id"])
        for link in links:
            yield _placeholder(self._tables, link["attachment_id"])


class Turns:
    """In later versions: a row points into a chain of messages, each with its parts."""

    def __init__(self, source: Source, tables: TableReader) -> None:
        self._source = source
        self._tables = tables
        self.begun_as_responses = {
            row["conversation_id"] for row in tables.rows("responses", "conversation_id")
        }

    def add(self, conversation: Conversation, turn: JsonObject) -> None:
        for message in self._own_messages(conversation, turn):
            conversation.seen.add(message["hash"])
            role = as_text(message["role"]) or "assistant"
            texts: list[str] = []
            for part in self._tables.rows(
                "parts", "id type text payload", "WHERE message_hash = ? ORDER BY position", message["hash"]
            ):
                payload = json_object(part["payload"])
                if part["type"] == "attachment":
                    links = self._tables.rows(
                        "part_attachments", "attachment_id", "WHERE part_id = ?", part["id"]
                    )
                    texts += [_placeholder(self._tables, link["attachment_id"]) for link in links]
                elif part["type"] == "text":
                    texts.append(self._text(part, payload))
                else:
                    conversation.say(role, joined(texts))
                    texts = []
                    if part["type"] == "reasoning":
                        conversation.say(role, self._text(part, payload), "thinking")
                    elif part["type"] == "tool_call":
                        conversation.call(payload)
                    elif part["type"] == "tool_result":
                        conversation.result(payload)
                    else:
                        self._source.unknown(part["type"])
            conversation.say(role, joined(texts))

    def beginning(self, thread: str, columns: str) -> Iterator[Conversation]:
        """What a fork has of each thread that it descends from: the turns whose messages are in its chain."""

        def origin(of: str) -> str | None:
            return as_text(self._tables.row("threads", "forked_from", "WHERE id = ?", of).get("forked_from"))

        def turns(of: str) -> list[JsonObject]:
            return list(self._tables.rows("turns", columns, "WHERE thread_id = ? ORDER BY rowid", of))

        chain, key = set(), origin(thread) and turns(thread)[0]["parent_message_hash"]
        while key and key not in chain:
            chain.add(key)
            key = self._tables.row("messages", "parent_hash", "WHERE hash = ?", key).get("parent_hash")
        passed = {thread}
        while (thread := origin(thread) or "") and thread not in passed:
            passed.add(thread)
            conversation = Conversation(thread)
            for turn in turns(thread):
                if turn["tip_message_hash"] in chain:
                    conversation.begin(turn)
                    with suppress(BadRecord):  # It is reported with its own thread.
                        self.add(conversation, turn)
            yield conversation

    def _own_messages(self, conversation: Conversation, turn: JsonObject) -> list[JsonObject]:
        """A turn's input and output. Its chain of messages also holds all that came before it."""
        thread = self._tables.row("threads", "forked_from", "WHERE id = ?", conversation.id)
        inherits = conversation.id in self.begun_as_responses or thread.get("forked_from")
        chain: dict[str, JsonObject] = {}
        key, is_input = turn["tip_message_hash"], False
        while key and key not in chain:
            message = self._tables.row("messages", "hash parent_hash role", "WHERE hash = ?", key)
            if not message:
                raise BadRecord(f"its message {key} is missing")
            is_input = is_input or key == turn["parent_message_hash"]
            if is_input and (key in conversation.seen or (inherits and message["role"] == "assistant")):
                break
            chain[key], key = message, message["parent_hash"]
        return list(reversed(chain.values()))

    def _text(self, part: JsonObject, payload: JsonObject) -> str:
        return as_text(part["text"]) or "".join(
            as_text(piece.get("literal")) or _fragment(self._tables, piece.get("fragment"))
            for piece in map(as_object, as_list(payload.get("text_ref")))
        )


def _fragment(tables: TableReader, fragment_id: Any) -> str:
    return as_text(tables.row("fragments", "content", "WHERE id = ?", str(fragment_id)).get("content")) or ""


def _placeholder(tables: TableReader, attachment_id: Any) -> str:
    row = tables.row("attachments", "type path url", "WHERE id = ?", attachment_id)
    name = as_text(row.get("path")) or as_text(row.get("url"))
    kind = row.get("type") or mimetypes.guess_type(name or "")[0]
    return upload(kind, None if str(name).startswith("data:") else name)
