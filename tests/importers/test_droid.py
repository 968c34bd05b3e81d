import json
from datetime import UTC, datetime
from pathlib import Path

from smithd.model import PARENT_AGENT, Session

from .logs import droid
from .logs.droid import header, line, result, text, use
from .reading import write


def test_a_session(imported, tmp_path):
    write(tmp_path / f"{droid.SESSION}.settings.json", [droid.settings(9, 8, 7, 6)])
    history = imported(droid, *droid.example())
    session = history.sessions[droid.SESSION]
    assert (session.title, session.cwd) == ("Marmalade day", "/src/kiln")
    assert history.texts(role="user") == ["marmalade in @a.py?", "go on"]
    assert [(t.action, t.command, t.paths) for t in history.traces(kind="tool_call")] == [
        ("run", "make marmalade", None),
        ("edit", None, ["/src/kiln/b.py"]),
    ]
    assert [(t.success, t.metadata) for t in history.traces(role="tool")] == [
        (False, {"exit_code": 2}),
        (True, None),
    ]
    assert {t.model for t in history.traces(role="assistant")} == {"gpt-4.1", "glm-4.6"}
    assert history.tokens(droid.SESSION) == (9, 8, 7, 6)


def test_its_notices_are_no_prompts(imported):
    history = imported(
        droid,
        header(),
        line(1, "user", text("Error: the model is set up wrongly"), visibility="both"),
        line(2, "user", text("Error: what does it mean?")),
        line(3, "assistant", use("c1", "Execute", command="sleep 99")),
        line(4, "user", result("c1", "Error: Tool execution cancelled by user", is_error=True)),
        line(5, "user", text("Request cancelled by user"), visibility="both"),
        droid.compaction("s1", "So far."),
    )
    assert history.texts(role="user") == ["Error: what does it mean?"]
    assert [t.stopped for t in history.traces(role="tool")] == ["interrupted"]
    assert [(t.kind, t.success, t.stopped) for t in history.traces(role="system")] == [
        ("message", False, None),
        ("message", None, "interrupted"),
        ("summary", None, None),
    ]
    assert history.sessions[droid.SESSION].title is None


def test_a_command_that_the_person_ran(imported):
    ran = {"type": "bash_result", "command": "make", "stdout": "", "stderr": "no rule", "exitCode": 2}
    call, output = imported(droid, header(), line(1, "user", text(json.dumps(ran)))).traces()
    assert (call.role, call.command, output.content, output.success) == ("user", "make", "no rule", False)


def test_a_subagent_resumes_as_its_caller(imported):
    history = imported(droid, header("helper", callingSessionId="lead"), line(1, "user", text("count")))
    assert (history.sessions["helper"].parent, history.traces()[0].name) == ("lead", PARENT_AGENT)
    now = datetime.now(UTC)
    session = Session(id="helper", parent="lead", created_at=now, updated_at=now)
    assert droid.FORMAT.resume(session) == ["droid", "--resume", "lead"]


def test_its_variable_stands_for_the_home_folder():
    assert droid.FORMAT.locations({"HOME": "/Users/ada"}) == [Path("/Users/ada/.factory/sessions")]
    moved = droid.FORMAT.locations({"HOME": "/home/ada", "FACTORY_HOME_OVERRIDE": "/data"})
    assert moved == [Path("/data/.factory/sessions")]
