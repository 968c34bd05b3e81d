import codecs
from datetime import UTC, datetime

import pytest
from support import eventually

from .logs import aider
from .reading import History


def read(folder, data):
    (path := folder / aider.FILE_NAME).write_bytes(data)
    return History().read(aider.FORMAT, path)


def test_the_three_voices_are_told_apart(tmp_path):
    history = read(tmp_path, aider.example())
    [session] = history.sessions.values()
    assert session.cwd == str(tmp_path)
    assert history.texts(role="user", kind="message") == ["weigh the marmalade\nin grams", "why?", "thanks"]
    assert history.texts(role="assistant", kind="message", model="quince-1") == [
        "#### Plan\n\n> Weigh twice.\n\n>>>>>>> REPLACE",
        "The scale is off.",
        "Any time.",
    ]
    assert history.texts(role="tool")[-1] == "collected 1 item\n\n>       assert grams\n1 failed"
    assert history.texts(role="system", kind="message") == []
    assert history.tokens(session.id) == (5244 + 1600, 644, 2500, 1000)


def test_a_growing_file_gives_each_message_once(tmp_path):
    lines, growing = aider.example().splitlines(keepends=True), History()
    for count in range(len(lines) + 1):
        (path := tmp_path / aider.FILE_NAME).write_bytes(b"".join(lines[:count]))
        growing.read(aider.FORMAT, path)
    assert growing.contents == read(tmp_path, aider.example()).contents


def test_runs_that_start_in_the_same_second_stay_apart(tmp_path):
    assert len(read(tmp_path, aider.example() * 2).sessions) == 2
    other = read(tmp_path, aider.example().replace(b"marmalade", b"jam"))
    assert other.sessions.keys() != read(tmp_path, aider.example()).sessions.keys()


def test_a_file_saved_by_an_editor_reads_the_same(tmp_path):
    saved = codecs.BOM_UTF8 + aider.example().replace(b"\n", b"\r\n").strip()
    assert read(tmp_path, saved).contents == read(tmp_path, aider.example()).contents
    trimmed = b"# aider chat started at 2026-03-01 10:00:00\n\n> aider\n\n#### hello\n\nHi.\n"
    assert [(t.role, t.content) for t in read(tmp_path, trimmed).traces()] == [
        ("user", "hello"),
        ("assistant", "Hi."),
    ]


def test_a_known_project_s_history_is_found_and_summarised(home, monkeypatch, smith, request):
    monkeypatch.setenv("TZ", "EST5")
    client = request.getfixturevalue("client")
    (project := home / "kiln").mkdir()
    (project / aider.FILE_NAME).write_bytes(aider.example())
    client.sessions.create(id="earlier", project=str(project))
    smith("import")
    [session] = eventually(lambda: client.sessions.list(source="aider"))
    assert (session.project, session.created_at) == (str(project), datetime(2026, 3, 1, 15, tzinfo=UTC))
    summary = client.sessions.summarize(session.id)
    assert all(exchange.answer for exchange in summary.exchanges)
    assert summary.files == ["jar.py"]
    assert [(made.hash, made.subject) for made in summary.commits] == [
        ("abc1234", "feat: Weigh the jar's contents")
    ]


def run_of(folder, text):
    return read(folder, f"# aider chat started at 2026-03-01 10:00:00\n\n{text}".replace("~", "  ").encode())


@pytest.mark.parametrize(
    ("written", "thoughts", "answers"),
    [
        (f"<{aider.THINKING}>\n\nHm.\n\n</think>\n\nYes.", ["Hm."], ["Yes."]),
        ("Hm.\n</think>\nYes.", ["Hm."], ["Yes."]),
        (f"<{aider.THINKING}>\n\nHm.", ["Hm."], []),
        ("Strip `</think>` first.", [], ["Strip `</think>` first."]),
        ("Like so:\n<think>\n</think>", [], ["Like so:\n<think>\n</think>"]),
    ],
)
def test_thoughts_are_no_part_of_the_answer(tmp_path, written, thoughts, answers):
    history = run_of(tmp_path, f"#### why?~\n\n{written}\n")
    assert history.texts(kind="thinking") == thoughts
    assert history.texts(role="assistant", kind="message") == answers


def test_undo_takes_back_only_the_work_in_its_commit(tmp_path):
    text = (
        "#### weigh~\n\nFirst.\n\n> Commit 0000000 mine~\n> Applied edit to a.py~\n> Commit 1111111 one~\n\n"
        "Second.\n\n> Applied edit to b.py~\n> Commit 2222222 two~\n\n#### /undo~\n> Removed: 2222222 two~\n"
    )
    marked = {"kind": "message", "metadata": {"other_branch": True}}
    assert run_of(tmp_path, text).texts(**marked) == ["Second."]
    text += "\n#### /undo~\n> Removed: 1111111 one~\n"
    assert run_of(tmp_path, text).texts(**marked) == ["weigh", "First.", "Second."]


def test_a_request_that_fails_is_a_failure(tmp_path):
    history = run_of(tmp_path, "#### weigh~\n> litellm.RateLimitError: slow down~\n")
    assert history.texts(success=False) == ["litellm.RateLimitError: slow down"]
