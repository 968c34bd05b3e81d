import pytest

from smithd.turns.gist import GIST_WIDTH, closing_question, gist


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Perfect! I **fixed** [the parser](/src/parser.py).", "I fixed the parser."),
        ("Done.", "Done."),
        ("Branch: main  \nRemote: origin", "Branch: main; Remote: origin"),
        ("Use `f(**kwargs)` on src/**/*.py, as 2**8 is.", "Use `f(**kwargs)` on src/**/*.py, as 2**8 is."),
        ("Changed:\n- the parser\n- the lexer", "Changed: the parser; the lexer"),
        ("## Not done\n- the lexer", "Not done: the lexer"),
        ("Run this:\n```sh\nmake\n```\nThen restart.", "Run this: `make`; Then restart."),
        ("Looked at it all.\n\n## Summary\n\nIt can be merged.", "It can be merged."),
        ("A line that was\nwrapped.\n\n| a | b |\n|---|---|", "A line that was wrapped."),
        ('{"verdict": "correct", "findings": []}', "verdict: correct; findings: none"),
        ("<result>Nine rows.</result>", "Nine rows."),
        ("```sh\nmake\n```", "`make`"),
        ("直りました。テストも通ります。", "直りました。 テストも通ります。"),
    ],
)
def test_gist(answer, expected):
    assert gist(answer) == expected


def test_a_late_caveat_is_kept():
    answer = "The parser takes one more form. " * 30 + "\n\nI could not run the tests."
    assert gist(answer).endswith("form. … I could not run the tests.")


def test_a_long_sentence_is_cut_with_its_code_closed():
    line = gist("Call `" + "many words " * 100 + "`.")
    assert len(line) <= GIST_WIDTH + 1
    assert line.endswith("`…")


def test_only_the_last_paragraph_can_ask():
    assert closing_question("Fixed.\n\nIt is on a branch. Shall I push?") == "Shall I push?"
    assert closing_question("Fixed.\n\nShall I:\n- push?\n- tag?") == "Shall I: push? tag?"
    assert closing_question("Why did it fail?\n\nThe disk was full.") is None


@pytest.mark.parametrize(
    ("answer", "question"),
    [
        ("Which fruit?\n\n**A)** Plums\n\n**B)** Pears\n\nI would take plums.", "Which fruit?"),
        ("What would you like next?\n\n- Jam\n- Jelly", "What would you like next?"),
        ("Shall I boil it now?\n\nIt takes an hour.", "Shall I boil it now?"),
        ("Shall I boil it now?\n\n" + "I went on and did. " * 30, None),
        ("It is boiled. Tell me which jar to use.", "Tell me which jar to use."),
        ("Please confirm the recipe.", "Please confirm the recipe."),
        ("It is boiled. Let me know if you want more.", None),
        ("It prints:\n\n```\nboiled\n\nDo you want more?\n```", None),
        ("It prints:\n\n```\nDo you want more?\n\nboiled\n```\nShall I answer it?", "Shall I answer it?"),
        ("```\n" + "boiled\n" * 3000 + "```\n\nShall I fill the jars?", "Shall I fill the jars?"),
    ],
    ids=lambda value: value and value[:30],
)
def test_a_question_may_precede_its_options_or_be_a_request(answer, question):
    assert closing_question(answer) == question
