"""The rules of tasks and locks, through the socket."""

import json
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count, islice

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support import Wire, eventually, request, write

from smithd import Client, ConflictError, LimitError, NotFoundError, ValidationError
from smithd.client import launch
from smithd.protocol.tasks import MAX_RESULT_BYTES


def finish(client, title, result=None, **terms):
    token = client.tasks.claim(title, **terms).token
    return client.tasks.complete(title, terms.get("namespace", "default"), token=token, result=result)


def titles(found):
    return [task.title for task in found]


def test_a_refusal_tells_the_holder_and_then_the_result(client):
    won = client.tasks.claim("Fetch  Q3 ", owner="a")
    refused = client.tasks.claim("fetch q3", owner="b", force=True)
    assert (refused.claimed, refused.token, refused.task.owner) == (False, None, "a")
    assert refused.task.lease_until - refused.task.claimed_at == timedelta(minutes=10)
    client.tasks.complete("FETCH Q3", token=won.token, result={"rows": 2**70})
    assert client.tasks.claim("fetch q3").task.result == {"rows": 2**70}
    assert client.tasks.claim("fetch q3", "other").claimed
    assert client.tasks.claim("fetch q3", key="Fetch Q3").claimed


def test_force_keeps_the_earlier_attempt(client):
    finish(client, "t", "first")
    task = finish(client, "t", "second", force=True)
    assert (task.result, task.attempts, [attempt.result for attempt in task.earlier]) == (
        "second",
        2,
        ["first"],
    )
    assert [hit.snippet for hit in client.search("t", type="task")] == ["t second"]


def test_a_ttl_is_not_the_lease(client):
    token = client.tasks.claim("t", ttl_ms=1).token
    time.sleep(0.01)
    assert not client.tasks.claim("t").claimed
    client.tasks.complete("t", token=token)
    finish(client, "short lease", lease_ms=1)
    time.sleep(0.01)
    assert client.tasks.get("t").expired
    assert client.tasks.filter_new(["T", "short lease", "new", "new"]).titles == ["T", "new", "new"]
    assert titles(client.tasks.list()) == ["short lease"]
    assert client.tasks.prune().removed == 1
    assert client.tasks.prune(before=datetime.now(UTC)).removed == 1


def test_bad_requests_change_nothing(client):
    token = client.tasks.claim("t").token
    with pytest.raises(LimitError):
        client.tasks.complete("t", token=token, result="x" * MAX_RESULT_BYTES)
    with pytest.raises(NotFoundError):
        client.tasks.complete("other", token=token)
    for bad in ({"title": "  "}, {"title": "u", "lease_ms": 0}, {"title": "u", "ttl_ms": 2**62}):
        with pytest.raises(ValidationError):
            client.tasks.claim(**bad)
    assert [task.status for task in client.tasks.list()] == ["pending"]


def test_a_batch_wins_each_free_title_once_and_can_be_repeated(client):
    client.tasks.claim("b")
    claims = client.tasks.claim_many(["a", "b", "A", "c"], request_id="r")
    assert [claim.claimed for claim in claims] == [True, False, False, True]
    again = client.tasks.claim_many(["a", "b", "A", "c"], request_id="r")
    assert [claim.token for claim in again] == [claim.token for claim in claims]


def test_listing_and_statistics(client):
    finish(client, "Old report", "Ünïcode warning")
    middle = datetime.now(UTC)
    client.tasks.fail("flaky", token=client.tasks.claim("flaky").token, reason="timeout")
    client.tasks.claim("running", "other")
    client.tasks.claim("crashed", lease_ms=1)
    time.sleep(0.01)
    assert titles(client.tasks.list()) == ["crashed", "running", "flaky", "Old report"]
    assert titles(client.tasks.list(status=["done", "failed"], since=middle)) == ["flaky"]
    assert (
        titles(client.tasks.list(query=" üNÏ ")) == titles(client.tasks.list(until=middle)) == ["Old report"]
    )
    assert titles(client.tasks.list(cursor=client.tasks.list(limit=1, offset=1).cursor)) == [
        "flaky",
        "Old report",
    ]
    stats = client.tasks.stats()[0]
    assert (stats.pending, stats.lapsed, stats.done, stats.failed, stats.claims) == (0, 1, 1, 1, 3)


def test_the_cap_never_evicts_a_running_task(client):
    token = client.tasks.claim("running").token
    assert client.tasks.configure(max_finished=2, lease_ms=5000).max_attempts == 3
    for number in range(5):
        assert finish(client, f"job {number}").lease_ms == 5000
    assert titles(client.tasks.list()) == ["job 4", "job 3", "running"]
    assert len(client.search("job")) == 2
    assert client.tasks.complete("running", token=token).status == "done"
    assert client.tasks.configure(max_finished=None).lease_ms == 5000


def test_tokens_rise_even_over_a_lost_store(home, client):
    first = client.tasks.claim("t").token
    launch.stop(client.places)
    (home / ".smith/smith.db").unlink()
    assert first < client.tasks.claim("t").token < client.locks.acquire("l").token < 2**53


def test_closing_frees_an_attached_claim_but_a_restart_does_not(client):
    with Client() as holder:
        holder.tasks.claim("attached", attached=True)
        holder.tasks.claim("loose")
        holder.locks.acquire("lock", attached=True)
    assert client.tasks.wait("attached", wait_ms=20_000).lapsed
    assert client.locks.acquire("lock", wait_ms=20_000).acquired
    with Client() as holder:
        token = holder.tasks.claim("attached", attached=True).token
        launch.stop(client.places)
    assert not client.tasks.claim("attached").claimed and not client.tasks.claim("loose").claimed
    with Client() as holder:
        holder.tasks.renew("attached", token=token, attached=True)
    assert client.tasks.wait("attached", wait_ms=20_000).lapsed


def test_a_claim_whose_reply_was_lost_is_neither_lost_nor_won_twice(client):
    wire = Wire(client.daemon.status().socket)
    wire.send(request(1, "tasks.claim", title="t", attached=True, request_id="r"))
    token = wire.read()["result"]["token"]
    wire.close()
    assert client.tasks.wait("t", wait_ms=20_000).lapsed
    again = client.tasks.claim("t", request_id="r")
    assert (again.token, again.task.lapsed, again.task.attempts) == (token, False, 1)
    client.tasks.fail("t", token=token)
    assert not client.tasks.claim("t", request_id="r").claimed


def test_many_waits_do_not_hold_up_the_request_that_ends_them(client):
    token = client.tasks.claim("t").token
    assert client.tasks.wait("t", wait_ms=20).status == "pending"
    wire = Wire(client.daemon.status().socket)
    wire.send(*(request(n, "tasks.wait", title="t") for n in range(300)))
    wire.send(request("end", "tasks.complete", title="t", token=token, result=7))
    assert {wire.read()["result"]["result"] for _ in range(301)} == {7}
    wire.close()


def test_events_tell_of_lapses_and_expiry_by_themselves(client):
    events = client.tasks.subscribe("mine")
    client.tasks.claim("elsewhere")
    client.tasks.claim("t", "mine", lease_ms=30)
    assert [event.type for event in islice(events, 2)] == ["claimed", "lapsed"]
    finish(client, "t", namespace="mine", ttl_ms=30)
    assert [event.type for event in islice(events, 3)] == ["claimed", "done", "expired"]
    after = client.tasks.events(wait_ms=0).after
    client.tasks.delete("t", "mine")
    launch.stop(client.places)
    assert client.tasks.events(after=after, wait_ms=0).missed


def test_finished_tasks_are_found_with_their_session_and_without_their_secrets(client):
    client.sessions.create(id="s", project="shop")
    result = {"note": "migrated the invoices", "password": "hunter22x"}
    assert finish(client, "Database move", result, session="s").result == result
    (hit,) = client.search("invoices", project="shop")
    assert (hit.type, hit.session) == ("task", "s")
    assert not client.search("hunter22x")
    assert client.sessions.get("s").trace_count == len(client.traces.list("s")) == 0
    client.tasks.clear()
    assert not client.search("invoices")


def test_a_lock_goes_to_whoever_came_first(client):
    held = client.locks.acquire("l", "first")
    refused = client.locks.acquire("l", wait_ms=20)
    assert (refused.acquired, refused.holder) == (False, "first")
    order = []

    def queue_up(number):
        token = client.locks.acquire("l", wait_ms=60_000).token
        order.append((number, token))
        client.locks.release("l", token)

    leaver = Wire(client.daemon.status().socket)
    leaver.send(request(1, "locks.acquire", name="l", wait_ms=60_000))
    eventually(lambda: client.locks.list()[0].waiting == 1)
    with ThreadPoolExecutor(6) as threads:
        for number in range(6):
            threads.submit(queue_up, number)
            eventually(lambda number=number: client.locks.list()[0].waiting == number + 2)
        leaver.close()
        assert not client.locks.release("l", held.token + 1).released
        assert client.locks.release("l", held.token).released
    assert [number for number, _ in sorted(order, key=lambda pair: pair[1])] == list(range(6))


def test_a_lapsed_lock_is_taken_over_and_its_holder_fenced(client):
    old = client.locks.acquire("l", lease_ms=50, request_id="r")
    assert client.locks.acquire("l", lease_ms=50, request_id="r").token == old.token
    assert client.locks.acquire("l", wait_ms=20_000).token > old.token
    with pytest.raises(ConflictError):
        client.locks.renew("l", old.token)
    assert not client.locks.release("l", old.token).released


def test_a_pipelined_wait_for_a_lock_keeps_its_place_and_its_request_is_spent(client):
    wire = Wire(client.daemon.status().socket)
    first = request(1, "locks.acquire", name="l", owner="first", wait_ms=500, request_id="r")
    wire.send(request(0, "sessions.create"), first, request(2, "locks.acquire", name="l", owner="second"))
    replies = {reply["id"]: reply["result"] for reply in (wire.read() for _ in range(3))}
    assert (replies[1]["acquired"], replies[2]["holder"]) == (True, "first")
    client.locks.release("l", replies[1]["token"])
    wire.send(first)
    assert wire.read()["error"]["data"]["type"] == "conflict"
    wire.close()


def test_a_close_after_a_half_close_is_noticed(client):
    wire = Wire(client.daemon.status().socket)
    wire.send(
        request(1, "tasks.claim", title="t", attached=True), request(2, "tasks.events", namespace="quiet")
    )
    wire.socket.shutdown(socket.SHUT_WR)
    wire.read()
    wire.close()
    assert client.tasks.wait("t", wait_ms=20_000).lapsed


def test_a_waiter_gets_the_result_of_a_task_that_is_evicted_at_once(client):
    client.tasks.configure(max_finished=1)
    tokens = {title: client.tasks.claim(title).token for title in "ab"}
    waiter, holder = (Wire(client.daemon.status().socket) for _ in range(2))
    waiter.send(request(1, "tasks.wait", title="a"))
    eventually(lambda: client.tasks.stats()[0].waiting)
    holder.send(
        *(request(1, "tasks.complete", title=t, token=token, result=t) for t, token in tokens.items())
    )
    assert waiter.read()["result"]["result"] == "a"
    waiter.close()
    holder.close()


def test_keywords_are_found_inside_results_and_a_titles_secret_is_in_no_hit(client):
    finish(client, "use ghp_" + "a1B2" * 9, {"stdout": 'say "hi"'})
    assert (len(client.tasks.list(query='"hi"')), len(client.tasks.list(query="stdout"))) == (1, 0)
    assert "a1b2" not in repr(client.search("hi")[0]).lower()


STATE = {
    "lastRun": 1700000000900,
    "seenSignatures": ["h:1", "stuck", "broken"],
    "runCount": 7,
    "history": [
        {"title": "Hashed", "signature": "h:1", "status": "done", "timestamp": 1700000000900, "result": "42"},
        {"title": "Stuck", "signature": "stuck", "status": "pending", "timestamp": 1700000000500, "ttlMs": 5},
        {
            "title": "Broken",
            "signature": "broken",
            "status": "failed",
            "timestamp": 1700000000700,
            "failReason": "no",
        },
    ],
}


def test_an_export_of_agent_diaries_comes_back_the_same(home, smith, client):
    path = write(home / "export.json", json.dumps(STATE))
    for _ in range(2):
        smith("tasks", "import", path)
        assert json.loads(smith("tasks", "export").stdout) == STATE
    assert client.tasks.claim("anything", key="h:1").task.result == "42"
    assert client.tasks.claim("stuck").claimed
    client.tasks.claim("local")
    assert client.tasks.import_state(STATE).kept == 3
    smith("tasks", "import", path, "--replace")
    assert json.loads(smith("tasks", "export").stdout) == STATE


def test_its_files_and_its_database_import_by_agent(home, smith, client):
    old = {"history": [{"title": "No  Status", "timestamp": 1, "result": "r"}]}
    write(home / ".agent-diaries/diary_one.json", json.dumps(old))
    write(home / ".agent-diaries/diary_emptied.json", "null")
    db = sqlite3.connect(home / "d.db", isolation_level=None)
    db.execute("CREATE TABLE renamed (key TEXT PRIMARY KEY, value TEXT)")
    db.execute("INSERT INTO renamed VALUES ('diary_a/b', ?)", (json.dumps(STATE),))
    db.close()
    smith("tasks", "import", ".agent-diaries")
    smith("tasks", "import", "d.db")
    assert client.tasks.get("no status", "one").status == "done"
    assert len(client.tasks.list(namespace="a/b")) == 3
    smith("tasks", "import", "-", "--replace", input="[]", status=1)
    assert "not JSON" in smith("tasks", "import", write(home / "half.json", '{"history": ['), status=1).stderr
    assert (
        "timestamp" in smith("tasks", "import", "-", input='{"history": [{"title": "t"}]}', status=1).stderr
    )


def test_the_public_samples_of_agent_diaries(samples, smith):
    folder = samples / "peers/agent-diaries"
    smith("tasks", "import", folder / "export.json")
    assert json.loads(smith("tasks", "export").stdout) == json.loads((folder / "export.json").read_text())
    for name in ("diary.db", "diary_data-collector.json"):
        counts = smith("tasks", "import", folder / name, "--replace", "--json").json
        assert counts["namespaces"]["data-collector"]["imported"] == 6


@pytest.mark.slow
def test_the_rules_against_a_model(client):
    names, some_title = count(), st.sampled_from("ab")

    class Tasks(RuleBasedStateMachine):
        """A lease or ttl is either a millisecond, and waited out, or longer than the test."""

        def __init__(self):
            super().__init__()
            self.namespace, self.model, self.tokens = f"n{next(names)}", {}, [0]

        @rule(
            title=some_title,
            brief=st.booleans(),
            expires=st.booleans(),
            force=st.booleans(),
            id=st.sampled_from("123456"),
        )
        def claim(self, title, brief, expires, force, id):
            terms = {"lease_ms": 1 if brief else None, "ttl_ms": 1 if expires else None, "force": force}
            claim = client.tasks.claim(title, self.namespace, request_id=id, **terms)
            old = self.model.get(title)
            if old and id in old["ids"]:
                repeat = old["status"] == "pending" and id == old["ids"][-1]
                assert claim.token == (old["token"] if repeat else None)
                return
            expired = old and old["status"] != "pending" and old["expires"]
            free = (
                not old
                or expired
                or (old["brief"] if old["status"] == "pending" else force)
                or (old["status"] == "failed" and old["failures"] < 3)
            )
            assert claim.claimed == bool(free)
            if free:
                assert claim.token > self.tokens[-1]
                self.tokens.append(claim.token)
                attempts, ids = (
                    old["attempts"] + 1 if old and not expired else 1,
                    [*(old["ids"] if old else ()), id],
                )
                self.model[title] = {
                    "status": "pending",
                    "token": claim.token,
                    "attempts": attempts,
                    "ids": ids,
                }
                self.model[title] |= {"brief": brief, "expires": expires}
                self.model[title]["failures"] = old["failures"] if old and not expired else 0

        @rule(title=some_title, age=st.integers(1, 3), action=st.sampled_from(["renew", "complete", "fail"]))
        def use_a_token(self, title, age, action):
            token, task = self.tokens[-min(age, len(self.tokens))], self.model.get(title)
            status = {"renew": "pending", "complete": "done", "fail": "failed"}[action]
            terms = {"lease_ms": 600_000} if action == "renew" else {}

            def use():
                return getattr(client.tasks, action)(title, self.namespace, token=token, **terms)

            if task and task["token"] == token and task["status"] in ("pending", status):
                assert use().status == status
                if task["status"] != status:
                    task["failures"] = task["failures"] + 1 if status == "failed" else 0
                task |= {"status": status, "brief": False}
            else:
                with pytest.raises(ConflictError if task else NotFoundError):
                    use()

        @rule(title=some_title)
        def delete(self, title):
            assert client.tasks.delete(title, self.namespace).deleted == bool(self.model.pop(title, None))

        @invariant()
        def the_store_agrees(self):
            time.sleep(0.002)
            stored = client.tasks.list(namespace=self.namespace, include_expired=True)
            assert {
                task.title: (task.status, task.attempts, task.lapsed or task.expired) for task in stored
            } == {
                title: (
                    task["status"],
                    task["attempts"],
                    task["brief" if task["status"] == "pending" else "expires"],
                )
                for title, task in self.model.items()
            }

    run_state_machine_as_test(Tasks, settings=settings(max_examples=40, stateful_step_count=30))


def test_a_repeat_that_waits_further_back_wins_with_its_original(client):
    held, wire = client.locks.acquire("l"), Wire(client.places.socket)
    ids = ("r", "other", "r")
    wire.send(
        *(request(n, "locks.acquire", name="l", wait_ms=600_000, request_id=id) for n, id in enumerate(ids))
    )
    eventually(lambda: client.locks.list()[0].waiting == 3)
    client.locks.release("l", held.token)
    tokens = {reply["id"]: reply["result"]["token"] for reply in (wire.read(), wire.read())}
    wire.close()
    assert tokens[0] == tokens[2] > held.token


def test_the_list_takes_the_start_of_a_sessions_id(client, smith):
    def titles(session):
        return [task["title"] for task in smith("tasks", "--json", "--session", session).json["tasks"]]

    client.sessions.create(id="s10-long")
    smith("tasks", "claim", "stored", "--session", "s10-long", "--namespace", "one")
    smith("tasks", "claim", "not stored", "--session", "s1", "--namespace", "two")
    assert titles("s10") == ["stored"]
    assert titles("s1") == ["not stored"]
