from datetime import UTC, datetime

from smithd.model import Session

from .logs import pi
from .reading import write


def test_a_session(imported):
    history = imported(pi, *pi.example())
    assert (history.sessions["pi-1"].title, history.sessions["pi-1"].cwd) == ("Marmalade day", "/src/kiln")
    assert history.texts(role="user") == ["marmalade?\n[image]", "ls"]
    assert [(t.success, t.metadata["exit_code"]) for t in history.traces(role="tool")] == [
        (False, 2),
        (True, 0),
    ]
    assert [(t.kind, t.stopped) for t in history.traces(role="system")] == [
        ("message", "interrupted"),
        ("summary", None),
    ]
    assert history.tokens("pi-1") == (9, 30, 300, 21)


def test_no_session_without_a_message(imported):
    assert imported(pi, *pi.example()[:2]).sessions == {}


def test_a_skill_is_the_command_that_was_typed(imported):
    expanded = '<skill name="jam" location="/s/SKILL.md">\nBoil it.\n</skill>\n\nwith plums'
    assert imported(pi, pi.header(), pi.message(1, "user", content=expanded)).texts() == [
        "/skill:jam with plums"
    ]


def test_ids_outlast_the_migration_from_version_1(imported):
    header, *entries = pi.example()
    without_ids = [{key: value for key, value in entry.items() if key != "id"} for entry in entries]
    assert imported(pi, header, *without_ids).traces() == imported(pi, header, *entries).traces()


def test_a_fork_keeps_only_its_own_messages(smith, tmp_path):
    header = pi.header("pi-2", parentSession=f"/elsewhere/{pi.FILE_NAME}")
    fork = write(tmp_path / "fork.jsonl", [header, *pi.example()[1:], pi.message(9, "user", content="plums")])
    for path in (fork, write(tmp_path / pi.FILE_NAME, pi.example())):
        smith("import", path)
    [forked] = [each for each in smith("sessions", "--json").json["sessions"] if each["id"] == "pi-2"]
    assert (forked["trace_count"], forked["metadata"]) == (1, {"forked_from": "pi-1"})


def test_resumes_by_the_file_while_that_exists(tmp_path):
    log, now = tmp_path / pi.FILE_NAME, datetime.now(UTC)
    session = Session(id="pi-1", log=str(log), created_at=now, updated_at=now)
    assert pi.FORMAT.resume(session) == ["pi", "--session", "pi-1"]
    log.touch()
    assert pi.FORMAT.resume(session) == ["pi", "--session", str(log)]


def test_a_subagent_has_the_parent_that_its_folder_names(imported):
    name = f"{pi.FILE_NAME.removesuffix('.jsonl')}/a1/run-0/session.jsonl"
    history = imported(pi, pi.header("child"), pi.message(1, "user", content="look"), name=name)
    assert (history.sessions["child"].parent, history.texts(name="parent agent")) == ("pi-1", ["look"])
