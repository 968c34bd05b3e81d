"""The digest, the statistics and following, through a real daemon."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from rich.cells import cell_len

from smithd import AsyncClient
from smithd.cli.stats import heat_map
from smithd.errors import ConflictError, ValidationError
from smithd.model import Usage

HOSTILE = "日本語\x1b]0;title\x07\x1b[2J\u202e <img src=x> [link](x)"


def on(text):
    return datetime.fromisoformat(f"2025-{text}").replace(tzinfo=UTC)


def say(client, session, when, text="hello", role="user", **more):
    return client.traces.add(session=session, role=role, content=text, created_at=when and on(when), **more)


def run(client, session, when, command, success=True, output="", ended=None):
    shared = {"name": "Bash", "action": "run", "call_id": when}
    say(client, session, when, command, "assistant", kind="tool_call", command=command, **shared)
    say(client, session, ended or when, output, "tool", success=success, **shared)


def work(digest):
    return {
        (str(day.day), one.session): one
        for project in digest.projects
        for day in project.days
        for one in day.sessions
    }


def test_a_digest_splits_by_day_and_folds_subagents(client):
    client.sessions.create(id="a", project="/shop")
    client.sessions.create(id="a/sub", project="/elsewhere", parent="a")
    for day in ("01", "02", "03", "04"):
        say(client, "a", f"03-{day}T10:00", f"task {day}")
    say(client, "a/sub", "03-02T10:01", "a subagent's prompt")
    run(client, "a/sub", "03-02T10:02", "echo x > notes.md")
    run(client, "a", "03-02T23:59", "git commit", output="[main abc1234] Late", ended="03-03T00:01")
    change = client.daemon.status().change
    found = work(client.digest(since=on("03-02"), until=on("03-04"), project="shop"))
    assert {key: [each.request for each in one.exchanges] for key, one in found.items()} == {
        ("2025-03-02", "a"): ["task 02"],
        ("2025-03-03", "a"): ["task 03"],
    }
    assert found["2025-03-02", "a"].files == ["/elsewhere/notes.md"]
    assert [commit.hash for commit in found["2025-03-02", "a"].commits] == ["abc1234"]
    assert client.daemon.status().change == change


def test_only_a_later_pass_in_the_project_and_period_mends_a_failure(client):
    for id, project in (("a", "/shop"), ("b", "/shop"), ("c", "/other")):
        client.sessions.create(id=id, project=project)
    run(client, "b", "03-02T09:00", "mypy")
    for minute, command in enumerate(("pytest", "mypy", "cargo build", "tsc", "ls gone")):
        run(client, "a", f"03-02T10:0{minute}", command, success=False, output="error: no")
    run(client, "b", "03-03T10:00", "pytest")
    run(client, "c", "03-03T10:00", "cargo build")
    run(client, "b", "03-09T10:00", "tsc")
    failing = work(client.digest(since=on("03-01"), until=on("03-08")))["2025-03-02", "a"].failing
    assert [each.command for each in failing] == ["mypy", "cargo build", "tsc"]
    assert client.traces.get(session="a", id=failing[0].trace).success is False


def test_a_digest_says_what_it_covers_and_leaves_out(client, smith):
    for day in range(1, 4):
        say(client, f"s{day}", f"03-0{day}T23:30", f"task {day}")
    period = ("summary", "--since", "2025-03-01", "--until", "2025-03-08")
    text = smith(*period, "--full", "-n", "1", env={"TZ": "Asia/Tokyo"}).stdout
    assert text.startswith("Sat 1 Mar to Fri 7 Mar 2025\nLeft out: 2 earlier traces, with 2 whole sessions.")
    assert "Tue 4 Mar" in text and "task 3" in text and "task 2" not in text
    assert smith(*period, "--project", "none", "--json", status=1).json["projects"] == []
    assert "needs --since" in smith("summary", "--until", "today", status=2).stderr


def test_a_stand_up_note_has_a_line_or_two_a_session(client, smith):
    for id, title in (("a", "Add VAT"), ("b", "Why is CI slow?")):
        client.sessions.create(id=id, project="/shop", title=title)
    for day in ("02", "03"):
        say(client, "a", f"03-{day}T10:00", "go on with the VAT " * 20)
        run(client, "a", f"03-{day}T10:01", "git commit", output=f"[main abc12{day}] Step {day}")
        say(client, "a", f"03-{day}T10:05", "It is committed. " * 40, "assistant")
    run(client, "a", "03-03T10:02", "gh pr create", output="https://example.test/a/b/pull/7")
    run(client, "a", "03-03T10:03", "pytest", success=False, output="1 failed")
    say(client, "b", "03-04T10:00", "why is CI slow")
    say(client, "b", "03-04T10:01", "The cache is cold.\n\nShall I warm it?", "assistant")
    period = ("summary", "--since", "2025-03-01", "--until", "2025-03-08")
    assert smith(*period).stdout.splitlines()[2:] == [
        "shop",
        "2 sessions, 2 commits, 1 command left failing.",
        "  Add VAT (a)",
        '    PR #7. 2 commits, from "Step 02" to "Step 03". Left failing: `pytest`.',
        "  Why is CI slow? (b)",
        "    The cache is cold. Asks: Shall I warm it?",
    ]
    assert "failing.\n\n- **Add VAT** (a)\n  - PR" in smith(*period, "--format", "markdown").stdout


def test_bad_input_names_its_cause(client):
    with pytest.raises(ValidationError, match="time zone"):
        client.stats(zone="../Mars")
    with pytest.raises(ValidationError, match="must be before"):
        client.digest(since=on("03-02"), until=on("03-01"))
    with pytest.raises(ValidationError, match="`seen`"):
        client.traces.follow(after=0, seen="nonsense")
    with pytest.raises(ConflictError, match="another store"):
        client.traces.follow(after=10**9)


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]
)
def test_days_follow_daylight_saving(client, zone):
    starts = map(on, ("03-29", "04-04", "09-06", "10-03", "10-25"))
    times = [start + timedelta(minutes=15 * step) for start in starts for step in range(250)]
    traces = [{"session": "s", "role": "user", "content": "x", "created_at": t.isoformat()} for t in times]
    client.call("traces.add_many", traces=traces)
    expected = Counter(str(time.astimezone(ZoneInfo(zone)).date()) for time in times)
    assert {day.name: day.traces for day in client.stats(zone=zone).days} == expected


async def test_stats_count_by_agent_project_model_and_tool(client):
    client.sessions.create(id="a", source="codex", project="/shop", remote="example.org/shop", title="T")
    client.sessions.create(id="a/sub", source="codex", parent="a")
    client.sessions.create(id="b", source="pi", project="/clone", remote="example.org/shop")
    say(client, "a", "03-01T10:00")
    say(client, "a/sub", "03-01T10:01", role="assistant", model="m", usage=Usage(1, 2, 3, 4))
    say(client, "a", "03-02T10:01", role="assistant", usage=Usage(10, 20, 30, 40))
    run(client, "b", "03-03T10:00", "make", success=False)
    async with AsyncClient() as other:
        stats = await other.stats()
    assert (stats.total.sessions, stats.total.prompts, stats.total.usage) == (2, 1, Usage(11, 22, 33, 44))
    assert [(each.name, each.traces) for each in stats.sources] == [("codex", 3), ("pi", 2)]
    assert [(each.name, each.sessions) for each in stats.projects] == [("/shop", 2)]
    assert {each.name: each.usage.output for each in stats.models} == {"m": 2, None: 20}
    assert [(each.name, each.calls, each.failed) for each in stats.tools] == [("Bash", 1, 1)]
    assert client.stats(source="codex", since=on("03-01T10:01"), until=on("03-02T10:01")).total.traces == 1


@pytest.mark.parametrize("width", [40, 80, 110])
def test_the_heat_map_fits_and_needs_no_colour(width):
    lines = list(heat_map({date(2024, 1, 1) + timedelta(n): n + 1 for n in range(500)}, width))
    assert max(map(cell_len, lines)) <= width
    assert set("░▒▓█") <= set("".join(lines[1:8]))
    assert "Not on the map" in lines[-1]


def test_stored_text_steers_nothing_and_keeps_columns(client, smith):
    for id, project in (("a", "/" + "日本" * 30), ("b", "/plain")):
        client.sessions.create(id=id, source=HOSTILE, project=project, title=HOSTILE)
        say(client, id, "03-01T10:00", HOSTILE, model=HOSTILE)
    charts = smith("stats").stdout
    markdown = smith("summary", "--since", "2025", "--full", "--format", "markdown").stdout
    assert not set("\x1b\x07\u202e") & set(charts + markdown + smith("summary", "--since", "2025").stdout)
    assert r"Asked: 日本語 \<img src=x> \[link\](x)" in markdown
    assert max(map(cell_len, charts.splitlines())) <= 80
    assert len({cell_len(line.partition("█")[0]) for line in charts.splitlines() if "██" in line}) == 1


def next_page(client, page, **more):
    return client.traces.follow(after=page.change, seen=page.seen, **more)


def test_following_waits_for_news_and_skips_old_traces(client):
    for number in range(4):
        say(client, f"s{number % 2}", f"03-0{number + 1}T10:00", str(number))
    page = client.traces.follow(last=3)
    assert [trace.content for trace in page] == ["1", "2", "3"]
    assert not next_page(client, page, wait_ms=20).traces
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(next_page, client, page, wait_ms=20_000, role="user")
        say(client, "old", "03-01T10:00")
        say(client, "s0", None, role="assistant")
        say(client, "s0", None, "news")
        assert [trace.content for trace in waiting.result()] == ["news"]


def test_each_trace_comes_once_whenever_it_is_revised(client, home):
    now = datetime.now(UTC).isoformat()

    def store(*texts):
        shared = {"type": "trace", "session": "s", "role": "user", "created_at": now}
        records = [{"smith": 1, "type": "session", "id": "s"}]
        records += [shared | {"id": text[0], "content": text} for text in texts]
        (home / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        client.import_logs(paths=[str(home / "log.jsonl")])

    store("a")
    page, given = client.traces.follow(), []
    store("a revised", "b", "c", "d")
    store("a revised", "b revised", "c", "d")
    for number in range(4):
        page = next_page(client, page, limit=1)
        given += [trace.content for trace in page]
        store("a revised", "b revised", f"c revised {number}", "d")
    assert given == ["b revised", "c", "d"]
    client.sessions.delete(id="s")
    say(client, "s", None, "begun again")
    assert [trace.content for trace in next_page(client, page)] == ["begun again"]


@contextmanager
def tailing(*arguments):
    command = [Path(sys.executable).with_name("smith"), "tail", *arguments]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_tail_survives_a_restart_and_ends_on_ctrl_c(client, smith):
    say(client, "s", None, "one")
    with tailing("--json") as tail:
        assert json.loads(tail.stdout.readline())["content"] == "one"
        smith("daemon", "restart")
        say(client, "s", None, "two")
        assert json.loads(tail.stdout.readline())["content"] == "two"
        os.kill(tail.pid, signal.SIGINT)
        assert (tail.wait(20), tail.stdout.read()) == (0, "")
        assert "Traceback" not in tail.stderr.read()


def test_a_quiet_tail_ends_when_its_pipe_closes(client):
    say(client, "s", None, HOSTILE)
    with tailing() as tail:
        tail.stdout.readline()
        assert tail.stdout.readline().endswith(" 日本語 <img src=x> [link](x)\n")
        tail.stdout.close()
        assert (tail.wait(20), tail.stderr.read()) == (0, "")
