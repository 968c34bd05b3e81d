"""Which working memory ends with a task."""

import pytest
from repositories import repository

from smithd import checkout

TOKEN = "gh" + "p_" + "a1B2" * 9


@pytest.mark.parametrize(
    ("memory", "claim", "ends"),
    [
        ({}, {}, True),
        ({}, {"namespace": "bob"}, False),
        ({}, {"key": "one of many"}, False),
        ({}, {"session": "bob"}, False),
        ({}, {"session": "unknown"}, False),
        ({}, {"session": "shop"}, False),
        ({"agent": "a"}, {"owner": "a", "namespace": "ci"}, True),
        ({"agent": "a"}, {"owner": "b"}, False),
        ({"user": "ann"}, {}, False),
        ({"user": "ann"}, {"session": "bob"}, False),
        ({"user": "bob"}, {"session": "bob", "namespace": "desk"}, True),
        ({"project": "/shop"}, {}, False),
        ({"project": "/shop"}, {"session": "shop"}, True),
        ({"project": "/blog"}, {"session": "shop"}, False),
        ({"project": "/shop"}, {"namespace": "project:/shop"}, True),
        ({"project": "/shop"}, {"namespace": "project:/blog"}, False),
        ({"agent": "a"}, {"owner": "a", "namespace": "project:/blog"}, False),
    ],
)
def test_a_task_holds_and_ends_only_its_own(clock, client, memory, claim, ends):
    client.sessions.create(id="bob", user="bob")
    client.sessions.create(id="shop", project="/shop")
    won = client.tasks.claim("Build", lease_ms=10**8, **claim)
    client.working.update("build", state={"cursor": 41}, **memory)
    clock.advance(7200)
    assert len(client.memory.list(type="working")) == ends
    client.tasks.fail(namespace=won.task.namespace, key=won.task.key, token=won.token, reason="declined")
    assert ("declined" in client.memory.list()[0].text) == ends
    assert client.working.observe("build", "more", **memory).state == ({} if ends else {"cursor": 41})


def test_once_leaves_a_job_alone_that_it_did_not_begin(home, client, smith):
    shop, blog = (repository(home / name, remote=name) for name in ("shop", "blog"))
    client.working.update("build", state={"cursor": 41}, project=shop)
    for folder in (blog, shop):
        smith("once", "build", "--", "true", cwd=folder)
    assert client.working.get("build", project=shop).state == {"cursor": 41}
    with client.tasks.claiming("test", namespace=checkout.namespace(home / "shop")):
        for project in (shop, blog):
            client.working.update("test", project=project)
    assert [each.project for each in client.memory.list(type="episode")] == [shop]


def test_it_ends_with_the_last_of_its_agent_s_claims(client):
    with client.tasks.claiming("build", namespace="one", owner="a"):
        with client.tasks.claiming("build", namespace="two", owner="a"):
            client.working.update("build", agent="a")
        assert [each.type for each in client.memory.list()] == ["working"]
    assert [each.type for each in client.memory.list()] == ["episodic"]


def test_it_ends_with_the_claim_that_follows_a_crash(clock, client):
    client.tasks.claim("build", lease_ms=60_000)
    client.working.update("build")
    clock.advance(120)
    client.tasks.once("build", lambda: 1)
    assert [each.outcome for each in client.memory.list()] == ["success"]


def test_names_that_differ_only_in_a_secret_are_two_tasks(clock, client):
    names = [f"deploy {TOKEN}", f"deploy {TOKEN.replace('a1', 'c3')}"]
    for number, name in enumerate(names):
        masked = client.working.update(name, state={"n": number}, agent="a").task
    clock.advance(7200)
    assert [client.working.observe(name, "more", agent="a").state["n"] for name in names] == [0, 1]
    client.tasks.once(names[0], lambda: 1, owner="a")
    assert [each.state for each in client.memory.list(type="episode")] == [{"n": 0}]
    assert client.working.get(masked, agent="a").state == {"n": 1}
    assert "a1B2" not in repr(client.memory.list())


def test_one_that_was_stored_masked_goes_on_under_its_real_name(client):
    old = client.working.update("deploy [masked:github-token]")
    assert client.working.observe(f"deploy {TOKEN}", "more").id == old.id
