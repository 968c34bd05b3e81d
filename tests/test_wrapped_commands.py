"""The commands of `smith once` and `smith lock`, among waiters, signals and children."""

import asyncio
import os
import pty
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support import eventually

from smithd import AsyncClient, ConflictError
from smithd.cli import processes

SMITH = str(Path(sys.executable).with_name("smith"))
# A child, an orphan, and one with no environment. Each notes its pid.
FAMILY = (
    """sleep 60 & echo $! >> pids; (sleep 60 & echo $! >> pids); env -i sleep 60 & echo $! >> pids; wait"""
)


@pytest.fixture
def start(home, client, crashes):
    client.daemon.status()
    started = []

    def start(*arguments, **streams):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | streams
        started.append(subprocess.Popen([SMITH, *arguments], cwd=home, **streams))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def pids(home, count):
    file = home / "pids"
    eventually(lambda: file.exists() and len(file.read_text().split()) == count)
    return [int(pid) for pid in file.read_text().split()]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("status", [0, 3])
def test_waiters_share_the_outcome_of_their_own_command_alone(home, client, start, status):
    script = (
        f"echo run >> runs; until [ -e go ]; do sleep 0.05; done; printf 'a\\377'; echo b >&2; exit {status}"
    )
    first = start("once", "build", "--", "sh", "-c", script)
    eventually((home / "runs").exists)
    same, other = (
        start("once", "build", "--", "sh", "-c", script),
        start("once", "build", "--", "echo", "other"),
    )
    eventually(lambda: client.tasks.stats()[0].waiting == 2)
    (home / "go").touch()
    assert (*first.communicate(), first.returncode) == (b"a\xff", b"b\n", status)
    printed, said = same.communicate()
    assert (printed, said.splitlines()[1:], same.returncode) == (b"a\xff", [b"b"], status)
    assert (other.communicate()[0], other.returncode) == ((b"other\n", 0) if status else (b"", 125))
    assert (home / "runs").read_text() == "run\n"


@pytest.mark.parametrize("wrapper", ["once", "lock"])
def test_the_work_of_a_killed_smith_is_gone_before_another_takes_over(home, smith, start, wrapper):
    caller = start(wrapper, "t", "--", "sh", "-c", FAMILY)
    family = pids(home, 3)
    smith(wrapper, "t", "--timeout", "50ms", "--", "true", status=124)
    caller.kill()
    look = f"ps -o stat= -p {','.join(map(str, family))} | grep -v Z; echo second"
    assert smith(wrapper, "t", "--", "sh", "-c", look).stdout == "second\n"


@pytest.mark.parametrize("cause", ["SIGTERM", "a lost lease"])
def test_all_of_the_work_is_ended_and_counts_as_no_failure(home, client, start, cause):
    caller = start("once", "t", "--namespace", "default", "--lease", "1s", "--", "sh", "-c", FAMILY)
    family = pids(home, 3)
    caller.terminate() if cause == "SIGTERM" else client.tasks.delete("t")
    assert caller.wait() == (143 if cause == "SIGTERM" else 125)
    assert not any(map(is_running, family))
    assert client.tasks.claim("t").task.failures == 0


def test_ps_finds_the_family_where_there_is_no_proc(home, monkeypatch):
    monkeypatch.setattr(processes, "glob", lambda pattern: [])
    with subprocess.Popen(
        ["sh", "-c", FAMILY], cwd=home, env=os.environ | {"SMITH_HELD": "f00dfeed"}
    ) as shell:
        family = pids(home, 3)
        processes.end_tree({shell.pid}, "f00dfeed", os.getsid(0), signal.SIGTERM)
    assert not any(map(is_running, family))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("status", [130, 1, 0])
def test_ctrl_c_is_no_attempt_whatever_the_command_makes_of_it(home, client, status):
    client.daemon.status()
    script = f"cd {home}; trap 'exit {status}' INT; sleep 60 & echo $! > pids; wait"
    pid, terminal = pty.fork()
    if not pid:
        os.execv(SMITH, [SMITH, "once", "t", "--namespace", "default", "--", "sh", "-c", script])
    (child,) = pids(home, 1)
    os.write(terminal, b"\x03")
    os.waitpid(pid, 0)
    os.close(terminal)
    task = client.tasks.wait("t", wait_ms=20_000)
    assert (task.lapsed, task.failures, is_running(child)) == (True, 0, False)


@pytest.mark.parametrize("into", ["a file", "a pipe"])
def test_a_child_that_is_left_running_lives_and_holds_nobody_up(home, start, into):
    script = "(until [ -e go ]; do sleep 0.05; done; seq 99999; echo late >&2; touch alive) & echo started"
    with (home / "log").open("w") as log:
        caller = start("once", "t", "--", "sh", "-c", script, **({"stdout": log} if into == "a file" else {}))
    try:
        assert caller.communicate(timeout=20) == (None if into == "a file" else b"started\n", b"")
    finally:
        (home / "go").touch()
    eventually((home / "alive").exists)
    eventually(lambda: into == "a pipe" or (home / "log").read_text().endswith("\n99999\n"))


@pytest.mark.parametrize("wrapper", ["once", "lock"])
def test_nesting_is_an_error_also_with_a_cleared_environment(home, smith, wrapper):
    inner = f"env -i SMITH_HOME={home}/.smith {SMITH} {wrapper} t -- true"
    said = smith(wrapper, "t", "--", SMITH, wrapper, "u", "--", "sh", "-c", inner, status=125).stderr
    assert "nested" in said


def test_a_child_that_outlives_a_lock_may_wait_for_it(home, client, smith):
    script = f"(until [ -e go ]; do sleep 0.05; done; {SMITH} lock l -- touch got) >/dev/null 2>&1 &"
    smith("lock", "l", "--", "sh", "-c", script)
    with client.locks.holding("l"):
        (home / "go").touch()
        eventually(lambda: client.locks.list()[0].waiting)
    eventually((home / "got").exists)


@pytest.mark.parametrize("command", [["./later"], ["sh", "-c", "./later"]])
def test_a_command_that_cannot_be_started_is_no_attempt(home, smith, command):
    for status in (127, 126):
        for _ in range(3):
            assert "later" in smith("once", "u", "--", *command, status=status).stderr
        (home / "later").write_text("#!/bin/sh\necho ran\n")
    (home / "later").chmod(0o700)
    assert smith("once", "u", "--", *command).stdout == "ran\n"


def test_nor_are_those_that_the_last_release_counted(client, smith):
    for _ in range(3):
        token = client.tasks.claim("u").token
        client.tasks.fail("u", token=token, result={"exit_code": 127, "stderr": "not found"})
    assert smith("once", "u", "--namespace", "default", "--", "echo", "ran").stdout == "ran\n"


def test_nested_blocks_are_an_error_in_one_thread_only(client):
    with pytest.raises(ConflictError, match="nested"):
        client.tasks.once("t", lambda: client.tasks.once("T", lambda: 1))

    def take():
        with client.locks.holding("l"):
            got.set()

    got = threading.Event()
    with client.locks.holding("l"), client.locks.holding("other"):
        with pytest.raises(ConflictError, match="nested"):
            take()
        (thread := threading.Thread(target=take)).start()
        eventually(lambda: client.locks.list()[0].waiting)
    thread.join()
    assert got.is_set()


async def test_nested_async_blocks_are_an_error_in_one_task_only(home):
    async with AsyncClient() as smith:
        with pytest.raises(ConflictError, match="nested"):
            await smith.tasks.once("t", lambda: smith.tasks.once("t", lambda: 1))

        async def take():
            async with smith.locks.holding("l"):
                return "got it"

        async with smith.locks.holding("l"):
            with pytest.raises(ConflictError, match="nested"):
                await take()
            other = asyncio.create_task(take())
            while not (await smith.locks.list())[0].waiting:
                assert not other.done()
        assert await other == "got it"
