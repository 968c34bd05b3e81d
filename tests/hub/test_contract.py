"""One suite for the local store and each kind of hub. Where there is a hub, `a` and `b` are two machines."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import eventually

from smithd.errors import ConflictError, NotFoundError

KINDS = ("local", "postgres", "mongodb", "redis")


def test_claims_leases_and_fencing(machine):
    a, b = machine(), machine()
    first = a.tasks.claim("Build it", owner="a", lease_ms=60_000, request_id="r")
    refused = b.tasks.claim("build  it")
    assert (refused.claimed, refused.task.owner, refused.task.lease_until) == (
        False,
        "a",
        first.task.lease_until,
    )
    assert b.tasks.claim("Build it", request_id="r").token == first.token
    a.tasks.renew("Build it", token=first.token, lease_ms=100)
    assert b.tasks.wait("Build it").lapsed
    second = b.tasks.claim("Build it", owner="b")
    assert second.token > first.token
    with pytest.raises(ConflictError):
        a.tasks.complete("Build it", token=first.token)
    a.tasks.complete("Build it", token=second.token, result={"text": "héron\0", "n": 2**60})
    done = b.tasks.claim("Build it").task
    assert (done.status, done.attempts, done.earlier[0].status) == ("done", 2, "lapsed")
    assert done.result == {"text": "héron\0", "n": 2**60}
    eventually(lambda: b.search("heron").hits and a.search("heron").hits)
    forced = b.tasks.claim("Build it", force=True)
    assert a.tasks.delete("Build it").deleted
    with pytest.raises(NotFoundError):
        b.tasks.get("Build it")
    assert a.tasks.claim("Build it").token > forced.token > second.token
    eventually(lambda: not b.search("heron").hits and not a.search("heron").hits)


def test_defaults_batches_lists_and_pruning(machine):
    a, b = machine(), machine()
    a.tasks.configure("n", max_attempts=1, max_finished=2)
    assert b.tasks.stats("n")[0].defaults.max_attempts == 1
    a.tasks.claim("y", namespace="n")
    claims = b.tasks.claim_many(["x", "y", "z", "w", "x"], namespace="n")
    assert [claim.claimed for claim in claims] == [True, False, True, True, False]
    b.tasks.complete("w", namespace="n", token=claims[3].token)
    a.tasks.fail("x", namespace="n", token=claims[0].token, reason="no")
    a.tasks.complete("z", namespace="n", token=claims[2].token, ttl_ms=1)
    time.sleep(0.05)
    assert b.tasks.filter_new(["w", "x", "y", "z"], namespace="n").titles == ["w", "z"]
    assert [(task.key, task.status) for task in b.tasks.list()] == [("x", "failed"), ("y", "pending")]
    assert (b.tasks.stats()[0].claims, b.tasks.prune().removed) == (4, 1)
    state = b.tasks.export("n")
    assert a.tasks.clear("n").removed == 2
    assert not b.tasks.list().tasks
    assert b.tasks.import_state(state, "n").imported == len(a.tasks.list()) == 2


def test_reading_and_overwriting_a_result(machine):
    a, b = machine(), machine()
    assert (b.tasks.has("t"), b.tasks.result("t")) == (False, None)
    held = a.tasks.claim("t", owner="ann")
    with pytest.raises(ConflictError, match="ann holds"):
        b.tasks.set_result("t", result="stolen")
    assert (b.tasks.has("t"), b.tasks.result("t")) == (True, None)
    a.tasks.complete("t", token=held.token, result="first")
    assert b.tasks.set_result("t", result="second", request_id="r").earlier[0].result == "first"
    assert a.tasks.result("t") == "second"
    a.tasks.set_result("t", result="third")
    assert b.tasks.set_result("t", result="second", request_id="r").result == "third"
    eventually(lambda: a.search("third").hits and not a.search("second").hits)
    a.tasks.fail("t", token=a.tasks.claim("t", force=True).token)
    assert (b.tasks.has("t"), b.tasks.result("t")) == (True, "third")
    a.tasks.set_result("t", result="brief", ttl_ms=1)
    eventually(lambda: (b.tasks.has("t"), b.tasks.result("t")) == (False, None))
    b.tasks.set_result("new")
    assert a.tasks.filter_new([{"title": "new"}, {"title": "t", "n": 1}]).titles == [{"title": "t", "n": 1}]


def test_overwrites_that_race_all_count(machine):
    clients = machine(), machine()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: clients[n % 2].tasks.set_result("t", result=n), range(8)))
    task = clients[0].tasks.get("t")
    assert sorted(each.result for each in (task, *task.earlier)) == list(range(8))


def test_waiting_and_events(machine):
    a, b = machine(), machine()
    after = b.tasks.events(wait_ms=0).after
    claim = a.tasks.claim("t", owner="a")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(b.tasks.wait, "t")
        eventually(lambda: b.tasks.stats()[0].waiting)
        a.tasks.complete("t", token=claim.token, result=7)
        assert waiting.result(10).result == 7
    holder = type(a)(home=a.places.home)
    holder.tasks.claim("attached", attached=True)
    assert not b.tasks.claim("attached").claimed
    holder.close()
    assert b.tasks.wait("attached").lapsed
    events = b.tasks.events(after=after)
    assert [(event.type, event.key) for event in events] == [
        ("claimed", "t"),
        ("done", "t"),
        ("claimed", "attached"),
        ("lapsed", "attached"),
    ]


def test_locks(machine):
    a, b = machine(), machine()
    held = a.locks.acquire("l", owner="a")
    assert (b.locks.acquire("l").holder, [lock.name for lock in b.locks.list()]) == ("a", ["l"])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(b.locks.acquire, "l", wait_ms=20_000, lease_ms=300)
        eventually(lambda: b.locks.list()[0].waiting)
        assert a.locks.release("l", held.token).released
        assert waiting.result().token > held.token
    assert a.locks.acquire("l", wait_ms=20_000).token > waiting.result().token
    assert not b.locks.release("l", waiting.result().token).released


def test_a_lock_excludes_and_once_runs_once(machine):
    clients, inside, runs = [machine(), machine()], threading.Lock(), []

    def work(number):
        smith = clients[number % 2]
        got = smith.locks.acquire("l", wait_ms=60_000)
        assert inside.acquire(blocking=False)
        inside.release()
        smith.locks.release("l", got.token)
        return smith.tasks.once("only", lambda: runs.append(number) or number)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(16))) == set(runs)
    assert len(runs) == 1
