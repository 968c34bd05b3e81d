"""Models that yield pieces, and messages with parts."""

import asyncio

import pytest

from smithd import AgentHistory, AsyncSmartAgent, Reply, SmartAgent, Usage

PIECES = ["One ", None, "two ", Reply("three", Usage(5, 3), model="m")]


class Models:
    def __init__(self):
        self.closed, self.prompts = 0, []

    def blocking(self, messages):
        self.prompts.append(messages)
        try:
            yield from PIECES
        finally:
            self.closed += 1

    async def streaming(self, messages):
        for piece in self.blocking(messages):
            yield piece

    async def awaited(self, messages):
        return self.streaming(messages)


@pytest.fixture(params=["blocking", "streaming", "awaited"])
def model(request):
    return getattr(Models(), request.param)


@pytest.fixture
def history(client):
    return AgentHistory("s", client=client)


def endings(history):
    return [(x.content, x.stopped) for x in history.recent(20) if x.role == "assistant"]


def test_a_whole_stream_and_an_abandoned_one(model, history):
    with SmartAgent(model, history) as agent:
        assert list(agent.stream("count")) == ["One ", "two ", "three"]
        assert (history.recent()[-1].usage, history.recent()[-1].model) == (Usage(5, 3), "m")
        for _ in agent.stream("again"):
            break
        assert model.__self__.closed == 2
        held = agent.stream("held")
        next(held)
        assert agent.chat("last") == "One two three"
    held.close()
    whole, stopped = ("One two three", None), ("One ", "interrupted")
    assert endings(history) == [whole, stopped, stopped, whole]
    assert [x["content"] for x in model.__self__.prompts[2]] == ["count", whole[0], "again", "One ", "held"]


async def test_the_same_with_asyncio(model, history):
    async with AsyncSmartAgent(model, history) as agent:
        assert [piece async for piece in agent.stream("count")] == ["One ", "two ", "three"]
        async for _ in agent.stream("again"):
            break
        assert await agent.chat("last") == "One two three"
    assert endings(history) == [("One two three", None), ("One ", "interrupted"), ("One two three", None)]


async def test_a_cancelled_stream_keeps_its_text(history):
    begun = asyncio.Event()

    async def slow(messages):
        yield "Well"
        begun.set()
        await asyncio.Event().wait()

    async with AsyncSmartAgent(slow, history) as agent:
        task = asyncio.create_task(agent.chat("think"))
        await begun.wait()
        task.cancel()
        await asyncio.wait([task])
    assert endings(history) == [("Well", "interrupted")]


async def test_a_turn_that_is_cancelled_before_the_model_is_asked_ends_in_its_place(history):
    async with AsyncSmartAgent(lambda messages: str(len(messages)), history, recall_top_k=0) as agent:
        turn = asyncio.create_task(agent.chat("first"))
        await asyncio.sleep(0)
        turn.cancel()
        with pytest.raises(asyncio.CancelledError):
            await turn
        await agent.chat("second")
    assert [trace.content for trace in history.recent()] == ["first", "Interrupted.", "second", "1"]


def test_a_stream_that_breaks_is_a_failure(history):
    def breaking(messages):
        yield "Half"
        raise ConnectionError("reset")

    with SmartAgent(breaking, history) as agent, pytest.raises(ConnectionError):
        list(agent.stream("go"))
    last = history.recent()[-1]
    assert (last.content, last.success) == ("Half\n\nThe model failed: ConnectionError: reset", False)


def test_parts_reach_the_model_and_stay_if_they_fit(history):
    def picture(url):
        return [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {"url": url}}]

    linked, embedded, models = (
        picture("http://x/a.png"),
        picture("data:image/png;base64," + "A" * 50_000),
        Models(),
    )
    with SmartAgent(models.blocking, history) as agent:
        for message in (linked, embedded, "and?"):
            agent.chat(message)
    assert models.prompts[1][-1]["content"] == embedded
    assert [x["content"] for x in models.prompts[2] if x["role"] == "user"] == [
        linked,
        "See\n[image]",
        "and?",
    ]
