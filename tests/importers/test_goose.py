from datetime import UTC, datetime
from pathlib import Path

from smithd.formats import PARENT_AGENT, Source
from smithd.model import Session

from .logs import goose
from .logs.goose import FORMAT, database, message, old_file, reply, request, response, session
from .reading import History, write


def saved(folder, data):
    (path := folder / "sessions.db").write_bytes(data)
    return path


def test_a_session_and_its_subagent(tmp_path):
    history = History().read(FORMAT, saved(tmp_path, goose.example()))
    main, helper = history.sessions.values()
    assert (main.title, main.cwd, helper.parent) == ("Jam day", "/src/kiln", main.id)
    assert [(t.name, t.content) for t in history.traces(role="user")] == [
        (None, "is marmalade jam?"),
        (PARENT_AGENT, "look around"),
    ]
    assert [(t.action, t.command, t.paths, t.model) for t in history.traces(kind="tool_call")] == [
        ("run", "make", None, "m-1"),
        ("edit", None, ["a.py"], "m-1"),
    ]
    assert [(t.success, t.metadata) for t in history.traces(role="tool")] == [
        (False, {"exit_code": 2}),
        (True, None),
    ]
    assert history.texts(role="system") == []
    assert (history.tokens(main.id), history.tokens(helper.id)) == ((120, 20, 80, 0), (60, 10, 40, 0))


def test_the_tools_of_older_versions(imported):
    twice = [
        {"type": "text", "text": "jars", "annotations": {"audience": [who]}} for who in ("assistant", "user")
    ]
    calls = [
        request("c1", "developer__shell", command="ls"),
        request("c2", "developer__text_editor", command="str_replace", path="a.py"),
        request("c3", "developer__text_editor", command="view", path="b.py"),
    ]
    results = [
        {"type": "toolResponse", "id": "c1", "toolResult": {"status": "success", "value": twice}},
        response("c2", "The user has declined to run this tool.", isError=True),
        {"type": "toolResponse", "id": "c3", "toolResult": {"status": "error", "error": "no such file"}},
    ]
    history = imported(
        goose, *old_file([message(0, "assistant", *calls), message(0, "user", *results)]), name="a"
    )
    assert [(t.action, t.success, t.stopped) for t in history.traces(role="tool")] == [
        ("run", None, None),
        ("edit", None, "refused"),
        ("read", False, None),
    ]
    assert history.texts(role="tool")[::2] == ["jars", "no such file"]


def test_two_machines_keep_their_sessions_apart_and_resume_by_goose_s_id(tmp_path):
    history = History()
    for started in ("2026-03-01 09:00:00", "2026-03-01 09:30:00"):
        history.read(
            FORMAT, saved(tmp_path, database(session("20260301_1", [reply(0, "Hi.")], created_at=started)))
        )
    now = datetime.now(UTC)
    commands = [FORMAT.resume(Session(id=id, created_at=now, updated_at=now)) for id in history.sessions]
    assert commands == [["goose", "session", "--resume", "--session-id", "20260301_1"]] * 2
    assert FORMAT.resume(Session(id="0123abcd---yolo", created_at=now, updated_at=now)) is None


def test_the_database_outranks_the_old_file_beside_it(tmp_path):
    old = [message(0, "user", "jam?"), message(1, "assistant", "Yes.")]
    rows = [*({**each, "id": f"msg_jam_{n}"} for n, each in enumerate(old)), reply(2, "And more.")]
    history = History().read(FORMAT, saved(tmp_path, database(session("jam", rows, 2, name="Renamed"))))
    history.read(FORMAT, write(tmp_path / "jam.jsonl", old_file(old, 1)))
    [stored] = history.sessions.values()
    assert (stored.title, history.texts()) == ("Renamed", ["jam?", "Yes.", "And more."])
    assert history.tokens(stored.id) == (120, 20, 80, 0)


def test_clearing_takes_nothing_back_and_counts_nothing_twice(tmp_path):
    history = History()
    for requests, messages in enumerate([[reply(1, "One.")], [], [reply(2, "Two.")]], 1):
        history.read_on(
            FORMAT, saved(tmp_path, database(session("20260301_1", messages, (requests + 1) // 2)))
        )
    assert [(t.content, t.metadata) for t in history.traces()] == [("One.", None), ("Two.", {"summed": True})]
    assert history.tokens(*history.sessions) == (120, 20, 80, 0)


def test_an_unchanged_session_is_not_read_again(tmp_path):
    path, state = saved(tmp_path, goose.example()), {}
    assert list(FORMAT.read(Source(path), state)) and not list(FORMAT.read(Source(path), state))
    assert "marmalade" not in str(state)


def test_places():
    assert FORMAT.locations({"HOME": "/Users/ada"}) == [Path("/Users/ada/.local/share/goose/sessions")]
    assert FORMAT.locations({"HOME": "/home/ada", "GOOSE_PATH_ROOT": "/g"}) == [Path("/g/data/sessions")]
