from datetime import UTC, datetime

import pytest

from smithd.formats import PARENT_AGENT
from smithd.model import Session

from .logs import hermes
from .logs.hermes import FORMAT, START, at, call, database, reply, result, session, summary, user
from .reading import History, write


@pytest.fixture
def read(tmp_path):
    def run(data):
        (tmp_path / "state.db").write_bytes(data)
        return History().read(FORMAT, tmp_path / "state.db")

    return run


def test_a_session_and_its_subagent(read):
    history = read(hermes.example())
    assert [(x.id, x.parent, x.cwd) for x in history.sessions.values()] == [
        ("s1", None, "/src/kiln"),
        ("s2", "s1", "/src/kiln"),
    ]
    assert history.texts(name=PARENT_AGENT) == ["look around"]
    assert [(t.command, t.paths) for t in history.traces(kind="tool_call")][:2] == [
        ("make", None),
        (None, ["a.py"]),
    ]
    assert [(t.success, t.stopped) for t in history.traces(role="tool")] == [
        (False, None),
        (True, None),
        (None, "refused"),
    ]
    assert history.texts(metadata={"exit_code": 2}) == ["no rule"]
    assert (history.tokens("s1"), history.tokens("s2")) == ((180, 30, 120, 0), (60, 10, 40, 0))


def test_what_the_person_says_again_is_no_copy(read):
    said = [user("go"), reply("One."), user("go"), reply("Two.")]
    merged = (
        f"[PRIOR CONTEXT — for reference]\nTwo.\n\n[END OF PRIOR CONTEXT — below]\n\n{summary('We went.')}"
    )
    rows = (
        at(0, *said, active=0, compacted=1)
        + at(10, user("go"), reply(merged))
        + at(20, user("go"), reply("One."))
    )
    history = read(database(session("s1", rows)))
    assert history.texts() == ["go", "One.", "go", "Two.", "We went.", "go", "One."]
    assert history.texts(kind="summary") == ["We went."]


def test_undoing_a_copy_takes_back_its_original(read):
    last = [user("wrong"), reply("Oh.")]
    rows = at(0, user("go"), reply("One."), *last, active=0, compacted=1)
    rows += at(10, reply(summary("We went."))) + at(10.1, *last, active=0)
    assert read(database(session("s1", rows))).texts(metadata={"other_branch": True}) == ["wrong", "Oh."]


def test_a_session_that_was_compacted_into_another(read):
    said = [user("go"), reply("One."), user("on"), reply("Two.")]
    later = at(10, said[0], reply(summary("We went.")), *said[2:], user("go"), reply("Three."))
    history = read(
        database(
            session("s1", at(0, *said), end_reason="compression", cwd="/src/kiln"),
            session("s2", later, parent_session_id="s1", started_at=START + 10),
        )
    )
    assert history.texts(session="s2") == ["We went.", "go", "Three."]
    assert (history.sessions["s2"].parent, history.sessions["s2"].cwd) == (None, "/src/kiln")
    assert [holder for holder, _ in history.inherited["s2"]] == ["s1"] * 3


def test_only_the_person_s_words_are_prompts(read):
    quoted = "\n[OUT-OF-BAND USER MESSAGE]\nin a file\n[/OUT-OF-BAND USER MESSAGE]"
    skill = '[IMPORTANT: The user has invoked the "jam" skill.]\nIts text.\n'
    skill += "An instruction alongside the skill invocation: plums"
    rows = [
        user("[System note: The session was reset.]\n\nhello"),
        user(skill),
        user("[Continuing toward your standing goal]\nGoal: jam"),
        user('\0json:[{"type": "text", "text": "this?"}, {"type": "image_url", "image_url": {}}]'),
        reply("", call("c1", "read_file", path="a")),
        result("c1", content=quoted),
    ]
    history = read(database(session("s1", at(0, *rows))))
    assert history.texts(role="user") == ["hello", "/jam plums", "this?\n[image]"]
    assert [t.name for t in history.traces(role="system")] == ["goal"]


def test_the_two_files_of_a_session_agree(tmp_path):
    said = [user("jam?"), reply("Yes.")]
    history = History().read(FORMAT, write(tmp_path / "session_s1.json", [hermes.snapshot("s1", *said)]))
    history.read(
        FORMAT, write(tmp_path / "s1.jsonl", [{"role": "session_meta", "model": "m-1"}, *at(0, *said)])
    )
    assert (list(history.sessions), history.texts()) == (["s1"], ["jam?", "Yes."])


def test_profiles_are_found_and_resumed(tmp_path):
    (profile := tmp_path / ".hermes/profiles/work").mkdir(parents=True)
    found = FORMAT.locations({"HOME": str(tmp_path)})
    assert found == [x / name for x in (tmp_path / ".hermes", profile) for name in ("state.db", "sessions")]
    now = datetime.now(UTC)
    commands = [
        FORMAT.resume(Session(id="s1", log=str(x), created_at=now, updated_at=now)) for x in found[::2]
    ]
    assert commands == [["hermes", "--resume", "s1"], ["hermes", "--profile=work", "--resume", "s1"]]
