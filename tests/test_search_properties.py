"""Search against a plain scan."""

import random
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import at, ids

from smithd import Client

PIECES = [
    *["alpha", "Beta", "gamma7", "al", "STRASSE", "straße", "İstanbul", "café", "cafe\u0301", "ΟΔΟΣ", "οδός"],
    *["用户", "身份", "が", "か\u3099", "한글", "ﬁle", "K", "½", "x" * 140, "\x1b[31m", "🌍", "\0"],
    *[" ", " ", " ", "\n", "-", "_", "%", ".", "/", "\\", '"', "'", "*", "|", "!", ":"],
]
SESSIONS = {
    f"s{n}": {
        "project": f"/p/{n % 3}",
        "source": f"tool{n % 2}",
        "user": f"u{n % 4}",
        "agent": f"a{n % 5}",
        "host": "h",
    }
    for n in range(12)
}


def make_traces():
    rng = random.Random(1)
    times = [
        at(0),
        at(0.001),
        at(60),
        at(10**7),
        datetime(1960, 1, 1, tzinfo=UTC),
        datetime(2500, 1, 1, tzinfo=UTC),
    ]
    return [
        {
            "id": f"t{n}",
            "session": rng.choice(list(SESSIONS)),
            "role": rng.choice(["user", "assistant", "tool"]),
            "kind": rng.choice(["message", "tool_result", "thinking"]),
            "name": rng.choice([None, "Read", "Bash"]),
            "success": rng.choice([None, True, False]),
            "content": "".join(rng.choices(PIECES, k=rng.randint(0, 12))),
            "metadata": {"run": n % 3},
            "created_at": rng.choice(times),
        }
        for n in range(400)
    ]


TRACES = make_traces()
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)


@st.composite
def substrings(draw):
    content = draw(st.sampled_from([trace["content"] for trace in TRACES if trace["content"]]))
    start = draw(st.integers(0, len(content) - 1))
    return draw(st.sampled_from([str, str.upper, str.lower]))(
        content[start : start + draw(st.integers(1, 25))]
    )


instants = st.sampled_from(sorted({trace["created_at"] for trace in TRACES}))
filters = st.dictionaries(
    st.sampled_from(["session", "project", "source", "user", "agent", "host", "role", "kind", "metadata"]),
    st.sampled_from(TRACES),
    max_size=2,
).map(lambda chosen: {name: (trace | SESSIONS[trace["session"]])[name] for name, trace in chosen.items()})
bounds = st.fixed_dictionaries(
    {}, optional={"since": instants, "until": instants, "success_only": st.just(True)}
)


@pytest.fixture(scope="module")
def filled():
    with Client.temporary() as client:
        for id, fields in SESSIONS.items():
            client.sessions.create(id=id, **fields)
        client.traces.add_many(TRACES)
        yield client


@settings(max_examples=400)
@given(substrings() | texts)
def test_exact_agrees_with_a_plain_scan(filled, needle):
    expected = [trace["id"] for trace in TRACES if needle.casefold() in trace["content"].casefold()]
    assert sorted(ids(filled.search(needle, "exact", limit=1000))) == sorted(expected)


@settings(max_examples=200)
@given(
    st.just("") | texts | st.sampled_from(["alpah", "a", "amma be"]),
    st.sampled_from(["fuzzy", "exact"]),
    filters,
    bounds,
)
def test_filters_never_lose_a_hit(filled, query, mode, equal, bound):
    def passes(trace):
        fields = trace | SESSIONS[trace["session"]]
        return (
            all(fields[name] == value for name, value in equal.items())
            and ("since" not in bound or trace["created_at"] >= bound["since"])
            and ("until" not in bound or trace["created_at"] < bound["until"])
            and not (bound.get("success_only") and trace["success"] is False)
        )

    allowed = {trace["id"] for trace in TRACES if passes(trace)}
    # Of the near matches, only the best are given, and a filter changes which those are.
    whole = [hit for hit in filled.search(query, mode, limit=1000) if hit.match not in ("spread", "most")]
    expected = allowed.intersection(ids(whole))
    found = ids(filled.search(query, mode, limit=1000, **equal, **bound))
    # A filter may bring out a repeat whose twin it has removed.
    assert expected <= set(found) <= allowed
    assert len(found) == len(set(found))
    if mode == "exact" or not query:
        assert set(found) == expected
    assert ids(filled.search(query, mode, limit=3, **equal, **bound)) == found[:3]


@settings(max_examples=200)
@given(st.text() | st.lists(texts | st.sampled_from(["since:", "role:", "NEAR(", "^", " | "])).map("".join))
def test_no_query_is_an_error(filled, query):
    for hit in filled.search(query, limit=5):
        assert all(0 <= start <= end <= len(hit.snippet) for start, end in hit.highlights)


@pytest.mark.parametrize("bound", [{}, {"since": at(100), "until": at(500)}, {"role": "user"}])
def test_a_phrase_that_is_typed_word_by_word_agrees_with_a_plain_scan(client, bound):
    rng, words = random.Random(2), ["to", "be", "or", "nót", "be,"]
    traces = [
        {
            "id": f"t{n}",
            "session": "s",
            "role": rng.choice(["user", "tool"]),
            "name": rng.choice([None, "Read"]),
            "content": " ".join(rng.choices(words, k=8)),
            "created_at": at(n),
        }
        for n in range(600)
    ]
    client.traces.add_many(traces)
    kept = [x for x in traces if bound.get("since", at(0)) <= x["created_at"] < bound.get("until", at(600))]
    kept = [x for x in kept if bound.get("role") in (None, x["role"])]
    for count in range(2, 7):
        phrase = " ".join(["to", "be", "or", "nót", "to", "be"][:count])
        hits = client.search(phrase, session="s", limit=1000, **bound).hits
        expected = [x["id"] for x in kept if f" {phrase} " in f" {x['content'].replace(',', '')} "]
        assert sorted(hit.id for hit in hits if hit.match == "phrase") == sorted(expected)


def test_the_next_keystroke_sees_what_was_written_meanwhile(client):
    client.traces.add(session="s", id="a", role="user", content="timeouts of a fox, readonly")
    assert [hit.match for hit in client.search("red fox").hits if hit.match == "phrase"] == []
    assert ids(client.search("read.time")) == []
    client.traces.add(session="s", id="b", role="user", content="a red fox runs")
    client.traces.update("s", "a", content="reread timeouts")
    assert [(hit.id, hit.match) for hit in client.search("red fox runs").hits] == [("b", "phrase")]
    assert ids(client.search("read.time")) == ["a"]


def test_a_hash_is_found_by_a_part_after_a_restart(client, smith):
    client.traces.add(session="s", id="a", role="user", content="reverted in 9f3ac41d07 and 20261104")
    smith("daemon", "restart")
    assert [ids(client.search(part)) for part in ("9f3a", "c41d0", "1104", "9f3ax")] == [
        ["a"],
        ["a"],
        ["a"],
        [],
    ]
