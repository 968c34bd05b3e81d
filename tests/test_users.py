"""What belongs to a user reaches only those who name that user."""

import pytest
from support import ids

from smithd import AgentHistory, ConflictError, NewTrace, NotFoundError, SmartAgent


@pytest.fixture
def tenants(client):
    sessions = {
        "chat-mine": {},
        "chat-ann": {"user": "ann"},
        "helper": {"parent": "chat-ann"},
        "helper-of-helper": {"parent": "helper"},
        "chat-bob": {"user": "bob"},
    }
    for id, fields in sessions.items():
        client.sessions.create(id=id, title=f"walrus title {id}", **fields)
        client.traces.add(session=id, role="user", content=f"the walrus of {id} sleeps")


def sessions_of(found):
    return {each.session for each in found}


@pytest.mark.parametrize(
    ("user", "expected"), [("", {"chat-mine"}), ("ann", {"chat-ann", "helper", "helper-of-helper"})]
)
def test_a_user_has_their_sessions_with_the_subagents(client, tenants, user, expected):
    for mode in ("fuzzy", "exact"):
        assert sessions_of(client.search("walrus", user=user, mode=mode)) == expected
    assert sessions_of(client.search("", user=user)) == expected
    assert sessions_of(client.recall("where does the walrus sleep?", 20, user=user)) <= expected
    assert set(ids(client.sessions.list(user=user))) == expected
    assert {each["id"] for each in client.export(user=user) if each["type"] == "session"} == expected
    assert len(sessions_of(client.search("walrus"))) == 5


@pytest.mark.parametrize("query", ["walrus user:ann", "walrus session:chat-ann", "session:helper", "ann"])
def test_no_query_lifts_it(client, tenants, query):
    assert not client.search(query, user="")


def test_no_correction_and_no_error_tells_of_a_user(client, tenants):
    client.traces.add(session="chat-ann", role="user", content="my name is Featherstonehaugh")
    assert client.search("Featherstonehuagh").corrections
    assert not client.search("Featherstonehuagh", user="").corrections
    assert client.sessions.find("chat", user="").id == "chat-mine"
    for id in ("chat-ann", "helper"):
        with pytest.raises(NotFoundError):
            client.sessions.find(id, user="")


def test_memories_and_tasks_follow_their_user(client, tenants):
    client.facts.add("The pelican is Ann's", user="ann")
    client.facts.add("The pelican is everybody's")
    for session in ("chat-ann", "helper", "later", None):
        claim = client.tasks.claim(f"pelican for {session}", session=session)
        client.tasks.complete(f"pelican for {session}", token=claim.token)
    client.sessions.create(id="later", user="bob")
    found = {hit.snippet for hit in client.search("pelican", user="")}
    assert found == {"The pelican is everybody's", "pelican for None"}


@pytest.mark.parametrize(("users", "own"), [(2, 1), (250, 1), (250, 250)])
def test_users_do_not_crowd_out_the_rest(client, users, own):
    traces = [NewTrace(session=f"own{n}", role="user", content="nothing much") for n in range(own)]
    traces.append(NewTrace(session="own0", role="user", content="the invoice is late"))
    for number in range(users):
        client.sessions.create(id=f"s{number}", user=f"u{number}")
    traces += [NewTrace(session=f"s{n % users}", role="user", content="invoice late") for n in range(1500)]
    client.traces.add_many(traces)
    assert sessions_of(client.recall("is the invoice late?", user="")) == {"own0"}


def test_an_agent_with_no_user_sees_nobodys_unless_it_names_one(client, tenants, home):
    history = AgentHistory(client=client)
    assert sessions_of(history.search("walrus", user=None)) == {"chat-mine"}
    assert sessions_of(history.search("walrus", user="bob")) == {"chat-bob"}
    assert history.export_jsonl(home / "all.jsonl", all_sessions=True) == 1
    with SmartAgent(lambda messages: str(messages), history) as agent:
        sent = agent.chat("where does the walrus sleep?")
    assert "chat-mine" in sent
    assert not any(name in sent for name in ("ann", "bob", "helper"))
    with pytest.raises(ConflictError):
        AgentHistory("helper-of-helper", client=client).recent()
    assert AgentHistory("helper", user="ann", client=client).recent()
