"""The store, beside LangGraph's own and in a real graph."""

import asyncio
import random
from datetime import date
from typing import TypedDict

import pytest

from smithd import ValidationError


@pytest.fixture
def store(client):
    from smithd.agents.langgraph import SmithStore

    return lambda *name, **options: SmithStore(*name, client=client, **options)


def plain(result):
    if isinstance(result, list):
        return sorted((plain(one) for one in result), key=repr)
    return (result.namespace, result.key, result.value) if hasattr(result, "value") else result


def keys(items):
    return [item.key for item in items]


def test_it_answers_as_the_in_memory_store_does(store):
    from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
    from langgraph.store.memory import InMemoryStore

    ours, theirs, dice = store(), InMemoryStore(), random.Random(9)
    pick = dice.choice
    filters = [None, {"n": 1}, {"tags": ["x"]}, {"deep": {"n": {"$ne": 1}}}, {"n": {"$gt": 0, "$lte": 2}}]
    filters += [{"n": {name: 2}} for name in ("$eq", "$gte", "$lt")] + [{"absent": None}]

    def namespace(shortest):
        return tuple(dice.choices(["a", "ab", "a/b é"], k=dice.randint(shortest, 2)))

    def operation():
        key, n = pick(["", "k", "k" * 2000]), dice.randrange(4)
        put = PutOp(namespace(1), key, {"n": n, "deep": {"n": n % 2}, "tags": pick([["x"], []])})
        search = SearchOp(namespace(0), pick(filters), limit=100)
        return pick([put, put._replace(value=None), put, GetOp(*put[:2]), search])

    for _ in range(60):
        ops = [operation() for _ in range(4)]
        assert [plain(one) for one in ours.batch(ops)] == [plain(one) for one in theirs.batch(ops)]

    # InMemoryStore also lists namespaces that were emptied or only read, so copy what it holds.
    items, theirs = theirs.search((), limit=100), InMemoryStore()
    theirs.batch([PutOp(item.namespace, item.key, item.value) for item in items])
    assert len(items) > 10
    for _ in range(30):
        path = tuple(pick([label, "*"]) for label in namespace(0))
        conditions = (MatchCondition(pick(["prefix", "suffix"]), path),)
        op = ListNamespacesOp(conditions, pick([None, 1, 2]), pick([2, 100]), pick([0, 1]))
        assert ours.batch([op]) == theirs.batch([op])
    pages = [item for offset in range(0, len(items), 7) for item in ours.search((), limit=7, offset=offset)]
    assert plain(pages) == plain(items)


async def test_a_graph_remembers_between_runs(store, client):
    from langgraph.config import get_store
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        text: str

    def note(state):
        get_store().put(("notes",), state["text"], {"text": state["text"]})

    async def count(state):
        return {"text": str(len(await get_store().asearch(("notes",))))}

    graph = StateGraph(State).add_sequence([note, count]).add_edge(START, "note")
    for text, expected in (("likes pizza", "1"), ("lives in Oslo", "2")):
        assert await graph.compile(store=store()).ainvoke({"text": text}) == {"text": expected}
    assert [(hit.role, hit.source) for hit in client.search("piza")] == [("memory", "langgraph")]


def test_a_query_takes_words_or_a_question(store, client):
    memory, ann = store(), ("users", "ann")
    memory.put(ann, "food", {"text": "Her favourite food is pizza with anchovies", "year": 2020})
    memory.put(ann, "again", {"text": "Her favourite food is pizza with anchovies", "year": 2024})
    memory.put(ann, "hidden", {"text": "pizza"}, index=False)
    memory.put((*ann, "trips"), "cold", {"text": "Oslo was -5 degrees", "aside": "pelican"}, index=["text"])
    memory.put(("users", "anna"), "other", {"text": "pizza"})

    assert sorted(keys(memory.search(ann, query="piza"))) == ["again", "food"]
    assert keys(memory.search(ann, query="pizza", filter={"year": 2020}, limit=1)) == ["food"]
    found = memory.search(("users",), query="How many degrees did we have in Oslo?")
    assert (found[0].key, found[0].score) == ("cold", 1)
    assert keys(memory.search(ann, query="Oslo -5")) == ["cold"]
    assert memory.search(ann, query="pelican") == memory.search(ann, query="?!") == []
    assert memory.search(("nobody",), query="pizza") == []

    before = memory.get(ann, "food")
    memory.put(ann, "food", {"text": "sushi"})
    memory.delete(ann, "again")
    after = memory.get(ann, "food")
    assert before.created_at == after.created_at < after.updated_at
    assert memory.search(ann, query="anchovies") == [] and not client.search("anchovies")


def test_users_and_names_are_kept_apart(store, client):
    stores = [store(), store(user="ann"), store(user="bob"), store("other", user="ann")]
    for number, one in enumerate(stores):
        one.put(("notes", str(number)), "k", {"text": "heron", "n": number})
    for number, one in enumerate(stores):
        assert one.list_namespaces() == [("notes", str(number))]
        assert [item.value["n"] for item in one.search((), query="heron") + one.search(())] == [number] * 2
    assert len(client.search("heron", user="bob")) == 1


def test_secrets_come_back_but_are_not_found(store, client, secret):
    value = {"text": f"deploy with {secret}", "db": {"password": "xK9mQ2vL7pZ"}}
    for _ in ("added", "updated"):
        store().put(("a",), "k", value)
        store("masked", mask=True).put(("a",), "k", value)
        assert store().get(("a",), "k").value == value
        assert store("masked").get(("a",), "k").value["text"] == "deploy with [masked:github-token]"
        assert not client.search(secret) and not client.search("xK9mQ2vL7pZ")


async def test_first_writes_may_race(store):
    await asyncio.gather(*(store().aput(("a", "b"), str(n % 4), {"n": n % 4}) for n in range(12)))
    assert sorted(keys(store().search(("a",)))) == ["0", "1", "2", "3"]


def test_bad_input_is_refused_before_anything_is_written(store):
    from langgraph.store.base import InvalidNamespaceError, PutOp

    memory, good = store(), PutOp(("a",), "k", {"n": "many"})
    for bad, error, cause in (
        (good._replace(value={"day": date(2026, 1, 1)}), ValidationError, "is not JSON"),
        (good._replace(namespace=("a.b",)), InvalidNamespaceError, "periods"),
        (good._replace(ttl=5), NotImplementedError, "ttl"),
    ):
        with pytest.raises(error, match=cause):
            memory.batch([good, bad])
    assert memory.search(()) == []
    memory.batch([good])
    assert memory.search((), filter={"n": {"$gt": 1}}) == []
    with pytest.raises(ValidationError, match="no filter operator"):
        memory.search((), filter={"n": {"$in": [1]}})


def test_a_secret_comes_back_and_is_in_no_content(client, secret):
    from smithd.agents.langgraph import SmithStore

    store, value = SmithStore(client=client), {"note": f"deploy with {secret}"}
    for _ in range(2):
        store.put(("keys",), "deploy", value)
        (hit,) = client.search("deploy", type="trace")
        assert client.traces.get(hit.session, hit.id).content == "note: deploy with [masked:github-token]"
        assert [item.value for item in store.search(("keys",), query="deploy")] == [value]
    SmithStore(user="ann", client=client).put(("keys",), "hers", {"note": "deploy on Friday"})
    assert [item.key for item in store.search((), query="deploy")] == ["deploy"]
