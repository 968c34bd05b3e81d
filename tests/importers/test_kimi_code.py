import json
import shutil

import pytest

from smithd.formats import PARENT_AGENT

from .logs import kimi_code as log
from .logs.kimi_code import HEADER, call, message, prompt, result, step, timed
from .reading import write


def read(imported, *lines, agent="main"):
    history = imported(log, HEADER, *timed(lines), name=f"wd_kiln/session_a/agents/{agent}/wire.jsonl")
    assert (history.errors, history.unknown) == ([], {})
    return history


def test_calls_have_their_commands_paths_and_plans(imported):
    calls = [
        call("1", "Bash", command="make"),
        call("2", "Edit", path="a.py", old_string="x", new_string="y"),
        call("3", "FetchURL", url="https://example.invalid"),
        call("4", "TodoList", todos=[{"title": "boil", "status": "done"}, {"title": "pot"}]),
    ]
    traces = read(imported, *step(*calls)).traces()
    assert [(trace.action, trace.command, trace.paths) for trace in traces] == [
        ("run", "make", None),
        ("edit", None, ["a.py"]),
        ("fetch", None, None),
        ("plan", None, None),
    ]
    assert (traces[-1].content, traces[-1].model) == ("[x] boil\n[ ] pot", "kimi-test")


@pytest.mark.parametrize(
    ("output", "is_error", "expected"),
    [
        ("Command failed with exit code: 2.", False, (True, None, None)),
        ("no rule\nCommand failed with exit code: 2.", True, (False, None, {"exit_code": 2})),
        ('Tool "Bash" was not run because the user rejected it.', True, (None, "refused", None)),
        ("so far\nInterrupted by user", True, (None, "interrupted", None)),
    ],
)
def test_outcomes(imported, output, is_error, expected):
    lines = step(call("1", "Bash", command="make"), result("1", output, isError=is_error))
    [trace] = read(imported, *lines).traces(role="tool")
    assert (trace.success, trace.stopped, trace.metadata) == expected


def test_commands_that_the_person_typed(imported):
    history = read(
        imported,
        message("the skill", kind="skill_activation", trigger="user-slash", skillName="jam", skillArgs="hot"),
        message("the skill", kind="skill_activation", trigger="model-tool", skillName="jam"),
        message("<bash-input>\na &amp;&amp; b\n</bash-input>", kind="shell_command", phase="input"),
        message(
            "<bash-stdout></bash-stdout><bash-stderr>no</bash-stderr>", kind="shell_command", isError=True
        ),
        {"type": "turn.cancel"},
        {"type": "turn.ended", "reason": "cancelled"},
    )
    skill, command, output, stop = history.traces()
    assert (skill.role, skill.content) == ("user", "/skill:jam hot")
    assert (command.role, command.command) == ("user", "a && b")
    assert (output.call_id, output.content, output.success) == (command.call_id, "no", False)
    assert stop.stopped == "interrupted"


@pytest.mark.parametrize(
    "context", ['<git-context status="unavailable"/>', "<git-context>\nx\n</git-context>"]
)
def test_a_subagent_folds_under_its_session(imported, tmp_path, context):
    (top := tmp_path / "wd_kiln/session_a").mkdir(parents=True)
    (top / "state.json").write_text(json.dumps({"workDir": "/src/kiln", "title": "Jam"}))
    task = prompt(f"{context}\n\nlook", kind="system_trigger", name="subagent")
    history = read(imported, {"type": "profile.bind", "profileName": "explore"}, *task, agent="agent-0")
    session = history.sessions["session_a/agent-0"]
    assert (session.parent, session.agent, session.cwd) == ("session_a", "explore", "/src/kiln")
    assert history.texts(name=PARENT_AGENT) == ["look"]


def test_migrated_messages_have_no_times_and_may_repeat(imported):
    asks, answers = message(role="assistant"), message("a.py", role="tool")
    asks["message"]["toolCalls"] = [{"id": "1", "name": "Bash", "arguments": '{"command": "ls"}'}]
    answers["message"]["toolCallId"] = "1"
    history = imported(log, HEADER, *timed([{"type": "turn.prompt"}]), *[message("go"), asks, answers] * 2)
    assert history.texts() == ["go", "ls", "a.py"] * 2
    assert {(trace.name, trace.created_at.year) for trace in history.traces(role="tool")} == {("Bash", 2026)}


def test_a_stale_draft_of_the_manifest_renames_nothing(client, home):
    top = home / log.folder("session_a")
    write(top / "agents/main/wire.jsonl", log.example())
    (top / "state.json").write_text(json.dumps(log.manifest(title="New")))
    (top / "state.json.tmp.1.ab").write_text(json.dumps(log.manifest(title="Old")))
    client.import_logs(None, env={"HOME": str(home)}, watch=False)
    [session] = client.sessions.list().sessions
    assert (session.title, log.FORMAT.resume(session)) == ("New", ["kimi", "--session", "session_a"])


@pytest.mark.parametrize("saved", ["debug.zip", "debug", "debug/agents/main/wire.jsonl", "wire.jsonl"])
def test_an_export_or_a_stray_copy_is_the_same_session(client, home, saved):
    top = home / log.folder("session_a")
    write(top / "agents/main/wire.jsonl", log.example())
    agents = {"main": {"homedir": str(top / "agents/main")}}
    (top / "state.json").write_text(json.dumps(log.manifest(agents=agents, createdAt=log.START - 5)))
    shutil.make_archive(str(home / "debug"), "zip", shutil.copytree(top, home / "debug"))
    write(home / "wire.jsonl", log.example())
    client.import_logs([top])
    assert not client.import_logs([home / saved]).errors
    assert [session.id for session in client.sessions.list().sessions] == ["session_a"]
