from pathlib import Path

import pytest

from smithd.formats import PARENT_AGENT

from .logs import qwen_code as qwen


def test_a_session(imported):
    history = imported(qwen, *qwen.example())
    session = history.sessions[qwen.SESSION]
    assert (session.title, session.cwd, session.branch) == ("Marmalade day", "/src/kiln", "main")
    assert history.texts(role="user") == ["marmalade?\n[image]"]
    assert [(t.command, t.paths) for t in history.traces(kind="tool_call")] == [
        ("make", None),
        (None, ["/src/kiln/a.py"]),
    ]
    assert [(t.content, t.success, t.metadata) for t in history.traces(role="tool")] == [
        ("no marmalade", False, {"exit_code": 2}),
        ("Edited.", True, None),
    ]


@pytest.mark.parametrize(
    ("status", "response", "outcome"),
    [
        (None, {"error": "No such file"}, (False, None)),
        (None, {"output": "jam"}, (True, None)),
        (
            "cancelled",
            {"error": "[Operation Cancelled] Reason: User did not allow tool call"},
            (None, "refused"),
        ),
    ],
)
def test_outcomes(imported, status, response, outcome):
    [result] = imported(qwen, qwen.result("r", "c", "read_file", status, **response)).traces()
    assert (result.success, result.stopped) == outcome


@pytest.mark.parametrize(("total", "output"), [(110, 10), (114, 14)])
def test_thoughts_count_once_whether_or_not_they_are_part_of_the_output(imported, total, output):
    assert imported(qwen, qwen.reply("a", "Yes.", total=total)).tokens(qwen.SESSION) == (40, output, 60, 0)


def test_the_tokens_of_an_agent_without_a_log_count(imported):
    request = qwen.request("t", prompt=f"{qwen.SESSION}#memory#0", subagent_id="memory")
    assert imported(qwen, request).tokens(qwen.SESSION) == (40, 10, 60, 0)


def test_a_reply_in_several_lines(imported):
    assert imported(qwen, qwen.line("assistant", "a", "One."), qwen.reply("a", "Two.")).texts() == [
        "One.",
        "Two.",
    ]


def test_a_subagent(imported):
    history = imported(
        qwen, qwen.line("user", "u", "look", isSidechain=True, agentId="a1", agentName="scout")
    )
    session = history.sessions[f"{qwen.SESSION}/a1"]
    assert (session.parent, session.agent, history.texts(name=PARENT_AGENT)) == (
        qwen.SESSION,
        "scout",
        ["look"],
    )


def test_a_prompt_is_what_was_typed(imported):
    history = imported(
        qwen,
        qwen.event("s", "slash_command", phase="invocation", rawCommand="/review", sentToModel=True),
        qwen.line("user", "u1", "You are a reviewer."),
        qwen.line("user", "u2", "see @a.md", "\n--- Content from referenced files ---", "jam"),
    )
    assert history.texts(role="user") == ["/review", "see @a.md"]


def test_the_runtime_folder_outranks_the_home():
    environment = {"HOME": "/Users/ada", "QWEN_HOME": "/settings", "QWEN_RUNTIME_DIR": "~/logs"}
    assert qwen.FORMAT.locations(environment) == [Path("/Users/ada/logs/projects")]
