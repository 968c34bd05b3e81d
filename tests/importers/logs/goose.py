"""Made-up Goose sessions."""

import json

import apsw
from smithd.importers.goose import FORMAT as FORMAT

FILE_NAME = "sessions.db"
START = 1772359200
SCHEMA = """
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, name, working_dir, session_type, parent_session_id, created_at, updated_at,
        model_config_json, accumulated_input_tokens,
        accumulated_output_tokens, accumulated_cache_read_tokens);
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY, message_id, session_id, role, content_json, created_timestamp,
        metadata_json)"""


def session(id, messages, requests=0, **fields):
    return {
        "id": id,
        "name": "Jam day",
        "working_dir": "/src/kiln",
        "session_type": "user",
        "created_at": "2026-03-01 10:00:00",
        "model_config_json": '{"model_name": "m-1"}',
        **totals(requests),
        **fields,
    }, messages


def totals(requests):
    counts = {"input": 100, "output": 10, "cache_read": 40}
    return {f"accumulated_{kind}_tokens": count * requests for kind, count in counts.items()}


def message(second, role, *blocks, **metadata):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return {
        "id": f"m{second}",
        "role": role,
        "created": START + second,
        "content": content,
        "metadata": metadata,
    }


def reply(second, *blocks):
    usage = {"inputTokens": 100, "outputTokens": 10, "cacheReadTokens": 40}
    return message(second, "assistant", *blocks, usage=usage)


def request(id, name, **arguments):
    call = {"status": "success", "value": {"name": name, "arguments": arguments}}
    return {"type": "toolRequest", "id": id, "toolCall": call}


def response(id, text, **fields):
    value = {"content": [{"type": "text", "text": text}], **fields}
    return {"type": "toolResponse", "id": id, "toolResult": {"status": "success", "value": value}}


def database(*sessions):
    db = apsw.Connection(":memory:")
    db.execute(SCHEMA)
    for row, messages in sessions:
        db.execute(f"INSERT INTO sessions ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
        for each in messages:
            content, metadata = json.dumps(each["content"]), json.dumps(each["metadata"])
            values = each["id"], row["id"], each["role"], content, each["created"], metadata
            db.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)
    return db.serialize("main")


def old_file(messages, requests=0, **fields):
    header = {"working_dir": "/src/kiln", "description": "Old jam", "message_count": len(messages)}
    return [header | totals(requests) | fields, *({**each, "id": None} for each in messages)]


def example():
    failed = response("c1", "no rule", isError=True, structuredContent={"exit_code": 2})
    work = [
        message(0, "user", "is marmalade jam?"),
        message(1, "user", "<turn-context>now</turn-context>", userVisible=False, turnContext=True),
        reply(2, request("c1", "shell", command="make"), request("c2", "write", path="a.py", content="x")),
        message(3, "user", failed, response("c2", "Created a.py", isError=False)),
        reply(7, "Mended."),
    ]
    helper = [message(4, "user", "Subagent ID: 20260301_2\n\nlook around"), reply(5, "Nothing.")]
    return database(
        session("20260301_1", work, 2),
        session("20260301_2", helper, 1, session_type="sub_agent", parent_session_id="20260301_1"),
    )


LACKS = {}
# Four replies and a compaction, one reply in the fork, and one in the old file.
TOKENS = (7 * 60, 7 * 10, 7 * 40, 0)


def hard_case():
    kept = [
        message(
            0, "user", "typed1", {"type": "document", "mimeType": "application/pdf", "name": "seen1.pdf"}
        ),
        reply(1, {"type": "thinking", "thinking": "thought1"}, "Yes.", {"type": "stray1"}),
        message(2, "user", "typed2"),
        message(3, "user", "other1", userVisible=False),
        message(4, "assistant", "Your context was compacted.", userVisible=False),
        message(5, "user", "typed2", userVisible=False),
        reply(6, "Going on."),
        message(7, "user", "Start working toward this goal now: other2", userVisible=False),
        message(8, "assistant", {"type": "error", "kind": "other", "message": "seen2"}),
    ]
    undone = [message(9, "user", "undone1"), reply(10, "undone2")]
    edited = [*kept, message(11, "user", "typed3"), reply(12, "Done.")]
    forked = [*edited, message(61, "user", "typed4"), reply(62, "Forked.")]
    fork = session("20260301_2", forked, 1, created_at="2026-03-01 10:01:00")
    old = [message(-90, "user", "typed5"), message(-89, "assistant", "Long ago.")]
    moved = session("jam", [{**each, "id": f"msg_jam_{each['created']}"} for each in old], 1)
    folder = ".local/share/goose/sessions"
    path = f"{folder}/sessions.db"
    return [
        {
            f"{folder}/jam.jsonl": old_file(old, 1),
            f"{folder}/jam.backup": old_file([message(0, "user", "scratch1")]),
        },
        {
            path: database(
                moved, session("20260301_1", kept + undone, 4, name="title1", working_dir="/src/folder1")
            )
        },
        {path: database(moved, session("20260301_1", edited, 5, working_dir="/src/folder1"), fork)},
        {
            path: database(
                moved, session("20260301_1", edited, 5, name="title2", working_dir="/src/folder2"), fork
            )
        },
    ]
