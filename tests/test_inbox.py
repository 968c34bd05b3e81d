"""Sessions' states, marks and filters."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from support import at, claude_line, write

ASK = {"role": "user", "content": "make jam"}


def answer(text, **more):
    return {"role": "assistant", "content": text, **more}


def call(name, action=None, **more):
    return answer("", kind="tool_call", name=name, action=action, call_id=name, **more)


def result(name, text=""):
    return {"role": "tool", "kind": "tool_result", "call_id": name, "content": text, "success": True}


def log(client, session, *traces, ago=0):
    time = datetime.now(UTC) - timedelta(seconds=ago)
    client.traces.add_many([each | {"session": session, "created_at": time} for each in traces])


BUILD = call("Bash", "run", command="make jam")


@pytest.mark.parametrize(
    ("last", "ago", "state"),
    [
        (answer("It is made."), 0, "done"),
        (answer("Shall I use plums or pears?"), 10**7, "waiting"),
        (call("AskUserQuestion"), 0, "waiting"),
        (call("Edit", "edit", paths=["a.py"]), 0, "running"),
        (call("Edit", "edit", paths=["a.py"]), 60, "waiting"),
        (BUILD, 300, "running"),
        (BUILD, 900, "waiting"),
        (BUILD, 10**6, "stopped"),
        (ASK, 0, "running"),
        (ASK, 900, "stopped"),
        ({"role": "system", "content": "[Interrupted]", "stopped": "interrupted"}, 0, "stopped"),
    ],
)
def test_a_state_follows_from_the_last_turn_and_the_silence(client, last, ago, state):
    log(client, "s", ASK, last, ago=ago)
    assert [each.state for each in (client.sessions.get("s"), *client.sessions.list())] == [state] * 2
    assert (
        bool(client.sessions.list(waiting=True))
        == bool(client.search("jam is:waiting"))
        == (state == "waiting")
    )


def test_a_working_subagent_keeps_its_parent_running_and_a_reply_ends_the_wait(client):
    log(client, "s", ASK, call("Agent", "delegate"), ago=900)
    client.sessions.create(id="s/helper", parent="s")
    log(client, "s/helper", ASK)
    assert client.sessions.get("s").state == "running"
    log(client, "s", result("Agent"), answer("Which jar do you want?"))
    assert client.sessions.get("s").state == "waiting"
    log(client, "s", {"role": "user", "content": "the small one"}, answer("Filled."))
    assert (client.sessions.get("s").state, client.sessions.get("s").prompts) == ("done", 2)


def test_the_brief_names_the_projects_waiting_sessions(client):
    for id, project, ago in (("jam", "/kiln", 60), ("stale", "/kiln", 10**6), ("far", "/shop", 60)):
        client.sessions.create(id=id, project=project, created_at=at(0))
        log(client, id, ASK, answer("Plums or pears, which is it?"), ago=ago)
    named = client.call("brief", project="/kiln")["text"].partition("wait for the user")[2]
    assert "session jam: make jam" in named and "stale" not in named and "far" not in named


@pytest.mark.parametrize(
    ("name", "wanted", "other"),
    [
        ("branch", "plums", "plum"),
        ("pr", "52", "5"),
        ("pr", "https://example.com/o/kiln/pull/52", "152"),
        ("file", "src/jar.py", "ar.py"),
        ("file", "./src/", "lid.py"),
        ("model", "OPUS", "gpt"),
    ],
)
def test_filters_select_whole_sessions(client, smith, name, wanted, other):
    client.sessions.create(id="s", cwd="/kiln", branch="plums")
    client.sessions.create(id="s/helper", parent="s", cwd="/kiln")
    opened = {
        "role": "system",
        "content": "PR",
        "metadata": {"pull_request": "https://example.com/o/kiln/pull/52"},
    }
    log(client, "s", ASK, answer("Made.", model="claude-opus-4"), opened)
    read, edit = call("Read", "read", paths=["lid.py"]), call("Edit", "edit", paths=["src/jar.py"])
    log(client, "s/helper", read, result("Read"), edit, result("Edit"))
    log(client, "other", ASK, answer("Made."))
    assert [each.id for each in client.sessions.list(subagents=False, **{name: wanted})] == ["s"]
    assert not client.sessions.list(**{name: other}) and not client.search("jam", **{name: other})
    assert {hit.session for hit in client.search(f"jam {name}:{wanted}")} == {"s"}
    assert {hit["session"] for hit in smith("search", "jam", f"--{name}", wanted, "--json").json["hits"]} == {
        "s"
    }
    assert client.sessions.get("s").pull_request.endswith("/52")


def test_marks_outlast_the_log_and_go_along_by_export(client, smith, home):
    path, there = (
        write(home / "s.jsonl", claude_line("s", "u", "make jam")),
        {"SMITH_HOME": str(home / "there")},
    )
    client.import_logs([path])
    before = client.sessions.get("s").updated_at

    def marks_there():
        smith("import", "-", input=smith("export").stdout, env=there)
        (found,) = smith("sessions", "--json", env=there).json["sessions"]
        return found["title"], found["starred"]

    first = smith("export").stdout
    assert marks_there() == ("make jam", False)
    smith("rename", "s", "Quince\njelly")
    smith("star", "s")
    write(path, json.dumps({"type": "custom-title", "customTitle": "Jam", "sessionId": "s"}) + "\n", mode="a")
    client.import_logs([path])
    smith("import", "-", input=first)
    (found,) = client.sessions.list(starred=True)
    assert (found.title, found.updated_at) == ("Quince jelly", before) and client.search("quince is:starred")
    assert marks_there() == ("Quince jelly", True)
    client.forget(text="Quince")
    assert "Quince" not in smith("export").stdout + marks_there()[0]
    smith("rename", "s", "")
    smith("star", "s", "--remove")
    assert marks_there() == ("make jam", False)
