"""llm's logs.db. Up to version 0.31 an exchange is a row of `responses`, and later one of `turns`."""

import mimetypes
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from smithd.formats import Format, NewSession, Record, Source, State
from smithd.model import JsonObject, Session

from .blocks import IMAGE, joined
from .fields import BadRecord, as_list, as_object, as_text
from .llm_conversation import Conversation, json_object
from .table_reader import TableReader

_EXCHANGE = "id model resolved_model datetime_utc input_tokens output_tokens token_details"


def detect(source: Source) -> bool:
    return "_llm_migrations" in source.tables


def read(source: Source, state: State) -> Iterator[Record]:
    with source.database() as db:
        tables = TableReader(db)

        def changed(
            table: str, owner: str, columns: str, add: Callable[[Conversation, JsonObject], None]
        ) -> Iterator[Conversation]:
            """The conversations with new rows. The last row is read again, as its details come after it."""
            key = f"coalesce({owner}, id)" if owner in tables.columns(table) else "id"
            clauses = f"WHERE {key} IN (SELECT {key} FROM {table} WHERE rowid >= ?) ORDER BY {key}, rowid"
            rows = tables.rows(table, f"{_EXCHANGE} {owner} {columns}", clauses, tables.advance(table, state))
            for session, exchanges in groupby(rows, lambda row: str(row[owner] or row["id"])):
                conversation = Conversation(session)
                for row in exchanges:
                    conversation.begin(row)
                    try:
                        add(conversation, row)
                        conversation.count_tokens(row)
                    except BadRecord as error:
                        source.skip(f"the row {row['id']} of `{table}`: {error}")
                if conversation.traces:
                    yield conversation

        responses, turns = _Responses(tables), _Turns(tables)
        for each in changed(
            "responses", "conversation_id", "system prompt reasoning response", responses.add
        ):
            yield NewSession(id=each.id, created_at=each.traces[0].created_at)
            yield from each.traces
        for each in changed("turns", "thread_id", "parent_message_hash tip_message_hash", turns.add):
            started = None if each.id in turns.begun_as_responses else each.traces[0].created_at
            yield NewSession(id=each.id, created_at=started)
            yield from each.traces


class _Responses:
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
        for link in self._tables.rows(
            table, "fragment_id", 'WHERE response_id = ? ORDER BY "order"', row["id"]
        ):
            yield _fragment(self._tables, link["fragment_id"])

    def _attachments(self, row: JsonObject) -> Iterator[str]:
        for link in self._tables.rows(
            "prompt_attachments", "attachment_id", "WHERE response_id = ?", row["id"]
        ):
            yield _placeholder(self._tables, link["attachment_id"])


class _Turns:
    def __init__(self, tables: TableReader) -> None:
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
            conversation.say(role, joined(texts))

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
    kind = row.get("type") or mimetypes.guess_type(str(row.get("path") or row.get("url")))[0]
    return {"image": IMAGE, "audio": "[audio]"}.get(str(kind).partition("/")[0], "[document]")


def locations(environment: Mapping[str, str]) -> list[Path]:
    """The database alone: llm keeps its keys in the same folder."""
    if folder := environment.get("LLM_USER_PATH"):
        return [Path(folder, "logs.db")]
    home = Path(environment["HOME"])
    folders = (environment.get("XDG_CONFIG_HOME") or home / ".config", home / "Library/Application Support")
    return [Path(folder, "io.datasette.llm", "logs.db") for folder in folders]


def resume(session: Session) -> list[str] | None:
    target = session.parent or session.id
    # An id comes from a log, and must not pass for an option.
    return None if target.startswith("-") else ["llm", "chat", "--cid", target]


FORMAT = Format(
    name="llm",
    title="llm",
    detect=detect,
    read=read,
    locations=locations,
    variables=("LLM_USER_PATH", "XDG_CONFIG_HOME"),
    resume=resume,
    resumes_anywhere=True,
    remembers=True,
)
