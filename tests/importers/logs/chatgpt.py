"""A made-up ChatGPT export."""

import json

from smithd.importers.chatgpt import FORMAT as FORMAT

FILE_NAME = "conversations.json"
START = 1772359200


def node(key, parent, role, *parts, seconds=None, **fields):
    content = {"content_type": "text", "parts": list(parts)}
    time = None if seconds is None else START + seconds
    message = {"author": {"role": role}, "create_time": time, "content": content} | fields
    return {"id": key, "parent": parent, "message": message}


def conversation(key, *nodes, **fields):
    mapping = {"mapping": {each["id"]: each for each in nodes}} if nodes else {}
    return {"conversation_id": key, "title": f"Chat {key}", "create_time": START, **mapping, **fields}


def example():
    photo = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://1"}
    answer = 'Yes【1†source】, from \ue200entity\ue202["city","Seville"]\ue201. \ue200cite\ue202turn0\ue201'
    chat = conversation(
        "c1",
        node("a2", "t1", "assistant", answer, seconds=9, metadata={"model_slug": "gpt-test"}),
        node("old", "u1", "assistant", "No idea.", seconds=2),
        {"id": "root", "parent": None, "message": None},
        node("s", "root", "system", "injected", metadata={"is_visually_hidden_from_conversation": True}),
        node("u1", "s", "user", photo, "is this marmalade?", seconds=1),
        node("a1", "u1", "assistant", "print(1)", seconds=5, recipient="python"),
        node("t1", "a1", "tool", content={"content_type": "execution_output", "text": "1"}),
        current_node="a2",
    )
    return json.dumps([chat]).encode()


def research(text):
    report = {"content": {"content_type": "text", "parts": [text]}}
    widget = json.dumps({"status": "completed", "report_message": report})
    return {"chatgpt_sdk": {"widget_state": widget}, "is_visually_hidden_from_conversation": True}


LACKS = {
    "scratch": "an export has none",
    "folder": "chats have no folder",
}
TOKENS = (0, 0, 0, 0)


def hard_case():
    def content(kind, **fields):
        return {"content": {"content_type": kind, **fields}}

    start = [
        node("context", None, "user", **content("user_editable_context", text="other1")),
        node("u1", "context", "user", "typed1", seconds=1),
        node("a1", "u1", "assistant", seconds=2, **content("thoughts", thoughts=[{"content": "thought1"}])),
        node("a2", "a1", "tool", "thought2", seconds=3, author={"role": "tool", "name": "a8km123"}),
        node("u2", "a2", "user", "", seconds=4, metadata={"attachments": [{"name": "seen1.pdf"}]}),
        node("t1", "u2", "tool", "", seconds=5, metadata=research("seen2")),
        node("t2", "t1", "tool", seconds=6, **content("system_error", text="seen3")),
        node("a3", "t2", "assistant", seconds=7, **content("stray1", text="seen4")),
    ]
    first = [
        node("u3", "a3", "user", "undone1", seconds=8),
        node("a4", "u3", "assistant", "undone2", seconds=9),
    ]
    edit = node("u4", "a3", "user", "typed2", seconds=10)
    fork = conversation("c2", *start, node("u5", "a3", "user", "typed3", seconds=60), create_time=START + 60)
    exports = [
        [conversation("c1", *start, *first, current_node="a4", title="title1")],
        [conversation("c1", *start, *first, edit, current_node="u4", title="title1"), fork],
        [conversation("c1", *start, *first, edit, current_node="u4", title="title2"), fork],
    ]
    return [{FILE_NAME: json.dumps(export).encode()} for export in exports]
