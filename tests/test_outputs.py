"""What is kept of a call's output: all other work, but neither smith's own answers nor a file of secrets."""

import json

import pytest
from importers.logs import codex
from support import claude_line, contents, write

from smithd import quoting

ENV = "DB_HOST=heron.internal\nSIGNING=plum otter lamp"


def exchange(name, arguments, output):
    call = {"type": "tool_use", "id": "c", "name": name, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": "c", "content": output}
    return [claude_line("s", "1", [call], 0, "assistant"), claude_line("s", "2", [result], 1)]


def stored_output(client, home, lines, live):
    for some in [[line] for line in lines] if live else [lines]:
        client.import_logs([write(home / "s.jsonl", *some, mode="a")])
    return contents(client, "s")[-1]


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("smith search arm64", False),
        ("cd shop && smith search arm64 2>/dev/null | grep -v old | head -3", False),
        ("smith search arm64; grep -rn TODO src/", True),
        ("smith search arm64 && tail build.log", True),
        ("jq . package.json\nsmith recall why", True),
        ("smith search arm64 || sed -i s/a/b/ app.py", True),
        ("cargo build 2>&1 | smith fixes", True),
        ("smith export > all.jsonl", True),
        ('smith search "$(make test)"', True),
        ("smith search x | grep TODO - notes.txt", True),
        ("smith search x | grep -r TODO", True),
    ],
)
@pytest.mark.parametrize("live", [False, True])
def test_a_call_that_asks_smith_keeps_the_output_of_its_other_work(client, home, command, kept, live):
    stored = stored_output(client, home, exchange("Bash", {"command": command}, "zebra"), live)
    assert stored == ("zebra" if kept else quoting.LEFT_OUT)


@pytest.mark.parametrize(
    ("name", "arguments", "kept"),
    [
        ("mcp__smith__search", {}, False),
        ("mcp__plugin_history_smith__recall", {}, False),
        ("mcp_smith_fixes", {}, False),
        ("smith-blame", {}, False),
        ("CallMcpTool", {"server": "user-smith", "toolName": "search"}, False),
        ("mcp", {"tool": "smith_read"}, False),
        ("Bash", {"command": "python -m smithd search x"}, False),
        ("mcp__langsmith__search", {}, True),
        ("CallMcpTool", {"server": "wiki", "toolName": "search", "arguments": {"query": "smith"}}, True),
    ],
)
def test_each_hosts_name_for_a_question_is_known(client, home, name, arguments, kept):
    stored = stored_output(client, home, exchange(name, arguments, "zebra"), False)
    assert stored == ("zebra" if kept else quoting.LEFT_OUT)


@pytest.mark.parametrize("live", [False, True])
def test_codex_keeps_no_question_from_a_script_or_a_poll(client, home, live):
    ask = 'text((await tools.exec_command({cmd: "smith search zebra"})).output);'
    lines = [
        codex.meta(),
        codex.script("a", ask + ask.replace("smith search zebra", "make")),
        codex.printed("a", "zebra", "made"),
        codex.script("b", f"try {{ {ask} text(await tools.mcp__smith__recall({{}})) }} catch {{}}"),
        codex.printed("b", "zebra"),
        codex.item("function_call", call_id="c", namespace="mcp__smith", name="search", arguments="zebra"),
        codex.output("c", "zebra"),
        codex.call("d", "exec_command", cmd="smith recall zebra"),
        codex.output("d", "Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\n"),
        codex.call("e", "write_stdin", session_id=7),
        codex.output("e", "zebra"),
    ]
    lines = [json.dumps(line) + "\n" for line in codex.timed(lines)]
    for some in [[line] for line in lines] if live else [lines]:
        client.import_logs([write(home / "s.jsonl", *some, mode="a")])
    assert {*contents(client, codex.THREAD)} == {quoting.ASKED, quoting.LEFT_OUT, "make", "made", ""}


def test_what_smith_wrote_into_a_prompt_is_no_request(client, home, smith):
    client.traces.add(session="old", role="user", content="paint the zebra")
    prompts = [quoting.record(["[a]"], ["zebra"]), smith("handoff", "old").stdout, "add stripes"]
    client.import_logs(
        [write(home / "s.jsonl", *(claude_line("s", str(n), x, n) for n, x in enumerate(prompts)))]
    )
    traces = list(client.traces.list("s"))
    assert [trace.role for trace in traces] == ["system", "user", "user"]
    assert "smith show old" in traces[1].content and not any("zebra" in trace.content for trace in traces)
    assert client.sessions.get("s").title == "add stripes"


def test_a_record_that_was_cut_short_does_not_swallow_what_follows(client, home):
    record = quoting.record(["[a]", "[b]"], ["old", "older"])
    output = "\n".join([*record.splitlines()[:4], "make: *** zebra", record, "done"])
    stored = stored_output(
        client, home, exchange("Bash", {"command": "smith recall x | head -4; make"}, output), False
    )
    assert stored == f"{quoting.LEFT_OUT}\nmake: *** zebra\n{quoting.LEFT_OUT}\ndone"


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    "call", [("Bash", {"command": "cat .env"}), ("Read", {"file_path": "/src/shop/.env.local"})]
)
def test_an_imported_file_of_secrets_keeps_only_its_names(client, home, call, live):
    stored = stored_output(client, home, exchange(*call, ENV), live)
    assert "SIGNING=[masked:" in stored and "otter" not in stored
    assert b"otter" not in b"".join(path.read_bytes() for path in home.glob(".smith/smith.db*"))


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("name", "arguments", "output"),
    [
        ("Grep", {"pattern": "SIGN", "path": "/shop/.env", "output_mode": "content"}, "3:SIGNING={}"),
        ("Grep", {"pattern": "SIGN", "path": "/shop", "glob": ".env*"}, "SIGNING={}"),
        ("grep", {"pattern": "S", "include": ".env"}, "Found 1 matches\n/shop/.env:\n  Line 3: SIGNING={}"),
        ("mcp__filesystem__read_text_file", {"path": "/shop/.env"}, "SIGNING={}"),
        ("mcp__filesystem__read_multiple_files", {"paths": ["/shop/secrets/db_password"]}, "{}"),
        ("read_text", "/shop/.env", "SIGNING={}"),
        ("mcp__filesystem__edit_file", {"path": "/shop/.env", "edits": []}, "Done, see:\n+SIGNING={}"),
        ("replace", {"file_path": "/shop/.env"}, "Modified the file. It now reads:\nSIGNING={}"),
    ],
)
def test_so_does_one_that_another_tool_shows(client, home, name, arguments, output, live):
    stored = stored_output(client, home, exchange(name, arguments, output.format("plumotter")), live)
    assert stored == output.format("[masked:withheld]")


@pytest.mark.parametrize(
    ("name", "arguments", "output"),
    [
        ("Grep", {"pattern": ".env", "path": "/shop/src", "output_mode": "content"}, "MODE=plum"),
        ("Grep", {"pattern": "A", "path": "/shop/.env", "output_mode": "count"}, "3 occurrences"),
        ("Grep", {"pattern": "A", "glob": ".env*"}, "Found 2 files\n/shop/.env\napi/.env.local"),
        ("Grep", {"pattern": "A", "path": "pkg/secrets/vault"}, "a.go:3:return open(a,b,c,d,e,f)"),
        ("Glob", {"pattern": "*", "path": "/run/secrets/shop"}, "plum"),
        ("mcp__filesystem__get_file_info", {"path": "/shop/.env"}, "size: 120"),
        ("Write", {"file_path": "/shop/.env", "content": ""}, "Wrote 0 bytes"),
    ],
)
def test_a_tool_that_shows_no_secret_keeps_its_output(client, home, name, arguments, output):
    assert stored_output(client, home, exchange(name, arguments, output), False) == output


def test_a_secret_that_is_written_to_the_socket_is_withheld_unless_it_asks_to_stay(client):
    for session, mask in (("masked", True), ("kept", False)):
        client.traces.add(
            session=session, role="assistant", kind="tool_call", content="", command="gh auth token"
        )
        client.traces.add(session=session, role="tool", content="plumotterlamp", mask=mask)
    assert (
        contents(client, "masked")[1].startswith("[masked:")
        and contents(client, "kept")[1] == "plumotterlamp"
    )
    assert not client.search("plumotterlamp")


def test_redact_withholds_what_was_stored_before(client, home):
    config = write(home / ".smith/config.toml", "[masking]\nenabled = false\n")
    assert stored_output(client, home, exchange("Bash", {"command": "cat .env"}, ENV), False) == ENV
    config.unlink()
    assert client.redact().traces == 1
    assert "otter" not in contents(client, "s")[-1]
