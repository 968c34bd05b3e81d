"""Turns that were taken back, with Claude Code's lines as the example."""

import pytest

from .logs import claude_code as log
from .logs.claude_code import assistant, line, result, text, use, user
from .reading import History, jsonl, read_in_pieces, write


def turn(name, parent):
    return [
        user(f"u{name}", f"ask {name}", parentUuid=parent),
        assistant(name, text(name), parentUuid=f"u{name}"),
    ]


PARALLEL = [
    user("u", "ask", parentUuid=None),
    assistant("c1", use("1", "Read"), parentUuid="u"),
    assistant("c2", use("2", "Read"), parentUuid="c1"),
    user("r2", [result("2", "two")], parentUuid="c2"),
    user("r1", [result("1", "one")], parentUuid="c1"),
]
COMPACTED = line("system", "cut", subtype="compact_boundary", parentUuid=None)
HOOK = line("attachment", "hook", attachment={}, parentUuid="a")


@pytest.mark.parametrize(
    ("lines", "taken_back"),
    [
        ([*turn("a", None), *turn("b", "a"), *turn("c", "b"), *turn("d", "a")], "bc"),
        ([*turn("a", None), *turn("b", "a"), *turn("c", "a"), *turn("d", "b")], "c"),
        ([*turn("a", None), *turn("b", "a"), HOOK, *turn("c", "hook")], "b"),
        ([*turn("a", None), COMPACTED, *turn("b", "cut"), *turn("c", "gone")], ""),
        ([*turn("a", None), *turn("b", None)], "a"),
        ([each | {"parentUuid": None} for each in (*turn("a", None), *turn("b", None))], ""),
        ([*PARALLEL, *turn("a", "r1")], ""),
    ],
    ids=[
        "a rewind",
        "and back",
        "behind a hook",
        "lost parents",
        "to the start",
        "no parents",
        "parallel calls",
    ],
)
def test_only_a_prompt_that_skips_turns_takes_them_back(lines, taken_back, tmp_path):
    path = write(tmp_path / log.FILE_NAME, lines)
    whole = History().read(log.FORMAT, path)
    marked = [trace.content for trace in whole.traces(metadata={"other_branch": True})]
    assert marked == [words for name in taken_back for words in (f"ask {name}", name)]
    assert read_in_pieces(log.FORMAT, path, [jsonl([each]) for each in lines]).traces() == whole.traces()


def test_what_was_taken_back_costs_its_tokens_and_is_in_no_turn(client, home):
    lines = [line("attachment", "start", attachment={}), *turn("walnut", "start")]
    client.import_logs([path := write(home / log.FILE_NAME, lines)])
    assert client.turns.list(log.SESSION).total == 1
    client.import_logs([write(path, lines + turn("cherry", "start"))])
    assert [each.request for each in client.turns.list(log.SESSION)] == ["ask cherry"]
    note = client.sessions.summarize(log.SESSION, store=False)
    assert (note.usage.output, client.sessions.get(log.SESSION).title) == (20, "ask cherry")
    assert "taken back" in client.recall("walnut").text
