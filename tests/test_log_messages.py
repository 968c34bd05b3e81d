"""A chat API's list of messages, sent again and again."""

import asyncio
import random

import pytest
from anthropic.types import Message
from openai.types.chat import ChatCompletion
from openai.types.responses import Response
from support import contents

from smithd import AgentHistory, AsyncAgentHistory, ConflictError, Usage, ValidationError

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


def chat(*texts, first=0):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts, first)]


@pytest.fixture
def history(client):
    return AgentHistory("s", client=client)


def outline(history):
    return [(x.kind, x.name, x.content) for x in history.recent(100)]


CALLED = [
    ("message", None, "Weather?\n[image]"),
    ("tool_call", "weather", "Oslo"),
    ("tool_result", "weather", "12 °C"),
    ("message", None, "Mild."),
]


def test_openais_chat(history):
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    said = {"role": "assistant", "content": None, "tool_calls": [call]}
    completion = ChatCompletion(
        id="r1",
        object="chat.completion",
        created=1_700_000_000,
        model="gpt-5",
        choices=[{"index": 0, "finish_reason": "tool_calls", "message": said}],
        usage={"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 12},
    )
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    asked = {"role": "user", "content": [{"type": "text", "text": "Weather?"}, image]}
    assert history.log_messages([asked, completion]) == 2
    rest = [{"role": "tool", "tool_call_id": "c1", "content": "12 °C"}, *chat("Mild.", first=1)]
    assert history.log_messages([asked, completion.choices[0].message, *rest]) == 2
    assert history.log_messages([asked, said, *rest]) == 0
    assert outline(history) == CALLED
    assert [(x.model, x.usage) for x in history.recent() if x.usage] == [("gpt-5", Usage(9, 3))]
    history.log_messages([{"role": "assistant", "content": None, "refusal": "I won't."}])
    assert history.recent()[-1].content == "I won't."


def test_openais_responses(history):
    output = [
        {"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": "Look it up."}]},
        {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": '{"city": "Oslo"}'},
    ]
    usage = {"input_tokens": 9, "output_tokens": 3, "input_tokens_details": {"cached_tokens": 4}}
    response = Response.construct(id="r", object="response", model="gpt-5", output=output, usage=usage)
    parts = [{"type": "input_text", "text": "Weather?"}, {"type": "input_image", "file_id": "f"}]
    items = [{"role": "user", "content": parts}]
    assert history.log_messages([*items, response]) == 3
    answer = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Mild."}]}
    items += [*response.output, {"type": "function_call_output", "call_id": "c1", "output": "12 °C"}, answer]
    assert history.log_messages(items) == 2
    assert outline(history) == [CALLED[0], ("thinking", None, "Look it up."), *CALLED[1:]]
    assert [x.usage for x in history.recent() if x.usage] == [Usage(5, 3, 4)]
    search = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "rain"}}
    assert history.log_messages([*items, search, {"type": "item_reference", "id": "x"}]) == 1
    assert outline(history)[-1] == ("tool_call", "web_search", "rain")


def test_anthropics_messages(history):
    use = {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}}
    usage = {"input_tokens": 9, "output_tokens": 3, "cache_read_input_tokens": 4}
    reply = Message(id="m", type="message", role="assistant", model="claude-x", content=[use], usage=usage)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    messages = [{"role": "user", "content": [{"type": "text", "text": "Weather?"}, image]}]
    history.log_messages([*messages, reply])
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "12 °C"}]}
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
    assert history.log_messages([*messages, *chat("Mild.", first=1)]) == 2
    assert outline(history) == CALLED
    assert [x.usage for x in history.recent() if x.usage] == [Usage(9, 3, 4)]


@pytest.mark.parametrize("window", [1000, 7, 4, None], ids=["whole", "odd window", "window", "only the new"])
def test_each_message_is_stored_once_though_many_say_the_same(client, window):
    for seed in range(5):
        rng, texts = random.Random(seed), []
        for turn in range(12):
            # A list with no head cannot tell a repeat of its whole length from being sent again.
            answer = rng.choice(["Done.", "Sure."]) if window == 1000 or turn % 2 else f"Step {turn}."
            texts += [rng.choice(["yes", "ok"]), answer]
            system = {"role": "system", "content": "Be brief."}
            client.traces.log_messages(f"s{seed}", [system, *chat(*texts)[-(window or 2) :]])
        assert contents(client, f"s{seed}") == ["Be brief.", *texts]


def test_a_new_answer_a_summary_and_a_changed_system_prompt(history, client):
    history.log_messages(chat("a", "b", "c", "d"))
    assert history.log_messages(chat("a", "b", "c", "again")) == 1
    assert history.log_messages(chat("a", "b", "c", "again", "e")) == 1
    assert history.log_messages(chat("a", "b", "c")) == 0
    shortened = [{"role": "system", "content": "It is May."}, *chat("So far: a to c", "again", "e", "f")]
    assert [history.log_messages(shortened) for _ in range(2)] == [3, 0]
    assert contents(client, "s") == ["a", "b", "c", "d", "again", "e", "It is May.", "So far: a to c", "f"]


def test_what_was_masked_edited_deleted_or_logged_before_does_not_return(history, client):
    history.log_turn("user", "hello")
    messages = chat("hello", "Hi.", f"my token is {TOKEN}", "Noted.", "my address is 1 Elm Row", "Thanks.")
    assert history.log_messages(messages) == 5
    ids = [trace.id for trace in history.recent()]
    client.traces.update("s", ids[1], content="Good day.")
    client.traces.delete("s", ids[4])
    assert history.log_messages([*messages, *chat("bye")]) == 1
    assert history.log_messages([*history.recent_messages(), *chat("Bye.", first=1)]) == 1
    told = " ".join(contents(client, "s"))
    assert "Elm" not in told and "Hi." not in told and TOKEN not in told and told.count("my token") == 1


@pytest.mark.parametrize("when", ["before", "after", "both", "before, and after without it"])
@pytest.mark.parametrize("window", [1000, 4])
def test_a_question_that_is_sent_with_retrieved_text_and_kept_bare(history, client, when, window):
    kept, sent = [], []
    for turn, question in enumerate(["Price?", "yes", f"Is {TOKEN} mine?", "yes", "Thanks"]):
        full, answer = f"Notes: page {turn}\n\nQuestion: {question}", f"Answer {turn}."
        if when != "after":
            history.log_messages(chat(*kept[-window:], full))
        if when != "before":
            history.log_messages(chat(*kept[-window:], question if "without" in when else full, answer))
        kept += [question, answer]
        sent += [full.replace(TOKEN, "[masked:github-token]"), answer]
    history.log_messages(chat(*kept[-window:]))
    assert contents(client, "s") == sent


def test_a_shorter_message_with_the_same_answer_is_new(history, client):
    for exchange in (("yes please", "Done."), ("yes", "Done."), ("look",), ("ok", "Fine.")):
        assert history.log_messages(chat(*exchange)) == len(exchange)


def test_a_list_that_keeps_only_the_words_of_earlier_turns(history):
    kept = []
    for id in "abc":
        use = {"type": "tool_use", "id": id, "name": "stock", "input": {}}
        result = {"type": "tool_result", "tool_use_id": id, "content": "3"}
        assert history.log_messages(chat(*kept, "Any left?", [use], [result], "Three.")) == 4
        kept += ["Any left?", "Three."]


@pytest.mark.parametrize("window", [1000, 4])
@pytest.mark.parametrize("place", [0, 4, 5])
def test_deleting_a_message_costs_none_that_says_the_same(history, client, place, window):
    texts = ["yes", "A", "no", "B", "yes", "C"]
    history.log_messages(chat(*texts))
    client.traces.delete("s", history.recent()[place].id)
    assert history.log_messages(chat(*texts)) == 0
    for exchange in (["more", "D"], ["yes", "E"], ["no", "F"], ["yes", "C"]):
        texts += exchange
        history.log_messages(chat(*texts[-window:]))
    assert contents(client, "s") == texts[:place] + texts[place + 1 :]


def test_a_deleted_message_does_not_return_with_an_earlier_list(history, client):
    texts = ["hello", "Hi.", "1 Elm Row", "Thanks.", "bye", "Bye."]
    history.log_messages(chat(*texts[:4]))
    client.traces.delete("s", history.recent()[2].id)
    for messages in (texts, texts[:3], texts[2:3], [*texts[:3], "Noted."]):
        history.log_messages(chat(*messages))
        assert "1 Elm Row" not in contents(client, "s")


def test_mistakes_store_nothing(history, client):
    with pytest.raises(ValidationError, match=r"messages\[1\].*no role"):
        history.log_messages([*chat("a"), {"content": "b"}])
    for wrong in (chat("a")[0], "a", [object()]):
        with pytest.raises(ValidationError):
            history.log_messages(wrong)
    assert history.recent() == []
    AgentHistory("hers", user="ann", client=client).log_messages(chat("a"))
    with pytest.raises(ConflictError):
        AgentHistory("hers", user="bob", client=client).log_messages(chat("a", "b"))


def test_with_asyncio(client):
    async def log():
        async with AsyncAgentHistory("s", client=client) as history:
            return await asyncio.gather(*(history.log_messages(chat("a", "b")) for _ in range(4)))

    assert sorted(asyncio.run(log())) == [0, 0, 0, 2]


def test_structured_content_and_words_in_metadata(history, client):
    parts = [
        {"type": "text", "text": "this chart"},
        {"type": "image_url", "image_url": {"url": "http://x/y"}},
    ]
    trace = history.log_turn("user", parts, {"tool": "calculator", "tags": ["algebra"], "success": True})
    assert (trace.content, trace.parts) == ("this chart\n[image]", parts)
    assert history.add_trace("tool", {"sum": 12}).content == '{"sum": 12}'
    history.log_turn("assistant", "The calculator is off.")
    assert [hit.content for hit in history.search("calculator")] == ["The calculator is off.", trace.content]
    (hit,) = history.search("chart algebra")
    assert hit.metadata == trace.metadata and "algebra" in hit.snippet
    assert not history.search("success") and client.search("calculator")[0].content is None
    changed = client.traces.update("s", trace.id, content=parts[:1], metadata={"tool": "ruler"})
    assert (changed.content, changed.parts) == ("this chart", parts[:1])
    assert not history.search("algebra") and history.search("ruler")
    history.add_trace("user", "kept whole", metadata={"token": TOKEN}, mask=False)
    assert not history.search(TOKEN) and history.search("kept whole")[0].metadata == {}
