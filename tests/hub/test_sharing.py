"""Joining and leaving, and what outages do to shared claims."""

import asyncio
import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hub_servers import PASSWORD
from support import eventually, write

from smithd import AsyncClient, Client
from smithd.client import launch
from smithd.daemon.hub.server import scrubbed, shown
from smithd.errors import UnavailableError


def test_200_agents_on_4_daemons_through_a_restart_and_a_kill(machine, server):
    daemons = [machine() for _ in range(4)]

    def agent(number):
        tokens = {}
        for task in range(10):
            if task == 8:
                killed.wait(60)  # However slow the killing is, it comes within the race.
            while True:
                try:
                    claim = daemons[number % 4].tasks.claim(f"t{task}", request_id=f"{number}")
                    break
                except UnavailableError:
                    time.sleep(0.2)
            tokens |= {task: claim.token} if claim.claimed else {}
            progress.append(task)
        return tokens

    progress, killed, victim = [], threading.Event(), daemons[0].daemon.status().pid
    with ThreadPoolExecutor(200) as pool:
        results = pool.map(agent, range(200))
        eventually(lambda: len(progress) > 100)
        server.kill()
        assert len(progress) < 2000
        killed.set()
        server.start()
        os.kill(victim, signal.SIGKILL)
        won = list(results)
    assert Counter(task for tokens in won for task in tokens) == dict.fromkeys(range(10), 1)
    for task, token in (pair for tokens in won for pair in tokens.items()):
        assert daemons[task % 4].tasks.complete(f"t{task}", token=token).attempts == 1


def test_a_hung_hub_fails_shared_claims_and_slows_nothing_local(machine, server):
    smith = machine("local_namespaces = ['mine*']")
    server.signal(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(11) as pool:
            shared = pool.submit(smith.tasks.claim, "t")
            reads = [pool.submit(smith.tasks.get, "t") for _ in range(10)]
            assert smith.tasks.claim("t", namespace="mine").claimed
            smith.traces.add(session="s", role="user", content="local")
            assert smith.search("local")
            assert not any(each.done() for each in (shared, *reads))
            with pytest.raises(UnavailableError, match="the hub"):
                shared.result()
    finally:
        server.signal(signal.SIGCONT)
    eventually(lambda: not smith.hub.status().problem)
    smith.tasks.claim("u")
    page = smith.tasks.list(limit=1)
    listed = [task.namespace for task in (*page, *smith.tasks.list(cursor=page.cursor))]
    assert (listed[0], listed.count("mine")) == ("default", 1)


def test_earlier_tasks_move_to_the_hub_and_come_back_on_leaving(machine, url):
    first, late = machine(), machine(join=False)
    first.tasks.claim("both", owner="first")
    late.tasks.claim("both", owner="late")
    own = late.tasks.claim("own")
    joined = late.hub.join(url, history=False)
    assert (joined.moved, joined.superseded, late.tasks.get("both").owner) == (1, 1, "first")
    first.tasks.complete("own", token=own.token, result="egret")
    assert late.tasks.get("own").result == "egret"
    late.hub.leave()
    assert (late.tasks.get("own").result, len(late.search("egret"))) == ("egret", 1)
    assert late.tasks.claim("new").token > own.token
    assert first.tasks.claim("new").claimed
    assert not list(Path(late.places.home).glob("hub.*"))


def test_leaving_takes_the_latest_and_joining_again_revives_nothing(machine, url):
    a, b = machine(), machine()
    a.tasks.once("t", lambda: "first")
    lock = a.locks.acquire("l")
    b.hub.leave()
    assert b.tasks.once("t", lambda: "again") == "first"
    a.tasks.delete("t")
    a.locks.release("l", lock.token)
    b.hub.join(url)
    assert (a.tasks.list().tasks, a.locks.list().locks) == ([], [])


def test_a_daemon_that_already_runs_joins_by_the_environment_and_a_lost_driver_stops_no_local_work(
    machine, url, monkeypatch, home
):
    machine().tasks.claim("t")
    (late := machine(join=False)).daemon.status()
    with monkeypatch.context() as container:
        container.setenv("SMITH_HUB_URL", url)
        with Client(home=late.places.home) as client:
            assert not client.tasks.claim("t").claimed
    for driver in ("psycopg", "pymongo", "redis"):
        write(home / f"broken/{driver}.py", "raise ImportError('gone')")
    monkeypatch.setenv("PYTHONPATH", str(home / "broken"))
    launch.stop(late.places)
    assert not late.sessions.list().sessions
    with pytest.raises(UnavailableError, match="extra"):
        late.tasks.claim("u")
    assert late.hub.leave().problem


@pytest.mark.parametrize("rest", ["u:se@cret@db/x", "db/x?sslpassword=se@cret", "u:se?cret@db/x?a=b"])
def test_a_shown_url_has_no_password(rest):
    assert shown(f"postgresql://{rest}") == "postgresql://db/x"


def test_a_drivers_error_stays_readable_without_the_password():
    said = scrubbed("the password p@ss must be escaped", "mongodb://u:p@ss@db/x")
    assert said == "the password *** must be escaped"


def holders(machine, word):
    return [
        path.name
        for path in Path(machine.places.home).iterdir()
        if path.is_file() and word in path.read_bytes()
    ]


def test_a_forgotten_text_leaves_the_shared_tasks_and_locks_on_every_machine(machine):
    a, b = machine(), machine()
    b.tasks.once("use kumquat9", lambda: "kumquat9")
    b.locks.acquire("db kumquat9")
    b.tasks.claim("t", namespace="loquat9")
    assert a.forget(text="kumquat9").tasks == 1
    assert [task.result for task in b.tasks.list(status="done")] == ["[forgotten]"] and not b.locks.list()
    b.hub.sync()
    assert holders(a, b"kumquat9") == holders(b, b"kumquat9") == []
    assert a.forget(text="loquat9").ids == ["loquat9"]


def test_a_checkouts_tasks_stay_on_their_machine_and_are_listed_with_the_shared(machine, smith):
    a, b = machine(), machine()
    token = "gh" + "p_" + "a1B2" * 9
    for number in range(4):
        shared = ["--namespace", "all"] * (number % 2)
        smith(
            "once", f"job {number} {token}", *shared, "--", "echo", token, env={"SMITH_HOME": a.places.home}
        )
    assert [task.title[:5] for task in b.tasks.list()] == ["job 3", "job 1"]
    assert holders(b, b"a1B2") == holders(b, b"a1b2a1") == []
    assert not b.tasks.claim(f"job 1 {token}", "all").claimed
    pages = [a.tasks.list(limit=1)]
    a.tasks.claim("meanwhile")
    while pages[-1].cursor:
        pages.append(a.tasks.list(limit=1, cursor=pages[-1].cursor))
    assert [task.title[:5] for page in pages for task in page] == ["job 3", "job 2", "job 1", "job 0"]


def test_an_expired_task_leaves_search_on_every_machine_also_with_the_hub_away(machine, server):
    a, b = machine(), machine()
    a.tasks.once("egret", lambda: 1, ttl_ms=1000)
    b.tasks.get("egret")
    eventually(lambda: a.search("egret") and b.search("egret"))
    eventually(lambda: not a.search("egret") and not b.search("egret"))
    a.tasks.once("heron", lambda: 1, ttl_ms=1000)
    eventually(lambda: a.search("heron"))
    server.kill()
    try:
        eventually(lambda: not a.search("heron"))
    finally:
        server.start()


def test_sharing_goes_on_after_forgetting(machine):
    a, b = machine(), machine()
    for round in ("first", "second"):
        a.traces.add(session=round, role="user", content="x")
        a.tasks.once(f"of {round}", lambda: 1, session=round)
        assert a.forget(session=round).tasks == 1 and not b.tasks.list(session=round)
        b.hub.sync()
        for one, other, name in ((a, b, f"{round} a"), (b, a, f"{round} b")):
            assert one.tasks.claim(name) and not other.tasks.claim(name)
            assert one.locks.acquire(name) and not other.locks.acquire(name)


def test_the_commands_and_the_environment_keep_the_password_private(smith, url, home, monkeypatch):
    smith("hub", "status", status=1)
    said = [
        smith("hub", "join", "-", input=url),
        smith("hub", "status"),
        smith("hub", "sync"),
        smith("doctor"),
    ]
    assert (home / ".smith/hub.json").stat().st_mode & 0o777 == 0o600
    smith("once", "t", "--namespace", "default", "--", "echo", "ran")
    smith("hub", "leave")
    scheme = url.partition(":")[0]
    for bad in (
        f"{scheme}://u:{PASSWORD}@127.0.0.1:1/0",
        f"{scheme}://u:{PASSWORD}/@[x",
        f"ftp://{PASSWORD}",
    ):
        said.append(smith("hub", "join", bad, status=1))
    assert (
        PASSWORD
        not in "".join(each.stdout + each.stderr for each in said) + (home / ".smith/smithd.log").read_text()
    )
    monkeypatch.setenv("SMITH_HUB_URL", url)
    with Client(home=home / "container") as container:
        assert container.tasks.get("t").status == "done"


def test_a_daemon_whose_clock_is_wrong_goes_by_the_servers(machine, url, clock, client):
    held = machine()
    token, lock = held.tasks.claim("t").token, held.locks.acquire("l")
    clock.advance(86_400)
    client.hub.join(url, history=False)
    assert not client.tasks.claim("t").claimed and not client.tasks.get("t").lapsed
    assert not client.locks.acquire("l").acquired
    assert (
        held.tasks.complete("t", token=token).attempts == 1 and held.locks.release("l", lock.token).released
    )
    # Nor does it give itself a day more.
    assert client.tasks.claim("u", lease_ms=50).claimed
    eventually(lambda: held.tasks.claim("u").claimed)


async def test_a_hung_hub_holds_up_no_search_of_an_async_client(machine, server):
    async with AsyncClient(home=machine().places.home) as smith:
        await smith.tasks.claim("t")
        server.signal(signal.SIGSTOP)
        try:
            waiting = [asyncio.ensure_future(each) for each in (smith.tasks.claim("u"), smith.hub.sync())]
            await asyncio.sleep(0.1)
            assert not await smith.search("local") and not any(each.done() for each in waiting)
        finally:
            server.signal(signal.SIGCONT)
        await asyncio.gather(*waiting)
