"""Made-up Cursor lines, and stores of its CLI."""

import json
from contextlib import closing
from hashlib import sha256

import apsw
from smithd.importers.cursor import FORMAT as FORMAT

SESSION = "aaaaaaaa-2222-4333-8444-555555555555"
FILE_NAME = f"{SESSION}.jsonl"
# No masking would know it for a secret.
KEY = "damson and sloe"


def said(role, text, *blocks):
    return {"role": role, "message": {"content": [{"type": "text", "text": text}, *blocks]}}


def example():
    edit = {"type": "tool_use", "name": "StrReplace", "input": {"path": "jar.py", "new_string": "lid"}}
    return [
        said("user", "<user_info>linux</user_info>\n<user_query>\nlabel the marmalade\n</user_query>"),
        said("assistant", "Looking.\n\n[REDACTED]"),
        said("assistant", "[REDACTED]", edit),
        {"type": "turn_ended", "status": "error", "error": "Out of credit."},
        said("user", "again"),
        said("user", "again"),
        said("assistant", "Labelled."),
    ]


def asked(minute, text):
    stamp = f"<timestamp>Sunday, Mar 1, 2026, 3:{minute:02} PM (UTC+5:30)</timestamp>"
    return said("user", f"{stamp}\n<user_query>\n{text}\n</user_query>")


def stored(line):
    return {"role": line["role"], "content": line["message"]["content"]}


def store(*messages, archived=(), folder="/src/kiln", **about):
    blobs = {}

    def field(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    def blob(data):
        blobs[sha256(data).hexdigest()] = data
        return sha256(data).digest()

    def listed(messages):
        return b"".join(field(1, blob(json.dumps(each).encode())) for each in messages)

    mode, workspace = b"\x50\x81\x01", field(9, f"file://{folder}".encode())
    root = blob(mode + listed(messages) + workspace + field(13, blob(listed(archived))))
    about = {"agentId": SESSION, "latestRootBlobId": root.hex(), "blobEncryptionKey": KEY} | about
    with closing(apsw.Connection(":memory:")) as db:
        db.execute("CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT)")
        db.execute("CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB)")
        db.execute("INSERT INTO meta VALUES ('0', ?)", (json.dumps(about).encode().hex(),))
        db.executemany("INSERT INTO blobs VALUES (?, ?)", blobs.items())
        return db.serialize("main")


LACKS = {}
TOKENS = (0, 0, 0, 0)


def hard_case():
    thought = {"role": "assistant", "content": [{"type": "reasoning", "text": "thought1"}]}
    summary = {"role": "user", "content": "other1", "providerOptions": {"cursor": {"isSummary": True}}}
    context = {"role": "user", "content": "<user_info>linux</user_info>\n<rules>other2</rules>"}
    start = [asked(1, "typed1"), said("assistant", "Yes.")]
    told = [asked(2, "Briefly inform the user about the task result: other3"), said("assistant", "It ended.")]
    undone = [asked(3, "undone1"), said("assistant", "undone2")]
    later = [asked(4, "typed2"), said("assistant", "Done.")]
    ends = [{"type": "turn_ended", "status": "error", "error": "seen1"}, {"type": "stray1"}]
    old = [stored(start[0]), thought, *map(stored, start[1:] + told)]
    now = [context, summary, *map(stored, later)]
    log, chat = f".cursor/projects/jam/agent-transcripts/{SESSION}/{FILE_NAME}", f".cursor/chats/1a/{SESSION}"
    return [
        {log: start + ends + told + undone},
        {log: start + ends + told + later},
        {
            f"{chat}/store.db": store(*now, archived=old, name="title1", folder="/src/folder1"),
            f"{chat}/prompt_history.json": [{"role": "user", "content": "scratch1"}],
        },
        {
            f"{chat}/store.db": store(*now, archived=old, name="title2"),
            f"{chat}/meta.json": {"title": "title2", "cwd": "/src/folder2"},
        },
    ]
