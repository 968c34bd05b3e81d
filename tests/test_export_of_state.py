"""Runs, memories and tasks go with an export, and merge with what the other store has."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from support import at, eventually, ids, write

from smithd import Client
from smithd.errors import ConflictError


@pytest.fixture
def other(home):
    with Client(home / "other") as client:
        yield client


def records(client, **filters):
    page = client.export(**filters)
    found = list(page)
    while page.cursor:
        page = client.export(page.cursor, **filters)
        found += page
    return found


@pytest.fixture
def load(home):
    def run(client, lines, **options):
        path = write(home / "export.jsonl", *(json.dumps(line) + "\n" for line in lines))
        return client.import_logs([path], **options)

    return run


def counts(report):
    assert report.errors == []
    return report.runs, report.memories, report.tasks, report.merged


def fact(id, text, seconds=0, **more):
    times = dict.fromkeys(("created_at", "updated_at", "stated_at"), at(seconds).isoformat())
    return {"smith": 1, "type": "semantic", "id": id, "text": text, "confidence": 0.8} | times | more


def fill(client):
    for user in ("ann", "bob"):
        client.sessions.create(id=user, user=user, title="first")
        client.runs.create(user, id=f"run-{user}", config={"big": 2**80})
        client.traces.add(session=user, id="t", role="user", content="before", run=f"run-{user}")
        client.facts.add(f"{user} likes tea", user=user, evidence=[{"session": user, "id": "t"}])
        client.tasks.complete(user, token=client.tasks.claim(user, session=user).token, result=[])
    client.traces.update("ann", "t", content="after")
    client.sessions.update("ann", title="second")
    client.runs.update("run-ann", status="failed", last_error={"code": "x", "message": "boom"})
    old = client.facts.add("The server listens on 8080", project="shop", tags=["ports"])
    client.facts.add("The server listens on 9090", project="shop")
    client.memory.get(old.id)
    client.facts.add("We use tabs", supersedes=[client.facts.add("Spaces are the rule").id])
    client.memory.update(client.facts.add("We used CVS").id, text="We use git")
    client.working.act("deploy", type="push", parameters={"n": 2**70}, success=False, agent="ops")
    client.episodes.add("migrate", outcome="failure", lessons=["lock the table first"])
    client.tasks.configure(namespace="jobs", max_attempts=7)
    client.tasks.fail("retry", token=client.tasks.claim("retry").token, reason="no disk")
    return client.tasks.claim("retry", owner="ops").token


def test_all_of_it_makes_the_round_trip(client, other, load):
    token = fill(client)
    exported = records(client)
    assert counts(load(other, exported, dry_run=True)) == (2, 9, 3, 0)
    assert counts(load(other, exported)) == (2, 9, 3, 0)
    assert json.dumps(records(other)) == json.dumps(exported)
    for view in (
        lambda one: one.memory.list(),
        lambda one: one.runs.list(),
        lambda one: one.runs.traces("run-ann"),
        lambda one: one.sessions.get("ann"),
        lambda one: [one.tasks.get(title) for title in ("ann", "retry")],
        lambda one: one.tasks.stats(),
        lambda one: sorted(ids(one.search("ann"))),
    ):
        assert view(other) == view(client)
    with pytest.raises(ConflictError):
        other.tasks.complete("retry", token=token)
    assert not other.tasks.claim("retry").claimed
    for store in (client, other):
        before = store.daemon.status().change
        assert counts(load(store, exported)) == (0, 0, 0, 0)
        assert store.daemon.status().change == before
    assert client.tasks.complete("retry", token=token).status == "done"


def test_later_changes_win_in_whichever_order_they_come(client, other, load):
    token = fill(client)
    early = records(client)
    client.tasks.complete("retry", token=token, result="fine")
    client.runs.update("run-bob", status="in_progress")
    client.working.finish("deploy", outcome="success", agent="ops")
    client.memory.update(client.memory.list(user="bob")[0].id, text="bob likes coffee")
    client.memory.get(client.memory.list(user="ann")[0].id)
    client.sessions.update("ann", title=None)
    client.traces.update("ann", "t", content="at last")
    late = records(client)
    load(other, early)
    assert counts(load(other, late)) == (0, 0, 0, 4)
    assert counts(load(other, early)) == (0, 0, 0, 0)
    assert records(other) == late


def test_a_task_done_in_both_stores_keeps_both_results(client, other, load):
    for store, result in ((other, "here"), (client, "there")):
        store.tasks.complete("report", token=store.tasks.claim("report").token, result=result)
    load(other, records(client))
    task = other.tasks.get("report")
    assert (task.result, [one.result for one in task.earlier]) == ("there", ["here"])
    assert len(other.search("report")) == 1


def test_facts_are_not_doubled_and_their_contradictions_are_settled(client, other, load):
    known = other.facts.add("The cache isn't shared.", tags=["here"])
    port = other.facts.add("Staging listens on 8080")
    client.facts.add("the cache is not shared", tags=["there"])
    newer = client.facts.add("Staging listens on 9090")
    assert counts(load(other, records(client))) == (0, 1, 0, 1)
    assert counts(load(other, records(client))) == (0, 0, 0, 0)
    facts = {one.id: one for one in other.memory.list()}
    assert (facts[known.id].tags, facts[known.id].times_stated) == (["here", "there"], 2)
    assert (facts[port.id].superseded_by, facts[newer.id].contradicts) == (newer.id, [port.id])
    for _ in range(2):
        load(client, records(other))
        load(other, records(client))
    for store in (client, other):
        assert sorted(one.times_stated for one in store.memory.list()) == [1, 1, 2]


def test_filters_select_what_belongs_to_them(client):
    fill(client)

    def types(**filters):
        return [record["type"] for record in records(client, **filters)]

    assert types(user="ann") == ["session", "trace", "run", "semantic", "task"]
    assert "bob" not in json.dumps(records(client, user="ann"))
    assert types(session="bob") == ["session", "trace", "run", "task"]
    assert types(role="user", user="bob") == ["session", "trace", "run"]
    assert types(project="shop") == ["semantic"] * 2
    assert types(agent="ops") == ["working"]
    assert types(type="task") == ["namespace"] * 2 + ["task"] * 3
    assert set(types(type="memory")) == {"working", "episodic", "semantic"}
    assert types(role="nobody") == types(until=at(-(10**8))) == []
    edited = client.memory.update(client.memory.list(user="bob")[0].id, tags=["new"])
    assert [record["id"] for record in records(client, since=edited.updated_at)] == [edited.id]


def test_pages_go_on_within_and_between_the_parts(client, load):
    client.sessions.create(id="s")
    client.runs.create("s")
    big = [fact(str(n), f"fact{n}", source="x" * 900_000) for n in range(6)]
    load(client, big)
    client.tasks.claim_many([f"task {n:04}" for n in range(2100)])
    found = records(client)
    assert [one["id"] for one in found if one["type"] == "semantic"] == list("012345")
    assert [one["title"] for one in found[-2100:]] == [f"task {n:04}" for n in range(2100)]
    assert len(found) == 2109


def test_what_arrives_ends_on_time(client, other, load):
    end = datetime.now(UTC) + timedelta(seconds=2)
    client.sessions.create(id="s")
    client.runs.create("s", id="r", expires_at=end)
    client.facts.add("The door is open", expires_at=end)
    client.tasks.claim("held", lease_ms=2000)
    start = other.tasks.events(wait_ms=0).after
    load(other, records(client))
    # Neither of these looks makes anything happen by itself.
    eventually(lambda: records(other)[1]["status"] == "expired")
    assert not other.search("door")
    assert other.tasks.wait("held", wait_ms=10_000).lapsed
    assert [event.type for event in other.tasks.events(after=start, wait_ms=0)] == ["imported", "lapsed"]


def test_a_real_ending_beats_one_that_the_clock_made(clock, client, other, load):
    other.sessions.create(id="s")
    other.runs.create("s", id="r", expires_at=clock.after(60))
    other.working.act("deploy", type="push")
    load(client, records(other))
    other.runs.update("r", status="cancelled")
    other.working.finish("deploy", outcome="success")
    clock.advance(7200)
    assert (client.runs.get("r").status, client.memory.list()[0].outcome) == ("expired", "partial")
    load(client, records(other))
    assert (client.runs.get("r").status, client.memory.list()[0].outcome) == ("cancelled", "success")


def test_a_deleted_memory_stays_deleted_until_it_is_restored(home, client, load):
    lines = [fact("a", "Tea is hot"), fact("b", "Ice is cold")]
    load(client, lines[:1], watch=True)
    client.memory.delete("a")
    write(home / "export.jsonl", *(json.dumps(line) + "\n" for line in lines[::-1]))
    assert ids(eventually(lambda: list(client.memory.list()))) == ["b"]
    client.sources.remove(str(home / "export.jsonl"))
    assert load(client, lines).left_out_memories == 1
    assert load(client, lines, restore=True).memories == 1


def test_the_runs_of_a_deleted_session_stay_out(client, load):
    fill(client)
    exported = records(client)
    client.sessions.delete("ann")
    assert counts(load(client, exported))[0] == 0
    assert ids(client.runs.list()) == ["run-bob"]


def test_limits_exclusions_and_masking_hold(home, load):
    write(home / ".smith/config.toml", '[memory]\nmax_semantic = 2\n[import]\nexclude = ["secret"]\n')
    lines = [
        fact(name, f"{name} has PGPASSWORD=hunter2", importance=0.1 * len(name))
        for name in ("b", "cc", "ddd")
    ]
    with Client() as client:
        report = load(client, [*lines, fact("x", "hidden", project="/src/secret")])
        assert (report.excluded_memories, report.masked) == (1, 3)
        assert "`max_semantic`" in report.warnings[0].message
        assert sorted(ids(client.memory.list())) == ["cc", "ddd"]
        assert "hunter2" not in json.dumps(records(client))
        assert load(client, lines).memories == 0


def test_a_bad_record_costs_only_itself(client, other, load):
    fill(client)
    good = {record["type"]: record for record in records(client)}
    bad = {
        "no session": good["run"] | {"session": "nowhere"},
        "`created_at` has no time zone": good["run"] | {"created_at": "2026-03-02T10:00:00"},
        "`lease_ms`": good["task"] | {"lease_ms": 2**70},
        "`confidence`": fact("a", "x", confidence=2),
        "`colour`": fact("a", "x", colour="red"),
        "`text`": fact("a", " "),
        "1 MiB": fact("a", "x", source="x" * 2**20),
    }
    report = load(other, [*bad.values(), fact("kept", "It works")])
    assert (report.skipped, ids(other.memory.list())) == (len(bad), ["kept"])
    messages = {error.line: error.message for error in report.errors}
    for line, cause in enumerate(bad, 1):
        assert cause in messages[line]


def test_the_command_detects_and_counts_an_export_of_memories_alone(home, smith, client):
    client.facts.add("Tea is hot")
    client.facts.add("Ice is cold")
    done = smith("import", "-", input=smith("export").stdout, env={"SMITH_HOME": str(home / "other")})
    assert done.stdout == "Imported 2 memories from 1 file (1 smith).\n"
