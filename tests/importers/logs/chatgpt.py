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
