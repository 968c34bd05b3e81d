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
