import json

import pytest
from support import kept_text

from smithd.formats import PARENT_AGENT

from .logs import vscode_chat
from .logs.vscode_chat import (
    FILE_NAME,
    FORK,
    FORMAT,
    SESSION,
    STORAGE,
    chat,
    forked,
    push,
    put,
    request,
    result,
    shown,
    terminal,
    whole,
)
from .reading import History, write

FENCE = "\n```\n"


def edit_group(path, text="lid"):
    return {"kind": "textEditGroup", "uri": {"path": path}, "edits": [[{"text": text}]]}


def test_a_sentence_is_joined_around_the_files_that_it_names(imported):
    named = {"kind": "inlineReference", "inlineReference": {"path": "/src/jar.py"}}
    parts = FENCE, edit_group("/src/jar.py"), FENCE, "I changed ", named, ":\n\n```\nlid\n```"
    history = imported(vscode_chat, whole(request(1, "go", *parts, result=result())))
    [reply] = history.traces(role="assistant", kind="message")
    assert (reply.content, reply.model) == ("I changed `jar.py`:\n\n```\nlid\n```", "gpt-4o")
    assert f"{reply.created_at:%T}" == "10:01:05"
    assert [(x.paths, x.content) for x in history.traces(action="edit")] == [
        (["/src/jar.py"], "/src/jar.py\nlid")
    ]


def test_calls_get_their_arguments_and_results_and_edits_count_once(imported):
    parts = shown("copilot_readFile", "t1"), shown("copilot_multiReplaceString", "t2")
    calls = [
        (
            "multi_replace_string_in_file",
            {"replacements": [{"filePath": "/a"}, {"filePath": "/b"}]},
            "Edited",
        ),
        ("read_file", {"filePath": "/a"}, "one\ntwo"),
    ]
    rest = shown("vscode_editFile_internal", "t3"), edit_group("/a")
    history = imported(vscode_chat, whole(request(1, "go", *parts, *rest, result=result(*calls))))
    assert [(x.action, x.paths) for x in history.traces(kind="tool_call")] == [
        ("read", ["/a"]),
        ("edit", ["/a", "/b"]),
    ]
    assert history.texts(kind="tool_result") == ["one\ntwo", "Edited"]


def test_commands_have_their_outcomes(imported):
    parts = terminal("a", 2, "c0"), terminal("b", id="c1"), terminal("c", id="c2", isConfirmed={"type": 5})
    outputs = {"a": "no rule", "b": "made\nCommand exited with code 0", "c": "Skipped"}
    calls = [("run_in_terminal", {"command": command}, output) for command, output in outputs.items()]
    history = imported(vscode_chat, whole(request(1, "go", *parts, result=result(*calls))))
    assert [call.command for call in history.traces(kind="tool_call")] == ["a", "b", "c"]
    assert [(x.success, x.stopped, x.metadata) for x in history.traces(kind="tool_result")] == [
        (False, None, {"exit_code": 2}),
        (True, None, {"exit_code": 0}),
        (None, "refused", None),
    ]


def test_a_response_that_was_saved_unfinished_leaves_nothing_behind(imported):
    parts = ["Let me see.", shown("copilot_replaceString"), FENCE, edit_group("/a"), FENCE, "Done."]
    done = request(1, "go", *parts, result=result(("replace_string_in_file", {"filePath": "/a"}, "Edited")))
    lines = [
        whole(request(1, "go", "Let me", modelState={"value": 2})),
        push(done["response"][:3], "requests", 0, "response", i=0),
        push(done["response"][3:], "requests", 0, "response"),
        put({"value": 1}, "requests", 0, "modelState"),
        put(done["result"], "requests", 0, "result"),
    ]
    assert imported(vscode_chat, *lines[:3]).traces(action="edit")[0].paths == ["/a"]
    assert imported(vscode_chat, *lines).by_id == imported(vscode_chat, chat(done)).by_id


def test_a_subagent_is_a_session_of_its_own(imported):
    task = shown("runSubagent", toolSpecificData={"kind": "subagent", "prompt": "count", "result": "Seven."})
    history = imported(
        vscode_chat, whole(request(1, "go", task, terminal("wc", 0, "t2", subAgentInvocationId="t1")))
    )
    assert history.sessions[f"{SESSION}/t1"].parent == SESSION
    assert history.texts(session=f"{SESSION}/t1", name=PARENT_AGENT) == ["count"]
    assert history.texts(session=f"{SESSION}/t1", kind="tool_call") == ["wc"]
    assert history.texts(session=SESSION, action="delegate") == ["count", "Seven."]


def test_answers_are_the_person_s_and_buttons_are_not(imported):
    asked = {
        "kind": "questionCarousel",
        "questions": [{"title": "Which?"}],
        "data": {"1": {"freeformValue": "lime"}},
    }
    pressed = request(2, "Continue", confirmation="Continue", result={"errorDetails": {"code": "canceled"}})
    history = imported(vscode_chat, whole(request(1, "go", asked), pressed))
    assert history.texts(role="user") == ["go", "lime"]
    assert [(x.name, x.stopped) for x in history.traces(role="system")] == [
        ("confirmation", None),
        (None, "interrupted"),
    ]


@pytest.mark.parametrize(
    ("fields", "tokens"),
    [
        ({"result": {"metadata": {"promptTokens": 7, "outputTokens": "2"}}}, (7, 2, 0, 0)),
        ({"promptTokens": 100, "completionTokens": 30, "result": result()}, (100, 30, 0, 0)),
        ({"modelTotals": [{"inputTokens": 9, "cachedTokens": 4, "outputTokens": 1}] * 2}, (10, 2, 8, 0)),
    ],
)
def test_tokens_are_counted_once_wherever_they_are(imported, fields, tokens):
    assert imported(vscode_chat, whole(request(1, "go", "Gone.", **fields))).tokens(SESSION) == tokens


def test_an_undone_request_can_be_redone(client, home):
    lines = [
        whole(request(1, "go", "Gone.")),
        put({"requestId": "request_1"}, "requests", 0, "shouldBeRemovedOnSend"),
    ]
    for mark in (True, None):
        client.import_logs([write(home / FILE_NAME, lines)])
        assert [trace.metadata.get("other_branch") for trace in client.traces.list(SESSION)] == [mark] * 2
        lines.append({"kind": 3, "k": ["requests", 0, "shouldBeRemovedOnSend"]})


def test_a_fork_whose_parent_is_gone_has_its_copies(imported):
    history = imported(vscode_chat, forked(request(1, "go", "Gone.", result=result())))
    assert history.texts(session=FORK) == ["go", "Gone."]


def test_an_export_of_a_stored_chat_adds_nothing(client, home):
    said = chat(request(1, "go", "Gone."))
    client.import_logs([write(home / f"{SESSION}.json", [said])])
    export = {key: said[key] for key in ("responderUsername", "requests")}
    client.import_logs([write(home / "chat.json", [export])])
    assert [(each.id, each.trace_count) for each in client.sessions.list()] == [(SESSION, 2)]


def test_an_empty_chat_is_no_session(imported):
    assert not imported(vscode_chat, whole(), put("a draft", "inputState")).sessions


def test_a_withheld_output_is_not_in_the_copy(client, home):
    shows = result(("run_in_terminal", {"command": "cat .env"}, "JAM=quince and medlar\nLID=damson"))
    lines = [whole(request(1, "go", terminal("cat .env", 0))), put(shows, "requests", 0, "result")]
    client.import_logs([write(home / FILE_NAME, lines)])
    assert "cat .env" in kept_text(client)
    assert "medlar" not in kept_text(client) + json.dumps(list(client.export()))


def test_a_key_whose_lines_lie_apart_is_not_in_the_copy(client, home):
    body = "a1B2c3D4" * 8
    key = f"-----BEGIN RSA PRIVATE KEY-----\n{body}\n{body[::-1]}\n-----END RSA PRIVATE KEY-----"
    shows = result(("read_file", {"filePath": "/src/notes.txt"}, key))
    client.import_logs([write(home / FILE_NAME, [whole(request(1, "go", result=shows))])])
    assert body not in json.dumps(list(client.export()))
    assert body not in kept_text(client)


def test_a_workspace_that_was_never_saved_has_its_first_folder(tmp_path):
    file = write(
        tmp_path / ".config/Code/Workspaces/1/workspace.json", [{"folders": [{"path": "/src/kiln"}]}]
    )
    write(tmp_path / STORAGE / "1a/workspace.json", [{"workspace": file.as_uri()}])
    log = write(tmp_path / STORAGE / "1a/chatSessions" / FILE_NAME, vscode_chat.example())
    assert History().read(FORMAT, log).sessions[SESSION].cwd == "/src/kiln"


@pytest.mark.parametrize("app", [".config/Code", "Library/Application Support/Code - Insiders"])
def test_only_the_chats_are_looked_at(tmp_path, app):
    user = tmp_path / app / "User"
    (chats := user / "workspaceStorage/1a/chatSessions").mkdir(parents=True)
    assert FORMAT.locations({"HOME": str(tmp_path)}) == [
        user / "globalStorage/emptyWindowChatSessions",
        chats,
    ]


def test_a_saved_workspace_has_its_first_folder(tmp_path):
    file = tmp_path / "all.code-workspace"
    file.write_text('{\n// "path": "old",\n"folders": [{"name": "a", "path": "kiln"}, {"path": "b"},]}')
    write(tmp_path / STORAGE / "1a/workspace.json", [{"workspace": file.as_uri()}])
    log = write(tmp_path / STORAGE / "1a/chatSessions" / FILE_NAME, vscode_chat.example())
    assert History().read(FORMAT, log).sessions[SESSION].cwd == str(tmp_path / "kiln")
