"""The capability, under real Pydantic AI with a scripted model."""

import asyncio
from dataclasses import replace

import pytest

from smithd import ConflictError


@pytest.fixture
def ai(monkeypatch):
    import pydantic_ai.models

    monkeypatch.setattr(pydantic_ai.models, "ALLOW_MODEL_REQUESTS", False)
    return pydantic_ai


@pytest.fixture
def history(client):
    from smithd.agents.pydantic_ai import SmithHistory

    return lambda **options: SmithHistory(client=client, **options)


@pytest.fixture
def agent(ai):
    """An agent whose model gives these replies in turn: each a list of parts, a text, or an error."""
    from pydantic_ai.models.function import FunctionModel

    def make(capability, *replies, **options):
        waiting = list(replies)

        async def reply(messages, info):
            if isinstance(step := waiting.pop(0), Exception):
                raise step
            return ai.ModelResponse(parts=[ai.TextPart(step)] if isinstance(step, str) else step)

        return ai.Agent(FunctionModel(reply), name="helper", capabilities=[capability], **options)

    return make


def outline(client, session):
    return [(t.role, t.kind, t.name, t.call_id, t.success) for t in client.traces.list(session)]


async def test_a_conversation_comes_back_exactly(ai, client, history, agent, secret):
    async def weather(city: str):
        if city == "Olso":
            raise ai.ModelRetry("no such city")
        return {"sky": "blue\ncloudless", "degrees": 2**70}

    smith = history(project="shop")
    helper = agent(
        smith,
        [ai.ThinkingPart("Hmm.", signature="x"), ai.ToolCallPart("weather", {"city": "Olso"}, "c1")],
        [ai.ToolCallPart("weather", '{"city": "Oslo"}', "c2")],
        "Sunny.",
        "Rain.",
        tools=[weather],
        system_prompt="Be brief.",
    )
    first = await helper.run([f"How is Oslo? {secret}", ai.BinaryImage(b"\xff\0", media_type="image/png")])
    session = first.conversation_id
    second = await helper.run("And Bergen?", message_history=smith.messages(session))
    assert smith.messages(session) == second.all_messages()
    assert outline(client, session) == [
        ("system", "message", None, None, None),
        ("user", "message", None, None, None),
        ("assistant", "thinking", None, None, None),
        ("assistant", "tool_call", "weather", "c1", None),
        ("tool", "tool_result", "weather", "c1", False),
        ("assistant", "tool_call", "weather", "c2", None),
        ("tool", "tool_result", "weather", "c2", True),
        ("assistant", "message", None, None, None),
        ("user", "message", None, None, None),
        ("assistant", "message", None, None, None),
    ]
    assert [hit.name for hit in client.search("cloudless", project="shop", agent="helper")] == ["weather"]
    assert client.search("how oslo")[0].snippet.split()[-2:] == ["[masked:github-token]", "[image/png]"]
    assert client.search("cloudless")[0].match != "part"
    assert secret not in repr([trace.content for trace in client.traces.list(session)])
    runs = client.runs.list(session)
    assert [run.status for run in runs] == ["completed"] * 2
    spent = sum(trace.usage.output for trace in client.runs.traces(runs[1].id) if trace.usage)
    assert spent == first.usage.output_tokens > 0


async def test_failed_runs_are_recorded_and_left_out_of_the_conversation(ai, client, history, agent):
    async def deploy():
        raise PermissionError("the bucket is locked")

    smith = history(session="s")
    helper = agent(
        smith, "Hello.", OSError("overloaded"), [ai.ToolCallPart("deploy", {}, "c")], tools=[deploy]
    )
    good = (await helper.run("Hi.")).all_messages()
    everything = list(good)
    for error in (OSError, PermissionError):
        with ai.capture_run_messages() as captured, pytest.raises(error):
            await helper.run("Ship it.", message_history=good)
        everything += captured[len(good) :]
    assert smith.messages() == good and smith.messages(unfinished=True) == everything
    assert {(hit.name, hit.snippet) for hit in client.search(failed_only=True)} == {
        (None, "OSError: overloaded"),
        ("deploy", "PermissionError: the bucket is locked"),
    }
    assert [run.last_error.code for run in client.runs.list(status="failed")] == [
        "PermissionError",
        "OSError",
    ]
    assert len(client.search("ship", "exact", role="user")) == 2


async def test_a_cancelled_run_is_recorded(ai, client, history, agent):
    started = asyncio.Event()

    async def hang():
        started.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(agent(history(), [ai.ToolCallPart("hang", {})], tools=[hang]).run("Wait."))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert [run.status for run in client.runs.list()] == ["cancelled"] and client.search("wait")


async def test_messages_are_stored_before_the_model_and_the_tools_run(ai, client, history):
    from pydantic_ai.models.function import FunctionModel

    smith, found = history(session="s"), []

    def look():
        """What would be left if the process were killed now."""
        found.append([part.part_kind for each in smith.messages(unfinished=True) for part in each.parts])
        assert smith.messages() == []

    async def reply(messages, info):
        look()
        return ai.ModelResponse([ai.TextPart("Done.") if messages[1:] else ai.ToolCallPart("look", {})])

    result = await ai.Agent(FunctionModel(reply), capabilities=[smith], tools=[look]).run("Go.")
    steps = ["user-prompt", "tool-call", "tool-return"]
    assert found == [steps[:1], steps[:2], steps] and smith.messages() == result.all_messages()
    assert [(each.kind, each.updated_at) for each in client.traces.list("s")] == [
        (kind, None) for kind in ("message", "tool_call", "tool_result", "message")
    ]


async def test_what_a_processor_trims_stays_in_the_history(ai, client, history, agent):
    from pydantic_ai.capabilities import ProcessHistory

    def without_thoughts(messages):
        return [replace(m, parts=[p for p in m.parts if p.part_kind != "thinking"]) for m in messages]

    def weather():
        return "cloudless"

    smith = history(session="s")
    helper = agent(
        smith, [ai.ThinkingPart("Hmm."), ai.ToolCallPart("weather", {})], "Sunny.", tools=[weather]
    )
    result = await helper.run("How is Oslo?", capabilities=[ProcessHistory(without_thoughts)])
    assert smith.messages() == result.all_messages() and "Hmm." not in repr(result.all_messages())
    traces = client.traces.list("s")
    assert [each.kind for each in traces] == ["message", "thinking", "tool_call", "tool_result", "message"]
    assert sum(each.usage.output for each in traces if each.usage) == result.usage.output_tokens


async def test_with_no_user_recall_sees_no_user_nor_its_own_run(ai, history, agent):
    await agent(history(session="a", user="ann"), "Noted.").run("My staging server is called heron.")
    await agent(history(session="b"), "Noted.").run("Our staging server is called egret.")
    smith, ask = history(session="new"), [ai.ToolCallPart("smith_recall", {"question": "staging server"})]
    await agent(smith, ask, "Found it.").run("Is the staging server called pelican?")
    answer = smith.messages()[2].parts[0].content
    assert [bird in answer for bird in ("egret", "heron", "pelican")] == [True, False, False]


async def test_streamed_and_concurrent_runs_stay_apart(ai, history):
    from pydantic_ai.models.test import TestModel

    smith = history(recall=False)
    helper = ai.Agent(TestModel(), capabilities=[smith], instructions="Be brief.")

    async def stream(name):
        async with helper.run_stream(f"I am {name}.", conversation_id=name) as result:
            await result.get_output()
        return result.all_messages()

    assert await asyncio.gather(*map(stream, "abc")) == [smith.messages(name) for name in "abc"]


async def test_a_conversation_goes_on_after_a_streamed_structured_output(ai, history):
    from pydantic_ai.models.test import TestModel

    smith = history(session="s", recall=False)
    helper = ai.Agent(TestModel(), capabilities=[smith], output_type=int)
    async with helper.run_stream("How many?") as result:
        await result.get_output()
    ours, theirs = (messages[-1].parts[0] for messages in (smith.messages(), result.all_messages()))
    assert (ours.tool_call_id, ours.content) == (theirs.tool_call_id, theirs.content)
    assert (await helper.run("And now?", message_history=smith.messages())).all_messages() == smith.messages()


async def test_recall_sees_one_user_and_is_not_indexed_again(ai, client, history, agent):
    for user, bird in (("ann", "heron"), ("bob", "pelican")):
        await agent(history(session=user, user=user), "Noted.").run(f"My staging server is called {bird}.")
    smith = history(session="new", user="ann")
    ask = [ai.ToolCallPart("smith_recall", {"question": "What is my staging server called?"})]
    await agent(smith, ask, "Found it.").run("Look it up.")
    answer = smith.messages()[2].parts[0].content
    assert "heron" in answer and "pelican" not in answer
    assert {hit.session for hit in client.search("staging")} == {"ann", "bob"}

    with pytest.raises(ConflictError, match="another user"):
        smith.messages("bob")
    with pytest.raises(ConflictError, match="another user"):
        await agent(history(session="bob", user="ann")).run("Let me in.")
    assert client.sessions.get("bob").trace_count == 2
