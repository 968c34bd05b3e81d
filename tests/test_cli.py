"""The commands that read, as scripts and terminals meet them."""

import select
import socket
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import at, on_a_terminal

from smithd import ValidationError
from smithd.cli import smith as root
from smithd.times import parse_when


@pytest.fixture
def stored(client):
    client.sessions.create(id="abc123", project="/src/shop", source="codex", title="A \x1b]0;evil\x07title")
    client.traces.add(
        session="abc123", role="user", content="why is \x1b[2J--force \x9b needed", created_at=at(0)
    )
    client.traces.add(session="abc123", role="assistant", content="It is not.\n" * 100, metadata={"n": 1})
    return client


def test_json_is_the_methods_result(stored, smith):
    printed = smith("search", "--json", "--role", "user", "--", "--force").json
    assert printed["hits"][0]["snippet"] == stored.search("--force")[0].snippet
    assert smith("sessions", "--json").json == stored.call("sessions.list")
    assert (
        smith("show", "abc", "--json").json["traces"]
        == stored.call("traces.list", session="abc123")["traces"]
    )
    assert smith("summary", "abc", "--json").json["summary"] == stored.sessions.get("abc123").summary
    assert (
        smith("search", "--json", "--metadata", "n=1", "--session", "ab").json["hits"][0]["role"]
        == "assistant"
    )


def test_exit_statuses(stored, smith):
    assert smith("search", "--json", "qqqq", status=1).json["hits"] == []
    assert "within source:pi" in smith("search", "force", "--source", "pi", status=1).stderr
    assert smith("show", "zzz", "--json", status=1).json["error"]["type"] == "not_found"
    assert "no session in" in smith("summary", status=1).stderr
    assert "yesterday" in smith("search", "--since", "whenever", status=2).stderr


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("serach linker", "Did you mean `smith search`?"),
        ("help tasks claim", "`smith tasks claim --help`"),
        ("arm64 linker", "`smith search arm64 linker`"),
        ("once push git push --force", "then --, and then the command"),
        ("once diff git diff -- file", "then --, and then the command"),
        ("lock list ls -l", "then --, and then the command"),
        ("search --inline linker", "for the screen (-i)"),
        ("tasks --status failed clear", "put the options after `clear`"),
    ],
)
def test_wrong_usage_names_the_right_one(home, typed, advice):
    done = CliRunner().invoke(root, typed.split())
    assert done.exit_code == 2 and advice in done.stderr
    assert not (home / ".smith").exists()


def test_a_failure_names_the_flag_that_was_meant(stored, smith, home):
    assert "--since yesterday" in smith("summary", "yesterday", status=1).stderr
    (home / "old.db").write_text("kept")
    assert "--overwrite" in smith("backup", "old.db", status=1).stderr
    assert (home / "old.db").read_text() == "kept"
    assert smith("backup", "old.db", "--overwrite", "--json").json["traces"] == 2


def test_a_source_may_be_named_as_the_screen_shows_it(client, smith):
    def listed():
        return [one["id"] for one in smith("sessions", "--source", "claude", "--json").json["sessions"]]

    client.sessions.create(id="long", source="claude-code")
    assert listed() == ["long"]
    client.sessions.create(id="exact", source="claude")
    assert listed() == ["exact"]


def test_a_bare_group_takes_the_options_of_its_default_command(client, smith):
    client.tasks.claim("fetch the Q3 report", session="s1")
    client.tasks.claim("fetch the Q4 report", session="s2")
    for arguments in (["--status", "pending", "--session", "s1"], ["list", "Q3", "report"]):
        found = smith("tasks", *arguments, "--json").json["tasks"]
        assert [task["title"] for task in found] == ["fetch the Q3 report"]
    assert smith("daemon", "--json").json["running"]
    assert smith("tasks", "configure", "--ttl", "2w").stdout.split()[:4] == ["lease", "10m", "ttl", "14d"]


@pytest.mark.parametrize("command", [["search", "why"], ["sessions"], ["show", "abc"], ["summary", "abc"]])
def test_colour_is_only_for_terminals_and_stored_escapes_for_nobody(stored, smith, command):
    assert not {"\x1b", "\x9b", "\x07"} & set(smith(*command).stdout)
    shown = on_a_terminal(*command, env={"PAGER": "cat"})
    assert "\x1b[0m" in shown
    assert not any(code in shown for code in ("\x1b[2J", "\x1b]", "\x9b"))


def test_long_text_goes_through_the_pager(stored):
    assert "paged" in on_a_terminal("show", "abc", env={"PAGER": "sed s/^/paged/"})
    assert "paged" not in on_a_terminal("sessions", env={"PAGER": "sed s/^/paged/"})


def test_a_closed_pipe_is_no_error(stored):
    stored.traces.add(session="abc123", role="user", content="line\n" * 100_000)
    program = Path(sys.executable).with_name("smith")
    assert subprocess.run(f"{program} show abc | head -1", shell=True, capture_output=True).stderr == b""


def test_searching_loads_nothing_slow(stored):
    program = (
        "import sys, smithd.cli as c; c.smith(['search', 'why'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not {"apsw", "asyncio", "msgspec", "orjson", "textual"} & loaded


@pytest.mark.slow
def test_the_demo_runs_without_a_terminal_or_logs_and_leaves_the_users_hub_alone(home, monkeypatch):
    demo = Path(__file__).parents[1] / "examples/demo.py"
    with socket.create_server(("127.0.0.1", 0)) as hub:
        monkeypatch.setenv("SMITH_HUB_URL", f"postgresql://127.0.0.1:{hub.getsockname()[1]}/smith")
        shown = subprocess.run(
            [sys.executable, demo], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
        )
        assert select.select([hub], [], [], 0)[0] == []
    assert all(
        text in shown.stdout for text in ("made-up history", "Imported", "fails on arm64", "Files changed")
    )
    assert not (home / ".smith").exists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("yesterday", "2026-03-03 00:00"),
        ("3d", "2026-03-01 15:30"),
        ("2 hours ago", "2026-03-04 13:30"),
        ("Last Week", "2026-02-23 00:00"),
        ("last-month", "2026-02-01 00:00"),
        ("monday", "2026-03-02 00:00"),
        ("last wednesday", "2026-02-25 00:00"),
        ("2025-12", "2025-12-01 00:00"),
        ("2025/12/24 18:00", "2025-12-24 18:00"),
    ],
)
def test_times_are_local(text, expected):
    now = datetime.fromisoformat("2026-03-04 15:30").astimezone()
    assert parse_when(text, now) == datetime.fromisoformat(expected).astimezone()


@pytest.mark.parametrize("text", ["01/02/2024", "9999y", "soon", "", "2026-13-01"])
def test_unclear_times_are_refused(text):
    with pytest.raises(ValidationError, match="try yesterday"):
        parse_when(text)
