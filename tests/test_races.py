"""Tasks and locks among real processes, which get stopped and killed."""

import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from support import eventually

from smithd import AsyncClient, Client, LeaseLost, TaskFailed, UnavailableError, ValidationError, WaitTimeout
from smithd.client import launch

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

forks = multiprocessing.get_context("fork")
SMITH = str(Path(sys.executable).with_name("smith"))


def race(count, work, meanwhile=None):
    """What `work` gives in each of so many forked processes, which start it together."""
    gate, results = forks.Barrier(count + 1), forks.SimpleQueue()

    def run(number):
        gate.wait()
        try:
            results.put(work(number))
        except Exception as error:
            results.put(error)

    workers = [forks.Process(target=run, args=(number,)) for number in range(count)]
    for worker in workers:
        worker.start()
    gate.wait()
    if meanwhile:
        meanwhile()
    found = [results.get() for _ in workers]
    for worker in workers:
        worker.join()
    assert [error for error in found if isinstance(error, Exception)] == []
    return found


@pytest.mark.slow
def test_fifty_processes_run_a_task_once_and_all_get_its_result(home, client):
    def fetch():
        with (home / "runs").open("a") as runs:
            runs.write("run\n")
        time.sleep(0.2)
        return ("rows", os.getpid())

    client.daemon.status()
    results = race(50, lambda _: client.tasks.once("fetch", fetch))
    assert results == [results[0]] * 50
    assert (home / "runs").read_text() == "run\n"


@pytest.mark.slow
def test_two_hundred_agents_give_each_of_ten_tasks_one_winner(client):
    def claim_all(number):
        return [n % 10 for n in range(number, number + 10) if client.tasks.claim(f"task {n % 10}").claimed]

    client.daemon.status()
    assert sorted(task for won in race(200, claim_all) for task in won) == list(range(10))


@pytest.mark.slow
def test_no_task_has_two_live_tokens_although_the_daemon_is_killed(client):
    def claim_all(number):
        won = []
        for task in range(150):
            while True:
                try:
                    claim = client.tasks.claim(f"task {task}", request_id=f"{number}-{task}")
                    break
                except UnavailableError:
                    continue
            won += [(task, claim.token)] if claim.claimed else []
        return won

    def kill_twice():
        for reached in (20, 70):
            eventually(lambda reached=reached: client.tasks.stats("default")[0].claims >= reached)
            os.kill(client.daemon.status().pid, signal.SIGKILL)

    client.daemon.status()
    won = [pair for each in race(12, claim_all, kill_twice) for pair in each]
    assert Counter(task for task, _ in won) == Counter(range(150))
    for task, token in won:
        assert client.tasks.complete(f"task {task}", token=token).attempts == 1


def holder(client, work, **options):
    """A process that holds the task `t`, and tells how its block ended."""
    ours, theirs = forks.Pipe()

    def hold():
        try:
            with client.tasks.claiming("t", on_lost=lambda: theirs.send("told"), **options) as claim:
                theirs.send(claim.token)
                work(claim)
                claim.result = "from the old holder"
        except LeaseLost:
            theirs.send("fenced")

    process = forks.Process(target=hold, daemon=True)
    process.start()
    ours.recv()
    return process, ours


def test_a_killed_holder_is_replaced_at_once(client):
    process, _ = holder(client, lambda claim: time.sleep(60))
    with pytest.raises(WaitTimeout, match=str(process.pid)):
        client.tasks.once("t", lambda: "too early", timeout=0.05)
    process.kill()
    assert client.tasks.once("t", lambda: "taken over", timeout=20) == "taken over"
    assert [attempt.status for attempt in client.tasks.get("t").earlier] == ["lapsed"]


def test_a_holder_stopped_past_its_lease_is_replaced_told_and_fenced(client):
    process, news = holder(client, lambda claim: eventually(lambda: claim.lost), lease_ms=1000)
    os.kill(process.pid, signal.SIGSTOP)
    assert client.tasks.once("t", lambda: "from the new holder", timeout=20) == "from the new holder"
    os.kill(process.pid, signal.SIGCONT)
    assert [news.recv(), news.recv()] == ["told", "fenced"]
    assert client.tasks.get("t").result == "from the new holder"


def test_a_block_renews_its_lease_through_a_restart(client):
    with client.tasks.claiming("t", lease_ms=3000) as claim, client.locks.holding("l", lease_ms=3000):
        launch.stop(client.places)
        first_end = claim.task.lease_until
        eventually(lambda: client.tasks.get("t").lease_until > first_end)
        assert not client.tasks.claim("t").claimed and not client.locks.acquire("l").acquired
    assert (claim.task.status, claim.lost, len(client.locks.list())) == ("done", False, 0)


def test_exceptions_are_failures_up_to_the_limit(client):
    with pytest.raises(ValidationError):
        client.tasks.once("URL/A", object, key=str.upper)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            client.tasks.once("url/a", lambda: 1 / 0, key=str.upper)
    with pytest.raises(TaskFailed, match="3 times: ZeroDivisionError"):
        client.tasks.once("url/A", lambda: 1, key=str.upper)
    assert client.tasks.once("url/a", lambda: 1, key=str.upper, force=True) == 1


def test_a_lock_keeps_processes_apart(home, client):
    counter = home / "counter"
    counter.write_text("0")

    def add(_):
        for _ in range(5):
            with client.locks.holding("counter"):
                counter.write_text(str(int(counter.read_text()) + 1))

    race(10, add)
    assert counter.read_text() == "50"
    with client.locks.holding("counter", owner="me"), pytest.raises(WaitTimeout, match="me"):
        client.locks.holding("counter", timeout=0).__enter__()


async def test_asyncio_tasks_share_one_run_and_take_over_a_failure(home):
    runs = []

    async def fetch():
        runs.append(None)
        await asyncio.sleep(0.05)
        if len(runs) == 1:
            raise OSError("flaky")
        return {"run": len(runs)}

    async with AsyncClient() as smith:
        events = await smith.tasks.subscribe()
        results = await asyncio.gather(
            *(smith.tasks.once("t", fetch) for _ in range(100)), return_exceptions=True
        )
        assert (results.count({"run": 2}), len(runs)) == (99, 2)
        assert [(await anext(events)).type for _ in range(4)] == ["claimed", "failed", "claimed", "done"]


async def test_cancelling_frees_a_claim_and_a_lock(home):
    async with AsyncClient() as smith:
        inside = asyncio.Event()

        async def hold():
            async with smith.tasks.claiming("t"), smith.locks.holding("l"):
                inside.set()
                await asyncio.sleep(60)

        holding = asyncio.create_task(hold())
        await inside.wait()
        holding.cancel()
        await asyncio.wait([holding])
        assert (await smith.tasks.wait("t", wait_ms=20_000)).lapsed
        assert (await smith.locks.acquire("l")).acquired


async def test_an_async_holder_is_told_of_a_lost_lease(home):
    async with AsyncClient() as smith:
        lost = asyncio.Event()
        with pytest.raises(LeaseLost):
            async with smith.tasks.claiming("t", lease_ms=300, on_lost=lost.set):
                await smith.tasks.delete("t")
                await lost.wait()


def started(*arguments):
    return subprocess.Popen([SMITH, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_lock_runs_one_command_at_a_time(home, client, smith):
    script = f"mkdir {home}/inside && sleep 0.1 && rmdir {home}/inside && echo $SMITH_TOKEN"
    callers = [started("lock", "l", "--", "sh", "-c", script) for _ in range(4)]
    assert len({int(caller.communicate()[0]) for caller in callers}) == 4
    smith("lock", "l", "--", "sh", "-c", "exit 7", status=7)
    client.locks.acquire("l", "somebody")
    assert "somebody" in smith("lock", "l", "--timeout", "0", "--", "true", status=124).stderr
    assert "somebody" in smith("tasks", "locks").stdout


def test_finished_work_outlasts_an_outage_of_a_daemon_that_it_cannot_start(client):
    shared = Client(socket=client.daemon.status().socket)
    with shared.tasks.claiming("t") as claim:
        launch.stop(client.places)
        restart = threading.Timer(0.3, client.daemon.status)
        restart.start()
        claim.result = "kept"
    restart.join()
    assert client.tasks.get("t").result == "kept"


def test_a_waiter_outlives_many_restarts(client):
    token = client.locks.acquire("l").token
    waiter = started("lock", "l", "--", "echo", "got it")
    for _ in range(4):
        eventually(lambda: client.locks.list()[0].waiting)
        launch.stop(client.places)
    client.locks.release("l", token)
    assert waiter.communicate()[0] == b"got it\n"


async def test_a_lock_won_just_before_a_cancellation_is_given_back(client):
    async with AsyncClient() as smith:
        await smith.locks.list()
        acquiring = asyncio.create_task(smith.locks.acquire("l", wait_ms=1000))
        await asyncio.sleep(0)
        eventually(client.locks.list)
        acquiring.cancel()
        assert (await smith.locks.acquire("l", wait_ms=20_000)).acquired


def test_a_script_can_manage_tasks(smith):
    smith("tasks", status=1)
    token = smith("tasks", "claim", "Write \x1b[2Jdocs", "--key", "k", "--namespace", "n").stdout.strip()
    smith("tasks", "--namespace", "n", "claim", "k", status=1)
    smith("tasks", "complete", "k", "--namespace", "n", "--token", "1", status=1)
    smith("tasks", "complete", "k", "--namespace", "n", "--token", token, "--result", "ten pages")
    assert smith("tasks").stdout.endswith("done     n  Write docs  ten pages\n")
    assert "ten pages" in smith("tasks", "wait", "k", "--namespace", "n").stdout
    assert smith("tasks", "configure", "--lease", "1m", "--json").json["lease_ms"] == 60_000
    assert smith("tasks", "configure", "--reset", "--json").json["lease_ms"] == 600_000
    assert "task" in smith("search", "pages").stdout
    smith("tasks", "clear", "--namespace", "n", status=1)
    assert smith("tasks", "clear", "--namespace", "n", "--yes", "--json").json == {"removed": 1}


@pytest.mark.slow
def test_the_swarm_example(home):
    example = Path(__file__).parents[1] / "examples/swarm.py"
    lines = subprocess.check_output([sys.executable, example], text=True).splitlines()
    assert Counter(line[-1] for line in lines if ": done by" in line) == {"1": 11, "2": 1}
