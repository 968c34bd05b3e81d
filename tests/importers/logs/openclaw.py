"""Made-up OpenClaw entries, as lines and in a database."""

import json

import apsw
import zstandard
from smithd.importers.openclaw import FORMAT as FORMAT

from .pi import chained, entry, header, message, reply, say

FILE_NAME = "claw-1.jsonl"
AGENT = ".openclaw/agents/main"
KEY = "agent:main:main"


def database(*windows, label=None):
    """A window is its entries, the header first, and its other columns. Every other entry is packed."""
    db = apsw.Connection(":memory:")
    db.execute("""
        CREATE TABLE session_nodes (
            session_key PRIMARY KEY, current_session_id, label, fork_source_session_id);
        CREATE TABLE session_windows (session_id PRIMARY KEY, session_key, previous_session_id, spawned_by);
        CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd);
        CREATE TABLE auth_profile_store (store_json);
        INSERT INTO auth_profile_store VALUES ('{"key": "scratch9"}')""")
    for entries, columns in windows:
        id, key = entries[0]["id"], columns.get("key", KEY)
        node = key, id, label if key == KEY else None, columns.get("forked_from")
        db.execute("REPLACE INTO session_nodes VALUES (?, ?, ?, ?)", node)
        row = id, key, columns.get("previous"), columns.get("spawned_by")
        db.execute("INSERT INTO session_windows VALUES (?, ?, ?, ?)", row)
        for seq, text in enumerate(map(json.dumps, entries)):
            data = (None, zstandard.compress(text.encode())) if seq % 2 else (text, None)
            db.execute("INSERT INTO transcript_events VALUES (?, ?, ?, ?)", (id, seq, *data))
    return db.serialize("main")


def example():
    calls = [
        {"type": "toolCall", "id": "c1", "name": "exec", "arguments": {"command": "make marmalade"}},
        {"type": "toolCall", "id": "c2", "name": "write", "arguments": {"path": "a.md", "content": "jam"}},
    ]
    ended = {"isError": False, "details": {"exitCode": 2}}
    entries = [
        entry(0, "custom", customType="model-snapshot"),
        message(1, "user", content="marmalade?", __openclaw={"senderIsOwner": True}),
        reply(2, *calls),
        message(3, "toolResult", toolCallId="c1", toolName="exec", content="no rule", **ended),
        message(4, "toolResult", toolCallId="c2", toolName="write", content="Written.", isError=False),
        say(5, "Mended."),
    ]
    return [header("claw-1"), *chained(entries)]


LACKS = {}
TOKENS = (5 * 3, 5 * 10, 5 * 100, 5 * 7)


def hard_case():
    context = 'Conversation info (untrusted metadata):\n```json\n{"sender": "other1"}\n```\n\n'
    old = [
        header("old"),
        message(1, "user", content=f"{context}[Sun 2026-03-01 10:00 UTC] typed1"),
        reply(2, {"type": "thinking", "thinking": "thought1"}, stopReason="error", errorMessage="seen1"),
        message(3, "user", content="[cron:1 digest] other2"),
        entry(4, "stray1"),
    ]
    upload = {"media": [{"fileName": "seen2.pdf", "contentType": "application/pdf"}]}
    kept = chained([message(10, "user", content="typed2", __openclaw=upload), say(11, "Yes.")])
    tip = kept[-1]["id"]
    peer = message(12, "user", content="other3", provenance={"kind": "inter_session"})
    first = [*kept, *chained([peer, message(13, "user", content="undone1"), say(14, "undone2")], tip)]
    leaf = entry(15, "leaf", parentId=first[-1]["id"], targetId=peer["id"])
    later = [*first, leaf, *chained([message(16, "user", content="typed3"), say(17, "Done.")], leaf["id"])]
    task = message(20, "user", content="[Subagent Context] Go.\n\n[Subagent Task]\n\nother4")
    guest = message(30, "user", content="other5", __openclaw={"senderIsOwner": False, "senderName": "Guest"})
    windows = [
        ([header("one", cwd="/src/folder1"), *first], {}),
        ([header("two", cwd="/src/folder2"), *later], {"previous": "one"}),
        ([header("child"), task, say(21, "Found.")], {"key": "agent:main:subagent:1", "spawned_by": KEY}),
        ([header("group"), guest], {"key": "agent:main:signal:group:1"}),
        ([header("fork"), *kept, message(40, "user", content="typed4")], {"key": "agent:main:dashboard:1"}),
    ]
    db = f"{AGENT}/agent/openclaw-agent.sqlite"
    return [
        {
            f"{AGENT}/sessions/old.jsonl.reset.2026-03-01T11-00-00.000Z": old,
            f"{AGENT}/sessions/old.checkpoint.1.jsonl": [
                header("copy"),
                message(9, "user", content="scratch1"),
            ],
            f"{AGENT}/sessions/old.trajectory.jsonl": [{"role": "user", "content": "scratch2"}],
            db: database(windows[0], label="title1"),
        },
        {db: database(*windows, label="title1")},
        {db: database(*windows, label="title2")},
    ]
