"""What is forgotten is in none of smith's files, and stays away."""

import json
from datetime import UTC, datetime, timedelta
from unicodedata import normalize

import pytest
from support import at, claude_line, contents, eventually, ids, write

from smithd.errors import NotFoundError, ValidationError

SECRET = "Zq7kumquat9x"


def holders(home, text=SECRET):
    """Any six letters of it would do, since the index shares the starts of words."""
    files = [path for path in (home / ".smith").rglob("*") if path.is_file()]
    return [path.name for path in files if text.lower()[-6:].encode() in path.read_bytes().lower()]


def everywhere(client, **owner):
    """The secret in every kind of record, in the session `s`."""
    client.sessions.create(id="s", title=f"On {SECRET}", metadata={SECRET: [SECRET]}, **owner)
    client.sessions.create(id="s/sub", parent="s", branch=SECRET)
    client.traces.add(
        session="s", id="t", role="user", content=f"use {SECRET.upper()} " + "pad " * 5000 + SECRET
    )
    call = {
        "kind": "tool_call",
        "name": "Bash",
        "command": SECRET,
        "paths": [SECRET],
        "parts": [{"x": SECRET}],
    }
    client.traces.add(
        session="s/sub", role="assistant", content=SECRET, metadata={"k": SECRET}, mask=False, **call
    )
    client.vectors.add([{"session": "s", "id": "t", "vector": [1, 2]}])
    client.sessions.summarize("s")
    run = client.runs.create("s", config={"prompt": SECRET})
    client.runs.update(run.id, status="failed", last_error={"code": "x", "message": SECRET})
    for _ in range(2):
        claim = client.tasks.claim(f"Rotate {SECRET}", session="s", force=True)
        client.tasks.complete(f"Rotate {SECRET}", token=claim.token, result={"old": SECRET})
    client.facts.add(f"The key is {SECRET}", tags=[SECRET], evidence=[{"session": "s", "id": "t"}], **owner)
    client.working.act("log in", "shell", {"key": SECRET}, **owner)
    client.episodes.add(SECRET, "failure", [SECRET], **owner)
    client.traces.add(session="other", role="user", content="the heron stays")


@pytest.mark.parametrize("what", [{"text": SECRET}, {"user": "ana"}, {"project": "shop"}])
def test_the_bytes_are_gone_and_no_export_brings_them_back(client, smith, home, what):
    everywhere(client, user="ana", project="/src/shop")
    export = write(home / "export.jsonl", smith("export").stdout)
    write(home / ".smith/safety/old.db", SECRET)
    write(home / ".smith/smithd.log", SECRET, mode="a")
    client.backup(home / "mine.db")
    planned = client.forget(**what, dry_run=True)
    assert holders(home)
    assert (planned.traces, planned.memories, planned.tasks, planned.runs) == (2, 3, 1, 1)
    assert planned.safety_copies == [str(home / ".smith/safety/old.db")]
    assert client.forget(**what).elsewhere == [str(home / "mine.db")]
    assert holders(home) == []
    assert (client.search("kumquat").hits, client.semantic.status().embedded) == ([], 0)
    client.import_logs(paths=[export])
    assert holders(home) == []
    assert len(client.search("heron")) == 1
    smith("doctor")


def test_blanking_keeps_the_rest_and_the_same_words_are_new_only_in_another_session(client, home):
    title = json.dumps({"type": "custom-title", "sessionId": "s", "customTitle": f"About {SECRET}"}) + "\n"
    lines = [claude_line("s", "a", f"before {SECRET} after"), claude_line("s", "b", "plain", 1), title]
    log = write(home / "a.jsonl", *lines)
    client.import_logs(paths=[log])
    assert client.forget(text=SECRET).elsewhere == [str(log)]
    client.import_logs(paths=[write(home / "copy.jsonl", *lines)])
    assert (contents(client, "s"), holders(home)) == (["before [forgotten] after", "plain"], [])
    assert (client.sessions.get("s").title, client.sessions.get("s").updated_at) == (
        "About [forgotten]",
        at(1),
    )
    client.import_logs(paths=[write(log, claude_line("s", "c", SECRET, 2), mode="a")])
    assert (contents(client, "s")[-1], holders(home)) == ("[forgotten]", [])
    client.import_logs(paths=[write(home / "t.jsonl", claude_line("t", "d", SECRET, 3))])
    assert ids(client.search(SECRET)) == ["d"]


@pytest.mark.parametrize(
    "text",
    ['pa"ss\\kumquat', "first line\n  then kumquat", "пароль-кумкват", "4111111111111111", "kumquat" * 30],
)
def test_a_text_is_found_in_each_spelling(client, home, text):
    number = int(text) if text.isdigit() else None
    client.traces.add(session="s", role="user", content=f"so {text}", metadata={"n": number})
    client.traces.add(session="s", role="tool", content=json.dumps({"arguments": text}), parts=[text])
    client.sessions.summarize("s")
    client.forget(text=text)
    assert holders(home, text) == holders(home, json.dumps(text)[:-1]) == []


def test_what_was_deleted_before_is_erased_too_and_an_id_is_named(client, home):
    client.traces.add(session="gone", role="user", content=SECRET)
    client.sessions.delete("gone")
    client.forget(text=SECRET)
    assert holders(home) == []
    client.sessions.create(id=f"named-{SECRET}")
    assert client.forget(text=SECRET).ids == [f"named-{SECRET}"]


@pytest.mark.parametrize("what", [{"session": "s", "trace": "a"}, {"until": at(1)}])
def test_a_trace_goes_with_what_was_written_from_it(client, home, what):
    lines = [claude_line("s", "a", f"first {SECRET}"), claude_line("s", "b", "second", 1)]
    client.import_logs(paths=[write(home / "a.jsonl", *lines)])
    client.sessions.summarize("s")
    fact = client.facts.add("A fact", evidence=[{"session": "s", "id": "a"}])
    assert client.forget(**what).traces == 1
    client.import_logs(paths=[write(home / "copy.jsonl", *lines)])
    assert (contents(client, "s"), client.sessions.get("s").title, holders(home)) == (
        ["second"],
        "second",
        [],
    )
    assert client.memory.get(fact.id).evidence == []


def test_a_title_goes_only_if_it_quotes_what_is_forgotten(client, home):
    for session, title in {"quoting": f"About {SECRET}", "own": "My title"}.items():
        client.sessions.create(id=session, title=title)
        client.traces.add(session=session, id="t", role="user", content=SECRET)
        client.traces.add(session=session, role="user", content="about the rest")
        client.forget(session=session, trace="t")
    assert ([each.title for each in client.sessions.list()], holders(home)) == (["My title", None], [])


def test_a_memory_and_the_last_hour_can_be_forgotten(client, home):
    client.forget(memory=client.facts.add(SECRET).id)
    client.sessions.create(id="live", title=SECRET, project="/src/shop")
    client.traces.add(session="live", role="user", content=SECRET)
    assert client.forget(since=datetime.now(UTC) - timedelta(hours=1)).projects == ["/src/shop"]
    assert (holders(home), client.sessions.get("live").trace_count) == ([], 0)


def test_other_spellings_and_fields_are_blanked_too(client, home):
    text = "C:\\kumquäté"
    for spelling in (json.dumps(json.dumps(text)), normalize("NFD", text), "C:\\kum\x1b[31mquäté"):
        client.traces.add(session="s", role=text, call_id=text, content=spelling)
    client.runs.create("s", text)
    client.locks.acquire("l", owner=text)
    client.forget(text=text)
    assert holders(home, "kumqu") == []


def test_nothing_is_forgotten_by_a_vague_request(client):
    client.traces.add(session="s", role="user", content="kept")
    for bad in ({}, {"text": "k"}, {"text": "kept", "session": "s"}, {"trace": "t"}):
        with pytest.raises(ValidationError):
            client.forget(**bad)
    with pytest.raises(NotFoundError):
        client.forget(session="none")
    assert client.forget(project="none").sessions == client.forget(user="none").traces == 0
    assert contents(client, "s") == ["kept"]


def test_the_command_shows_and_asks_first(client, smith, home):
    client.traces.add(session="session-1", role="user", content=f"a {SECRET} b")
    refused = smith("forget", "--text", "-", input=f"{SECRET}\n", status=1)
    assert ("a [forgotten] b" in refused.stderr, SECRET in refused.stderr) == (True, False)
    smith("forget", "--session", "sess", input="n\n", status=1)
    smith("forget", status=2)
    assert holders(home)
    assert smith("forget", "--text", "-", "--yes", "--json", input=f"{SECRET}\n").json["traces"] == 1
    smith("forget", "--text", SECRET, "--yes", status=1)
    smith("forget", "--session", "sess", input="y\n")
    assert (holders(home), client.daemon.status().sessions) == ([], 0)


def test_redact_applies_today_s_patterns(client, smith, home):
    client.sessions.create(id="s", title=SECRET)
    client.traces.add(session="s", role="user", content=f"key {SECRET}")
    client.facts.add(f"key {SECRET}")
    write(home / ".smith/config.toml", "[masking]\npatterns = ['Zq7\\w+']\n")
    assert smith("redact", "--yes", "--json").json["traces"] == 1
    assert (holders(home), contents(client, "s")[0][:12]) == ([], "key [masked:")
    assert "Nothing needs" in smith("redact").stderr


def test_retention_is_off_until_it_is_set(client, smith, home):
    client.traces.add(
        session="old", role="user", content=SECRET, created_at=datetime.now(UTC) - timedelta(days=40)
    )
    client.traces.add(session="new", role="user", content="kept")
    smith("daemon", "restart")
    eventually(lambda: not client.daemon.status().pending)
    assert client.daemon.status().sessions == 2
    write(home / ".smith/config.toml", "[retention]\ndays = 30\n")
    smith("daemon", "restart")
    eventually(lambda: not client.daemon.status().pending)
    assert (ids(client.sessions.list()), holders(home)) == (["new"], [])


def test_a_memory_is_forgotten_by_the_id_that_smith_prints(client, smith):
    printed = smith("remember", "Otters hold hands").stdout.split()[-1].rstrip(".")
    smith("forget", "--memory", printed, "--yes")
    assert not client.memory.list()


def test_the_bytes_go_after_a_write_as_large_as_the_whole_index(client, smith, home):
    def add(session, count):
        texts = (" ".join(f"{session}{n}x{word}" for word in range(50)) for n in range(count))
        client.traces.add_many([{"session": session, "role": "user", "content": text} for text in texts])

    add("old", 200)
    # Each erasing puts the index a level higher, and the large write then pulls it down.
    for session in "abc":
        add(session, 1)
        client.forget(session=session)
    client.traces.add(session="s", role="user", content=SECRET)
    add("new", 1000)
    client.forget(session="s")
    assert holders(home) == []
    assert [hit.session for word in ("old7x7", "new7x7") for hit in client.search(word, limit=1).hits] == [
        "old",
        "new",
    ]
    smith("doctor")
