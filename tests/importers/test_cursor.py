import re

import pytest
from support import kept_text, read_again

from smithd.formats import PARENT_AGENT

from .logs import cursor
from .logs.cursor import SESSION, asked, said, store, stored
from .reading import History, jsonl, write
from .test_rules import put

TRANSCRIPT = f".cursor/projects/jam/agent-transcripts/{SESSION}/{cursor.FILE_NAME}"
STORE = f".cursor/chats/1a/{SESSION}/store.db"


def test_only_what_was_said_and_done_is_kept(imported):
    history = imported(cursor, *cursor.example())
    assert history.texts(role="user") == ["label the marmalade", "again", "again"]
    assert history.texts(role="assistant", kind="message") == ["Looking.", "Labelled."]
    assert history.texts(role="system", success=False) == ["Out of credit."]
    assert [call.paths for call in history.traces(action="edit")] == [["jar.py"]]


def test_a_renamed_file_keeps_its_id_as_it_grows(imported):
    short = imported(cursor, *cursor.example()[:1], name="a.jsonl")
    assert short.sessions.keys() == imported(cursor, *cursor.example(), name="b.jsonl").sessions.keys()


def test_a_subagent_belongs_to_its_parent(imported):
    name = f"gone-kiln/agent-transcripts/{cursor.SESSION}/subagents/helper.jsonl"
    history = imported(cursor, *cursor.example(), name=name)
    session = history.sessions[f"{cursor.SESSION}/helper"]
    assert (session.parent, session.cwd, session.project) == (cursor.SESSION, None, "gone-kiln")
    assert {trace.name for trace in history.traces(role="user")} == {PARENT_AGENT}


def test_the_folder_is_recovered_from_the_slug_and_only_transcripts_are_looked_at(tmp_path):
    (folder := tmp_path / "my-jam" / "v1.2").mkdir(parents=True)
    slug = re.sub(r"[\W_]+", "-", str(folder)).strip("-")
    project = tmp_path / ".cursor/projects" / slug
    log = write(project / "agent-transcripts" / cursor.FILE_NAME, cursor.example())
    assert History().read(cursor.FORMAT, log).sessions[cursor.SESSION].cwd == str(folder)
    locations = cursor.FORMAT.locations({"HOME": str(tmp_path)})
    assert log.parent in locations
    assert not any(project.is_relative_to(location) for location in locations)


def test_a_prompt_dates_its_turn_but_not_by_a_time_that_it_quotes(imported):
    quoting = said("user", "<user_query><timestamp>Jan 1, 2020, 1:00 AM (UTC)</timestamp></user_query>")
    history = imported(cursor, asked(5, "go"), said("assistant", "Gone."), quoting)
    assert {f"{trace.created_at:%F %R}" for trace in history.traces()} == {"2026-03-01 09:35"}


def test_stored_traces_get_their_times_and_keep_their_ids(client, home):
    client.import_logs([write(home / TRANSCRIPT, [asked(5, "go"), said("assistant", "Gone.")])])
    before = [(trace.id, trace.created_at) for trace in client.traces.list(SESSION)]
    read_again(client, "UPDATE entries SET created_at = created_at + 86400000000")
    assert [(trace.id, trace.created_at) for trace in client.traces.list(SESSION)] == before


def test_a_transcript_that_loses_its_beginning_has_taken_nothing_back(tmp_path):
    lines = [asked(1, "one"), said("assistant", "One."), asked(2, "two"), said("assistant", "Two.")]
    history = History().read(cursor.FORMAT, write(tmp_path / cursor.FILE_NAME, lines))
    history.offset = history.line = 0
    history.read_on(cursor.FORMAT, write(tmp_path / cursor.FILE_NAME, lines[2:]))
    assert [trace.metadata for trace in history.traces()] == [None] * 4


def command_in_both(command, output):
    call = {"type": "tool-call", "toolCallId": "t1", "toolName": "Shell", "args": {"command": command}}
    answer = f"Exit code: 2\n\nCommand output:\n\n```\n{output}\n```\n\nCommand completed."
    result = {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "t1", "result": answer}]}
    use = {"type": "tool_use", "name": "Shell", "input": {"command": command}}
    prompt, reply = asked(1, "make jam"), said("assistant", "It fails.")
    messages = stored(prompt), {"role": "assistant", "content": [call]}, result, stored(reply)
    return {TRANSCRIPT: jsonl([prompt, said("assistant", "[REDACTED]", use), reply]), STORE: store(*messages)}


@pytest.mark.parametrize("order", [(TRANSCRIPT, STORE), (STORE, TRANSCRIPT)], ids=["transcript", "store"])
def test_a_chat_in_a_transcript_and_a_store_is_stored_once_with_its_results(client, home, order):
    for name, data in command_in_both("make", "no rule").items():
        put(home / name, data)
    for name in order:
        assert not client.import_logs([home / name]).errors
    [session] = client.sessions.list()
    prompt, call, result, reply = client.traces.list(SESSION)
    assert (session.cwd, prompt.content, call.command, reply.content) == (
        "/src/kiln",
        "make jam",
        "make",
        "It fails.",
    )
    assert (result.call_id, result.content, result.metadata) == (call.call_id, "no rule", {"exit_code": 2})
    assert result.success is False


def test_the_copy_of_a_store_lacks_its_key_and_reads_the_same(client, home):
    put(home / STORE, command_in_both("make", "no rule")[STORE])
    client.import_logs([home / STORE])
    before, kept = list(client.export()), kept_text(client)
    assert "no rule" in kept and cursor.KEY not in kept and cursor.KEY.encode().hex() not in kept
    (home / STORE).unlink()
    read_again(client, "UPDATE entries SET model = 'wrong'")
    assert list(client.export()) == before


def test_a_subagent_s_store_belongs_to_its_parent(tmp_path):
    about = {"agentId": "helper", "name": "New Agent", "subagentInfo": {"parentAgentId": SESSION}}
    put(tmp_path / STORE, store(stored(asked(1, "count")), **about))
    write((tmp_path / STORE).with_name("meta.json"), [{"cwd": "/src/shed"}])
    history = History().read(cursor.FORMAT, tmp_path / STORE)
    session = history.sessions[f"{SESSION}/helper"]
    assert (session.parent, session.cwd, session.title) == (SESSION, "/src/shed", None)
    assert history.texts(name=PARENT_AGENT) == ["count"]


def test_a_store_without_its_first_blob_is_reported(tmp_path):
    put(tmp_path / STORE, store(stored(asked(1, "count")), latestRootBlobId="00"))
    [error] = History().read(cursor.FORMAT, tmp_path / STORE).errors
    assert "its blob is missing" in error.message
