"""OpenTelemetry's GenAI spans and events."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import kept_text

from .logs import otel
from .logs.otel import call, line, said, span
from .reading import write
from .test_app_logs import conversations, stored

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
HI = said("user", "hi"), said("assistant", "Hello.")


def app_lines(settings):
    env = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")} | settings
    app = Path(__file__).with_name("instrumented_app.py")
    done = subprocess.run([sys.executable, "-P", app], env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return [json.loads(each) for each in done.stdout.splitlines()]


@pytest.mark.parametrize(
    "settings",
    [LATEST | {CAPTURE: "span_only"}, LATEST | {CAPTURE: "event_only"}, {CAPTURE: "true"}],
    ids=["attributes", "details", "older events"],
)
def test_a_real_instrumentation(settings, client, home):
    lines = app_lines(settings)
    for size in range(2, len(lines) + 1):  # As if it was watched.
        assert not client.import_logs([write(home / "traces.jsonl", lines[:size])]).errors
    texts = ["Be brief.", "Any jam?", "jam", "3 jars", "Re: 3 jars", "Thanks", "Re: Thanks"]
    assert stored(client) == [("ann", texts, 300), ("bob", texts, 300)]
    client.forget(user="ann")
    client.forget(user="bob")
    assert "jam" not in kept_text(client)


def test_a_real_instrumentation_that_captures_nothing_names_the_setting(smith, home):
    assert CAPTURE in smith("import", write(home / "traces.jsonl", app_lines({})), status=1).stderr


def test_a_call_waits_for_the_span_that_may_name_its_user(client, home):
    lines = [line(span(n, call(*HI), n, n + 1)) for n in (1, 3)]
    lines.insert(1, line(span(2, {"enduser.id": "ann", "session.id": "s1"}, 1)))
    lines.append(line(span(4, {"enduser.id": "bob", "session.id": "s1"}, 3)))
    for size in range(1, 5):
        client.import_logs([write(home / "traces.jsonl", lines[:size])])
    assert stored(client) == [(user, ["hi", "Hello."], 100) for user in ("ann", "bob")]


def test_a_span_whose_parent_never_comes_waits_for_ten_minutes(imported):
    lines = [line(span(1, call(*HI), 1, 2), span(2, {"user.id": "ann"}, 1)), line(span(3, call(*HI), 3, 4))]
    assert "left 1 call for a later import" in imported(otel, *lines).warnings[0].message
    assert len(imported(otel, *lines, line(span(700, {}))).sessions) == 2


def test_a_named_conversation_goes_on_in_a_rotated_file(client, home):
    talk, named = (
        [*HI, said("user", "and?"), said("assistant", "No.")],
        {"gen_ai.conversation.id": "ticket-47"},
    )
    for name, size in (("traces.jsonl.1", 2), ("traces.jsonl", 4)):
        client.import_logs([write(home / name, [line(span(size, call(*talk[:size]) | named))])])
    assert stored(client) == [("", ["hi", "Hello.", "and?", "No."], 200)]


def test_indexed_attributes(imported):
    attributes = {
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": '[{"type": "text", "text": "Any jam?"}]',
        "gen_ai.completion.0.tool_calls.0.name": "stock",
        "gen_ai.completion.0.tool_calls.0.arguments": '{"of": "jam"}',
        "gen_ai.usage.prompt_tokens": 7,
        "llm.user": "ann",
    }
    history = imported(otel, line(span(1, attributes)))
    assert [(trace.name, trace.content) for trace in history.traces()] == [
        (None, "Any jam?"),
        ("stock", "jam"),
    ]
    [session] = history.sessions.values()
    assert (session.user, history.tokens(session.id)) == ("ann", (7, 0, 0, 0))


def test_a_tools_span_gives_the_result_that_no_call_repeats(imported):
    asks = said("assistant", {"type": "tool_call", "id": "c1", "name": "stock", "arguments": "jam"})
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "stock"}
    failed = span(2, tool, 1, status={"code": "STATUS_CODE_ERROR", "message": "no shelf"})
    history = imported(otel, line(failed, span(1, call(HI[0], asks))))
    assert conversations(history) == [["hi", "jam", "no shelf"]]
    assert [(x.call_id, x.success) for x in history.traces(role="tool")] == [("c1", False)]


def test_an_agent_with_no_calls_below_it_counts_itself(imported):
    attributes = call(*HI, operation="invoke_agent") | {"gen_ai.system_instructions": "Be brief."}
    history = imported(otel, line(span(1, attributes)))
    assert conversations(history) == [["Be brief.", "hi", "Hello."]]
    assert history.tokens(*history.sessions) == (100, 10, 0, 0)


def test_a_cut_attribute_and_a_bare_span_name_their_causes(imported):
    cut = call(*HI) | {"gen_ai.input.messages": '[{"role": "us'}
    history = imported(
        otel, line(span(1, cut), span(2, {"gen_ai.operation.name": "chat"}), span(3, call(*HI)))
    )
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in history.errors[0].message
    assert CAPTURE in history.warnings[0].message
    assert history.texts() == ["hi", "Hello."]


def test_the_copy_loses_secrets_and_forgotten_words_inside_attributes(client, home):
    talk = said("user", 'my "Grüße"\nghp_' + "a1B2c3" * 6), said("assistant", "Noted.")
    agent = call(*talk, operation="invoke_agent")
    client.import_logs([write(home / "t.jsonl", [line(span(1, call(*talk), 1, 2)), line(span(2, agent, 1))])])
    assert "Noted" in kept_text(client) and "a1B2c3" not in kept_text(client)
    client.forget(text="Grüße")
    assert "Gr" not in kept_text(client)
    [session] = client.sessions.list()
    client.forget(trace=client.traces.list(session.id).traces[-1].id, session=session.id)
    assert "Noted" not in kept_text(client)
