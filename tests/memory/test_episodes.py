"""Working memory, and the episodes that it ends in."""

import pytest
from support import ids, write

from smithd.errors import LimitError, NotFoundError

HOUR = 3600


def test_working_memory_is_per_agent_and_task(client):
    client.working.update("Fix CI", goal="green", context={"repo": "shop"}, state={"step": 1}, agent="a")
    for n in range(25):
        client.working.observe("fix  ci", n, agent="a")
    client.working.act("Fix CI", "read", agent="b")
    client.working.update("Fix CI", goal="fast", agent="a")
    mine = client.working.get("Fix CI", agent="a")
    assert (mine.goal, mine.context, mine.state, mine.actions) == ("fast", {"repo": "shop"}, {"step": 1}, [])
    assert [seen.data for seen in mine.observations] == list(range(25))
    with pytest.raises(LimitError, match="`data`"):
        client.working.observe("Fix CI", "x" * 20_000, agent="a")
    assert client.memory.clear(type="working").deleted == 2


def test_an_episode_tells_what_failed_and_what_then_worked(clock, client):
    task = "Install the driver"
    client.working.observe(task, "the host runs Alpine")
    client.working.act(task, "pip", "psycopg2", "pg_config not found", success=False)
    client.working.act(task, "apk", "add libpq-dev")
    client.working.act(task, "pip", "psycopg2")
    client.working.act(task, "connect", {"port": 5432}, "refused", success=False)
    client.working.act(task, "connect", {"port": 5433})
    clock.advance(100)
    episode = client.working.finish(task, "success", ["Read the compose file first"])
    assert episode.lessons == [
        "Read the compose file first",
        "pip (psycopg2) failed: pg_config not found. It worked after apk (add libpq-dev).",
        "connect (port=5432) failed: refused. Then connect (port=5433) worked.",
    ]
    assert (episode.outcome, len(episode.actions), episode.duration_ms // 10_000) == ("success", 5, 10)
    for words in ("alpine", "libpq", "compose"):
        assert ids(client.memory.search(words, type="episodic")) == [episode.id]
    assert "libpq-dev" in client.recall("pg_config not found").text
    with pytest.raises(NotFoundError):
        client.working.get(task)


def test_an_early_lesson_stays_and_much_work_counts(client):
    client.working.act("long", "make", result="no rule", success=False)
    for n in range(60):
        client.working.act("long", "make", f"step {n}")
    for n in range(12):
        client.working.act("busy", "step", n)
    client.working.act("short", "step")
    long, busy, short = (client.working.finish(task, "success") for task in ("long", "busy", "short"))
    assert long.lessons == ["make failed: no rule. Then make (step 0) worked."]
    assert (long.action_count, len(long.actions), short.lessons) == (61, 61, ["What worked: step."])
    assert long.importance > busy.importance > short.importance


def test_only_idle_working_memory_ends_and_its_real_outcome_is_not_lost(clock, client):
    for _ in range(5):
        client.working.act("migrate", "copy")
        clock.advance(HOUR - 60)
        assert not client.memory.list(type="episodic").memories
    clock.advance(120)
    (episode,) = client.memory.list()
    assert (episode.type, episode.outcome, episode.idle) == ("episodic", "partial", True)
    assert episode.duration_ms // 60_000 == 4 * 59
    finished = client.working.finish("migrate", "failure", ["the disk was full"])
    assert (finished.id, finished.outcome, finished.lessons) == (episode.id, "failure", ["the disk was full"])
    stats = client.memory.stats()
    assert (stats.consolidated, stats.consolidated_at) == (1, episode.created_at)


def test_a_claimed_task_keeps_its_working_memory_and_ends_it(clock, client):
    claim = client.tasks.claim("Train model", owner="a", lease_ms=3 * HOUR * 1000)
    for agent in "ab":
        client.working.act("train model", "fit", agent=agent)
    clock.advance(2 * HOUR)
    assert [each.agent for each in client.memory.list(type="working")] == ["a"]
    client.tasks.fail("Train model", token=claim.token, reason="out of memory")
    (episode,) = client.memory.list(agent="a")
    assert (episode.outcome, episode.lessons) == ("failure", ["It failed: out of memory"])


def test_limits_that_the_user_sets_cost_no_running_task_anything(client, home):
    write(home / ".smith/config.toml", "[memory]\nmax_working = 1\nmax_episodic = 1\n")
    for n in range(4):
        client.working.update(f"job {n}", state={"cursor": n})
    assert [each.task for each in client.memory.list(type="working")] == ["job 3"]
    for task in ("old", "new"):
        client.episodes.add(task, "success")
    assert [client.working.get(f"job {n}").state for n in range(4)] == [{"cursor": n} for n in range(4)]
    assert [each.task for each in client.memory.list(type="episode") if not each.idle] == ["new"]


def test_episodes_of_claimed_tasks_keep_to_the_limit(client, home):
    write(home / ".smith/config.toml", "[memory]\nmax_episodic = 1\n")
    for task in ("first", "second"):
        claim = client.tasks.claim(task)
        client.working.act(task, "step")
        client.tasks.complete(task, token=claim.token)
    assert [(each.task, each.outcome) for each in client.memory.list()] == [("second", "success")]


def test_memories_outlast_the_daemon(client, smith):
    client.working.update("a task")
    client.facts.add("a fact")
    episode = client.episodes.add(
        "done", "failure", actions=[{"type": "rm", "success": False}], duration_ms=5
    )
    assert episode.lessons == ["rm failed. Nothing worked after that."]
    before = client.memory.list()
    smith("daemon", "restart")
    assert client.memory.list() == before
    page = client.memory.list(limit=2)
    assert page.memories + client.memory.list(cursor=page.cursor).memories == before.memories
