"""Logs of requests and responses, logs that repeat their conversations, and whose sessions they hold."""

import json
import random

import pytest
from support import claude_line, eventually, kept_text, read_again

from smithd.errors import ValidationError

from .logs import jsonl, openai_chat
from .logs.openai_chat import chat
from .reading import write

USAGE = {"prompt_tokens": 100, "completion_tokens": 10}
UUID = "3f2a9c1e-7b4d-4e8a-9c55-0d1e2f3a4b5c"


def exchange(*texts, second=0, **request):
    """The last text is the reply."""
    reply = {"choices": [{"message": {"role": "assistant", "content": texts[-1]}}], "usage": USAGE}
    return {"request": chat(*texts[:-1]) | request, "response": reply | {"created": 1772359200 + second}}


def stored(client):
    """Each session's user, texts and input tokens."""
    found = []
    for session in client.sessions.list(limit=1000):
        traces = list(client.traces.list(session.id))
        tokens = sum(trace.usage.input for trace in traces if trace.usage)
        found.append((session.user or "", [trace.content for trace in traces], tokens))
    return sorted(found)


def conversations(history):
    return [history.texts(session=session) for session in history.sessions]


def response(id, *output):
    usage = {"input_tokens": 100, "output_tokens": 10}
    return {"id": id, "object": "response", "created_at": 1772359200, "output": list(output), "usage": usage}


def answer(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


CALL = {"type": "function_call", "call_id": "c1", "name": "stock", "arguments": '{"of": "jam"}'}
RESULT = {"type": "function_call_output", "call_id": "c1", "output": "3 jars"}
ASKED = {"role": "user", "content": "Any jam?"}
USE = {"type": "tool_use", "id": "c1", "name": "stock", "input": {"of": "jam"}}
USED = [
    {"role": "assistant", "content": [USE]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "3 jars"}]},
]


def claude(messages, content):
    request = {
        "model": "claude-x",
        "system": "Be brief.",
        "messages": messages,
        "metadata": {"user_id": "ann"},
    }
    reply = {"type": "message", "role": "assistant", "content": content, "usage": {"input_tokens": 100}}
    return {"request": request, "response": reply}


def asking(given, **more):
    return {"instructions": "Be brief.", "input": given, "user": "ann"} | more


SHAPES = {
    "anthropic": [claude([ASKED], [USE]), claude([ASKED, *USED], "Three.")],
    "responses": [
        {"request": asking("Any jam?"), "response": response("r1", CALL)},
        {"request": asking([ASKED, CALL, RESULT]), "response": response("r2", answer("Three."))},
    ],
    "kept by the server": [
        asking("Any jam?") | response("r1", CALL),
        asking([RESULT], previous_response_id="r1") | response("r2", answer("Three.")),
    ],
    "a proxy's": [
        {"request": {"url": "/", "body": json.dumps(asked)}, "response": {"status": 200, "body": reply}}
        for asked, reply in [
            (asking("Any jam?"), response("r1", CALL)),
            (asking([ASKED, CALL, RESULT]), response("r2", answer("Three."))),
        ]
    ],
    "items": [
        {"role": "developer", "content": "Be brief."},
        ASKED | {"user_id": "ann"},
        response("r1", CALL),
        RESULT,
        response("r2", answer("Three.")),
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_apis_bodies_are_one_session(shape, client, home):
    report = client.import_logs([write(home / "calls.jsonl", SHAPES[shape])])
    assert (report.errors, report.warnings) == ([], [])
    assert stored(client) == [("ann", ["Be brief.", "Any jam?", "jam", "3 jars", "Three."], 200)]


@pytest.mark.parametrize("format", [None, "jsonl"])
@pytest.mark.parametrize("dated", [True, False])
def test_interleaved_conversations_that_grow_between_imports(format, dated, client, home):
    chance, lines, path = random.Random(7), [], home / "calls.jsonl"
    talks = [(user, []) for user in ("ann", "ann", "bob", "cy", "", "")]
    for second in range(36):
        user, texts = talks[second] if second < len(talks) else chance.choice(talks)
        texts += [f"question {second}", f"answer {second}"] if texts else ["hi", "Hello."]
        whole = chat(*texts) | {"usage": USAGE | {"completion_tokens": second + 1}, "user": user}
        lines.append(exchange(*texts, second=second, user=user) if dated else whole)
        with path.open("a") as file:
            print(json.dumps(lines[-1]), file=file)
        if second % 5 == 0:
            assert not client.import_logs([path], format).errors
    expected = sorted((user, texts, 50 * len(texts)) for user, texts in talks)
    assert stored(client) == expected
    client.import_logs([write(home / "copy.jsonl", lines)], format)
    path.unlink()
    read_again(client)
    assert stored(client) == expected


def test_a_log_that_loses_its_head_keeps_its_tokens(client, home):
    texts = ["a", "b", "c", "d", "e", "f"]
    lines = [exchange(*texts[:size], second=size) for size in (2, 4, 6)]
    for kept in (lines[:2], lines[2:]):
        client.import_logs([write(home / "calls.jsonl", kept)])
    assert stored(client) == [("", texts, 300)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"user": "ann"}, {"user": "bob"}),
        ({"user": "ann"}, {}),
        ({"user_id": 1, "session": UUID}, {"user_id": 2, "session": UUID}),
        ({"id": "identity_0"}, {"id": "identity_1"}),
        ({"system": "You sell jam."}, {"system": "You sell tea."}),
    ],
)
def test_conversations_that_only_begin_alike_stay_apart(first, second, client, home):
    lines = [chat("hi", "Hello.") | first, chat("hi", "Hello.", "and?", "No.") | second]
    assert client.import_logs([write(home / "chats.jsonl", lines)]).sessions == 2


def test_a_named_conversation_goes_on_through_a_window_a_retry_and_a_new_system_prompt(imported):
    failed = {"request": chat("c", "d", "e") | {"chat_id": 7}, "response": {"error": {"message": "busy"}}}
    lines = [exchange("a", "b", chat_id=7), exchange("a", "b", "c", "d", chat_id=7), failed]
    history = imported(openai_chat, *lines, exchange("c", "d", "e", "f", chat_id=7, system="Be brief."))
    assert conversations(history) == [["a", "b", "c", "d", "e", "busy", "Be brief.", "f"]]


def test_a_streamed_response_is_reported_and_kept(imported):
    history = imported(openai_chat, {"request": chat("hi"), "response": "data: {}"})
    assert "no API's whole body" in history.warnings[0].message
    assert [session.metadata for session in history.sessions.values()] == [{"response": "data: {}"}]


@pytest.mark.parametrize(
    ("fields", "user"),
    [
        ({"user": "ann@example.org"}, "ann@example.org"),
        ({"User": " Ann van Dijk "}, "Ann van Dijk"),
        ({"user": "Rene\u0301"}, "René"),
        ({"user": "प्रिया"}, "प्रिया"),
        ({"userId": 7.0, "user": "ann"}, "7"),
        ({"user": "where is my order"}, None),
        ({"user": "Why?"}, None),
        ({"user": "hi"}, None),
        ({"user": "thanks", "assistant": "Welcome"}, None),
        ({"user": {"role": "user"}}, None),
        ({"user": True}, None),
        ({"user_id": ""}, None),
    ],
)
def test_what_names_a_user(fields, user, imported):
    for line in (chat("hi") | fields, {"role": "user", "content": "hi"} | fields):
        assert [session.user for session in imported(jsonl, line).sessions.values()] == [user]


@pytest.mark.parametrize("session", [None, "support", UUID])
def test_single_messages_of_two_users_never_share_a_session(session, client, home):
    said = [("user", "ann", "a1"), ("ai", "helper", "a2"), ("user", "bob", "b1"), ("user", "ann", "a3")]
    said += [("ai", "bob", "b2"), ("user", "bob", "b3"), ("ai", None, "b4")]
    lines = [{"session": session, "role": role, "user": user, "text": text} for role, user, text in said]
    for size in (2, 4, 7):
        client.import_logs([write(home / "bot.jsonl", lines[:size])])
    assert stored(client) == [("ann", ["a1", "a2", "a3"], 0), ("bob", ["b1", "b2", "b3", "b4"], 0)]


def test_the_option_gives_a_user_to_those_that_have_none(smith, client, home):
    path = write(home / "chats.jsonl", [chat("a", "b"), chat("c", "d") | {"user": "bob"}])
    smith("import", path)
    smith("import", "--user", "ann", path)
    write(path, [chat("a", "b"), chat("c", "d") | {"user": "bob"}, chat("e", "f")])
    smith("import", path)
    expected = [("ann", ["a", "b"], 0), ("ann", ["e", "f"], 0), ("bob", ["c", "d"], 0)]
    assert stored(client) == expected
    path.unlink()
    read_again(client, "UPDATE sessions SET user = NULL")
    assert stored(client) == expected
    assert "needs a path" in smith("import", "--user", "ann", status=2).stderr
    with pytest.raises(ValidationError):
        client.import_logs(user="ann")


def test_a_watched_folder_keeps_its_user(smith, client, home):
    (home / "ann").mkdir()
    smith("sources", "add", "--user", "ann", "ann")
    write(home / "ann/new.jsonl", [chat("a", "b")])
    assert eventually(lambda: stored(client)) == [("ann", ["a", "b"], 0)]
    assert "of the user ann" in smith("sources").stdout


@pytest.mark.parametrize("fields", [{}, {"id": UUID}, {"created_at": "2026-03-01T10:00:00.5Z"}])
@pytest.mark.parametrize("name", ["ann.jsonl", "bob.jsonl"])
def test_a_like_conversation_of_another_user_is_another_session(name, fields, client, home):
    texts = ["a", "b", "c", "d"]
    client.import_logs([write(home / "ann.jsonl", [chat(*texts) | fields])], user="ann")
    for more in (["e"], ["e", "f"]):
        client.import_logs([write(home / name, [chat(*texts, *more) | fields])], user="bob")
    assert stored(client) == [("ann", texts, 0), ("bob", [*texts, "e", "f"], 0)]


def test_an_agents_session_of_another_user_is_left_out(smith, client, home):
    path = home / "s.jsonl"
    path.write_text(claude_line("s", "1", "one"))
    smith("import", "--user", "ann", path)
    (home / "t.jsonl").write_text(claude_line("s", "1", "one") + claude_line("s", "2", "two", 1))
    for options in (["--dry-run"], []):
        assert (
            "belongs to another user"
            in smith("import", "--user", "bob", *options, "t.jsonl", status=1).stderr
        )
    assert stored(client) == [("ann", ["one"], 0)]
    (home / "all.jsonl").write_text(smith("export").stdout)
    assert "names its own users" in smith("import", "--user", "bob", "all.jsonl", status=1).stderr


def test_a_session_that_was_handed_over_goes_on(client, home):
    lines = [exchange("a", "b", user="u1"), exchange("a", "b", "c", "d", second=1, user="u1")]
    client.import_logs([write(home / "calls.jsonl", lines[:1])])
    client.sessions.update(client.sessions.list().sessions[0].id, user="ann")
    client.import_logs([write(home / "calls.jsonl", lines)])
    assert stored(client) == [("ann", ["a", "b", "c", "d"], 200)]


def test_a_forgotten_user_stays_out_of_the_store_and_the_copy(client, home):
    lines = [exchange("quince", "b", user="ann"), exchange("tea", "b", second=1, user="bob")]
    client.import_logs([write(home / "calls.jsonl", lines + lines)])
    client.forget(user="ann")
    lines += [*lines, exchange("quince", "b", "c", "d", second=2, user="ann")]
    client.import_logs([write(home / "calls.jsonl", lines)])
    assert stored(client) == [("bob", ["tea", "b"], 100)]
    assert "quince" not in kept_text(client)
