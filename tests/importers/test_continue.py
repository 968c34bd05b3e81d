import json
from datetime import UTC, datetime

import pytest

from smithd.model import Session

from .logs import continue_dev as log
from .logs.continue_dev import FORK, SESSION, call, item, reply, session
from .reading import History, write


def test_a_session(imported, tmp_path):
    (tmp_path / "sessions.json").write_bytes(log.index(SESSION))
    history = imported(log, json.loads(log.example()))
    found = history.sessions[SESSION]
    assert (found.title, found.cwd, found.created_at) == (
        None,
        "/src/kiln",
        datetime(2026, 3, 1, 10, tzinfo=UTC),
    )
    assert [(t.action, t.command, t.paths) for t in history.traces(kind="tool_call")] == [
        ("run", "make", None),
        ("edit", None, ["/src/kiln/b.py"]),
    ]
    assert [(t.success, t.metadata) for t in history.traces(role="tool")] == [
        (False, {"exit_code": 2}),
        (True, None),
    ]
    assert [t.usage.input for t in history.traces() if t.usage] == [70, 70]


def test_the_editors_results_come_once(imported):
    def answer(id, content):
        return {"message": {"role": "tool", "toolCallId": id, "content": content}}

    ran = call("c1", "run_terminal_command", "done", "no rule", command="make")
    ran["output"][0]["status"] = "Command failed with exit code 2"
    read = call("c2", "read_file", "done", None, filepath="a.py")
    denied = call("c3", "Bash", "canceled", "Permission denied by user", command="rm a.py")
    asked = item("user", [{"type": "text", "text": "this?"}, {"type": "imageUrl", "imageUrl": {"url": "x"}}])
    turns = asked, reply("", ran, read, denied), answer("c1", "no rule"), answer("c2", "x = 1")
    history = imported(log, session(*turns, folder="file:///Users/ada/my%20kiln"))
    assert history.sessions[SESSION].cwd == "/Users/ada/my kiln"
    assert history.texts(role="user") == ["this?\n[image]"]
    assert [(t.content, t.success, t.stopped) for t in history.traces(role="tool")] == [
        ("no rule", False, None),
        ("Permission denied by user", None, "refused"),
        ("x = 1", None, None),
    ]


def test_totals_alone_are_counted_once_as_the_session_grows(tmp_path):
    path, history, turns = tmp_path / log.FILE_NAME, History(), []
    for number in (1, 2):
        turns += [item("user", "again"), reply("Done.", counted=False)]
        history.read(log.FORMAT, write(path, [session(*turns, requests=number)]))
    assert (len(history.traces()), history.tokens(SESSION)) == (4, (200, 20, 0, 0))


@pytest.mark.parametrize("counted", [True, False], ids=["of the CLI", "of the editor"])
def test_a_fork_inherits_what_it_copied(counted, imported, tmp_path):
    first = item("user", "plums?"), reply("Yes.", counted=counted)
    write(tmp_path / log.FILE_NAME, [session(*first, item("user", "go on"), reply("There."))])
    (tmp_path / "sessions.json").write_bytes(log.index(SESSION, FORK))
    fork = session(*first, item("user", "go on"), reply("Here."), id=FORK, requests=1)
    history = imported(log, fork, name=f"{FORK}.json")
    assert (history.texts(), history.tokens(FORK)) == (["go on", "Here."], (70, 10, 30, 0))
    assert history.sessions[FORK].metadata == {"forked_from": SESSION}
    assert [holder for holder, _ in history.inherited[FORK]] == [SESSION] * 2


def test_sessions_that_begin_alike_are_no_forks(imported, tmp_path):
    turns = item("user", "hello"), reply("Hello.")
    write(tmp_path / log.FILE_NAME, [session(*turns, requests=1)])
    (tmp_path / "sessions.json").write_bytes(log.index(SESSION, FORK))
    assert imported(log, session(*turns, id=FORK, requests=1), name="b.json").texts() == ["hello", "Hello."]


def test_resumes_as_a_fork():
    now = datetime.now(UTC)
    assert log.FORMAT.resume(Session(id="a", created_at=now, updated_at=now)) == ["cn", "--fork", "a"]
