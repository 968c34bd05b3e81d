"""Home-made JSONL, OpenAI chat, Anthropic messages and ShareGPT."""

import json
import re
from datetime import UTC, datetime

import pytest

from smithd.formats import Source
from smithd.formats.detection import format_of

from .logs import anthropic, jsonl, openai_chat, sharegpt
from .logs.openai_chat import chat
from .reading import History


def said(history):
    return [(trace.role, trace.kind, trace.content) for trace in history.traces()]


def test_home_made_names(imported):
    history = imported(jsonl, *jsonl.example())
    first = history.traces()[0]
    assert [trace.role for trace in history.traces()] == ["user", "assistant"] * 2
    assert (first.session, first.metadata) == ("jam", {"mood": "keen"})
    assert first.created_at == datetime(2026, 3, 1, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    "line",
    [
        {"ROLE": " User. ", "Content": "hi"},
        {"from": "ｕｓｅｒ", "body": "hi"},
        {"author": {"role": "user"}, "message": "hi"},
        {"type": "human", "data": {"content": "hi"}},
        {"level": "info", "message": {"role": "user", "content": [{"type": "text", "text": "hi"}]}},
        {"data": [{"history": [{"speaker": "me", "text": "hi"}]}]},
    ],
)
def test_shapes_of_a_message(imported, line):
    assert said(imported(jsonl, line)) == [("user", None, "hi")]


def test_openai_calls(imported):
    history = imported(openai_chat, openai_chat.example()[0])
    assert said(history) == [
        ("system", None, "Be brief."),
        ("user", None, "Any marmalade?\n[image]"),
        ("assistant", "tool_call", "ls"),
        ("tool", "tool_result", "jar.txt"),
        ("assistant", None, "One jar."),
    ]
    assert history.traces()[-1].model == "gpt-4o"


def test_a_request_with_its_response(imported):
    usage = {"prompt_tokens": 10, "completion_tokens": 3, "prompt_tokens_details": {"cached_tokens": 4}}
    response = {"choices": [{"message": {"role": "assistant", "content": "Hello"}}], "usage": usage}
    for line in (chat("hi") | response, chat("hi") | {"response": response}):
        history = imported(openai_chat, line)
        assert history.texts() == ["hi", "Hello"]
        assert history.tokens(*history.sessions) == (6, 3, 4, 0)


def test_anthropic_blocks(imported):
    history = imported(anthropic, anthropic.example()[0])
    assert [(role, kind) for role, kind, _ in said(history)] == [
        ("system", None),
        ("user", None),
        ("assistant", "thinking"),
        ("assistant", "tool_call"),
        ("tool", "tool_result"),
        ("user", None),
    ]
    assert history.traces(kind="tool_result")[0].success is False


def test_sharegpt_pairs_calls_and_keeps_repeated_ids_apart(imported):
    history = imported(sharegpt, *sharegpt.example())
    assert len(history.sessions) == 2
    assert [trace.name for trace in history.traces(role="tool")] == ["stock"]


def test_conversations_that_start_alike_stay_apart_and_repeats_are_kept(imported):
    history = imported(openai_chat, chat("yes", "ok", "yes", "ok"), chat("yes", "ok", "no"))
    assert [len(history.traces(session=session)) for session in history.sessions] == [4, 3]


def test_an_exchange_has_the_same_ids_as_lines(imported):
    conversation = chat("yes", "ok")
    assert imported(jsonl, *conversation["messages"]).traces() == imported(openai_chat, conversation).traces()


def test_a_dated_log_keeps_its_ids_as_it_grows(imported):
    lines = [{"role": ("user", "ai")[n == 1], "text": "yes", "time": 1772359200 + n // 2} for n in range(4)]
    assert list(imported(jsonl, *lines).by_id)[:2] == list(imported(jsonl, *lines[:2]).by_id)
    assert len(imported(jsonl, *lines).traces()) == 4


def test_numbered_sessions_of_two_files_stay_apart(imported):
    one, other = (imported(jsonl, {"session": 1, "role": "user", "text": text}) for text in "ab")
    assert not one.sessions.keys() & other.sessions.keys()


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("module", [jsonl, openai_chat])
def test_trailing_commas_change_nothing(module, indent, tmp_path):
    records = [*module.example(), {"role": "user", "content": 'a list [1, 2,] and a quote \\",}'}]
    clean, edited = tmp_path / "clean.json", tmp_path / "edited.json"
    clean.write_text("\n".join(json.dumps(each, indent=indent) for each in records))
    edited.write_text(re.sub(r'(?<=["\d\]}])(?=\s*[\]}])(?!\] and)', ",", clean.read_text()))
    assert format_of(Source(edited)) is format_of(Source(clean))
    first, second = (History().read(module.FORMAT, path) for path in (clean, edited))
    assert (second.errors, second.texts()) == ([], first.texts())


@pytest.mark.parametrize(
    ("count", "read"), [(1200.0, 1200), ("1200", 1200), ("1,200", 0), ("1.200", 0), (1.5, 0)]
)
def test_a_token_count_is_read_or_reported(imported, count, read):
    usage = {"input_tokens": count, "output_tokens": 7}
    history = imported(jsonl, {"role": "assistant", "content": "Yes.", "usage": usage})
    [trace] = history.traces()
    assert (trace.usage.input, trace.usage.output, bool(history.warnings)) == (read, 7, not read)
    assert trace.metadata == (None if read else {"usage": usage})


@pytest.mark.parametrize("around", ["```json\n{}\n```\n", "// exported on Monday\n{}", "# my chats\n\n{}\n"])
@pytest.mark.parametrize("value", [openai_chat.example(), openai_chat.example()[0]], ids=["array", "object"])
def test_a_fence_or_a_comment_around_a_document_changes_nothing(around, value, tmp_path):
    clean, pasted = tmp_path / "clean.json", tmp_path / "pasted.json"
    clean.write_text(json.dumps(value, indent=2))
    pasted.write_text(around.format(clean.read_text()))
    assert format_of(Source(pasted)) is openai_chat.FORMAT
    first, second = (History().read(openai_chat.FORMAT, path) for path in (clean, pasted))
    assert (second.errors, second.texts()) == ([], first.texts())
