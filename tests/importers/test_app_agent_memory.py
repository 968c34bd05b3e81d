"""app-agent-memory's saved file."""

import json
import time
from datetime import UTC, datetime

import pytest
from support import ids

NOW = int(time.time()) * 1000


def when(milliseconds):
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def entry(id, type, content, **more):
    fields = {"id": id, "type": type, "timestamp": NOW, "lastAccessed": NOW, "accessCount": 0}
    return [id, fields | {"content": {"type": type} | content, "importance": 0.5, "tags": []} | more]


def fact(id, text, **more):
    return entry(id, "semantic", {"fact": text, "confidence": 0.5, "evidence": [id]}, **more)


def state(*entries):
    return {"memories": entries, "timestamp": NOW}


@pytest.fixture
def load(home, client):
    def run(saved):
        (home / "saved").write_text(saved if isinstance(saved, str) else json.dumps(saved))
        return client.import_logs([home / "saved"])

    return run


def test_every_field_is_carried_over(client, load):
    action = {
        "timestamp": NOW + 2000,
        "type": "click",
        "parameters": {"x": 1},
        "result": "no",
        "success": False,
    }
    working = {
        "currentTask": "Pay",
        "currentGoal": "A receipt",
        "recentObservations": [{"timestamp": NOW + 1000, "type": "dom", "data": ["form"], "importance": 0.3}],
        "recentActions": [action],
        "context": {"page": 2},
        "temporaryState": {"tries": 1},
    }
    episodic = {
        "task": "Log in",
        "outcome": "failure",
        "actions": [action],
        "lessons": ["Wait"],
        "duration": 70,
    }
    semantic = {"fact": "It is slow", "confidence": 0.7, "source": "inference", "evidence": ["a log"]}
    used = {"lastAccessed": NOW + 5000, "accessCount": 4, "expiresAt": NOW + 10**9}
    report = load(
        state(
            entry("w", "working", working),
            entry("e", "episodic", episodic | {"context": {"a": 1}, "relatedMemories": ["w"]}),
            entry(
                "f", "semantic", semantic | {"conditions": ["at night"]}, importance=3, tags=["slow"], **used
            ),
        )
    )
    assert (report.formats, report.memories, report.errors) == ({"app-agent-memory": 1}, 3, [])
    assert [one.message for one in report.warnings] == ["memory 3: `importance` is 3, and counts as 1"]
    e, f, w = sorted(client.memory.list(), key=lambda memory: memory.id)
    assert (w.task, w.goal, w.context, w.state) == ("Pay", "A receipt", {"page": 2}, {"tries": 1})
    [seen], [did] = w.observations, w.actions
    assert (seen.data, seen.type, seen.importance, seen.created_at) == (
        ["form"],
        "dom",
        0.3,
        when(NOW + 1000),
    )
    assert (did.type, did.parameters, did.result, did.success) == ("click", {"x": 1}, "no", False)
    assert (w.created_at, w.updated_at) == (when(NOW), when(NOW + 2000))
    assert (e.task, e.outcome, e.lessons, e.duration_ms, e.actions) == (
        "Log in",
        "failure",
        ["Wait"],
        70,
        [did],
    )
    assert e.context == {"a": 1, "relatedMemories": ["w"]}
    assert (f.text, f.confidence, f.source, f.tags) == ("It is slow", 0.7, "inference", ["slow"])
    assert f.evidence == ["a log", "Condition: at night"]
    assert (f.accessed_at, f.access_count, f.expires_at) == (when(NOW + 5000), 4, when(NOW + 10**9))
    assert ids(client.memory.search("wait")) == ["e"]


@pytest.mark.parametrize(
    ("times", "leader"),
    [((0, 0, 0), "z"), ((0, 1, 0), "y"), ((5, 1, 0), "z")],
    ids=["tie", "time", "unsorted"],
)
def test_repeats_are_merged_and_the_last_said_leads(client, load, times, leader):
    texts = {"z": "The cache is shared", "y": "The cache is not shared", "x": "the cache is shared."}
    saved = state(*(fact(id, texts[id], timestamp=NOW + ms) for id, ms in zip(texts, times, strict=True)))
    assert (load(saved).memories, ids(client.memory.list(current_only=True))) == (2, [leader])
    before = client.memory.list()
    [merged] = [one for one in before if one.id == "z"]
    assert (merged.times_stated, merged.evidence, merged.contradicts) == (2, ["z", "x"], ["y"])
    assert merged.confidence > 0.5
    again = load(json.dumps(saved, indent=2))
    assert (again.unchanged, again.memories, again.merged, client.memory.list()) == (0, 0, 0, before)
    client.memory.delete("z")
    assert load({"app-agent-memory": json.dumps(saved)}).left_out_memories == 2
    assert ids(client.memory.list(current_only=True)) == ["y"]


def test_bad_entries_are_skipped_and_expired_ones_stay_out(client, load):
    bad = [7, fact("a", ""), fact("b", "x", timestamp=1e30), entry("c", "dream", {}), ["d", {}]]
    report = load(state(*bad, fact("old", "gone", expiresAt=NOW - 1), fact("good", "It works")))
    assert (report.skipped, report.failed, ids(client.memory.list())) == (5, 0, ["good"])
    causes = ["[id, entry]", "`content.fact`", "`timestamp`", "`content.type`", "`timestamp`"]
    for number, (error, cause) in enumerate(zip(report.errors, causes, strict=True), 1):
        assert error.message.startswith(f"memory {number}: ") and cause in error.message


@pytest.mark.parametrize("importance", [None, float("nan")])
def test_an_importance_that_is_no_number_counts_as_the_default(client, load, importance):
    [warning] = load(state(fact("a", "It works", importance=importance))).warnings
    assert "`importance` is no number" in warning.message
    assert client.memory.list()[0].importance == 0.5


def test_a_working_memory_that_was_left_long_ago_becomes_an_episode_once(client, load):
    long_ago = NOW - 10**9
    saved = state(entry("w", "working", {"currentTask": "Pay"}, timestamp=long_ago, lastAccessed=long_ago))
    load(saved)
    [episode] = client.memory.list()
    assert (episode.id, episode.type, episode.outcome) == ("w", "episodic", "partial")
    assert load(json.dumps(saved, indent=1)).merged == 0
    assert list(client.memory.list()) == [episode]


def test_the_public_sample(smith, client, samples):
    report = smith("import", samples / "peers/app-agent-memory/persisted.json", "--json").json
    assert (report["memories"], report["merged"], report["errors"]) == (4, 2, [])
    [leader] = client.memory.list(type="fact", current_only=True)
    assert (leader.text, leader.times_stated) == ("The cache is not shared", 2)
