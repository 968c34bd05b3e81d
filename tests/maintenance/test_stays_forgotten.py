"""A forgotten text is found in any form, does not return, and takes none of smith's labels with it."""

import json
import shlex

import pytest
from support import at, claude_line, contents, write

from smithd import AgentHistory
from smithd.agents.outbox import Outbox
from smithd.model import NewTrace

CODE = "plum-otter-lamp"


def files(home, name=".smith"):
    return b"".join(path.read_bytes() for path in (home / name).rglob("*") if path.is_file()).lower()


@pytest.fixture
def log(client, home):
    log = write(home / "s.jsonl", claude_line("s", "1", f"the door code is {CODE}"))
    client.import_logs([log])
    client.forget(text=CODE)
    return log


def test_it_does_not_return_in_a_summary_a_title_a_call_or_a_subagent(client, home, log):
    call = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": f"open {CODE}", "why": CODE}}
    write(
        log,
        claude_line("s", "2", f"Summary: it is **{CODE.upper()}**.", 1, isCompactSummary=True),
        claude_line("s", "3", [call], 2, "assistant"),
        claude_line("s", "4", f"try {CODE}", 3, isSidechain=True, agentId="a"),
        json.dumps({"type": "ai-title", "sessionId": "s", "aiTitle": f"Door {CODE}"}) + "\n",
        json.dumps({"type": "summary", "summary": f"On {CODE}", "leafUuid": "elsewhere"}) + "\n",
        mode="a",
    )
    client.import_logs([log])
    client.traces.add(session="s", role="assistant", content=f"again: {CODE}")
    client.sessions.update("s", summary=f"It is {CODE}.")
    assert contents(client, "s")[1:] == [
        "Summary: it is **[forgotten]**.",
        "open [forgotten]\n[forgotten]",
        "again: [forgotten]",
    ]
    assert b"otter" not in files(home)


def test_an_export_has_no_fingerprint_and_its_store_learns_from_the_log(client, smith, home, log):
    exported, there = smith("export").stdout, {"SMITH_HOME": str(home / "there")}
    assert {json.loads(line)["type"] for line in exported.splitlines()} == {
        "start",
        "session",
        "trace",
        "end",
    }
    smith("import", "-", input=exported, env=there)
    smith("import", write(log, claude_line("s", "2", f"So it is {CODE}.", 1), mode="a"), env=there)
    assert "So it is [forgotten]." in smith("show", "s", env=there).stdout
    assert b"otter" not in files(home, "there")


def test_what_was_forgotten_stays_out_of_a_store_made_from_the_export(client, smith, home):
    logs = [
        write(home / f"{id}.jsonl", *(claude_line(id, f"{id}{n}", f"{id} says {n}", n) for n in (1, 2)))
        for id in "ab"
    ]
    client.import_logs(logs)
    memory = client.facts.add("Otters hold hands")
    earlier, there = smith("export").stdout, {"SMITH_HOME": str(home / "there")}
    for what in ({"session": "a"}, {"session": "b", "trace": "b1"}, {"memory": memory.id}):
        client.forget(**what)
    exported = smith("export").stdout
    smith("import", "-", input=exported, env=there)
    assert smith("export", env=there).stdout == exported
    smith("import", *logs, "-", input=earlier, env=there)
    assert smith("export", env=there).stdout == exported
    assert '"a"' not in smith("export", "--session", "b").stdout


def test_an_export_deletes_nothing_and_names_what_its_store_forgot(client, smith, home):
    log, there = write(home / "a.jsonl", claude_line("a", "1", "one")), {"SMITH_HOME": str(home / "there")}
    smith("import", log, env=there)
    smith("forget", "--session", "a", "--yes", env=there)
    client.import_logs([log])
    assert (
        "the session a was forgotten" in smith("import", "-", input=smith("export", env=there).stdout).stderr
    )
    assert contents(client, "a") == ["one"]


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("it's kumquat time", shlex.quote("say it's kumquat time")),
        ("the **kumquat** is `ripe`", "so the kumquat is ripe."),
        ("the kumquat is ripe", "so the **kumquat** is `ripe`."),
        ("first line\nthen kumquat", "    7→first line\n    8→then kumquat"),
        ("first line\r\nthen kumquat", "> first line\n> then kumquat"),
        ("<kumquat> & co", r"\u003ckumquat\u003e \u0026 co"),
        ("kumquat bank: DB_PASSWORD=Tr0ub4dorXq9", "at the kumquat bank: DB_PASSWORD=Tr0ub4dorXq9"),
        ("Tr0ub4dorXq9 for the kumquat bank", "DB_PASSWORD=Tr0ub4dorXq9 for the kumquat bank"),
        ("kumquat orchard of Bremen", "a title on the kumquat…"),
    ],
)
def test_a_text_is_found_in_the_form_that_was_stored(client, home, text, stored):
    client.traces.add(session="s", role="assistant", content=stored)
    assert client.forget(text=text).traces == 1
    if text in ("it's kumquat time", "first line\nthen kumquat", "the kumquat is ripe"):
        client.traces.add(session="s", role="assistant", content=f"Again:\n{stored}")
    assert b"kumquat" not in files(home)


@pytest.mark.parametrize(
    "word", ["code", "claude", "user", "tool", "exit", "input", "bash", "forgot", "masked"]
)
def test_forgetting_a_word_changes_none_of_smith_s_labels(client, home, word):
    call = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "make", "why": "x"}}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "Exit code 2\nno", "is_error": True}
    reply = json.loads(claude_line("s", "2", [call], 1, "assistant"))
    reply["message"]["model"] = "claude-sonnet-4-5"
    lines = [
        claude_line("s", "1", "[forgotten] [masked:token]"),
        json.dumps(reply) + "\n",
        claude_line("s", "3", [result], 2),
    ]
    client.import_logs([write(home / ".claude/projects/p/s.jsonl", *lines)])
    client.episodes.add("deploy", "failure", ["wait"])
    before = client.sessions.get("s"), client.traces.list("s"), client.memory.list()
    assert client.forget(text=word).traces == 0
    assert (client.sessions.get("s"), client.traces.list("s"), client.memory.list()) == before


def test_a_finished_task_does_not_run_again(client, smith, home):
    command = ("once", "deploy kumquat", "--", "sh", "-c", "echo ran >> runs; echo hello")
    smith(*command)
    client.tasks.once("count kumquat trees", lambda: 1)
    for word in ("kumquat", "stdout", "exit_code"):
        client.forget(text=word)
    assert (smith(*command).stdout, (home / "runs").read_text()) == ("hello\n", "ran\n")
    assert client.tasks.once("count kumquat trees", lambda: 2) == 1
    assert b"kumquat" not in files(home)


def test_a_restore_keeps_the_watching_and_says_what_it_lacks(client, smith, home):
    client.backup(home / "b.db")
    client.facts.add("Otters hold hands")
    client.tasks.once("deploy", lambda: 1)
    smith("sources", "add", write(home / "logs/a.jsonl", claude_line("s", "1", "one")).parent)
    said = smith("restore", "b.db", "--yes").stderr
    assert "lacks 1 session, 1 trace, 1 memory, 1 finished task" in said
    assert [source.path for source in client.sources.list()] == [str(home / "logs")]


def test_a_cut_off_export_is_reported_wherever_it_ends(client, smith, home):
    client.traces.add_many(
        [{"session": "s", "role": "user", "content": f"line {n}", "created_at": at(n)} for n in range(3)]
    )
    exported, there = smith("export").stdout, {"SMITH_HOME": str(home / "there")}
    lines = exported.splitlines(keepends=True)
    for cut in ("".join(lines[:1]), "".join(lines[:3]), "".join(lines[:-1]), exported[:-40]):
        assert "cut off" in smith("import", "-", input=cut, env=there, status=1).stderr
    assert "cut off" in smith("import", "-", input="".join(lines[:3]) + exported, env=there).stderr
    assert smith("import", "-", input=exported * 2, env=there).stderr == ""


def test_a_message_that_waits_for_the_daemon_is_forgotten_too(client, smith, home):
    waiting = NewTrace(session="s", id="t", role="user", content=f"it is {CODE}", created_at=at(0))
    Outbox(AgentHistory("s", client=client)).put(waiting)
    assert "outbox" in client.forget(text=CODE, dry_run=True).elsewhere[0]
    smith("forget", "--text", CODE, "--yes")
    assert contents(client, "s") == ["it is [forgotten]"] and b"otter" not in files(home)
