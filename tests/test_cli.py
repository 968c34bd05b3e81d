"""The commands that read, as scripts and terminals meet them."""

import os
import pty
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
from support import at

from smithd import ValidationError
from smithd.when import parse_when


@pytest.fixture
def stored(client):
    client.sessions.create(id="abc123", project="/src/shop", source="codex", title="A \x1b]0;evil\x07title")
    client.traces.add(
        session="abc123", role="user", content="why is \x1b[2J--force \x9b needed", created_at=at(0)
    )
    client.traces.add(session="abc123", role="assistant", content="It is not.\n" * 100, metadata={"n": 1})
    return client


def on_a_terminal(*arguments, env=None):
    leader, follower = pty.openpty()
    program = [Path(sys.executable).with_name("smith"), *arguments]
    with subprocess.Popen(program, stdin=follower, stdout=follower, env=os.environ | (env or {})):
        os.close(follower)
        shown = b""
        try:
            while data := os.read(leader, 4096):
                shown += data
        except OSError:
            pass  # How Linux tells that the other side has closed.
    os.close(leader)
    return shown.decode()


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
    smith("frobnicate", status=2)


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


def test_the_demo_runs_without_a_terminal_or_logs(home):
    demo = Path(__file__).parents[1] / "examples/demo.py"
    shown = subprocess.run(
        [sys.executable, demo], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
    )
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
