import json
from contextlib import closing
from pathlib import Path

import apsw
import pytest
from support import eventually, kept_text, read_again

from smithd.formats import PARENT_AGENT, NewSession, Source

from .logs import cursor, cursor_editor
from .logs.cursor_editor import (
    FORMAT,
    KEY,
    LOGIN,
    PLACE,
    SESSION,
    bubble,
    chat,
    database,
    header,
    store,
    tool,
)
from .reading import History, write
from .test_rules import put

TRANSCRIPT = f".cursor/projects/jam/agent-transcripts/{SESSION}/{SESSION}.jsonl"
LINES = [cursor.asked(1, "why is the marmalade runny?"), cursor.said("assistant", "Mended.\n\n[REDACTED]")]


@pytest.fixture
def read(tmp_path):
    def run(rows, *headers):
        put(tmp_path / PLACE, database(rows, *headers))
        return History().read(FORMAT, tmp_path / PLACE)

    return run


@pytest.fixture
def editor(home):
    """The database as the running editor has it open."""
    put(home / PLACE, cursor_editor.example())
    with closing(apsw.Connection(str(home / PLACE))) as db:
        db.pragma("journal_mode", "wal")
        yield db


def test_commands_have_their_outcomes(read):
    def command(number, result, **fields):
        return tool(number, "run_terminal_command_v2", {"command": "make", "options": {}}, result, **fields)

    history = read(
        chat(
            command(1, {"output": "no rule", "exitCode": 2}),
            command(2, {"output": "made"}, additionalData={"status": "success"}),
            command(3, {"output": "who knows"}),
            command(4, {"rejected": True}),
            command(5, None, status="cancelled"),
            command(6, None, status="loading"),
        )
    )
    assert [call.command for call in history.traces(kind="tool_call", action="run")] == ["make"] * 6
    assert [(x.content, x.success, x.stopped, x.metadata) for x in history.traces(kind="tool_result")] == [
        ("no rule", False, None, {"exit_code": 2}),
        ("made", True, None, None),
        ("who knows", None, None, None),
        ("", None, "refused", None),
        ("", None, "interrupted", None),
    ]


def test_edits_and_reads_have_their_paths(read):
    diff = {"precomputedDiff": {"lines": [{"type": "added", "content": "lid"}]}}
    error = json.dumps({"clientVisibleErrorMessage": "File not found"})
    history = read(
        chat(
            tool(1, "edit_file_v2", {"relativeWorkspacePath": "a.py"}, additionalData=diff),
            tool(2, "search_replace", {}, rawArgs=json.dumps({"file_path": "b.py", "new_string": "jar"})),
            tool(3, "read_file_v2", {"targetFile": "c.py"}, status="error", error=error),
        )
    )
    assert [(call.action, call.paths, call.content) for call in history.traces(kind="tool_call")] == [
        ("edit", ["a.py"], "a.py\n+lid"),
        ("edit", ["b.py"], "b.py\njar"),
        ("read", ["c.py"], "c.py"),
    ]
    assert history.texts(success=False) == ["File not found"]


def test_a_subagent_belongs_to_its_parent_and_a_draft_is_no_session(read):
    rows = chat(bubble(2, 1, "count"), id="helper") | chat(id="draft")
    rows |= chat(bubble(1, 1, "go"), subagentComposerIds=["helper"])
    history = read(rows, header("Jam day", "/src/kiln"))
    assert {id: (each.parent, each.cwd) for id, each in history.sessions.items()} == {
        SESSION: (None, "/src/kiln"),
        f"{SESSION}/helper": (SESSION, "/src/kiln"),
    }
    assert history.texts(name=PARENT_AGENT) == ["count"]


def test_an_early_chat_has_its_bubbles_inside_and_its_folder_elsewhere(read, tmp_path):
    storage = tmp_path / ".config/Cursor/User/workspaceStorage/1a"
    write(storage / "workspace.json", [{"folder": "file:///src/my%20kiln"}])
    with closing(apsw.Connection(str(storage / "state.vscdb"))) as db:
        store(db, {"composer.composerData": {"allComposers": [{"composerId": SESSION}]}}, "ItemTable")
    history = read(chat(conversation=[bubble(1, 1, "go"), bubble(2, 2, "Gone.")]))
    assert (history.sessions[SESSION].cwd, history.texts()) == ("/src/my kiln", ["go", "Gone."])


def test_a_late_version_has_a_table_of_headers(editor, home):
    editor.execute("CREATE TABLE composerHeaders (composerId TEXT PRIMARY KEY, value TEXT)")
    editor.execute(
        "INSERT INTO composerHeaders VALUES (?, ?)", (SESSION, json.dumps(header("New", "/c:/a#")))
    )
    session = History().read(FORMAT, home / PLACE).sessions[SESSION]
    assert (session.title, session.cwd) == ("New", "C:\\a#")


def test_a_bad_row_costs_only_itself(editor, home):
    query = "UPDATE cursorDiskKV SET value = ? WHERE key = ?"
    editor.execute(query, ('{"cut', f"bubbleId:{SESSION}:b2"))
    editor.execute(query, (None, f"bubbleId:{SESSION}:b3"))
    editor.execute(query, (b'{"type": 2, "text": "half \\ud83d \xff"}', f"bubbleId:{SESSION}:b4"))
    editor.execute("INSERT INTO cursorDiskKV VALUES ('composerData:a', NULL), ('composerData:b', '[')")
    history = History().read(FORMAT, home / PLACE)
    assert history.texts() == ["why is the marmalade runny?", "half \ufffd \ufffd"]
    assert [error.message for error in history.errors] == [f"the value of bubbleId:{SESSION}:b2 is not JSON"]


def test_only_the_chats_that_have_changed_are_read(editor, home):
    state = {}

    def changed():
        return [each.id for each in FORMAT.read(Source(home / PLACE), state) if isinstance(each, NewSession)]

    store(editor, chat(bubble(1, 1, "go"), id="second"))
    assert changed() == [SESSION, "second"]
    store(editor, {"agentKv:blob:1": "x"})
    assert changed() == []
    store(editor, {f"bubbleId:{SESSION}:b4": bubble(4, 2, "Melted.")})
    assert changed() == [SESSION]
    assert not any(text in json.dumps(state) for text in ("marmalade", "Jam day", "kiln"))


def test_the_open_database_is_watched(client, home, editor):
    client.import_logs(None, env={"HOME": str(home)})
    store(editor, chat(bubble(1, 1, "go"), id="second"))
    eventually(lambda: len(client.sessions.list().sessions) == 2)
    assert [trace.content for trace in client.traces.list("second")] == ["go"]


def test_neither_the_login_nor_a_key_is_stored_or_kept(client, home, editor):
    store(editor, chat(id="early", conversation=[bubble(1, 1, "go", blobEncryptionKey=KEY)]))
    assert client.import_logs([home / PLACE]).sessions == 2
    kept = kept_text(client)
    assert "marmalade" in kept and "Jam day" in kept
    files = [path.read_bytes() for path in Path(client.places.database).parent.glob("smith.db*")]
    for text in (LOGIN, KEY, "EncryptionKey", "cursorAuth"):
        assert text not in kept and not any(text.encode() in data for data in files)


def test_a_deleted_chat_leaves_the_copy(client, home, editor):
    store(editor, chat(bubble(20, 1, "about greengages"), id="second", name="Plums"))
    client.import_logs([home / PLACE])
    client.sessions.delete("second")
    kept = kept_text(client)
    assert "marmalade" in kept and "greengages" not in kept and "Plums" not in kept


@pytest.mark.parametrize("order", [(TRANSCRIPT, PLACE), (PLACE, TRANSCRIPT)], ids=["transcript", "editor"])
def test_a_chat_that_has_a_transcript_too_is_stored_once(client, home, editor, order):
    write(home / TRANSCRIPT, LINES)
    for name in order:
        report = client.import_logs([home / name])
        assert not report.errors and not report.warnings
    assert [(each.id, each.source) for each in client.sessions.list()] == [(SESSION, "cursor-editor")]
    assert [trace.id for trace in client.traces.list(SESSION)] == ["b1", "b2", "b3", "b3:result", "b4"]


@pytest.mark.parametrize("editor_first", [False, True])
def test_what_an_earlier_version_took_from_the_transcript_makes_way(client, home, editor_first):
    client.import_logs([write(home / TRANSCRIPT, LINES)])
    put(home / PLACE, cursor_editor.example())
    if editor_first:
        client.import_logs([home / PLACE])
    read_again(client)
    client.import_logs([home / PLACE])
    assert [(each.id, each.source) for each in client.sessions.list()] == [(SESSION, "cursor-editor")]
    assert [trace.id for trace in client.traces.list(SESSION)] == ["b1", "b2", "b3", "b3:result", "b4"]


def test_the_database_replaces_a_transcript_that_came_first_but_for_what_was_forgotten(client, home):
    client.import_logs([write(home / TRANSCRIPT, LINES)])
    client.traces.delete(SESSION, client.traces.list(SESSION)[0].id)
    put(home / PLACE, cursor_editor.example())
    client.import_logs([home / PLACE])
    assert [trace.id for trace in client.traces.list(SESSION)] == ["b2", "b3", "b3:result", "b4"]
    assert client.sessions.get(SESSION).source == "cursor-editor"


def test_a_transcript_is_read_if_the_database_has_lost_its_messages(editor, home):
    editor.execute("DELETE FROM cursorDiskKV WHERE key LIKE 'bubbleId:%'")
    history = History().read(cursor.FORMAT, write(home / TRANSCRIPT, LINES))
    assert history.texts() == ["why is the marmalade runny?", "Mended."]


@pytest.mark.parametrize("folder", [".config/Cursor", "Library/Application Support/Cursor"])
def test_only_the_database_is_looked_at(tmp_path, folder):
    (tmp_path / folder).mkdir(parents=True)
    assert FORMAT.locations({"HOME": str(tmp_path)}) == [tmp_path / folder / "User/globalStorage/state.vscdb"]
