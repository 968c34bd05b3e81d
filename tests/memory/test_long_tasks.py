"""A task keeps all that it was told, however long it runs or pauses. What is too large is refused."""

import json

import pytest
from support import ids, write

from smithd import Client
from smithd.errors import LimitError, NotFoundError

HOUR = 3600


def seen(memory):
    return [each.data for each in memory.observations]


def export(client, path):
    return write(path, *(json.dumps(record) + "\n" for record in client.export(type="memory")))


def test_every_step_stays_and_only_the_reply_to_a_write_is_short(client, home):
    for n in range(130):
        client.working.observe("audit", f"finding{n}x")
        reply = client.working.act("audit", "check", n, f"error {n}", success=False)
    findings = [f"finding{n}x" for n in range(130)]
    assert (seen(reply), len(reply.actions), reply.omitted) == (findings[30:], 100, 60)
    client.working.update("audit", state={"cursor": 7})
    client.memory.update(reply.id, tags=["big"])
    for found in (client.working.get("audit"), client.memory.get(reply.id), *client.memory.list()):
        assert (seen(found), [each.parameters for each in found.actions]) == (findings, [*range(130)])
    episode = client.working.finish("audit", "failure")
    assert (seen(episode), len(episode.actions), episode.state) == (findings, 130, {"cursor": 7})
    assert episode.lessons == [
        f"check ({n}) failed: error {n}. Nothing worked after that." for n in range(130)
    ]
    assert episode.text.count("\n") == 41 and len(client.memory.context("audit").text) <= 4000
    assert ids(client.memory.search("finding0x")) == [episode.id]
    with Client.temporary() as other:
        assert not other.import_logs([export(client, home / "all.jsonl")]).errors
        assert other.memory.list().memories == client.memory.list().memories
    client.memory.delete(episode.id)
    assert b"finding0x" not in json.dumps(list(client.export())).encode()


def test_tasks_that_differ_in_the_case_of_a_url_are_two(client):
    for page in "aA":
        client.working.update(f"Crawl https://example.com/{page}", state={"page": page})
    assert client.working.get("crawl https://example.com/a").state == {"page": "a"}


def test_a_task_goes_on_after_a_pause(clock, client):
    client.working.update("crawl", "all pages", state={"page": 41}, importance=0.9, idle_ms=2 * HOUR * 1000)
    client.working.observe("crawl", "page 40 is empty")
    before = client.working.act("crawl", "fetch", 41, "timeout", success=False)
    for _ in range(2):
        clock.advance(3 * HOUR)
        assert [(each.type, each.idle) for each in client.memory.list()] == [("episodic", True)]
        assert client.working.get("crawl") == before
        before = client.working.act("crawl", "fetch", 41)
        assert (before.state, seen(before), before.importance) == ({"page": 41}, ["page 40 is empty"], 0.9)
    clock.advance(3 * HOUR)
    episode = client.working.finish("crawl", "success")
    assert (episode.id, episode.state, len(episode.actions)) == (before.id, {"page": 41}, 3)
    assert episode.lessons == ["fetch (41) failed: timeout. It worked on another try."]
    assert client.working.update("crawl").state == {}


def test_a_paused_task_ends_with_its_claim_or_when_working_memory_is_cleared(clock, client):
    claim = client.tasks.claim("claimed")
    for task in ("claimed", "cleared", "judged"):
        last = client.working.update(task, state={"n": 1})
    clock.advance(2 * HOUR)
    client.memory.update(last.id, outcome="failure")
    client.tasks.complete("claimed", token=claim.token)
    client.memory.clear(type="working")
    outcomes = {each.task: each.outcome for each in client.memory.list()}
    assert outcomes == {"claimed": "success", "cleared": "partial", "judged": "failure"}
    for task in outcomes:
        with pytest.raises(NotFoundError):
            client.working.get(task)


def test_an_import_takes_nothing_from_a_running_task(client, home):
    client.working.observe("shared", "first")
    client.working.update("own", state={"here": True})
    with Client.temporary() as other:
        other.working.update("own", state={"here": False})
        other.import_logs([export(client, home / "there.jsonl")])
        client.working.observe("shared", "here")
        other.working.observe("shared", "there")
        newer, older = export(other, home / "newer.jsonl"), export(client, home / "older.jsonl")
        for store, path in ((client, newer), (other, older), (client, newer)):
            store.import_logs([path])
            assert seen(store.working.get("shared")) == ["first", "here", "there"]
    assert client.working.get("own").state == {"here": True}


def test_a_full_task_refuses_more_and_can_still_end(client, home):
    step = {"data": "x" * 9900}
    time = {
        name: client.working.update("now").created_at.isoformat() for name in ("created_at", "updated_at")
    }
    full = {"smith": 1, "type": "working", "id": "w", "text": "", "task": "big", "observations": [step] * 842}
    assert not client.import_logs([write(home / "full.jsonl", json.dumps(full | time))]).errors
    with pytest.raises(LimitError, match=r"8 MiB.*finish it"):
        client.working.observe("big", **step)
    client.working.update("big", state={"blob": "y" * 1_048_000})
    with pytest.raises(LimitError, match="1 MiB"):
        client.working.update("big", goal="z" * 1000)
    client.working.act("big", "parse", "p" * 300, "r" * 300, success=False)
    episode = client.working.finish("big", "failure")
    assert (len(episode.observations), len(episode.actions), episode.goal) == (842, 1, None)


def test_a_fact_keeps_all_its_tags_and_evidence(client):
    for start in (0, 80):
        names = [f"n{n}" for n in range(start, start + 80)]
        fact = client.facts.add("Builds are slow", evidence=names, tags=names)
    assert fact.tags == fact.evidence == [f"n{n}" for n in range(160)]
    client.facts.add("Builds are slow", evidence="a" * 600_000)
    with pytest.raises(LimitError, match="1 MiB"):
        client.facts.add("Builds are slow", evidence="b" * 600_000)
    assert len(client.memory.get(fact.id).evidence) == 161


def test_every_method_refuses_what_is_oversized(client, home, smith):
    big, fact = "the port is not 80 " * 60_000, client.facts.add("kept")
    for call in (
        lambda: client.facts.add(big),
        lambda: client.facts.add("x", source=big),
        lambda: client.episodes.add("x", "success", observations=[{"data": big}]),
        lambda: client.working.update("x", state={"a": big}),
        lambda: client.working.get(big),
        lambda: client.working.observe(big, "x"),
        lambda: client.working.act("x", "x", result=big),
        lambda: client.working.finish("x", "success", [big]),
        lambda: client.memory.update(fact.id, text=big),
        lambda: client.memory.search(big),
        lambda: client.memory.context(big),
    ):
        with pytest.raises(LimitError, match="1 MiB"):
            call()
    assert "1 MiB" in smith("remember", "-", input=big, status=1).stderr
    (record,) = client.export(type="memory")
    report = client.import_logs([write(home / "big.jsonl", json.dumps(record | {"id": "b", "text": big}))])
    assert "1 MiB" in report.errors[0].message and client.memory.list().memories == [fact]
