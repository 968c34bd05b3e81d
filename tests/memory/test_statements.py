"""Which facts clash, which only look alike, and which say the same. The pairs are model-labelled."""

from pathlib import Path

import pytest

from smithd.daemon.memory.statements import contradict, statement


def pairs(name):
    """A line is two facts with ` | ` between them, or one with `{this/that}` where the two differ."""
    for line in (Path(__file__).with_name("pairs") / f"{name}.txt").read_text("utf-8").splitlines():
        if " | " in line:
            yield tuple(line.split(" | "))
        elif line and not line.startswith("# "):
            start, _, rest = line.partition("{")
            choice, _, end = rest.partition("}")
            yield tuple(" ".join(f"{start}{each}{end}".split()) for each in choice.split("/"))


def clashes(pair):
    one, other = map(statement, pair)
    assert contradict(one, other) == contradict(other, one) and not contradict(one, one)
    return contradict(one, other)


def is_one_fact(pair):
    one, other = map(statement, pair)
    return (one.wording, one.topic) == (other.wording, other.topic)


@pytest.mark.parametrize(
    ("name", "clash", "same"), [("clashing", True, False), ("both_true", False, False), ("same", False, True)]
)
def test_everyday_pairs(name, clash, same):
    found = list(pairs(name))
    assert found and [pair for pair in found if (clashes(pair), is_one_fact(pair)) != (clash, same)] == []
