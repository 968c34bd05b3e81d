"""When the hook speaks, and what its brief holds."""

import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from support import at, claude_line, write

from smithd.agents.hook import request_for
from smithd.agents.topics import has_a_topic

REFUSED = "Error: the connection to the database was refused"


@pytest.mark.parametrize(
    "prompt",
    [
        "let's fix 3 too",
        "yes, go ahead with the second option",
        "commit and push",
        "can you rebase onto main, fix the conflicts and open a PR?",
        "can you make that button smaller",
        "/review the payment retries",
        "$ make deploy\nerror: the staging cluster refused the manifest",
        "here is more:\n```\nthe staging cluster refused the manifest\n```",
        "继续",
    ],
)
def test_a_prompt_with_no_topic_of_its_own(prompt):
    assert not has_a_topic(prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        "why do invoices round half down?",
        "Add retries to the webhook sender",
        "ok, how did we fix the deadlock last time?",
        "why does the staging deploy hang?\n$ make deploy\nwaiting",
        "$ make deploy\nwaiting\nwhy does the staging deploy hang?",
        "Warum werden Rechnungen abgerundet?",
        "为什么发票金额向下取整",
    ],
)
def test_a_prompt_with_a_topic(prompt):
    assert has_a_topic(prompt)


@pytest.fixture
def offered(client, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)

    def offered(command, error):
        event = {"hook_event_name": "PostToolUseFailure", "cwd": "/src/shop", "session_id": "now"}
        event |= {"tool_input": {"command": command}, "error": f"Exit code 1\n{error}"}
        return client.fixes(**request_for(event, False)[1]).text

    return offered


@pytest.mark.parametrize(
    ("error", "cure", "speaks"),
    [
        (REFUSED, lambda work: work.run("docker compose up -d db"), True),
        (REFUSED, lambda work: work.edit("db.py"), False),
        (REFUSED, lambda work: work.edit("/tmp/db_test.py"), False),
        (REFUSED, lambda work: work.run("sed -i s/a/b/ db.py"), False),
        (REFUSED, lambda work: work.run("git stash"), False),
        (REFUSED, lambda work: work.run("rm -f data/db.lock"), False),
        (REFUSED, lambda work: work.run("python - <<EOF\nrewrite()\nEOF"), False),
        ('db.go:4:2: "time" imported and not used', lambda work: work.run("./tidy.sh"), False),
        ("The following paths are ignored by git", lambda work: work.run("./tidy.sh"), False),
    ],
)
def test_a_failure_gets_only_a_fix_that_holds_for_other_code(client, work, offered, error, cure, speaks):
    cure(work("s").fail("make test", error)).run("make test")
    assert client.fixes(error, confident_only=True)
    assert bool(offered("make test", error)) == speaks


def test_a_probes_no_gets_nothing(work, offered):
    error = "build/out.json: No such file or directory"
    work("s").fail("./serve", error).run("./generate").run("./serve")
    assert "./generate" in offered("./serve", error)
    assert not offered("ls build/out.json", error)


def brief(client, days=0, **asked):
    now = client.sessions.list(by="updated")[0].updated_at + timedelta(days=days, hours=2)
    return client.brief("/src/shop", now=now, **asked).text


def test_the_brief_tells_the_last_sessions_and_what_they_left_open(client, work):
    first = work("a", title="Totals", branch="totals", created_at=at(0)).add("user", "Mend the totals")
    first.fail("pytest", "E  KeyError: 'price'").fail("mypy", "a.py:1: error: no").fail("./try", "error: no")
    first.add("assistant", "Not done. Shall I go on?", usage={"input": 5, "output": 7})
    second = work("b", title="Types", created_at=at(0)).add("user", "Mend the types").edit("a.py").run("mypy")
    second.run("gh pr create", "https://example.test/a/b/pull/7").add("assistant", "Sent. Shall I merge it?")
    work("idle", created_at=at(0)).add("user", "/model").add("user", "/exit")
    text = brief(client)
    assert "- Types (2h ago, session b, https://example.test/a/b/pull/7)" in text
    assert "- Totals (2h ago, session a, on totals)" in text
    assert text.partition("[left open")[2].partition("\n[sessions that wait")[0].splitlines()[1:] == [
        "> - session b asked: Shall I merge it?",
        "> - session a left `pytest` failing: KeyError: 'price'",
    ]
    assert "idle" not in text
    assert "Totals" in brief(client, days=8) and "left open" not in brief(client, days=8)
    own = brief(client, session="a", compacted=True)
    assert own.index("Last request: Mend the totals") < own.index("Types") and "Tokens" not in own


def test_the_brief_tells_work_by_its_commits_and_drops_what_is_old(client, work):
    work("old", title="Colours", created_at=at(0)).add("user", "Pick colours").add("assistant", "Teal.")
    new = work("new", title="Totals", created_at=at(0)).add("user", "Mend the totals").edit("a.py")
    new.run("git commit -m 'Round each line'", "[main 1a2b3c4] Round each line")
    new.add("assistant", "Want me to proceed?")
    assert "Committed: Round each line" in brief(client) and "left open" not in brief(client)
    new.add("user", "Now round the tax")
    assert "session new has not answered: Now round the tax" in brief(client)
    assert "Colours" in brief(client, days=13)
    assert "Totals" in brief(client, days=15) and "Colours" not in brief(client, days=15)


@pytest.mark.slow
def test_the_replay_knows_no_cure_before_its_time(home):
    def run(session, second, command, output=""):
        id, failed = f"{session}{second}", bool(output)
        use = [{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]
        result = [{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}]
        return claude_line(session, id, use, second, "assistant"), claude_line(
            session, f"{id}r", result, second
        )

    cured = [*run("a", 1, "./serve", REFUSED), *run("a", 20, "./start-db"), *run("a", 21, "./serve")]
    write(home / "logs/a.jsonl", *cured)
    write(home / "logs/b.jsonl", *run("b", 10, "./serve", REFUSED))
    write(home / "logs/c.jsonl", *run("c", 30, "./serve", REFUSED))
    script, sample = Path(__file__).parents[2] / "bench/replay.py", home / "sample.jsonl"
    command = [sys.executable, script, home / "logs", "--hook", "failure", "--out", sample]
    assert "| 3 | 1 |" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert json.loads(sample.read_text())["session"] == "c"
