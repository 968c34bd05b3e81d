"""Whose work `smith once` is, and what it tells those who come after."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import eventually, write

from smithd.client import launch
from smithd.protocol.once import output

SMITH = str(Path(sys.executable).with_name("smith"))
TOKEN = "gh" + "p_" + "a1B2" * 9


def git(*arguments):
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@t", *map(str, arguments)],
        check=True,
        capture_output=True,
    )


@pytest.fixture
def runs(smith):
    """Whether the same command under the same title is run in a folder."""
    return lambda folder, *options: not smith("once", "install", *options, "--", "true", cwd=folder).stderr


@pytest.fixture
def shop(home):
    git("init", shop := home / "shop")
    git("-C", shop, "commit", "--allow-empty", "-m", "start")
    (shop / "docs").mkdir()
    return shop


def test_it_belongs_to_the_checkout_however_that_is_reached(home, shop, runs):
    (home / "link").symlink_to(shop)
    git("-C", shop, "worktree", "add", home / "feature")
    assert [runs(home / name) for name in ("shop", "shop/docs", "link", "feature", "feature")] == [
        True,
        False,
        False,
        True,
        False,
    ]
    assert [runs(home / name, "--namespace", "all") for name in ("shop", "feature")] == [True, False]
    assert subprocess.check_output(["git", "-C", shop, "status", "--porcelain"]) == b""


def test_a_moved_checkout_is_the_same_and_a_copy_or_a_new_clone_is_not(home, shop, runs):
    assert runs(shop)
    moved = shop.rename(home / "store")
    assert not runs(moved)
    assert runs(shutil.copytree(moved, home / "copy"))
    for _ in range(2):
        git("clone", moved, shop)
        assert runs(shop) and not runs(shop)
        shutil.rmtree(shop)


def test_outside_git_it_belongs_to_the_folder_and_dotfiles_do_not_count(home, runs):
    git("init", home)
    for name in "ab":
        (home / name).mkdir()
    assert [runs(home / name) for name in "aba"] == [True, True, False]
    (home / "a").rmdir()
    (home / "a").mkdir()
    assert runs(home / "a")


def test_the_task_commands_reach_this_checkouts_tasks(shop, smith, client, runs):
    smith("tasks", "configure", "--ttl", "1h")
    assert runs(shop)
    token = smith("tasks", "claim", "install", cwd=shop).stdout.strip()
    smith("tasks", "complete", "install", "--token", token, cwd=shop)
    assert client.tasks.get("install").status == "done"
    assert "done     shop/  install" in smith("tasks", cwd=shop).stdout
    assert len(smith("tasks", "--namespace", ".", "--json", cwd=shop).json["tasks"]) == 1
    shown = smith("tasks", "show", "install", "--json", cwd=shop / "docs").json
    assert (shown["result"]["command"], shown["ttl_ms"]) == ("true", 3_600_000)
    smith("tasks", "delete", "install", cwd=shop)
    assert runs(shop) and client.tasks.get("install")
    assert smith("tasks", "clear", "--yes", "--json", cwd=shop).json == {"removed": 2}


def test_a_replay_tells_who_ran_what_and_another_command_is_refused(home, smith):
    smith("once", "t", "--owner", "ada", "--", "echo", "a b")
    again = smith("once", "T", "--", "echo", "a b")
    assert again.stdout == "a b\n"
    for part in ("ada", "`echo 'a b'`", str(home), time.strftime("at %Y-")):
        assert part in again.stderr
    other = smith("once", "t", "--", "echo", "a", "b", status=125)
    assert not other.stdout and "`echo 'a b'`" in other.stderr and "--force" in other.stderr
    assert smith("once", "t", "--force", "--", "echo", "c").stdout == "c\n"


def test_commands_that_differ_only_in_a_secret_are_told_apart(smith):
    smith("once", "t", "--", "true", TOKEN)
    assert TOKEN not in smith("once", "t", "--", "true", TOKEN).stderr
    smith("once", "t", "--", "true", TOKEN.replace("a1", "c3"), status=125)


def test_a_password_with_a_space_is_masked_whole_in_the_command(smith):
    command = ["once", "t", "--", "env", "DB_PASSWORD=Tr0ub4dor horse", "true"]
    smith(*command)
    assert "`env DB_PASSWORD='[masked:password]' true`" in smith(*command).stderr


def test_a_mended_command_runs_however_often_the_old_one_failed(smith):
    for _ in range(3):
        assert not smith("once", "t", "--", "false", status=1).stderr
    assert "failed 3 times; --force" in smith("once", "t", "--", "false", status=1).stderr
    for _ in range(2):
        assert not smith("once", "t", "--", "sh", "-c", "exit 2", status=2).stderr
    assert smith("once", "t", "--", "echo", "mended").stdout == "mended\n"


def test_a_task_with_no_recorded_command(client, smith):
    client.tasks.once("by a program", lambda: {"exit_code": 0, "rows": 3})
    refused = smith("once", "by a program", "--namespace", "default", "--", "true", status=125)
    assert '"rows": 3' in refused.stderr and not refused.stdout
    client.tasks.once("by the last release", lambda: {"exit_code": 0, "stdout": "old\n", "stderr": ""})
    again = smith("once", "by the last release", "--namespace", "default", "--", "echo", "new")
    assert again.stdout == "old\n" and "did not record" in again.stderr


def test_a_replay_that_lacks_stdout_fails_and_one_that_lacks_stderr_does_not(smith):
    command = ["once", "long", "--", "seq", "200000"]
    assert smith(*command).stdout.count("\n") == 200_000
    again = smith(*command, status=125)
    assert again.stdout.endswith("\n200000\n") and "was cut" in again.stderr
    assert smith("once", "secret", "--", "echo", TOKEN).stdout == f"{TOKEN}\n"
    again = smith("once", "secret", "--", "echo", TOKEN, status=125)
    assert again.stdout == "[masked:github-token]\n" and "was masked" in again.stderr
    command = ["once", "noisy", "--", "sh", "-c", f"seq 200000 >&2; echo {TOKEN} >&2; echo fine"]
    assert smith(*command).stdout == smith(*command).stdout == "fine\n"


SECRET_PRINTERS = {
    "in pieces": f"printf {TOKEN[:20]}; sleep 0.1; echo {TOKEN[20:]}",
    "on stderr, failing": f"echo {TOKEN} >&2; exit 1",
    "among bytes": f"printf '\\377 {TOKEN}'",
    "split by the cut": f"echo {TOKEN}; yes | head -c {320_000 - 31}",
    "of the user's own kind": "echo corp-a1B2a1B2a1B2a1B2",
    "in a file of secrets": "cat .env",
}


@pytest.mark.parametrize("script", SECRET_PRINTERS.values(), ids=SECRET_PRINTERS)
def test_no_secret_is_stored(home, smith, client, script):
    write(home / ".smith/config.toml", "[masking]\npatterns = ['corp-\\w+']\n")
    write(home / ".env", "SEED=a1B2a1B2a1B2a1B2\n")
    write(home / "job.sh", script)
    command = script.split() if ".env" in script else ["sh", "job.sh", f"--token={TOKEN}"]
    first = subprocess.run([SMITH, "once", f"deploy {TOKEN}", "--", *command], cwd=home, capture_output=True)
    assert b"a1B2a1B2a1B2" in first.stdout + first.stderr
    (task,) = client.tasks.list()
    stored = [output(task.result, "stdout"), smith("export").stdout.encode()]
    stored += [file.read_bytes() for file in (home / ".smith").iterdir() if file.is_file()]
    assert not any(b"a1b2a1b2" in each.lower() for each in stored)


def test_an_expired_task_is_not_offered_as_done(home, smith, client):
    def finish(title, ttl_ms):
        client.tasks.complete(title, token=client.tasks.claim(title).token, ttl_ms=ttl_ms, result="valid")

    finish("certificate that lasts", 3_600_000)
    finish("certificate", 1)
    eventually(lambda: len(client.search("certificate")) == 1)
    assert "expired" in smith("tasks", "wait", "certificate", status=1).stdout
    finish("certificate while down", 300)
    export = smith("export").stdout
    launch.stop(client.places)
    time.sleep(0.3)
    assert [hit.snippet for hit in client.search("certificate")] == ["certificate that lasts valid"]
    client.tasks.clear()
    smith("import", write(home / "export.jsonl", export))
    assert len(client.tasks.list(include_expired=True)) == 3
    assert len(client.search("certificate")) == 1
