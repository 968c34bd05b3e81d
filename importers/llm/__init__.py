"""llm's logs.db. Up to version 0.31 an exchange is a row of `responses`, and later one of `turns`."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from pathlib import Path

from smithd.formats import Format, Inherits, NewSession, Record, Source, State
from smithd.model import JsonObject

from ..common.fields import BadRecord
from ..common.logs import resume_command
from ..common.tables import TableReader
from .conversation import Conversation
from .exchanges import Responses, Turns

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

        responses, turns = Responses(tables), Turns(source, tables)
        texts = "system prompt reasoning response"
        for each in changed("responses", "conversation_id", texts, responses.add):
            yield NewSession(id=each.id, created_at=each.traces[0].created_at)
            yield from each.traces
        chained = "parent_message_hash tip_message_hash"
        for each in changed("turns", "thread_id", chained, turns.add):
            started = None if each.id in turns.begun_as_responses else each.traces[0].created_at
            yield NewSession(id=each.id, created_at=started)
            for earlier in turns.beginning(each.id, f"{_EXCHANGE} {chained}"):
                ids = {trace.id: trace.id for trace in earlier.traces if trace.id}
                yield Inherits(session=each.id, holder=earlier.id, traces=ids)
            yield from each.traces


def locations(environment: Mapping[str, str]) -> list[Path]:
    """The database alone: llm keeps its keys in the same folder."""
    if folder := environment.get("LLM_USER_PATH"):
        return [Path(folder, "logs.db")]
    home = Path(environment["HOME"])
    folders = (environment.get("XDG_CONFIG_HOME") or home / ".config", home / "Library/Application Support")
    return [Path(folder, "io.datasette.llm", "logs.db") for folder in folders]


FORMAT = Format(
    name="llm",
    title="llm",
    detect=detect,
    read=read,
    version=2,
    locations=locations,
    variables=("LLM_USER_PATH", "XDG_CONFIG_HOME"),
    resume=lambda session: resume_command(session, "llm", "chat", "--cid"),
    resumes_anywhere=True,
    remembers=True,
)
