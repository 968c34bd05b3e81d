"""What an agent gets from `read`, and the short ids that lead to it."""

import json
import re

import pytest
from support import at

from smithd.errors import ConflictError, NotFoundError
from smithd.ids import short_id, short_trace_id
from smithd.mcp.replies import MAX_REPLY

ID = "c6f4ef73-0000-4000-8000-000000000000"


@pytest.fixture
def call(smith):
    def call(name, **arguments):
        line = {"id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        text = json.loads(smith("mcp", input=json.dumps(line)).stdout)["result"]["content"][0]["text"]
        assert len(text) <= MAX_REPLY
        return text

    return call


def offered(reply, lead):
    """The arguments of the call that a reply proposes."""
    given = re.search(rf"^{lead}: read\((.*)\)$", reply, re.MULTILINE)[1]
    return {name: json.loads(value) for name, value in re.findall(r"(\w+)=([^,]+)", given)}


def test_a_hit_leads_to_its_turns_answer_past_any_output(work, call):
    session = (
        work(ID).add("user", "Say hello").add("assistant", "Hello.").add("user", "Why is the walrus slow?")
    )
    for number in range(40):
        session.run(f"profile {number}", "a line of noise\n" * 500)
    edit = {"file_path": "a.py", "old_string": "scan()", "new_string": "seek()"}
    session.tool("Edit", "edit", "a.py", "", {}, paths=["a.py"], parts=[{"type": "tool_use", "input": edit}])
    session.add("assistant", "An index was missing.").add("user", "Thanks").add("assistant", "Welcome.")
    found = call("search", query="walrus", project="all")
    assert ID not in found
    where = offered(found, "For more")
    turn = call("read", **where)
    assert all(words in turn for words in ("turn 2 of 3", "41 calls, edited a.py", "An index was missing."))
    assert not any(words in turn for words in ("noise", "Hello", "Welcome"))
    wider = call("read", **where, earlier=1, later=1)
    assert "Hello." in wider and "Welcome." in wider
    pages = [call("read", **where, tools=True)]
    while "-scan()\n> +seek()" not in pages[-1] and len(pages) < 10:
        pages.append(call("read", **offered(pages[-1], "More steps")))
    assert all("An index was missing." in page for page in pages)
    assert all(f"> profile {number}\n" in "".join(pages) for number in range(40))
    assert "-scan()\n> +seek()" in pages[-1]


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_a_cut_text_can_be_read_to_its_end(work, call, separator):
    words = [f"w{number}" for number in range(4000)]
    work("s").add("user", "List them").add("assistant", separator.join(words))
    pages = [call("read", session="s")]
    while "The rest" in pages[-1]:
        pages.append(call("read", **offered(pages[-1], "The rest[a-z ]*")))
    texts = [re.search(r"assistant[^\n]*\n(.*)\n</smith", page, re.DOTALL)[1] for page in pages]
    assert re.sub(r"[\s>…]", "", "".join(texts)) == "".join(words)


def test_turns_of_one_instant_are_told_apart(client, call):
    for number in range(5):
        for role, text in (("user", f"question {number}"), ("assistant", f"answer {number}")):
            client.traces.add(session="s", id=f"{role[0]}{number}", role=role, content=text, created_at=at(0))
    assert re.findall(r"> (\w+ \d)", call("read", session="s", trace="a2")) == ["question 2", "answer 2"]
    assert re.findall(r"> answer (\d)", call("read", session="s")) == ["2", "3", "4"]


def test_a_session_with_no_turn_can_be_read(client, call):
    client.traces.add(session="s", role="system", content="Only a notice.")
    assert "Only a notice." in call("read", session="s")


def test_a_short_trace_id_finds_its_trace_or_says_that_it_is_ambiguous(client):
    one, twin = "trace-plumless", "trace-buckeroo"  # They have one checksum.
    client.traces.add(session="s", id=one, role="user", content="a")
    client.traces.add(session="other", id=twin, role="user", content="b")
    assert client.traces.find("s", short_trace_id(one)).id == one
    with pytest.raises(NotFoundError):
        client.traces.find("s", "00000000")
    client.traces.add(session="s", id=twin, role="user", content="b")
    with pytest.raises(ConflictError, match=f"{twin}, {one}"):
        client.traces.find("s", short_trace_id(one))
    assert client.traces.find("s", twin).content == "b"


def test_a_subagents_short_id_never_finds_a_later_session(client):
    agent = f"{ID}/aaaaaaaa-0000-4000-8000-000000000000"
    client.sessions.create(id=ID)
    client.sessions.create(id=agent, parent=ID)
    assert client.sessions.find(short_id(agent)).id == agent
    client.sessions.create(id="aaaaaaaa-1111-4000-8000-000000000000")
    with pytest.raises(ConflictError):
        client.sessions.find(short_id(agent))


def test_the_next_call_leads_to_a_place_and_on_through_a_long_session(work, call):
    session = work(ID, title="The slow walrus")
    for number in range(1, 21):
        session.add("user", f"Question {number}").add(
            "assistant", f"Answer {number}" + " on a walrus" * (number == 2)
        )
    where = offered(call("search", query="walrus", project="all"), "For more")
    first = call("read", **where, later=20)
    assert "Answer 2 on a walrus" in first and "Answer 14" not in first
    assert "Answer 14" in call("read", **offered(first, "The next turns"))


@pytest.mark.parametrize("tool", ["search", "recall"])
def test_a_short_id_keeps_a_tool_to_that_session(work, call, tool):
    work(ID).add("user", "Hello").add("assistant", "The walrus is asleep.")
    work("other").add("user", "Hello").add("assistant", "The walrus ate a narwhal.")
    found = call(tool, query="walrus", session=short_id(ID))
    assert "asleep" in found and "narwhal" not in found
    assert "in that session" in call(tool, query="narwhal", session=short_id(ID))


def test_a_search_says_what_it_took_a_typo_for(work, call):
    work(ID).add("user", "Feed the walrus")
    assert "Took walrsu for walrus." in call("search", query="walrsu", project="all")
