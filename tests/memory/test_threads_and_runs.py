"""Threads, messages and runs, through the socket."""

from itertools import product
from typing import get_args

import pytest
from support import at, claude_line, contents, eventually, ids, write

from smithd import AsyncClient
from smithd.errors import ConflictError, NotFoundError, ValidationError
from smithd.protocol.runs import RunStatus

FINAL = {"cancelled", "failed", "completed", "expired"}


def test_a_thread_is_updated_and_listed_by_user(client):
    first = client.sessions.create(user="ana", title="otters", metadata={"a": 1})
    second = client.sessions.create(user="ana")
    client.sessions.create(user="bo")
    updated = client.sessions.update(first.id, title="badgers", metadata={"b": 2})
    assert (updated.title, updated.metadata, updated.user) == ("badgers", {"b": 2}, "ana")
    assert updated.updated_at > first.updated_at
    assert (len(client.search("otters")), len(client.search("badgers"))) == (0, 1)
    assert ids(client.sessions.list(user="ana")) == [second.id, first.id]
    assert ids(client.sessions.list(user="ana", offset=1)) == [first.id]
    with pytest.raises(NotFoundError):
        client.sessions.update("none", title="x")


def test_a_message_comes_back_as_given_and_once(client):
    parts = [{"type": "image_url", "image_url": {"url": "data:x", "detail": "low"}}]
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
    for _ in range(2):
        client.traces.add(
            session="s", id="m", role="assistant", content="", parts=parts, metadata={"tool_calls": [call]}
        )
    (stored,) = client.traces.list("s")
    assert (stored.parts, stored.metadata, stored.updated_at) == (parts, {"tool_calls": [call]}, None)


def test_editing_and_deleting_keep_the_index_true_and_touch_the_thread(client):
    for n, text in enumerate(["walrus", "heron"]):
        client.traces.add(session="s", id=str(n), role="user", content=text, created_at=at(n), name="Ana")
    edited = client.traces.update("s", "0", content="pelican", success=False)
    assert (edited.created_at, edited.position, edited.name) == (at(0), 0, "Ana")
    assert client.sessions.get("s").updated_at == edited.updated_at > at(1)
    assert (ids(client.search("walrus")), ids(client.search("pelican", failed_only=True))) == ([], ["0"])
    assert client.traces.delete("s", "1").deleted
    assert not client.traces.delete("s", "1").deleted
    assert not client.search("heron").hits
    assert client.sessions.get("s").trace_count == 1
    assert client.sessions.get("s").updated_at > edited.updated_at
    with pytest.raises(NotFoundError):
        client.traces.update("s", "1", content="x")


def test_no_import_undoes_an_edit_or_a_deletion(client, home):
    lines = [claude_line("s", f"u{n}", f"text {n}", n) for n in range(3)]
    client.import_logs(paths=[write(home / "a.jsonl", *lines[:2])])
    first, second = ids(client.traces.list("s"))
    client.traces.update("s", first, content="edited")
    client.traces.delete("s", second)
    client.import_logs(paths=[write(home / "b.jsonl", *lines)])
    assert contents(client, "s") == ["edited", "text 2"]


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_paging_skips_nothing_in_a_shared_millisecond(client, order):
    times = [at(0), *[at(1)] * 7, at(2)]
    client.traces.add_many(
        [{"session": "s", "role": "user", "content": str(n), "created_at": t} for n, t in enumerate(times)]
    )
    seen, cursor = [], None
    while True:
        page = client.traces.list("s", limit=2, after=at(0), before=at(2), order=order, cursor=cursor)
        seen += [trace.content for trace in page]
        if not (cursor := page.cursor):
            break
    assert seen == sorted("1234567", reverse=order == "desc")


def test_only_sensible_transitions_are_taken(client):
    client.sessions.create(id="s")
    ways = {"queued": [], "requires_action": ["in_progress"], "completed": ["in_progress"]}
    taken = set()
    for start, end in product(get_args(RunStatus), repeat=2):
        run = client.runs.create("s")
        for status in (*ways.get(start, []), start):
            run = client.runs.update(run.id, status=status)
        try:
            assert client.runs.update(run.id, status=end).status == end
            taken.add((start, end))
        except ConflictError as error:
            assert "`status`" in str(error)
            assert client.runs.get(run.id) == run
    assert {pair for pair in taken if pair[0] in FINAL} == {(status, status) for status in FINAL}
    assert {("in_progress", "requires_action"), ("requires_action", "in_progress")} <= taken
    assert not {("queued", "completed"), ("cancelling", "in_progress"), ("in_progress", "queued")} & taken


async def test_a_run_has_its_times_its_error_and_its_traces(home):
    async with AsyncClient() as smith:
        await smith.traces.add(session="s", role="user", content="before")
        run = await smith.runs.create("s", "planner", config={"model": "m", "temperature": 0})
        assert (run.status, run.started_at, run.config) == ("queued", None, {"model": "m", "temperature": 0})
        started = await smith.runs.update(run.id, status="in_progress")
        await smith.traces.add(session="s", role="assistant", content="during", run=run.id)
        await smith.runs.update(run.id, status="requires_action")
        await smith.runs.update(run.id, status="in_progress")
        ended = await smith.runs.update(
            run.id, status="failed", last_error={"code": "429", "message": "slow"}
        )
        assert run.created_at < started.started_at == ended.started_at < ended.completed_at
        assert ended.last_error.code == "429"
        assert [trace.content for trace in await smith.runs.traces(run.id)] == ["during"]
        assert (await smith.runs.update(run.id, metadata={"seen": True})).completed_at == ended.completed_at


def test_bad_input_names_its_field_and_changes_nothing(client):
    client.sessions.create(id="s")
    run = client.runs.create("s", id="r")
    for error, field, call in [
        (ConflictError, "id", lambda: client.runs.create("s", id="r", agent_type="other")),
        (NotFoundError, "session", lambda: client.runs.create("none")),
        (NotFoundError, "id", lambda: client.runs.update("none", status="failed")),
        (ValidationError, "status", lambda: client.runs.update("r", status="paused")),
        (NotFoundError, "run", lambda: client.traces.add(session="s", role="user", content="x", run="none")),
        (ConflictError, "run", lambda: client.traces.add(session="t", role="user", content="x", run="r")),
    ]:
        with pytest.raises(error, match=f"`{field}`"):
            call()
    assert client.runs.list().runs == [run]
    assert (client.daemon.status().sessions, client.daemon.status().traces) == (1, 0)


def test_runs_are_listed_and_deleted_and_go_with_their_session(client):
    client.sessions.create(id="s", user="ana")
    client.sessions.create(id="t")
    for id, session in zip("abc", "sst", strict=True):
        client.runs.create(session, id, id=id)
    client.runs.update("b", status="cancelled")
    page = client.runs.list(limit=2)
    assert ids(page) + ids(client.runs.list(cursor=page.cursor)) == ["c", "b", "a"]
    assert (
        ids(client.runs.list(user="ana", status="queued")) == ids(client.runs.list(agent_type="a")) == ["a"]
    )
    client.sessions.delete("s")
    assert ids(client.runs.list()) == ["c"]
    assert (client.runs.delete("c").deleted, client.runs.delete("c").deleted) == (True, False)


def test_a_run_expires_unless_it_has_ended(clock, client):
    client.sessions.create(id="s")
    for id in "ab":
        client.runs.create("s", id=id, expires_at=clock.after(600))
    client.runs.update("b", status="cancelled")
    clock.advance(590)
    assert client.runs.get("a").status == "queued"
    clock.advance(20)
    run = client.runs.get("a")
    assert (run.status, run.completed_at, run.last_error.code) == ("expired", run.expires_at, "expired")
    assert client.runs.get("b").status == "cancelled"
    with pytest.raises(ConflictError):
        client.runs.update("a", status="in_progress")


def test_expiry_needs_nobody_to_ask(clock, client):
    client.facts.add("the lift is out", expires_at=clock.after(0.3))
    eventually(lambda: not client.search("lift").hits)
    assert not client.memory.list().memories
