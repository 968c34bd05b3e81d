"""Facts, and the search of memories."""

import json

import pytest
from repositories import repository
from support import ids, write

from smithd import AgentHistory, SmartAgent
from smithd.errors import ConflictError, NotFoundError, ValidationError


def test_saying_a_fact_again_strengthens_it(client):
    client.traces.add(session="s", id="t", role="user", content="see the config")
    first = client.facts.add("The cache is not shared", 0.6, "observation", ["config"], ["cache"])
    again = client.facts.add(
        "the cache isn't shared.", 0.5, evidence=[{"session": "s", "id": "t"}], tags=["x"]
    )
    assert (again.id, again.text, again.times_stated, again.contradicts) == (first.id, first.text, 2, [])
    assert 0.6 < again.confidence == again.importance < 1
    assert (again.source, again.tags, again.evidence[1].id) == ("observation", ["cache", "x"], "t")
    assert client.facts.add("The cache is not shared", agent="other").id != first.id
    assert client.facts.add("1.5").id != client.facts.add("15").id != client.facts.add("-15").id


def test_an_edit_makes_no_copy_and_importance_follows_confidence(client):
    first, second = client.facts.add("Builds are slow"), client.facts.add("Tests are slow", importance=0.1)
    with pytest.raises(ConflictError, match=f"`text`.*{first.id}"):
        client.memory.update(second.id, text="builds are slow.")
    assert client.memory.update(first.id, text="Builds are slow!", confidence=0.3).importance == 0.3
    assert client.memory.update(second.id, confidence=0.3).importance == 0.1
    newer = client.facts.add("Builds are not slow")
    assert client.memory.update(first.id, supersedes=[]).superseded_by == newer.id


@pytest.mark.parametrize(
    "texts",
    [
        ("The cache is shared", "The cache is not shared"),
        ("The cache is not shared", "The cache is shared"),
        ("The server listens on 8080", "The server now listens on port 9090"),
    ],
)
def test_the_newer_fact_leads_and_the_older_is_marked(client, texts):
    old = client.facts.add(texts[0], confidence=1)
    new = client.facts.add(texts[1], confidence=0.2)
    marked = client.memory.get(old.id)
    assert (new.contradicts, marked.contradicts, marked.superseded_by) == ([old.id], [new.id], new.id)
    hits = client.memory.search(texts[0])
    assert ids(hits) == [new.id, old.id]
    assert f"superseded by {new.id}" in hits[1].reason
    assert ids(client.memory.context(texts[0])) == ids(client.recall(texts[0]))[:1] == [new.id]
    assert client.facts.add(texts[0]).superseded_by is None
    assert client.memory.get(new.id).superseded_by == old.id
    client.memory.delete(old.id)
    assert (client.memory.get(new.id).superseded_by, client.memory.get(new.id).contradicts) == (None, [])


def test_a_fact_is_superseded_outright_or_edited(client):
    old = client.facts.add("We deploy with Jenkins")
    new = client.facts.add("We deploy with Argo", supersedes=[old.id])
    client.facts.add("We deploy with Jenkins", project="other")
    assert client.memory.get(old.id).superseded_by == new.id
    assert client.memory.stats().superseded == 1
    client.memory.update(new.id, text="Releases go through Flux", supersedes=[], tags=["ci"])
    assert client.memory.get(old.id).superseded_by is None
    assert (ids(client.memory.search("argo")), ids(client.memory.list(tags=["ci"]))) == ([], [new.id])


def test_a_project_s_fact_supersedes_only_that_project_s(client, home):
    shop, clone = (repository(home / name, remote="shop") for name in ("shop", "clone"))
    blog = repository(home / "blog", remote="blog")
    old, everywhere = client.facts.add("Deploys need a ticket", project=shop), client.facts.add("Use tabs")
    own = client.facts.add("The blog is static", project=blog)
    for other in (old, everywhere):
        with pytest.raises(ConflictError, match="`supersedes`"):
            client.facts.add("Anything goes", project=blog, supersedes=[other.id])
        with pytest.raises(ConflictError, match="`supersedes`"):
            client.memory.update(own.id, supersedes=[other.id])
    assert client.memory.stats().superseded == 0
    new = client.facts.add("Deploys are free", project=clone, supersedes=[old.id])
    assert client.memory.get(old.id).superseded_by == new.id


@pytest.mark.parametrize("scope", ["project", "everywhere"])
def test_an_agent_hides_no_fact_of_another_project(client, home, smith, scope):
    shop, blog = (repository(home / name, remote=name) for name in ("shop", "blog"))
    theirs, own = (client.facts.add("Deploys need a ticket", project=each) for each in (shop, blog))
    calls = (
        {"name": "remember", "arguments": {"text": "Deploys are free", "scope": scope, "supersedes": fact.id}}
        for fact in (theirs, own)
    )
    lines = [
        {"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": call} for n, call in enumerate(calls)
    ]
    told = smith("mcp", input="".join(f"{json.dumps(line)}\n" for line in lines), cwd=blog).stdout
    assert "another project's" in told
    assert [bool(client.memory.get(fact.id).superseded_by) for fact in (theirs, own)] == [False, True]


def test_only_what_matches_is_found_and_worth_orders_it(clock, client):
    plain, used, tagged, stale = (f"Redis holds the {word}" for word in ("locks", "queue", "cart", "tokens"))
    client.facts.add(stale, 0.5)
    clock.advance(90 * 86400)
    made = {
        text: client.facts.add(text, 0.5, tags=["shop"] * (text == tagged)) for text in (plain, used, tagged)
    }
    client.facts.add("Redis holds the sessions", 1)
    client.facts.add("Lunch is at noon", 1, evidence="the canteen's sign")
    for _ in range(9):
        client.memory.get(made[used].id)
    hits = client.memory.search("what does redis hold?")
    assert [hit.text for hit in hits] == ["Redis holds the sessions", used, plain, tagged, stale]
    assert len({hit.score for hit in hits}) == 5
    assert (hits[0].reason, hits[1].reason) == (
        "matches redis, hold; important; recent",
        "matches redis, hold; recent; used 9 times",
    )
    assert client.memory.search("redis", tags=["shop"])[0].text == tagged
    assert not client.memory.search("kubernetes").hits
    assert not client.memory.search("what is the").hits
    assert len(client.memory.search("canteen")) == len(client.memory.search("redis", min_importance=0.9)) == 1
    assert len(client.memory.search("redis", until=clock.after(-60))) == 1
    assert len(client.memory.search("redis", min_score=hits[1].score - 0.01)) == 2
    assert not client.memory.search("redis", type=["working", "episodic"]).hits
    assert len(client.memory.search(type="fact", limit=3)) == 3


def test_context_fits_its_budget_and_counts_as_use(client):
    fact = client.facts.add("Staging is reset on Friday " + "and so on " * 200)
    context = client.memory.context("when is staging reset?", budget=300)
    assert len(context.text) <= 300
    assert "> Staging is reset on Friday" in context.text
    assert client.memory.context("the capital of Peru").text == ""
    assert [(each.id, each.access_count) for each in client.memory.stats().most_accessed] == [(fact.id, 1)]
    assert ids(client.recall("what happens on Friday?")) == [fact.id]


def test_scopes_hold_in_every_way_of_asking(client):
    owners = [{}, {"agent": "a"}, {"agent": "b"}, {"project": "/src/shop"}, {"user": "ana"}]
    texts = [
        "linting is strict",
        "linting uses ruff",
        "linting is slow",
        "linting runs in CI",
        "linting bores me",
    ]
    made = ids(client.facts.add(text, **owner) for text, owner in zip(texts, owners, strict=True))
    for ask in (client.memory.search, client.memory.context, client.recall):
        assert {*ids(ask("linting", agent="a", project="/src/other", limit=9))} == {made[0], made[1], made[4]}
        assert ids(ask("linting", user="ana")) == [made[4]]
        assert ids(ask("linting", user="bo")) == []
        assert {*ids(ask("linting", user="", limit=9))} == {*made[:4]}
    (hit,) = client.search("linting", project="/src/shop")
    assert (hit.type, hit.id, hit.project) == ("memory", made[3], "/src/shop")
    assert not client.search("linting", source="codex").hits
    assert client.memory.clear(agent="a").deleted == 1
    assert client.memory.clear().deleted == 4
    assert not client.search("linting").hits


def test_a_new_repository_in_a_moved_one_s_folder_has_facts_of_its_own(client, home):
    shop = repository(home / "shop", commit=True)
    moved = [client.facts.add(text, project=shop) for text in ("Staging listens on 80", "Use tabs")]
    (home / "shop").rename(home / "store")
    repository(home / "shop", remote="other")
    own = [client.facts.add(text, project=shop) for text in ("Staging listens on 90", "Use tabs")]
    for project, facts in ((shop, own), (str(home / "store"), moved)):
        assert ids(client.memory.list(project=project, current_only=True)) == ids(facts)[::-1]


def test_an_agent_is_told_its_user_s_memories(client):
    client.facts.add("Ana is allergic to peanuts", user="ana")
    client.facts.add("Bo is allergic to shellfish", user="bo")
    agent = SmartAgent(lambda messages: messages[0]["content"], AgentHistory("s", user="ana", client=client))
    told = agent.chat("Am I allergic?")
    assert ("peanuts" in told, "shellfish" in told) == (True, False)


def test_a_fact_expires_and_a_limit_evicts_the_least_valuable(clock, client, home):
    write(home / ".smith/config.toml", "[memory]\nmax_semantic = 3\n")
    client.facts.add("brief", 1, expires_at=(soon := clock.after(60)))
    assert client.memory.list()[0].expires_at == soon
    clock.advance(61)
    assert not client.memory.search("brief").hits
    for text, confidence in {"oldest": 0.9, "weak": 0.1, "middling": 0.5, "newest": 0.3}.items():
        client.facts.add(text, confidence)
    client.facts.add("another tenant's", user="bo")
    assert [each.text for each in client.memory.list()][1:] == ["newest", "middling", "oldest"]
    stats = client.memory.stats()
    assert (stats.evicted, stats.types["semantic"].count, stats.types["working"].count) == (1, 4, 0)
    assert stats.types["semantic"].average_importance == pytest.approx(2.5 / 4)
    assert stats.types["semantic"].bytes > 400


def test_secrets_are_masked(client):
    secret = "ghp_" + "a1B2" * 9
    client.facts.add(f"the token is {secret}", evidence=[secret])
    client.working.act("log in", "shell", {"token": secret})
    client.working.observe("log in", {"password": "hunter2Xy9"})
    client.working.update("log in", secret, {"a": secret}, {"b": [secret]}, tags=[secret])
    assert secret not in repr(client.memory.list()) and "hunter2" not in repr(client.memory.list())
    client.working.finish("log in", "success", [secret])
    assert secret not in repr(client.memory.list())
    assert not client.search(secret, mode="exact").hits


def test_bad_input_names_its_field_and_changes_nothing(client):
    fact, episode = client.facts.add("kept", user="ana"), client.episodes.add("a task", "success")
    before = client.memory.list()
    for error, field, call in [
        (ValidationError, "text", lambda: client.facts.add(" ")),
        (ValidationError, "confidence", lambda: client.facts.add("x", 1.5)),
        (NotFoundError, "evidence", lambda: client.facts.add("x", evidence=[{"session": "s", "id": "t"}])),
        (NotFoundError, "supersedes", lambda: client.facts.add("x", supersedes=["none"])),
        (ValidationError, "supersedes", lambda: client.facts.add("x", supersedes=[episode.id])),
        (ConflictError, "supersedes", lambda: client.facts.add("x", supersedes=[fact.id])),
        (ValidationError, "lessons", lambda: client.memory.update(fact.id, importance=1, lessons=["x"])),
        (NotFoundError, "id", lambda: client.memory.get("none")),
        (ValidationError, "type", lambda: client.memory.search("x", type="dream")),
        (ValidationError, "outcome", lambda: client.episodes.add("x", "great")),
        (NotFoundError, "task", lambda: client.working.finish("never begun", "success")),
    ]:
        with pytest.raises(error, match=f"`{field}"):
            call()
    assert client.memory.list() == before
