"""A model's summary takes in each trace once, whenever it arrives."""

import json

import pytest
from support import at

from smithd import summarize_with


@pytest.mark.parametrize("of_the_release", [False, True])
def test_a_trace_that_is_dated_before_the_last_summary_is_sent(client, of_the_release):
    sent = []

    def model(messages):
        lines = messages[-1]["content"].splitlines()
        sent.append([json.loads(line)["text"] for line in lines if line.startswith('{"from"')])
        return f"Summary {len(sent)}."

    def add(id, second):
        client.traces.add(session="s", id=id, role="user", content=id, created_at=at(second))

    add("first", 10)
    add("second", 20)
    summarize_with(client, "s", model)
    if of_the_release:
        client.traces.update(
            "s", client.traces.list("s")[-1].id, metadata={"model": "m", "through": "second"}
        )
    add("late", 15)
    assert summarize_with(client, "s", model).summary == "Summary 2."
    add("earliest", 5)
    add("third", 30)
    summarize_with(client, "s", model)
    assert summarize_with(client, "s", model).summary == "Summary 3."
    assert sent == [["first", "second"], ["late"], ["earliest", "third"]]
