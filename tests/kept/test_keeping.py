"""What a kept log holds, and what it must not."""

import base64
import json
import random

import apsw
import pytest
from importers.logs import codex, opencode
from importers.test_opencode import Database
from support import at, claude_line, contents, ids, kept_text, read_again, restart, write

TOKEN = "ghp_" + "a1B2c3" * 6
NOISE = base64.b64encode(random.Random(1).randbytes(900)).decode()


def records(client):
    return [json.loads(line) for line in kept_text(client).splitlines() if line]


def call(id, name, seconds=0, **arguments):
    block = {"type": "tool_use", "id": id, "name": name, "input": arguments}
    return claude_line("s", f"call-{id}", [block], seconds, role="assistant")


def result(id, text, seconds=0, **more):
    block = {"type": "tool_result", "tool_use_id": id, "content": text}
    return claude_line("s", f"result-{id}", [block], seconds, **more)


def rollout(*lines, start=0):
    return [json.dumps(line) + "\n" for line in codex.timed(lines, start)]


def said(role, text):
    return codex.item("message", role=role, content=[{"type": "input_text", "text": text}])


def test_it_is_the_log_and_grows_with_it(client, home, smith):
    lines = [claude_line("s", str(n), f"line {n}", n, unread={"n": n}) for n in range(30)]
    for line in lines:
        client.import_logs([write(home / "logs/s.jsonl", line, mode="a")], watch=line is lines[0])
    assert kept_text(client) == "".join(lines)
    db = apsw.Connection(client.places.database, flags=apsw.SQLITE_OPEN_READONLY)
    assert db.execute("SELECT count(*) FROM kept_frames").get < 10
    db.close()
    assert "1 kept in 0.1 MB" in smith("sources").stdout
    assert "unread" not in smith("export").stdout


def test_a_log_that_is_trimmed_or_overwritten_costs_it_nothing(client, home):
    lines = [claude_line("s", str(n), f"line {n}", n) for n in range(6)]
    log = home / "s.jsonl"
    for text in (lines[:4], lines[3:5], [claude_line("t", "x", "another")]):
        client.import_logs([write(log, *text)])
    assert sorted(each["uuid"] for each in records(client)) == ["0", "1", "2", "3", "4", "x"]
    read_again(client, "UPDATE entries SET model = 'wrong'")
    assert [(x.content, x.model) for x in client.traces.list("s")][:3] == [
        (f"line {n}", None) for n in range(3)
    ]
    assert len(contents(client, "s")) == 5


def test_it_has_no_secret_and_nothing_that_masking_cannot_read(client, home):
    key = ["-----BEGIN RSA PRIVATE KEY-----", NOISE[:64], NOISE[64:128], "-----END RSA PRIVATE KEY-----"]
    image = {"type": "image", "source": {"type": "base64", "data": NOISE[200:300]}}
    unread = {"lines": key, "json": json.dumps({"password": "Zq7kumquat9x"}), "blob": "\n" + NOISE, TOKEN: 1}
    unread["env"] = [{"name": name, "value": "Zq7kumquat9x"} for name in ("API_KEY", "DB_PASSWORD")]
    unread["argv"] = ["login", "--token", "Zq7kumquat9x"]
    log = write(
        home / "s.jsonl",
        claude_line("s", "1", [{"type": "text", "text": f'say "{TOKEN}"'}, image], unread=unread),
        claude_line(
            "s", "2", [{"type": "thinking", "thinking": "hm", "signature": NOISE[300:340]}], 1, "assistant"
        ),
        json.dumps({"type": "attachment", "attachment": {"filename": "/a/.env", "text": "DB=plum"}}) + "\n",
        '{"broken": "Zq7kumquat9x\n',
    )
    client.import_logs([log])
    text = kept_text(client)
    assert not [
        x for x in (TOKEN, "kumquat", "plum", NOISE[64:84], NOISE[200:220], NOISE[300:320]) if x in text
    ]
    first, second, _ = records(client)
    assert json.loads(first["unread"]["json"]) == {"password": "[masked:password]"}
    assert second["message"]["content"][0]["thinking"] == "hm"


@pytest.mark.parametrize("at_once", [True, False], ids=["at once", "a line at a time"])
@pytest.mark.parametrize("command", ["cat .env", "smith search door"])
def test_an_output_that_no_trace_has_is_in_none_of_its_copies(client, home, command, at_once):
    output = "DOOR=plum\nGATE=otter"
    progress = {"type": "progress", "sessionId": "s", "parentToolUseID": "c", "data": {"output": output}}
    claude = [
        claude_line("s", "1", "look"),
        call("c", "Bash", command=command),
        json.dumps(progress) + "\n",
        result("c", output, toolUseResult={"stdout": output}),
        claude_line("s", "2", "the heron stays", 1),
    ]
    lines = rollout(
        codex.meta(),
        said("user", "look"),
        codex.item("function_call", name="exec_command", call_id="c", arguments=json.dumps({"cmd": command})),
        codex.event("exec_command_end", call_id="x", command=["sh", "-c", command], aggregated_output=output),
        codex.item("function_call_output", call_id="c", output=f"Exit code: 0\nOutput:\n{output}"),
    )
    for name, log in (("s.jsonl", claude), ("rollout.jsonl", lines)):
        for piece in ["".join(log)] if at_once else log:
            client.import_logs([write(home / name, piece, mode="a")])
    assert "heron" in kept_text(client) and len(records(client)) == 10
    assert "plum" not in kept_text(client) and "otter" not in kept_text(client)


def test_a_text_goes_although_no_trace_has_it_and_stays_away(client, home, smith):
    def line(id):
        return claude_line("s", id, "hello", unread=json.dumps({"note": 'the "Plum"\nÖtter'}))

    client.import_logs([log := write(home / "s.jsonl", line("1"))])
    assert "1 kept log" in smith("forget", "--text", '"plum" ötter', "--dry-run").stderr
    assert client.forget(text='"plum" ötter').logs == 1
    client.import_logs([write(log, line("2"), mode="a")])
    assert [json.loads(each["unread"]) for each in records(client)] == [{"note": "the [forgotten]"}] * 2
    client.import_logs([write(log, line("0"), line("1"), line("2"))])
    assert "lum" not in kept_text(client)


def test_a_text_that_was_forgotten_before_logs_were_kept_stays_out(client, home):
    write(home / ".smith/config.toml", "[import]\nkeep_logs = false")
    said, aside = claude_line("s", "1", "plum-otter"), claude_line("t", "2", "heron", 1, unread="plum-otter")
    client.import_logs([write(home / "s.jsonl", said), write(home / "t.jsonl", aside)])
    client.forget(text="plum-otter")
    write(home / ".smith/config.toml", "")
    restart(client)
    assert "heron" in kept_text(client) and "plum" not in kept_text(client)


def test_redact_masks_it_anew_and_follows_the_setting(client, home):
    client.import_logs([log := write(home / "s.jsonl", claude_line("s", "1", "hello", unread="ACME-1234"))])
    write(home / ".smith/config.toml", "[masking]\npatterns = ['ACME-\\d+']")
    assert client.redact().logs == 1
    assert records(client)[0]["unread"] == "[masked:custom]"

    write(home / ".smith/config.toml", "[import]\nkeep_logs = false")
    client.import_logs([write(log, claude_line("s", "2", "more", 1), mode="a")])
    assert len(records(client)) == 1
    client.redact()
    assert kept_text(client) == ""
    write(home / ".smith/config.toml", "")
    restart(client)
    assert kept_text(client) == log.read_text()


@pytest.mark.parametrize("way", ["forget", "delete", "edit", "period"])
def test_a_trace_takes_all_its_copies_also_the_later_ones(client, home, way):
    text = "the door code is plum-otter"
    opening = [
        codex.meta(),
        codex.event("user_message", message=text),
        said("user", "hi"),
        said("user", text),
    ]
    lines = rollout(*opening, said("assistant", "the heron stays"), codex.event("note", seen=f"<{text}>"))
    client.import_logs([log := write(home / "rollout.jsonl", *lines)])
    session, trace = codex.THREAD, client.traces.list(codex.THREAD).traces[1]
    match way:
        case "forget":
            client.forget(session=session, trace=trace.id)
        case "delete":
            client.traces.delete(session, trace.id)
        case "edit":
            client.traces.update(session, trace.id, content="no code")
        case "period":
            client.forget(since=trace.created_at, until=trace.created_at.replace(microsecond=1))
    assert "plum" not in kept_text(client)
    before = contents(client, session)
    more = rollout(codex.line("compacted", {"history": [text]}), said("user", "go on"), start=10)
    client.import_logs([write(log, *more, mode="a")])
    assert "plum" not in kept_text(client)
    client.import_logs([write(log, lines[0], "\n", *lines[1:], *more)])
    assert "plum" not in kept_text(client) and "heron" in kept_text(client)
    log.unlink()
    read_again(client)
    assert contents(client, session) == [*before, "go on"]
    assert client.sessions.get(session).cwd == "/src/kiln"


@pytest.mark.parametrize("forked_before", [True, False])
def test_a_fork_s_log_loses_what_its_parent_loses(client, home, forked_before):
    def lines(session, *turns):
        return [claude_line(session, f"u{n}", ["hi", "plum otter", "heron", "lamp"][n], n) for n in turns]

    parent, fork = (
        write(home / "p.jsonl", *lines("p", 0, 1, 2)),
        write(home / "f.jsonl", *lines("f", 0, 1, 3)),
    )
    client.import_logs([parent, fork] if forked_before else [parent])
    client.forget(session="p", trace="u1")
    client.import_logs([fork])
    assert "plum" not in kept_text(client) and "lamp" in kept_text(client)


def test_a_log_keeps_the_sessions_that_are_neither_forgotten_nor_excluded(client, home):
    def lines(session, n=0):
        note = json.dumps({"type": "attachment", "sessionId": session, "note": f"{session} aside"}) + "\n"
        return claude_line(session, f"{session}{n}", f"{session} said", n, cwd=f"/src/{session}"), note

    write(home / ".smith/config.toml", "[import]\nexclude = ['plum']")
    log = write(home / "all.jsonl", *lines("heron"), *lines("plum", 1), *lines("otter", 2), *lines("lamp", 3))
    client.import_logs([log])
    client.forget(project="/src/otter")
    client.import_logs([write(log, *lines("otter", 4), mode="a")])
    assert [each["cwd"] for each in records(client) if "cwd" in each] == ["/src/heron", "/src/lamp"]
    assert not [x for x in ("plum said", "plum aside", "otter said", "otter aside") if x in kept_text(client)]
    write(home / ".smith/config.toml", "[import]\nexclude = ['plum', 'lamp']")
    restart(client)
    assert "lamp said" not in kept_text(client) and contents(client, "lamp") == ["lamp said"]
    client.sessions.delete("heron")
    assert kept_text(client) == ""


def test_retention_takes_the_old_records(client, home):
    recent = claude_line("s", "2", "the heron stays", timestamp=at(10**9).isoformat())
    client.import_logs([write(home / "s.jsonl", claude_line("s", "1", "plum", unread="an otter"), recent)])
    write(home / ".smith/config.toml", "[retention]\ndays = 1")
    restart(client)
    assert (
        "plum" not in kept_text(client) and "otter" not in kept_text(client) and recent in kept_text(client)
    )


def test_a_text_log_keeps_its_other_runs(client, home):
    runs = [f"# aider chat started at 2026-03-0{n} 10:00:00\n\n#### {word}  \n\nOn {word}.\n\n" for n, word in
            enumerate(("heron", "plum otter", "lamp"), 1)]  # fmt: skip
    client.import_logs([log := write(home / ".aider.chat.history.md", *runs)])
    client.forget(session=client.search("plum").hits[0].session)
    assert "plum" not in kept_text(client)
    client.import_logs([write(log, "#### more  \n", mode="a")])
    assert "plum" not in kept_text(client)
    before = list(client.export())
    log.unlink()
    read_again(client, "UPDATE entries SET model = 'wrong'")
    assert list(client.export()) == before


def test_of_a_database_only_what_was_read_is_kept(client, home):
    def asks(id, text):
        return opencode.message(id, "user", opencode.text(text))

    database = Database(home / "opencode.db")
    database.db.execute("CREATE TABLE account (id, login); INSERT INTO account VALUES ('a', 'hunter')")
    database.save("ses_1", *opencode.messages())
    database.save("ses_2", asks("m8", "plum"), title="On otters")
    database.save("ses_3", asks("m9", "heron"), parent="ses_1", title="Helper")
    database.db.execute("ALTER TABLE session ADD share_url DEFAULT 'unread'")
    client.import_logs([database.path])
    assert "On otters" in kept_text(client)
    client.forget(session="ses_2")
    database.db.execute("ALTER TABLE session DROP share_url")
    database.save("ses_2", asks("m10", "plum again"), title="On otters")
    database.save("ses_3", asks("m11", "lamp"), parent="ses_1", title="Helper")
    client.import_logs([database.path])
    assert not [x for x in ("hunter", "unread", "plum", "otters") if x in kept_text(client)]
    assert kept_text(client).count("heron") == 1
    before = list(client.export())
    database.db.close()
    database.path.unlink()
    read_again(client, "UPDATE entries SET model = 'wrong'")
    assert list(client.export()) == before


def test_what_a_file_beside_the_log_gave_stays(client, home):
    preview = (
        "<persisted-output>\nOutput too large (9KB). Full output saved to: /tool-results/b.txt\n\nPreview"
    )
    log = write(
        home / "s.jsonl", call("c", "Bash", command="ls"), result("c", preview + "\n</persisted-output>")
    )
    beside = write(home / "s/tool-results/b.txt", "start and end")
    client.import_logs([log])
    log.unlink(), beside.unlink()
    read_again(client)
    assert contents(client, "s") == ["ls", "start and end"]


def test_a_backup_has_it_and_the_doctor_checks_it(client, home, smith):
    client.import_logs([log := write(home / "s.jsonl", claude_line("s", "1", "hello"))])
    client.backup(home / "backup.db")
    restart(client, "UPDATE kept_frames SET frame = substr(frame, 1, 30)")
    assert "kept logs are garbled" in smith("doctor", status=1).stdout
    smith("doctor", "--repair")
    restart(client)
    assert kept_text(client) == log.read_text()
    client.sessions.delete("s")
    smith("restore", home / "backup.db", "--yes")
    assert kept_text(client) == log.read_text() and ids(client.sessions.list()) == ["s"]
