"""What is in no trace for a reason is in no kept log either, in whatever shape a record repeats it."""

import json

import pytest
from importers.logs import codex
from kept.test_keeping import call, result, rollout, said
from support import claude_line, kept_text, write

ENV = "DOOR=plum\nGATE=otter"
TEXT = 'the "plum" größe\nof an otter\'s 日本語 door'


def record(type, **fields):
    return json.dumps({"type": type, "sessionId": "s", **fields}) + "\n"


def of_subagent(line):
    return record("progress", data={"type": "agent_progress", "agentId": "a", "message": json.loads(line)})


def take(client, path, lines, at_once=True):
    for piece in ["".join(lines)] if at_once else lines:
        client.import_logs([write(path, piece, mode="a")])


def assert_clean(client):
    traces, kept = str(list(client.export())), kept_text(client)
    assert "plum" not in traces and "otter" not in traces
    assert "heron" in kept
    assert not [line for line in kept.splitlines() if "plum" in line or "otter" in line]


@pytest.mark.parametrize("at_once", [True, False], ids=["at once", "a line at a time"])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {"command": "cat .env"}),
        ("Read", {"file_path": "/a/.env"}),
        ("Grep", {"pattern": "=", "glob": ".env", "output_mode": "content"}),
    ],
)
def test_a_subagent_s_withheld_output_is_not_in_its_parent_s_log(client, home, tool, arguments, at_once):
    steps = [call("c", tool, **arguments), result("c", ENV, 1)]
    own = [json.dumps(json.loads(x) | {"isSidechain": True, "agentId": "a"}) + "\n" for x in steps]
    client.import_logs([write(home / "s/subagents/agent-a.jsonl", *own)])
    take(client, home / "s.jsonl", [claude_line("s", "1", "heron"), *map(of_subagent, steps)], at_once)
    assert_clean(client)


def test_the_progress_of_each_of_many_withheld_calls_goes(client, home):
    lines = [claude_line("s", "1", "heron")]
    for n in range(60):
        progress = record("progress", parentToolUseID=f"c{n}", data={"output": "DOOR=plum"})
        lines += [call(f"c{n}", "Bash", command="cat .env"), progress]
    take(client, home / "s.jsonl", lines)
    assert_clean(client)


@pytest.mark.parametrize("at_once", [True, False], ids=["at once", "a line at a time"])
def test_a_script_s_withheld_output_goes(client, home, at_once):
    ran = {"type": "CommandExecution", "id": "e", "command": ["zsh", "-lc", "cat .env"], "stdout": ENV}
    script = 'text((await tools.exec_command({cmd: "cat .env"})).output)'
    steps = [codex.script("c", script), codex.event("item_completed", item=ran), codex.printed("c", ENV)]
    history = codex.line("compacted", {"replacement_history": [steps[0]["payload"], steps[2]["payload"]]})
    take(
        client, home / "rollout.jsonl", rollout(codex.meta(), said("user", "heron"), *steps, history), at_once
    )
    assert_clean(client)


@pytest.mark.parametrize("field", ["file_path", "target_file"])
def test_what_is_written_to_a_file_of_secrets_goes(client, home, field):
    change = {"type": "add", "content": ENV}
    lines = [
        claude_line("s", "1", "heron"),
        call("c", "Write", **{field: ".env", "content": ENV}),
        result(
            "c", "done", toolUseResult={"filePath": ".env", "structuredPatch": [{"lines": ["+DOOR=plum"]}]}
        ),
        *(record("event", changes={path: change}) for path in (".env", "C:\\a\\.env", "/a/.env")),
    ]
    take(client, home / "s.jsonl", lines)
    assert_clean(client)


def test_a_secret_goes_also_where_nothing_gives_it_away(client, home):
    secret = "Zq7plum9x-Kotter"
    lines = [
        claude_line("s", "1", "heron"),
        record("progress", data={"typed": secret}),
        call("c", "mcp__web__login", password=secret),
        result("c", "done", toolUseResult={"sent": json.dumps([f"with\n{secret}"])}),
    ]
    take(client, home / "s.jsonl", lines)
    assert_clean(client)


@pytest.mark.parametrize("way", ["text", "trace", "edit"])
def test_what_was_forgotten_is_in_no_later_record_s_side_fields(client, home, way):
    def edit(id, seconds):
        hunk = {"lines": [f" {line}" for line in TEXT.split("\n")]}
        more = {"originalFile": f"a\n{TEXT}\nb", "structuredPatch": [hunk]}
        return call(id, "Edit", seconds, file_path="/a.md"), result(id, "heron", seconds, toolUseResult=more)

    read = result("r", TEXT, toolUseResult={"file": {"filePath": "/a.md", "content": TEXT}})
    echo = record("last-prompt", lastPrompt=" ".join(TEXT.split()), again=json.dumps({"text": TEXT}))
    take(client, log := home / "s.jsonl", [call("r", "Read", file_path="/a.md"), read, *edit("e", 1), echo])
    match way:
        case "text":
            client.forget(text=TEXT)
        case "trace":
            client.forget(session="s", trace="result-r")
        case "edit":
            client.traces.update("s", "result-r", content="nothing")
    assert_clean(client)
    take(client, log, [*edit("f", 2), echo])
    assert_clean(client)
    client.import_logs([write(log, "\n", log.read_text())])
    assert_clean(client)


@pytest.mark.parametrize("way", ["text", "trace", "edit"])
def test_a_script_that_is_forgotten_goes_with_its_escapes(client, home, way):
    command = f"echo {TEXT}"
    ran = {"type": "CommandExecution", "id": "e", "command": ["zsh", "-lc", command]}
    steps = [
        codex.script("c", f"text((await tools.exec_command({{cmd: {json.dumps(command)}}})).output)"),
        codex.event("item_completed", item=ran),
        codex.printed("c", "done"),
    ]
    history = codex.line("compacted", {"message": "so far", "replacement_history": [steps[0]["payload"]]})
    lines = rollout(codex.meta(), said("user", "hi"), *steps, said("user", "heron"), history)
    take(client, home / "rollout.jsonl", lines)
    trace = client.traces.list(codex.THREAD).traces[1]
    match way:
        case "text":
            client.forget(text=TEXT)
        case "trace":
            client.forget(session=codex.THREAD, trace=trace.id)
        case "edit":
            client.traces.update(codex.THREAD, trace.id, content="nothing")
    kept = kept_text(client)
    assert "heron" in kept
    assert ("plum" in kept or "otter" in kept) == ("plum" in str(list(client.export())))


def test_a_text_goes_whose_letters_a_record_has_escaped(client, home):
    spelt = ("\\u0070lum otter", "pl\\u001b[1mum otter", "plum ot\\u2026")
    lines = [record("note", text="@").replace("@", each) for each in spelt]
    take(client, home / "s.jsonl", [claude_line("s", "1", "heron"), *lines])
    client.forget(text="plum otter")
    assert kept_text(client).count("[forgotten]") == len(spelt)
