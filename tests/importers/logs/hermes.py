"""Made-up Hermes Agent sessions."""

import json

import apsw
from smithd.importers.hermes import FORMAT as FORMAT

FILE_NAME = "state.db"
START = 1772359200
SCHEMA = """
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, source, title, model, model_config, parent_session_id, started_at, end_reason,
        cwd, input_tokens, output_tokens, cache_read_tokens);
    CREATE TABLE session_model_usage (session_id, task, input_tokens, output_tokens, cache_read_tokens);
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY, session_id, role, content, tool_call_id, tool_calls, timestamp, reasoning,
        active DEFAULT 1, compacted DEFAULT 0)"""


def session(id, messages, requests=0, **fields):
    tokens = {
        "input_tokens": 60 * requests,
        "output_tokens": 10 * requests,
        "cache_read_tokens": 40 * requests,
    }
    return {"id": id, "source": "cli", "model": "m-1", "started_at": START, **tokens, **fields}, messages


def message(role, content, **fields):
    return {"role": role, "content": content, **fields}


def user(content, **fields):
    return message("user", content, **fields)


def reply(content, *calls, **fields):
    return message("assistant", content, **fields, **({"tool_calls": json.dumps(calls)} if calls else {}))


def call(id, name, **arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def result(id, added="", **fields):
    return message("tool", json.dumps(fields) + added, tool_call_id=id)


def summary(text):
    return f"[CONTEXT COMPACTION — REFERENCE ONLY] Read it:\n{text}\n\n--- END OF CONTEXT SUMMARY ---"


def at(second, *messages, **fields):
    return [{**each, "timestamp": START + second + n / 1000, **fields} for n, each in enumerate(messages)]


def database(*sessions, tasks=()):
    db = apsw.Connection(":memory:")
    db.execute(SCHEMA)
    for row, messages in sessions:
        for table, each in [
            ("sessions", row),
            *(("messages", x | {"session_id": row["id"]}) for x in messages),
        ]:
            db.execute(f"INSERT INTO {table} ({', '.join(each)}) VALUES (:{', :'.join(each)})", each)
    for id, task in tasks:
        db.execute("INSERT INTO session_model_usage VALUES (?, ?, 60, 10, 40)", (id, task))
    return db.serialize("main")


def snapshot(id, *messages):
    return {"session_id": id, "platform": "cli", "session_start": "2026-03-01T12:00:00", "messages": messages}


def example():
    work = [
        user("is marmalade jam?"),
        reply("", call("c1", "terminal", command="make"), call("c2", "write_file", path="a.py", content="x")),
        result("c1", output="no rule", exit_code=2, error=None),
        result("c2", bytes_written=1),
        reply("", call("c3", "terminal", command="rm -r jars")),
        result("c3", output="", exit_code=-1, error="BLOCKED: User denied", status="blocked"),
        reply("Mended."),
    ]
    helper = at(1, user("look around"), reply("Nothing."))
    return database(
        session("s1", at(0, *work), 3, cwd="/src/kiln", title="Jam day"),
        session("s2", helper, 1, source="subagent", parent_session_id="s1", started_at=START + 1),
    )


LACKS = {}
# Five requests and a title, and one request in the branch.
TOKENS = (7 * 60, 7 * 10, 7 * 40, 0)


def hard_case():
    steering = "\n\n[OUT-OF-BAND USER MESSAGE — from the user]\ntyped3\n[/OUT-OF-BAND USER MESSAGE]"
    head = [user("typed1"), reply("Yes.", reasoning="thought1")]
    middle = [user("[ASYNC DELEGATION COMPLETE — d1]\nseen1 other1"), message("stray1", "")]
    tail = [
        user("typed2"),
        reply("", call("c1", "terminal", command="ls")),
        result("c1", steering, output="a"),
    ]
    pruned = [*tail[:2], message("tool", "[Old tool output cleared]", tool_call_id="c1")]
    context = [*head, reply(summary("other2")), *pruned]
    wrong = [user("undone1"), reply("undone2")]
    before = at(0, *head, *middle, *tail)
    compacted = [*(x | {"active": 0, "compacted": 1} for x in before), *at(10, *context)]
    undone = compacted + at(20, *wrong, active=0)
    branch = session(
        "s2",
        at(30, *context) + at(40, user("typed4"), reply("Branched.")),
        1,
        parent_session_id="s1",
        model_config='{"_branched_from": "s1"}',
        started_at=START + 30,
    )
    path, tasks = ".hermes/state.db", [("s1", ""), ("s1", "title_generation")]
    return [
        {
            ".hermes/sessions/session_s1.json": snapshot("s1", *head),
            ".hermes/sessions/request_dump_s1_1.json": {"messages": [user("scratch1")]},
        },
        {path: database(session("s1", before, 2, title="title1", cwd="/src/folder1"))},
        {path: database(session("s1", compacted + at(20, *wrong), 5))},
        {
            path: database(session("s1", undone, 5), branch),
            ".hermes/sessions/session_s2.json": snapshot("s2", *context, user("typed4")),
        },
        {path: database(session("s1", undone, 5, title="title2", cwd="/src/folder2"), branch, tasks=tasks)},
    ]
