"""An export loses nothing, and can be imported any number of times."""

import json

import pytest
from history import write_history
from support import at, ids

from smithd import Client


@pytest.fixture
def filled(home, client):
    write_history(home)
    client.import_logs()
    client.sessions.summarize(client.sessions.list(subagents=False)[0].id)
    client.sessions.create(id="empty", title="API_KEY=a1b2c3d4e5f6g7h8", metadata={"big": 2**80}, mask=False)
    client.traces.add(
        session="api", role="odd", content="", parts=False, success=False, metadata={"n": 2**70}
    )
    client.traces.add(session="api", role="user", content="\0\u2028 PGPASSWORD=hunter2", mask=False)
    many = [{"session": "long", "role": "user", "content": str(n), "created_at": at(0)} for n in range(4500)]
    client.traces.add_many(many)
    return client


def round_trip(home, smith, client):
    other = {"SMITH_HOME": str(home / "other")}
    exported = smith("export").stdout
    assert smith("import", "-", "--json", input=exported, env=other).json["errors"] == []
    assert smith("export", env=other).stdout == exported
    with Client(home / "other") as copy:
        assert {s.id: s for s in copy.sessions.list()} == {s.id: s for s in client.sessions.list()}
    before = client.daemon.status().change
    assert smith("import", "-", "--json", input=exported).json["traces"] == 0
    assert client.daemon.status().change == before


def test_it_gives_the_same_file_from_another_store_and_adds_nothing_to_its_own(home, smith, filled):
    round_trip(home, smith, filled)


@pytest.mark.slow
def test_the_public_samples_make_the_round_trip(home, smith, client, samples):
    client.import_logs([samples / "logs"])
    round_trip(home, smith, client)


def test_partial_exports_add_up_and_keep_the_host(home, smith, client):
    client.sessions.create(id="s", host="server", created_at=at(0))
    client.sessions.create(id="old", created_at=at(0))
    for n in range(3):
        client.traces.add(session="s", id=str(n), role="user", content="x", created_at=at(n))
    for since, expected in ((2, ["2"]), (1, ["1", "2"])):
        exported = smith("export", "--since", at(since).isoformat()).stdout
        smith("import", "-", input=exported, env={"SMITH_HOME": str(home / "laptop")})
        with Client(home / "laptop") as laptop:
            assert ids(laptop.traces.list("s")) == expected
            assert [session.host for session in laptop.sessions.list()] == ["server"]
    smith("export", "--role", "nobody", status=1)


def test_a_deleted_session_does_not_return_with_an_earlier_export(smith, filled):
    exported = smith("export", "--session", "api").stdout
    filled.sessions.delete("api")
    assert smith("import", "-", "--json", input=exported).json["left_out"] == 1


def test_an_export_from_a_newer_smith_is_refused(smith):
    assert (
        "newer smith"
        in smith("import", "-", input='{"smith":99,"type":"session","id":"s"}\n', status=1).stderr
    )


def test_openai_chats_pair_each_result_with_its_call(smith, filled):
    chats = [
        json.loads(line)
        for line in smith("export", "--format", "openai", "--source", "codex").stdout.splitlines()
    ]
    assert len(chats) == len(filled.sessions.list(source="codex"))
    for chat in chats:
        calls = [call for message in chat["messages"] for call in message.get("tool_calls", ())]
        assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in calls)
        assert {m["tool_call_id"] for m in chat["messages"] if m["role"] == "tool"} <= {
            call["id"] for call in calls
        }


def test_markdown_keeps_output_inside_its_fence(smith, client):
    client.traces.add(session="s", role="user", content="Show **it**")
    client.traces.add(session="s", role="tool", name="Bash", content="```\n# no heading", success=False)
    shown = smith("show", "s", "--format", "markdown").stdout
    assert shown.startswith("# Show **it**\n")
    assert shown.endswith("**Bash result (failed)**\n\n````\n```\n# no heading\n````\n")
