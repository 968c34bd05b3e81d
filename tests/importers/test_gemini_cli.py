import json
from datetime import UTC, datetime
from hashlib import sha256

import pytest

from smithd.formats import PARENT_AGENT, Source, installed_formats
from smithd.model import Session

from .logs import gemini_cli as gemini
from .reading import History, jsonl, read_in_pieces, write

CHATS = ".gemini/tmp/kiln/chats"


def test_a_session(imported):
    history = imported(gemini, *gemini.example())
    assert history.sessions["gem-1"].title == "Marmalade day"
    assert [(t.role, t.kind, t.success, t.stopped) for t in history.traces()] == [
        ("user", "message", None, None),
        ("assistant", "tool_call", None, None),
        ("tool", "tool_result", False, None),
        ("system", "message", None, "interrupted"),
        ("assistant", "thinking", None, None),
        ("assistant", "message", None, None),
    ]
    assert history.texts(role="user") == ["marmalade?\n[image]"]
    assert history.tokens("gem-1") == (80, 30, 120, 0)


def test_no_session_without_a_message(imported):
    assert imported(gemini, *gemini.example()[:3], gemini.message("i", "info", "Update now")).sessions == {}


@pytest.mark.parametrize(
    ("call", "outcomes"),
    [
        (gemini.shell("c", "executing"), []),
        (gemini.shell("c", "success", output="Output: a\nExit Code: 3\nmore output"), [(True, None)]),
        (
            gemini.shell("c", "success", output="Output: a\nExit Code: 3")
            | {"resultDisplay": "a\nExit Code: 3"},
            [(True, None)],
        ),
        (
            gemini.shell("c", "success", output="Output: a\nExit Code: 3") | {"resultDisplay": "a"},
            [(False, None)],
        ),
        (gemini.shell("c", "cancelled", error="Reason: User denied execution."), [(None, "refused")]),
        (gemini.shell("c", "cancelled", error="Operation cancelled"), [(None, "interrupted")]),
    ],
)
def test_outcomes(imported, call, outcomes):
    history = imported(gemini, gemini.header(), gemini.reply("g", "", toolCalls=[call]))
    assert [(t.success, t.stopped) for t in history.traces(role="tool")] == outcomes


@pytest.mark.parametrize("order", [1, -1])
def test_a_resumed_document_and_its_copy_are_one_session(order, tmp_path):
    prompt, old = gemini.message("u", "user", "jam?"), tmp_path / "session.json"
    old.write_text(
        json.dumps(gemini.header(summary="Old", messages=[prompt, gemini.reply("g", "")]), indent=2)
    )
    lines = [gemini.header(summary="New"), prompt, gemini.reply("g", "Yes.")]
    history = History()
    for path in [old, write(tmp_path / "session.jsonl", lines)][::order]:
        history.read(gemini.FORMAT, path)
    assert history.texts() == ["jam?", "Yes."]
    assert history.sessions["gem-1"].title == "New"


def test_a_bad_message_in_a_document_costs_only_itself(imported):
    history = imported(gemini, gemini.header(messages=[7, gemini.message("u", "user", "jam?")]))
    assert history.texts() == ["jam?"]
    assert [error.message for error in history.errors] == ["message 1: `id` is missing or not text"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tmp/kiln/.project_root", "/src/kiln\n"),
        ("projects.json", '{"projects": {"/src/other": "other", "/src/kiln": "renamed"}}'),
    ],
)
def test_a_subagent_has_its_parent_and_project(imported, tmp_path, name, text):
    (tmp_path / CHATS).mkdir(parents=True)
    (tmp_path / ".gemini" / name).write_text(text)
    header = gemini.header("sub", kind="subagent", projectHash=sha256(b"/src/kiln").hexdigest())
    history = imported(gemini, header, gemini.message("u", "user", "look"), name=f"{CHATS}/gem-1/sub.jsonl")
    session = history.sessions["gem-1/sub"]
    assert (session.parent, session.cwd) == ("gem-1", "/src/kiln")
    assert history.texts(name=PARENT_AGENT) == ["look"]


@pytest.mark.parametrize("name", ["logs.json", "tool-outputs/a.txt", "chats/session.jsonl.tmp-12"])
def test_the_files_around_the_chats_give_nothing(name, tmp_path):
    prompt = {"sessionId": "gem-1", "messageId": 0, "type": "user", "message": "jam?"}
    path = write(tmp_path / ".gemini/tmp/kiln" / name, [[prompt]])
    assert next(each for each in installed_formats().values() if each.detect(Source(path))) is gemini.FORMAT
    history = History().read(gemini.FORMAT, path)
    assert (history.sessions, history.errors) == ({}, [])


def test_a_compression_repeats_nothing_and_the_same_words_may_be_typed_again(tmp_path):
    def exchange(number):
        return [gemini.message(f"u{number}", "user", "go on"), gemini.reply(f"g{number}", f"Jar {number}.")]

    lines = [gemini.header(), *exchange(1), *exchange(2), *gemini.compression("c", "go on", "Jar 2.")]
    lines += [{"$patch": {"removeIds": ["u1", "g1", "u2", "g2"]}}, *exchange(3), {"$rewindTo": "c2"}]
    for pieces in ([jsonl(lines)], [jsonl([line]) for line in lines]):
        history = read_in_pieces(gemini.FORMAT, tmp_path / gemini.FILE_NAME, pieces)
        assert [t.id for t in history.traces()] == ["u1", "g1", "u2", "g2", "c0", "u3", "g3"]
        assert [t.id for t in history.traces(metadata={"other_branch": True})] == ["u2", "g2", "u3", "g3"]


def test_a_new_list_of_messages_does_not_cut_tool_output(imported):
    whole, cut = (
        gemini.reply("g", "", toolCalls=[gemini.shell("c", "success", output=x)]) for x in ("jam", "…")
    )
    assert imported(gemini, gemini.header(), whole, {"$set": {"messages": [cut]}}).texts(role="tool") == [
        "jam"
    ]


def test_a_session_of_the_sandbox_resumes_in_it():
    now = datetime.now(UTC)
    session = Session(
        id="g", log="/Users/ada/.cache/.gemini/tmp/a/chats/s.jsonl", created_at=now, updated_at=now
    )
    assert gemini.FORMAT.resume(session) == ["gemini", "--sandbox", "--resume", "g"]
