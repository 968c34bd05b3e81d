"""Reading and overwriting a task's result, and filtering a program's own objects."""

from types import SimpleNamespace

import pytest

from smithd import AsyncClient, ConflictError, LimitError, ValidationError
from smithd.protocol.tasks import MAX_RESULT_BYTES


def seen(client, title="t"):
    return client.tasks.has(title), client.tasks.result(title)


def fail_again(client, **terms):
    client.tasks.fail("t", token=client.tasks.claim("t", force=True, **terms).token, reason="no")


@pytest.mark.parametrize("result", [0, False, "", [], None, {"rows": 2**70}])
def test_any_result_comes_back(client, result):
    client.tasks.set_result("t", result=result)
    assert seen(client) == (True, result)
    assert (client.call("tasks.has", title="T"), client.call("tasks.result", title="T")) == (True, result)
    assert not client.tasks.has("t", "other")


def test_the_earlier_result_outlasts_forced_runs_but_not_its_ttl(clock, client):
    client.tasks.set_result("t", result="good", ttl_ms=3_600_000)
    client.tasks.claim("t", force=True, lease_ms=60_000)
    assert seen(client) == (True, "good")
    clock.advance(61)
    assert client.tasks.get("t").lapsed and seen(client) == (True, "good")
    for _ in range(22):
        fail_again(client)
    assert seen(client) == (True, "good") and len(client.tasks.get("t").earlier) == 20
    client.tasks.import_state(client.tasks.export(), "copy")
    assert client.tasks.result("t", "copy") == "good"
    clock.advance(3600)
    assert seen(client) == (True, None)


def test_a_large_result_outlasts_them_too(client):
    client.tasks.set_result("t", result=(large := "x" * (MAX_RESULT_BYTES - 2)))
    fail_again(client)
    fail_again(client)
    assert client.tasks.result("t") == large


def test_what_has_expired_or_lapsed_does_not_count(clock, client):
    client.tasks.set_result("t", result="old", ttl_ms=60_000)
    assert client.tasks.set_result("t", result="newer").ttl_ms == 60_000
    clock.advance(61)
    assert seen(client) == (False, None)
    token = client.tasks.claim("t", lease_ms=60_000).token
    assert seen(client) == (True, None)
    clock.advance(61)
    assert seen(client) == (False, None)
    client.tasks.set_result("t", result="taken over")
    with pytest.raises(ConflictError):
        client.tasks.complete("t", token=token, result="late")
    assert seen(client) == (True, "taken over")


def test_a_refused_overwrite_changes_nothing(client):
    before = client.tasks.set_result("t", result="good")
    with pytest.raises(LimitError):
        client.tasks.set_result("t", result="x" * MAX_RESULT_BYTES)
    assert client.tasks.get("t") == before


def test_filter_new_gives_back_the_objects(client):
    client.tasks.set_result("old")
    jobs = [SimpleNamespace(title="Old"), SimpleNamespace(title="new"), {"title": "new", "run": print}, "x"]
    assert list(map(id, client.tasks.filter_new(iter(jobs[:3])))) == list(map(id, jobs[1:3]))
    assert list(client.tasks.filter_new(jobs, keys=["a", "old", "b", "c"])) == [jobs[0], *jobs[2:]]
    sent = [{"title": "old"}, {"title": "new", "url": "/a"}, "x"]
    assert client.call("tasks.filter_new", titles=sent) == {"titles": sent[1:]}
    for wrong in ({"name": "new"}, {"title": 7}, 7):
        with pytest.raises(ValidationError, match=r"titles\[1\].title"):
            client.tasks.filter_new(["x", wrong])
    with pytest.raises(ValidationError, match="a list"):
        client.tasks.filter_new("new")


async def test_with_asyncio(home):
    async with AsyncClient() as client:
        assert (await client.tasks.has("t"), await client.tasks.result("t")) == (False, None)
        await client.tasks.set_result("t", result=[1])
        assert (await client.tasks.has("t"), await client.tasks.result("t")) == (True, [1])
        assert list(await client.tasks.filter_new([{"title": "t"}, {"title": "u"}])) == [{"title": "u"}]
