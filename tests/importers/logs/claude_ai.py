"""A made-up Claude.ai export."""

import json

from smithd.importers.claude_ai import FORMAT as FORMAT

FILE_NAME = "conversations.json"


def message(uuid, sender, minute, text, **fields):
    return {
        "uuid": uuid,
        "sender": sender,
        "created_at": f"2026-03-01T10:0{minute}:00Z",
        "text": text,
    } | fields


def example():
    blocks = [
        {"type": "thinking", "thinking": "Look it up."},
        {"type": "tool_use", "name": "web_search", "input": {"query": "pectin"}},
        {"type": "tool_result", "content": [{"type": "text", "text": "Timed out"}], "is_error": True},
        {"type": "text", "text": "Add lemon."},
    ]
    artifact = '<antThinking>A card.</antThinking><antArtifact type="text" title="Card">\nBoil.</antArtifact>'
    pasted = [{"file_name": "notes.txt", "extracted_content": "Seville oranges"}]
    messages = [
        message("m3", "human", 2, "it is runny", files=[{"file_name": "jar.png"}]),
        message("m2", "assistant", 1, artifact),
        message("m1", "human", 1, "a marmalade card", attachments=pasted),
        message("m4", "assistant", 2, "Look it up. Add lemon.", content=blocks),
    ]
    chat = {"uuid": "c1", "name": "Jam", "created_at": "2026-03-01T10:00:00Z", "chat_messages": messages}
    return json.dumps([{"uuid": "c0", "name": "", "chat_messages": []}, chat]).encode()


ROOT = "00000000-0000-4000-8000-000000000000"
LACKS = {
    "scratch": "an export has none",
    "folder": "chats have no folder",
}
TOKENS = (0, 0, 0, 0)


def child(uuid, parent, sender, minute, *blocks, **fields):
    content = [{"type": "text", "text": each} if isinstance(each, str) else each for each in blocks]
    return message(uuid, sender, minute, "", content=content, parent_message_uuid=parent, **fields)


def hard_case():
    def use(name, **arguments):
        return {"type": "tool_use", "name": name, "input": arguments}

    uploads = {"files_v2": [{"file_name": "seen1.png"}], "attachments": [{"extracted_content": "seen2"}]}
    research = [
        {"type": "thinking", "thinking": "thought1"},
        use("launch_extended_search_task", command="seen3"),
        use("artifacts", command="create", title="Report", content="seen4"),
        use("artifacts", command="update", old_str="Boil", new_str="seen5"),
    ]
    first = [
        child("m1", ROOT, "human", 1, "typed1", {"type": "stray1", "text": "other1"}, **uploads),
        child("m2", "m1", "assistant", 2, *research, "<antThinking>thought2</antThinking>Done."),
        child("m3", "m2", "human", 3, "undone1"),
        child("m4", "m3", "assistant", 4, "undone2"),
    ]
    later = [
        child("m5", "m2", "human", 5, {"type": "voice_note", "text": "typed2"}),
        child("m6", "m5", "assistant", 6, "undone3"),
        child("m7", "m5", "assistant", 7, "seen6"),
    ]
    exports = [("title1", first), ("title1", first + later), ("title2", first + later)]
    return [
        {FILE_NAME: json.dumps([{"uuid": "c1", "name": name, "chat_messages": messages}]).encode()}
        for name, messages in exports
    ]
