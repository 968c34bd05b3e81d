"""A made-up OpenCode session, as its export has it."""

import json

import apsw
from smithd.importers.opencode import FORMAT as FORMAT

FILE_NAME = "export.json"
START = 1772359200000


def session(id="ses_1", **fields):
    info = {"projectID": "global", "directory": "/src/kiln", "title": "Jam day", "time": {"created": START}}
    return {"id": id, **info, **fields}


def message(id, role, *parts, **fields):
    info = {"id": id, "role": role, "time": {"created": START + int(id[1:])}, **fields}
    return {"info": info, "parts": [{"id": f"{id}p{number}", **part} for number, part in enumerate(parts)]}


def reply(id, *parts, **fields):
    tokens = {"input": 3, "output": 10, "reasoning": 5, "cache": {"read": 100, "write": 7}}
    return message(id, "assistant", *parts, modelID="m-1", tokens=tokens, **fields)


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def bash(call_id, status, **state):
    state = {"status": status, "input": {"command": "make"}, **state}
    return {"type": "tool", "tool": "bash", "callID": call_id, "state": state}


def messages():
    return [
        message("m1", "user", text('"is \\"marmalade\\" jam?"'), text("a file's text", synthetic=True)),
        reply("m2", bash("c1", "completed", output="no rule", metadata={"exit": 2})),
        reply("m3", bash("c2", "error", error="The user rejected permission to use this tool call.")),
        message("m4", "user", text("The following tool was executed by the user", synthetic=True)),
        message("m5", "assistant", bash("c3", "completed", output="jars")),
        reply("m6", text("We made jam."), summary=True),
        reply("m7", text("Mended."), {"type": "step-finish", "tokens": {"input": 3}}),
    ]


def example():
    return json.dumps({"info": session(), "messages": messages()}, indent=2).encode()


def database(*sessions):
    db = apsw.Connection(":memory:")
    db.execute("""
        CREATE TABLE session (id PRIMARY KEY, directory, title, revert, time_created);
        CREATE TABLE message (id, session_id, time_created, time_updated, data);
        CREATE TABLE part (id, message_id, session_id, time_created, time_updated, data)""")
    for info, said in sessions:
        id, revert = info["id"], json.dumps(info.get("revert"))
        values = id, info["directory"], info["title"], revert, info["time"]["created"]
        db.execute("INSERT INTO session VALUES (?, ?, ?, ?, ?)", values)
        for each in said:
            own, time = each["info"]["id"], each["info"]["time"]["created"]
            db.execute(
                "INSERT INTO message VALUES (?, ?, ?, ?, ?)", (own, id, time, time, json.dumps(each["info"]))
            )
            for part in each["parts"]:
                values = part["id"], own, id, time, time, json.dumps(part)
                db.execute("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", values)
    return db.serialize("main")


LACKS = {}
TOKENS = (6 * 3, 6 * 15, 6 * 100, 6 * 7)


def hard_case(folder=".local/share/opencode", name="opencode.db"):
    def kept(x):
        return [
            message(
                f"{x}10",
                "user",
                text("typed1"),
                {"type": "file", "mime": "text/plain", "filename": "seen1.txt"},
            ),
            reply(f"{x}11", {"type": "reasoning", "text": "thought1"}, text("Yes."), {"type": "stray1"}),
            message(f"{x}12", "user", text("typed2"), text("other1", synthetic=True)),
            message(f"{x}13", "assistant", error={"name": "APIError", "data": {"message": "seen2"}}),
            message(f"{x}14", "user", {"type": "compaction", "auto": True, "overflow": True}),
            reply(f"{x}15", text("other2"), summary=True),
            message(f"{x}16", "user", text("typed2")),
            reply(f"{x}17", text("Done.")),
        ]

    deleted = [message("m20", "user", text("undone1")), reply("m21", text("undone2"))]
    undone = [*kept("m"), message("m30", "user", text("undone3")), reply("m31", text("undone4"))]
    forked = [*kept("f"), message("f50", "user", text("typed3")), reply("f51", text("Forked."))]
    fork = session("ses_2", time={"created": START + 40}), forked
    last = session(title="title2", directory="/src/folder2", revert={"messageID": "m30"})
    path = f"{folder}/{name}"
    return [
        {
            path: database((session(title="title1", directory="/src/folder1"), kept("m") + deleted)),
            f"{folder}/tool-output/a.jsonl": [{"role": "user", "content": "scratch1"}],
        },
        {path: database((session(), undone), fork)},
        {path: database((last, undone), fork)},
    ]
