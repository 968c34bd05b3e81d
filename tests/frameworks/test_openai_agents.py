"""The session, under the real SDK with its scripted model."""

import asyncio
import json
from contextlib import closing
from datetime import UTC, datetime

import apsw
import pytest

from smithd import ConflictError, ValidationError
from smithd.agents.openai_agents import SmithSession
from smithd.daemon.store.connection import migrations


def said(text):
    return {"role": "user", "content": text}


def scripted(*tools):
    """An agent that calls each tool once, and then answers."""
    from agents import Agent
    from agents.testing import ScriptedModel, assistant_message, function_call

    calls = [[function_call(tool.name, {"topic": "heron"}, call_id=f"c{n}")] for n, tool in enumerate(tools)]
    model = ScriptedModel([*calls, [assistant_message("It is sunny.")]])
    return Agent(name="helper", model=model, tools=list(tools))


async def test_a_run_is_kept_as_the_sdks_own_session_keeps_it(client):
    from agents import Runner, SQLiteSession, function_tool
    from agents.memory import Session

    def weather(topic: str):
        return "cloudless"

    def broken(topic: str):
        raise OSError("no line")

    async def slow(topic: str):
        await asyncio.Event().wait()

    tools = function_tool(weather), function_tool(broken), function_tool(slow, timeout=0.01)
    ours, theirs = SmithSession("s", project="shop", client=client), SQLiteSession("s")
    for session in (ours, theirs):
        await Runner.run(scripted(*tools), "How is Oslo?", session=session)
    assert isinstance(ours, Session)
    for limit in (None, 0, 3, 100):
        assert await ours.get_items(limit) == await theirs.get_items(limit)
    assert [(t.role, t.kind, t.name, t.call_id, t.success) for t in client.traces.list("s")] == [
        ("user", "message", None, None, None),
        ("assistant", "tool_call", "weather", "c0", None),
        ("tool", "tool_result", "weather", "c0", True),
        ("assistant", "tool_call", "broken", "c1", None),
        ("tool", "tool_result", "broken", "c1", False),
        ("assistant", "tool_call", "slow", "c2", None),
        ("tool", "tool_result", "slow", "c2", False),
        ("assistant", "message", None, None, None),
    ]
    assert [hit.name for hit in client.search("cloudles", project="shop")] == ["weather"]

    agent = scripted()
    await Runner.run(agent, "And Bergen?", session=SmithSession("s", client=client))
    assert agent.model.calls[0].input == [*await theirs.get_items(), said("And Bergen?")]
    theirs.close()


async def test_a_refused_call_is_no_failure(client):
    from agents import Runner, function_tool

    @function_tool(needs_approval=True)
    def launch(topic: str):
        return "launched"

    agent = scripted(launch)
    paused = await Runner.run(agent, "Go.", session=SmithSession("s", client=client))
    state = paused.to_state()
    state.reject(paused.interruptions[0])
    await Runner.run(agent, state, session=SmithSession("s", client=client))
    [result] = [trace for trace in client.traces.list("s") if trace.kind == "tool_result"]
    assert (result.name, result.success, result.stopped) == ("launch", None, "refused")


async def test_what_was_recalled_is_not_indexed_again(client):
    from agents import Runner, function_tool

    client.traces.add(session="old", role="user", content="The staging server is called heron.")
    session = SmithSession("s", client=client)

    @function_tool
    def smith_recall(topic: str):
        return session.history.recall(topic).text

    await Runner.run(scripted(smith_recall), "What is it called?", session=session)
    assert "staging server" in (await session.get_items())[2]["output"]
    assert [hit.session for hit in client.search("heron")] == ["old"]


async def test_every_kind_of_item_comes_back_and_can_be_popped(client):
    image = {"type": "input_image", "image_url": "data:image/png;base64,QUJD"}
    step = {"stdout": "", "stderr": "no rule", "outcome": {"type": "exit", "exit_code": 2}}
    items = [
        {"role": "developer", "content": "Be brief.\0\u2028"},
        said([{"type": "input_text", "text": "What is this?"}, image]),
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hmm."}]},
        {"type": "shell_call", "call_id": "c", "action": {"commands": ["make all"]}},
        {"type": "shell_call_output", "call_id": "c", "output": [step]},
        {"type": "from_the_future", "big": 2**70, "nested": [{"a": None}]},
        {"type": "mcp_call", "id": "m", "name": "ask", "arguments": "{broken", "output": "pelican"},
    ]
    session = SmithSession("s", client=client)
    await session.add_items(items)
    session.history.log_turn("user", "written by something else")
    assert await session.get_items() == items
    assert [(t.role, t.kind, t.content, t.success) for t in client.traces.list("s")][:-1] == [
        ("system", "message", "Be brief.\0\u2028", None),
        ("user", "message", "What is this?\n[image]", None),
        ("assistant", "thinking", "Hmm.", None),
        ("assistant", "tool_call", "make all", None),
        ("tool", "tool_result", "no rule", False),
        ("system", "message", "[from_the_future]", None),
        ("assistant", "tool_call", "{broken", None),
        ("tool", "tool_result", "pelican", True),
    ]
    assert await session.pop_item() == items.pop() and not client.search("pelican")
    popped = await asyncio.gather(*(session.pop_item() for _ in range(len(items) + 1)))
    assert sorted(map(repr, popped)) == sorted(map(repr, [*items, None]))


async def test_a_long_session_is_limited_and_cleared(client):
    from agents import SessionSettings

    items = [said(f"turn {number}") for number in range(450)]
    session = SmithSession("s", user="ann", client=client, session_settings=SessionSettings(limit=2))
    await session.add_items(items)
    with pytest.raises(ValidationError, match="must be a dict"):
        await session.add_items([said("lost with the other"), "text"])
    assert await session.get_items() == items[-2:] and await session.get_items(1000) == items
    await session.clear_session()
    assert await session.get_items() == [] and await session.pop_item() is None
    assert client.search("turn 449")
    await session.add_items(items[:1])
    assert await session.get_items() == items[:1] and client.sessions.get("s").user == "ann"


async def test_compacting_keeps_the_history_once_whatever_the_clock_says(client):
    session = SmithSession("s", client=client)
    items = [said("the heron is down"), {"role": "assistant", "content": "Restart it."}, said("thanks")]
    await session.add_items(items)
    session.history.add_trace(
        "system", "from a clock that was ahead", created_at=datetime(2999, 1, 1, tzinfo=UTC)
    )
    for _ in range(2):
        await session.clear_session()
        await session.add_items(compacted := [items[0], {"type": "compaction", "encrypted_content": "x"}])
        assert await session.get_items() == compacted
    assert [len(client.search(word, mode="exact")) for word in ("heron", "Restart")] == [1, 1]


async def test_only_the_item_itself_has_its_secrets(client, smith, secret):
    def call(id, name, arguments):
        return {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)}

    session = SmithSession("s", client=client)
    items = [
        call("a", "log_in", {"user": "ann", "password": "hunter2Xy9"}),
        call("b", "bash", {"command": f"deploy --with {secret}"}),
        call("c", "bash", {"command": "cat .env"}),
        {"type": "function_call_output", "call_id": "c", "output": "MAPS=qwertzuiop\n"},
    ]
    for item in items:
        await session.add_items([item])
    assert await session.get_items() == items
    shown = repr([(t.content, t.command, t.parts[:-1]) for t in client.traces.list("s")])
    shown += smith("show", "s").stdout
    assert "MAPS" in shown and not any(each in shown for each in (secret, "hunter2Xy9", "qwertzuiop"))


async def test_secrets_come_back_but_are_not_found(client, secret):
    item = said(f"deploy with {secret}")
    plain, masked = SmithSession("a", client=client), SmithSession("b", mask=True, client=client)
    for session in (plain, masked):
        await session.add_items([item])
    assert await plain.get_items() == [item]
    assert await masked.get_items() == [said("deploy with [masked:github-token]")]
    assert not client.search(secret) and len(client.search("deploy", "exact")) == 2
    assert secret not in repr([client.search("deploy"), client.recall("deploy"), client.sessions.list()])


@pytest.mark.parametrize("user", ["bob", None])
async def test_users_are_kept_apart(client, user):
    ann, other = SmithSession("s", user="ann", client=client), SmithSession("s", user=user, client=client)
    await ann.add_items([said("mine")])
    for attempt in (
        other.get_items,
        other.pop_item,
        other.clear_session,
        lambda: other.add_items([said("x")]),
    ):
        with pytest.raises(ConflictError, match="another user"):
            await attempt()
    assert await ann.get_items() == [said("mine")]


async def test_what_was_stored_with_its_secrets_in_the_content_is_masked_by_the_upgrade(
    client, home, smith, secret
):
    item = said(f"deploy with {secret}")
    for session, parts in (("s", [{"type": "openai_agents", "item": item}]), ("own", None)):
        client.traces.add(session=session, role="user", content=item["content"], parts=parts, mask=False)
    smith("daemon", "stop")
    with closing(apsw.Connection(str(home / ".smith/smith.db"))) as db:
        db.execute(next(sql for sql in migrations() if "openai_agents" in sql))
    assert [secret in client.traces.list(session)[0].content for session in ("s", "own")] == [False, True]
    assert await SmithSession("s", client=client).get_items() == [item]
