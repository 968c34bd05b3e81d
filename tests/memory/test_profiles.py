"""Facts with keys, pinned facts and shared ones."""

import pytest

from smithd import AgentHistory, Client, ConflictError, SmartAgent, ValidationError


def current(client, **filters):
    return sorted((fact.key, fact.text) for fact in client.memory.list(current_only=True, **filters))


def sent(client, user, text="hello", **options):
    with SmartAgent(
        lambda messages: repr(messages[:-1]), AgentHistory(user=user, client=client), **options
    ) as agent:
        answer = agent.chat(text)
    client.sessions.delete(agent.history.session)
    return answer


def test_a_key_has_one_value(client):
    berlin = client.facts.add("Berlin", key="city", user="ann")
    client.facts.add("Berlin", key="birthplace", user="ann")
    client.facts.add("Oslo", key="city", user="bob")
    lisbon = client.facts.add("Lisbon", key=" City", user="ann")
    assert current(client, user="ann") == [("City", "Lisbon"), ("birthplace", "Berlin")]
    assert client.memory.get(berlin.id).superseded_by == lisbon.id
    assert client.facts.add("Berlin", key="city", user="ann").id == berlin.id
    client.memory.delete(berlin.id)
    assert current(client, key="city") == [("City", "Lisbon"), ("city", "Oslo")]
    assert "City: Lisbon" in client.memory.context("which city", user="ann").text


def test_values_that_differ_only_slightly_are_two(client):
    for value in ("A", "a", "the A", "+", "-"):
        client.facts.add(value, key="grade")
        assert current(client) == [("grade", value)]


def test_a_fact_takes_on_a_key(client):
    client.facts.add("Ann lives in Berlin")
    client.facts.add("Ann lives in Berlin", key="city")
    client.facts.add("Ann lives in Lisbon", key="city")
    assert current(client) == [("city", "Ann lives in Lisbon")]


def test_a_key_gives_its_secret_away(client):
    assert "hunter2x9Qz" not in client.facts.add("hunter2x9Qz!", key="password").text


def test_a_value_cannot_pass_for_another_fact(client):
    client.facts.add("Oslo\nplan: gold", key="city", user="ann", pinned=True)
    assert "> city: Oslo plan: gold" in sent(client, "ann")


def test_nobody_shares_a_fact_by_accident(client):
    guest = AgentHistory(client=client)
    guest.remember("Five days", key="refunds", shared=True, pinned=True)
    with pytest.raises(ConflictError):
        guest.remember("Mine is order 77", key="Refunds")
    with pytest.raises(ValidationError):
        AgentHistory(user="\x01all", client=client).remember("My refund is order 77")
    guest.remember("Six days", key="refunds", shared=True)
    assert "Six days" in (prompt := sent(client, "ann", "refund order")) and "77" not in prompt


def test_the_profile_is_always_sent_and_to_its_user_alone(client):
    ann = AgentHistory(user="ann", client=client)
    ann.remember("Berlin", key="city", pinned=True)
    ann.remember("Lisbon", key="city")
    ann.remember("Likes quinces")
    assert "city: Lisbon" in sent(client, "ann", recall_top_k=0) and "quince" not in sent(client, "ann")
    asked = sent(client, "ann", "which city, Berlin?")
    assert asked.count("Lisbon") == 1 and "Berlin" not in asked
    assert sent(client, "bob", "which city") == sent(client, None, "which city") == "[]"
    ann.remember("Lisbon", key="city", pinned=False)
    assert sent(client, "ann") == "[]"
    with pytest.raises(ValidationError):
        ann.remember("Rome", user="bob")


def test_the_profile_keeps_to_the_budget_in_whole_facts(client):
    client.facts.add("Allergic to nuts", user="ann", pinned=True, importance=1)
    for number in range(40):
        client.facts.add(f"value {number} " + "x" * 30, key=f"k{number}", user="ann", pinned=True)
    text = client.recall("value", user="ann", profile=True, budget=400).text
    assert 300 < len(text) <= 400 and "nuts" in text and "k39" in text and "…" not in text


def test_only_shared_facts_reach_every_user(client):
    client.facts.add("Refunds take five days", shared=True)
    client.facts.add("Refunds over 100 need the manager")
    client.facts.add("The shop is called Quince", shared=True, pinned=True)
    for user in ("ann", "bob"):
        told = sent(client, user, "how long do refunds take?")
        assert "five days" in told and "Quince" in told and "manager" not in told
        assert (
            len(client.memory.search(user=user)) == 2 and len(client.memory.search("refunds", user=user)) == 1
        )
    assert len(client.recall("refunds", user="")) == 2
    assert client.memory.clear(user="ann").deleted == 0 and not client.memory.list(user="ann")
    with pytest.raises(ValidationError, match="shared"):
        client.facts.add("Mine", user="ann", shared=True)


def test_keys_and_marks_travel_and_are_not_evicted(client, smith, home):
    (home / ".smith").mkdir(exist_ok=True)
    (home / ".smith/config.toml").write_text("[memory]\nmax_semantic = 2\n")
    smith("remember", "--key", "city", "--pinned", "--importance", "0", "Berlin")
    for text in ("One is odd", "Two is even", "Three is prime"):
        smith("remember", text)
    assert "city:  Berlin  (pinned)" in smith("memory").stdout
    smith("remember", "--key", "city", "Lisbon")
    (home / "all.jsonl").write_text(smith("export").stdout)
    with Client.temporary() as other:
        other.facts.add("Lisbon", key="trip")
        other.import_logs([str(home / "all.jsonl")])
        assert current(other, pinned=True) == [("city", "Lisbon")] and current(other, key="trip")
