"""The exports of ChatGPT and Claude.ai."""

import json
import shutil

import pytest

from .logs import chatgpt, claude_ai
from .logs.chatgpt import conversation, node


def test_chatgpt_keeps_the_thread_and_marks_other_branches(imported):
    history = imported(chatgpt, *json.loads(chatgpt.example()))
    assert [(trace.kind, trace.content) for trace in history.traces(metadata=None)] == [
        ("message", "[image]\nis this marmalade?"),
        ("tool_call", "print(1)"),
        ("tool_result", "1"),
        ("message", "Yes, from Seville."),
    ]
    assert history.texts(metadata={"other_branch": True}) == ["No idea."]
    assert history.texts(model="gpt-test") == ["Yes, from Seville."]


def test_chatgpt_survives_a_cycle_and_a_broken_message(imported):
    nodes = [node("a", "b", "user", "one"), node("b", "a", "assistant", "two"), {"id": "c", "message": 7}]
    history = imported(chatgpt, conversation("c1", *nodes, current_node="b"))
    assert history.texts() == ["one", "two"]
    assert [error.message for error in history.errors] == [
        "the message c of the conversation c1 has no author"
    ]


@pytest.mark.parametrize("zipped", [False, True], ids=["folder", "zip"])
def test_a_sharded_export_without_children_or_metadata(home, smith, zipped):
    def chat(key):
        return conversation(key, node("u", None, "user", f"ask {key}"), node("a", "u", "assistant", "answer"))

    (export := home / "export").mkdir()
    for name, content in {
        "conversations-000.json": [conversation("hollow"), chat("first")],
        "conversations-001.json": [chat("second")],
        "user.json": {"id": "user-1", "email": "someone@example.com"},
        "shared_conversations.json": [{"id": "x", "conversation_id": "first", "title": "Chat first"}],
    }.items():
        (export / name).write_text(json.dumps(content))
    path = shutil.make_archive(str(export), "zip", export) if zipped else export
    report = smith("import", path, "--json").json
    assert (report["sessions"], report["traces"], report["skipped"]) == (2, 4, 1)
    assert ["hollow has no `mapping`" in error["message"] for error in report["errors"]] == [True]
    assert "https://chatgpt.com/c/second " in smith("resume", "second", status=1).stderr


def test_an_export_of_hollow_conversations_is_no_success(home, smith):
    (path := home / "conversations.json").write_text(json.dumps([conversation("hollow")]))
    assert "has no `mapping`" in smith("import", path, status=1).stderr


def test_claude_ai_puts_messages_in_order_and_keeps_what_was_pasted(imported):
    history = imported(claude_ai, *json.loads(claude_ai.example()))
    [session] = history.sessions.values()
    assert (session.title, session.metadata) == ("Jam", {"url": "https://claude.ai/chat/c1"})
    assert [(trace.kind, trace.content) for trace in history.traces()] == [
        ("message", "a marmalade card\n[document] notes.txt\nSeville oranges"),
        ("thinking", "A card."),
        ("message", "Card\nBoil."),
        ("message", "it is runny\n[image] jar.png"),
        ("thinking", "Look it up."),
        ("tool_call", "pectin"),
        ("tool_result", "Timed out"),
        ("message", "Add lemon."),
    ]
    assert history.texts(success=False) == ["Timed out"]


def test_chatgpt_names_uploads_and_gives_a_report_once(imported):
    photo = {"content_type": "image_asset_pointer"}
    files = [{"name": "jar.png", "mime_type": "image/png"}, {"name": "costs.xlsx"}]
    nodes = [
        node("u", None, "user", photo, "compare", metadata={"attachments": files}),
        node("t1", "u", "tool", "", metadata=chatgpt.research("Pectin sets it.\ue200cite\ue202turn0\ue201")),
        node("t2", "t1", "tool", "", metadata=chatgpt.research("Pectin sets it.")),
        node("t3", "t2", "tool", "", metadata={"chatgpt_sdk": {"widget_state": '{"report_message": {'}}),
    ]
    history = imported(chatgpt, conversation("c1", *nodes))
    assert [(trace.role, trace.content) for trace in history.traces()] == [
        ("user", "[image] jar.png\ncompare\n[document] costs.xlsx"),
        ("assistant", "Pectin sets it."),
    ]
    assert ["a research report is not JSON" in error.message for error in history.errors] == [True]


@pytest.mark.parametrize(
    ("parents", "leaf", "left"),
    [
        ([claude_ai.ROOT, "m0", claude_ai.ROOT, "m2"], None, ["0", "1"]),
        ([claude_ai.ROOT, "m0", claude_ai.ROOT, "m2"], "m1", ["2", "3"]),
        ([None, None, "m1", "m2"], None, []),
        ([claude_ai.ROOT, "m0", "missing", "m2"], None, []),
        ([claude_ai.ROOT] * 4, None, []),
    ],
)
def test_claude_ai_marks_only_what_an_edit_has_replaced(imported, parents, leaf, left):
    messages = [
        claude_ai.child(f"m{n}", parent, "assistant" if n % 2 else "human", n, str(n))
        for n, parent in enumerate(parents)
    ]
    history = imported(claude_ai, {"uuid": "c", "chat_messages": messages, "current_leaf_message_uuid": leaf})
    assert history.texts(metadata={"other_branch": True}) == left


@pytest.mark.parametrize("log", [chatgpt, claude_ai], ids=["chatgpt", "claude-ai"])
def test_content_of_an_unknown_type_is_counted(imported, log):
    [first] = log.hard_case()[0].values()
    assert imported(log, *json.loads(first)).unknown == {"stray1": 1}
