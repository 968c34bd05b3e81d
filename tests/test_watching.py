"""Logs are imported as they change, each message exactly once."""

import plistlib
import shutil

import pytest
from support import claude_line, contents, eventually, write

from smithd.cli.service import service_for
from smithd.client import launch
from smithd.paths import Places


def line(n, session="s", **more):
    return claude_line(session, f"{session}{n}", f"turn {n}", n, **more)


def arrives(client, *numbers, session="s"):
    expected = [f"turn {n}" for n in numbers]
    eventually(lambda: client.search(session=session) and contents(client, session) == expected)


@pytest.fixture
def log(home, client):
    path = write(home / ".claude/projects/p/s.jsonl", line(1))
    client.import_logs()
    return path


def test_appended_and_half_written_lines(client, log):
    write(log, line(2), line(3)[:40], mode="a")
    arrives(client, 1, 2)
    write(log, line(3)[40:], mode="a")
    arrives(client, 1, 2, 3)
    assert [source.problems for source in client.sources.list() if source.exists] == [[]]


def test_a_write_that_gives_no_event_arrives(client, log, home):
    """As on macOS, while an agent keeps its log open. Linux gives none for a write through a link."""
    (link := home / "link").hardlink_to(log)
    for number in (2, 3):
        with link.open("a") as file:
            file.write(line(number))
        arrives(client, *range(1, number + 1))


def test_truncated_rewritten_moved_and_deleted_files(client, log):
    write(log, line(2))
    arrives(client, 1, 2)
    write(log.with_name("new.tmp"), line(1), line(2), line(3)).replace(log)
    arrives(client, 1, 2, 3)
    moved = log.parent.rename(log.parent.with_name("q")) / log.name
    write(moved, line(4), mode="a")
    arrives(client, 1, 2, 3, 4)
    eventually(lambda: client.sessions.get("s").log == str(moved))
    moved.unlink()
    write(moved.with_name("t.jsonl"), line(1, "t"))
    arrives(client, 1, session="t")
    assert client.daemon.status().traces == 5


@pytest.mark.slow
def test_folders_that_appear_later_or_are_made_anew(home, smith, client):
    smith("import", status=1)
    write(home / ".claude/projects/p/s.jsonl", line(1))
    arrives(client, 1)
    write(home / ".claude/projects/new/deep/er/t.jsonl", line(1, "t"))
    arrives(client, 1, session="t")
    shutil.rmtree(home / ".claude")
    log = write(home / ".claude/projects/p/s.jsonl", line(2))
    arrives(client, 1, 2)
    write(log, line(3), mode="a")
    arrives(client, 1, 2, 3)


def test_changes_made_while_the_daemon_was_down(client, log):
    launch.stop(client.places)
    write(log, line(2), mode="a")
    arrives(client, 1, 2)


def test_a_live_fork_leaves_its_copies_with_its_parent(client, log):
    write(log.with_name("fork.jsonl"), claude_line("fork", "s1", "turn 1", 1), line(2, "fork"))
    arrives(client, 2, session="fork")
    assert contents(client, "s") == ["turn 1"]


def test_sources_are_added_listed_and_removed(home, smith, client):
    single = write(home / "elsewhere/s.jsonl", line(1))
    write(home / "elsewhere/not-watched.jsonl", line(1, "other"))
    smith("sources", "add", single, "later")
    write(single, line(2), "broken\n", mode="a")
    write(home / "later/t.jsonl", line(1, "t"))
    write(home / "later/x.jsonl", "no log\n")
    arrives(client, 1, 2)
    arrives(client, 1, session="t")
    eventually(lambda: "x.jsonl: its format is unknown" in smith("sources").stdout)
    assert f"{single}:3: not JSON" in smith("sources").stdout
    smith("sources", "remove", single)
    smith("sources", "remove", single, status=1)
    write(single, line(3), mode="a")
    write(home / "later/t.jsonl", line(2, "t"), mode="a")
    arrives(client, 1, 2, session="t")
    assert client.daemon.status().traces == 4


def test_a_removed_known_place_stays_removed(home, smith, client, log):
    smith("sources", "remove", home / ".claude/projects")
    write(log, line(2), mode="a")
    smith("import", status=1)
    assert contents(client, "s") == ["turn 1"]


def test_a_file_that_is_no_log_is_read_once(client, log):
    write(log.with_name("x.jsonl"), "no log\n")
    assert client.import_logs().ignored == 1
    again = client.import_logs()
    assert (again.ignored, again.bytes_total, again.errors) == (1, 0, [])


def test_excluded_projects_are_not_stored_until_the_exclusion_goes(home, client):
    config = write(home / ".smith/config.toml", "[import]\nexclude = ['~/private', 'client-*']\n")
    folders = {"a": f"{home}/private/sub", "b": "/src/client-x", "c": f"{home}/private2"}
    logs = [write(home / f"{id}.jsonl", line(1, id, cwd=cwd)) for id, cwd in folders.items()]
    assert client.import_logs(logs).excluded == 2
    write(logs[0], line(2, "a", cwd=folders["a"]), mode="a")
    client.import_logs(logs)
    assert [session.id for session in client.sessions.list()] == ["c"]
    config.unlink()
    assert client.import_logs(logs).traces == 3


def test_the_login_service_is_written_and_removed(home, smith):
    (home / "bin").mkdir()
    write(home / "bin/systemctl", f'#!/bin/sh\necho "$@" >> {home}/calls\n').chmod(0o755)
    env = {"PATH": str(home / "bin"), "SMITH_HOME": str(home / "100% mine")}
    path = service_for(Places()).path
    smith("daemon", "install", env=env)
    assert "smithd.daemon" in path.read_text()
    if path.suffix == ".service":
        assert f'Environment="SMITH_HOME={home}/100%% mine"' in path.read_text()
        assert "--user enable smithd" in (home / "calls").read_text()
    smith("daemon", "install", "--remove", env=env)
    assert not path.exists()
    agent = plistlib.loads(service_for(Places(), "darwin").text)
    assert agent["ProcessType"] == "Interactive"
    assert agent["EnvironmentVariables"] == {"SMITH_HOME": str(home / ".smith")}
