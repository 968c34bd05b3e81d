"""Made-up databases of Cursor's editor."""

import json
from contextlib import closing

import apsw
from smithd.importers.cursor_editor import FORMAT as FORMAT

SESSION = "aaaaaaaa-2222-4333-8444-555555555555"
FILE_NAME = "state.vscdb"
PLACE = ".config/Cursor/User/globalStorage/state.vscdb"
START = 1772359200000
# No masking would know these for secrets.
LOGIN, KEY = "quince and medlar", "damson and sloe"


def bubble(number, type, text="", **fields):
    time = f"2026-03-01T10:{number:02}:00.000Z"
    return {"bubbleId": f"b{number}", "type": type, "text": text, "createdAt": time, **fields}


def tool(number, name, params, result=None, status="completed", **fields):
    call = {"toolCallId": f"t{number}", "name": name, "status": status, "params": json.dumps(params)}
    return bubble(number, 2, toolFormerData=call | {"result": result and json.dumps(result)} | fields)


def chat(*bubbles, id=SESSION, hidden=(), **fields):
    """Its rows. The `hidden` bubbles are no longer listed."""
    order = [{"bubbleId": each["bubbleId"], "type": each["type"]} for each in bubbles]
    keys = {"blobEncryptionKey": KEY, "speculativeSummarizationEncryptionKey": KEY}
    data = {"composerId": id, "createdAt": START, "fullConversationHeadersOnly": order, **keys, **fields}
    return {f"composerData:{id}": data} | {f"bubbleId:{id}:{x['bubbleId']}": x for x in (*bubbles, *hidden)}


def header(name, folder, id=SESSION):
    return {"composerId": id, "name": name, "workspaceIdentifier": {"uri": {"path": folder}}}


def store(db, rows, table="cursorDiskKV"):
    db.execute(f"CREATE TABLE IF NOT EXISTS {table} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
    db.executemany(f"INSERT INTO {table} VALUES (?, ?)", [(key, json.dumps(x)) for key, x in rows.items()])


def database(rows, *headers):
    with closing(apsw.Connection(":memory:")) as db:
        items = {"cursorAuth/accessToken": LOGIN, "composer.composerHeaders": {"allComposers": headers}}
        store(db, items, "ItemTable")
        store(db, rows)
        return db.serialize("main")


def example():
    rows = chat(
        bubble(1, 1, "why is the marmalade runny?", modelInfo={"modelName": "gpt-5"}),
        bubble(2, 2, thinking={"text": "Pectin?"}),
        tool(3, "run_terminal_command_v2", {"command": "make jam"}, {"output": "no rule", "exitCode": 2}),
        bubble(4, 2, "Mended.", tokenCount={"inputTokens": 100, "outputTokens": 10}),
    )
    return database(rows, header("Jam day", "/src/kiln"))


LACKS = {}
TOKENS = (3 * 100, 3 * 10, 0, 0)


def hard_case():
    spent = {"tokenCount": {"inputTokens": 100, "outputTokens": 10}}
    start = [
        bubble(1, 1, "typed1", context={"fileSelections": [{"uri": {"path": "/src/seen1.md"}}]}),
        bubble(2, 2, thinking={"text": "thought1"}),
        bubble(3, 2, "Yes.", **spent),
        bubble(4, 1, "other1", isSimulatedMsg=True),
        bubble(5, 2, errorDetails={"message": "seen2"}),
        bubble(6, "stray1"),
    ]
    left = [bubble(7, 1, "undone1"), start[2] | {"bubbleId": "copy"}]
    deleted = [bubble(8, 1, "undone2"), bubble(9, 2, "undone3", **spent)]
    later = [bubble(10, 1, "typed2"), bubble(11, 2, "Done.", **spent)]
    helper = chat(bubble(12, 1, "other2"), id="helper", subagentInfo={"parentComposerId": SESSION})
    fork = chat(*start, bubble(40, 1, "typed3"), id="fork", createdAt=START + 1_800_000)
    rows = chat(*start, *later, hidden=left) | helper | fork
    return [
        {
            PLACE: database(chat(*start, *deleted, hidden=left), header("title1", "/src/folder1")),
            f"{PLACE}.backup": database(chat(bubble(1, 1, "scratch1"), id="old")),
        },
        {PLACE: database(rows, header("title1", "/src/folder1"))},
        {PLACE: database(rows, header("title2", "/src/folder2"))},
    ]
