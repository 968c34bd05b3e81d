import json
from datetime import UTC, datetime

import pytest
import zstandard
from support import kept_text, read_again

from smithd.formats import PARENT_AGENT, Source
from smithd.formats.detection import format_of
from smithd.model import Session

from .logs import openclaw as claw
from .logs import pi
from .reading import History, jsonl, write


def stored(path, *windows, **options):
    path.write_bytes(claw.database(*windows, **options))
    return path


def test_a_session(imported):
    history = imported(claw, *claw.example())
    assert [(t.action, t.command, t.paths) for t in history.traces(kind="tool_call")] == [
        ("run", "make marmalade", None),
        ("edit", None, ["a.md"]),
    ]
    assert [(t.success, t.metadata) for t in history.traces(role="tool")] == [
        (False, {"exit_code": 2}),
        (True, None),
    ]


def test_the_database_and_a_cold_archive_give_what_the_lines_give(imported, tmp_path):
    rows = [{"kind": "event", "row": {"event_json": json.dumps(each)}} for each in claw.example()]
    cold = tmp_path / "cold.jsonl.zst"
    cold.write_bytes(
        zstandard.compress(jsonl([{"kind": "header", "sessionId": "claw-1", "generation": "1"}, *rows]))
    )
    for path in (cold, stored(tmp_path / "db", (claw.example(), {}))):
        assert (
            History().read(format_of(Source(path)), path).traces() == imported(claw, *claw.example()).traces()
        )


def test_only_changed_sessions_are_read_again(tmp_path):
    quiet = claw.example(), {}
    busy = [pi.header("busy"), pi.say(1, "One."), pi.say(2, "Two.")]
    path, state = stored(tmp_path / "db", quiet, (busy[:2], {"key": "b"})), {}
    list(claw.FORMAT.read(Source(path), state))
    records = claw.FORMAT.read(Source(stored(path, quiet, (busy, {"key": "b"}))), state)
    assert [each.content for each in records if hasattr(each, "content")] == ["One.", "Two."]


def test_a_bad_row_costs_only_itself(tmp_path):
    history = History().read(claw.FORMAT, stored(tmp_path / "db", ([pi.header(), 7, pi.say(1, "Yes.")], {})))
    assert history.texts() == ["Yes."]
    assert [each.message for each in history.errors] == [
        "entry 1 of session pi-1 cannot be read: it is not an object"
    ]


def test_a_reset_begins_another_session_and_a_subagent_has_its_parent(tmp_path):
    path = stored(
        tmp_path / "db",
        (claw.example(), {}),
        ([pi.header("child"), pi.message(9, "user", content="look")], {"key": "b", "spawned_by": claw.KEY}),
        ([pi.header("next"), pi.say(10, "Hello.")], {"previous": "claw-1"}),
    )
    history = History().read(claw.FORMAT, path)
    assert {id: x.parent for id, x in history.sessions.items()} == {
        "claw-1": None,
        "next": None,
        "child": "claw-1",
    }
    assert history.texts(name=PARENT_AGENT) == ["look"]


def test_what_a_fork_copied_stays_with_its_origin(client, home):
    fork = [pi.header("fork"), *claw.example()[1:3], pi.say(8, "Or not.")]
    windows = (claw.example(), {}), (fork[:3], {"key": "b", "forked_from": "claw-1"})
    client.import_logs([stored(home / "db", *windows)])
    client.import_logs([stored(home / "db", windows[0], (fork, windows[1][1]))])
    assert {each.id: each.trace_count for each in client.sessions.list().sessions} == {"claw-1": 6, "fork": 1}


def test_no_copy_is_kept_of_a_database(client, home):
    client.import_logs([stored(home / "db", (claw.example(), {}))])
    assert [each.id for each in client.sessions.list().sessions] == ["claw-1"]
    assert "Mended" not in kept_text(client)


def test_a_rename_in_the_index_is_seen(client, home):
    folder = write(home / claw.AGENT / "sessions" / claw.FILE_NAME, claw.example()).parent
    for label in ("Jam", "Jelly"):
        (folder / "sessions.json").write_text(json.dumps({claw.KEY: {"sessionId": "claw-1", "label": label}}))
        assert not client.import_logs([folder]).errors
        assert [each.title for each in client.sessions.list().sessions] == [label]


def test_what_passed_for_pi_moves_over(client, home):
    client.import_logs([write(home / "logs" / claw.FILE_NAME, claw.example())], format="pi")
    [before] = client.sessions.list().sessions
    read_again(client)
    [after] = client.sessions.list().sessions
    assert (before.source, after.source, after.trace_count) == ("pi", "openclaw", before.trace_count)


@pytest.mark.parametrize(
    ("text", "speaker"),
    [
        ("[OpenClaw heartbeat poll]", "heartbeat"),
        ("SECURITY NOTICE: mail\n<<<EXTERNAL_UNTRUSTED_CONTENT>>>\nBuy jam", "hook"),
        ("what does [cron:1] mean?", None),
    ],
)
def test_who_speaks(imported, text, speaker):
    [trace] = imported(claw, pi.header(), pi.message(1, "user", content=text)).traces()
    assert (trace.role, trace.name) == ("system" if speaker else "user", speaker)


def test_a_delivery_does_not_repeat_its_reply(imported):
    mirror = {"provider": "openclaw", "model": "delivery-mirror"}
    sent = [pi.message(n, "assistant", content=text, **mirror) for n, text in [(2, "Yes."), (3, "Noon.")]]
    assert imported(claw, pi.header(), pi.say(1, "Yes."), *sent).texts() == ["Yes.", "Noon."]


def test_each_agent_and_profile_is_found(tmp_path):
    agents = [
        ".openclaw/agents/main",
        ".openclaw/agents/work",
        ".openclaw-dev/agents/a",
        ".clawdbot/agents/b",
    ]
    for agent in agents:
        (tmp_path / agent).mkdir(parents=True)
    assert claw.FORMAT.locations({"HOME": str(tmp_path)}) == [
        tmp_path / agent / name for agent in agents for name in ("agent/openclaw-agent.sqlite", "sessions")
    ]


def test_resumes_by_the_key_of_its_chat():
    now = datetime.now(UTC)
    session = Session(id="claw-1", metadata={"session_key": claw.KEY}, created_at=now, updated_at=now)
    assert claw.FORMAT.resume(session) == ["openclaw", "resume", claw.KEY]
