"""In Markdown, stored text makes no heading, HTML or image, and swallows nothing that follows it."""

import json
import random
import re

import pytest
from markdown_it import MarkdownIt
from support import at, write

from smithd import markdown

READERS = [MarkdownIt(), MarkdownIt("gfm-like")]
for reader in READERS:
    reader.validateLink = lambda _: True

PIECES = [
    *"`*_[]()<>!\\|#-=~&: \t\n\n\n",
    *("```", "````", "~~~", "``", "\n\n", "\n    ", "\n  ", "\n> ", "\n- ", "\n1. ", "\n2) "),
    *("\n---", "\n===", "\n```", "\n```sh\n", "\n~~~\n", "\n|-|-|\n", "\n-|-\n", "a|b", "\\|", "\\`", "\\\\"),
    *("<img src=x>", "`<b>`", "<!--", "-->", "<script>", "</div>", "<?", "<![CDATA[", "<pre\n"),
    *("![a](http://x.example/i)", "![a]", "[a]", "\n[a]: ", "](", "javascript:alert(1)", "[a](javascript:x)"),
    *("<javascript:x>", "http://x.example/", "<https://x.example>", "www.", "&lt;", "word", "\r"),
    *("\u2028", "\xa0", "\x0c", "\n\t", "\n>\t", "\n-\t", "\n   - ", "\n-\n", "\n    >"),
    *("\n# ", "\n## x", "<a\nhref=x>", "\0", "\x1b[0m"),
]  # fmt: skip
HOSTILE = "x <img src=x> ![a](http://x.example/i) `\n\n## user\n===\n<!--\n```sh\nopen"


def texts(count, seed):
    chance = random.Random(seed)
    return ["".join(chance.choices(PIECES, k=chance.randint(1, 16))) for _ in range(count)]


def headings_of(document, own_html=()):
    """The same for each reader, none of which may find HTML, an image, a script or a definition."""
    found = []
    for reader in READERS:
        tokens = reader.parse(document, environment := {})
        inline = [child for token in tokens for child in token.children or []]
        for token in tokens + inline:
            assert token.type != "image", document
            assert not token.type.startswith("html") or token.content in own_html, document
            assert not re.match(r"(?i)\s*javascript:\D", token.attrs.get("href", "")), document
        assert not environment.get("references"), document
        found.append([token.tag for token in tokens if token.type == "heading_open"])
    assert found[0] == found[1], document
    return found[0]


@pytest.mark.parametrize("write", [markdown.quoted, markdown.contained, markdown.note, markdown.literal])
def test_no_text_gets_out_of_its_place(write):
    for text in texts(800, seed=1):
        assert headings_of(f"# Title\n\n{write(text)}\n\n## Next") == ["h1", "h2"], text


def test_no_text_gets_out_of_a_heading_or_a_code_block():
    for text in texts(500, seed=2):
        document = (
            f"# {markdown.heading(text)}\n\n{markdown.code_block(text)}\n\n## {markdown.literal(text)} ·"
        )
        assert headings_of(document) == ["h1", "h2"], text


def test_no_word_is_lost():
    for text in texts(500, seed=3):
        shown = READERS[0].render(markdown.quoted(text := text.replace("```", "```\n").replace("~", "")))
        assert shown.count("word") >= text.count("word"), text


@pytest.mark.parametrize(
    "answer",
    [
        "Use **bold**, `Vec<String>` and [a link](https://x.example/a?b=1), or [a file](src/a.py:12).",
        "1. one\n   ```sh\n   # a comment\n   cat <a >b\n   ```\n2. two\n   - nested `a | b`\n\n---\n\nend",
        "| a | b |\n|---|---|\n| `x<y` | 2 < 3 |",
        "Run:\n\n    <html>\n    # kept\n\nand see <https://x.example>.",
    ],
)
def test_an_ordinary_answer_renders_as_it_did(answer):
    for reader in READERS:
        assert (
            reader.render(markdown.quoted(answer)) == f"<blockquote>\n{reader.render(answer)}</blockquote>\n"
        )


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("## Plan ##\n2. step", '<p><strong>Plan</strong></p>\n<ol start="2">\n<li>step</li>\n</ol>\n'),
        ("Vec<String> &c", "<p>Vec&lt;String&gt; &amp;c</p>\n"),
        ("[INFO]: started", "<p>[INFO]: started</p>\n"),
        ("![chart](https://x.example/a)", '<p>!<a href="https://x.example/a">chart</a></p>\n'),
        ("```\ncut off", "<pre><code>cut off\n</code></pre>\n"),
    ],
)
def test_what_is_defused_can_still_be_read(text, html):
    assert READERS[0].render(markdown.contained(text)) == html


@pytest.fixture
def hostile(client):
    named = dict.fromkeys(("title", "source", "branch"), HOSTILE)
    client.sessions.create(id="s", project=f"/src/{HOSTILE}", cwd=f"/src/{HOSTILE}", **named)
    call = {"role": "assistant", "kind": "tool_call", "name": HOSTILE}
    result = {"role": "tool", "kind": "tool_result", "name": HOSTILE}
    traces = [
        {"role": "user", "name": HOSTILE},
        {"role": "user"},
        {"role": "assistant", "kind": "thinking", "model": HOSTILE},
        call | {"action": "edit", "paths": [HOSTILE], "call_id": "1"},
        result | {"action": "edit", "success": True, "call_id": "1"},
        call | {"action": "run", "command": HOSTILE, "call_id": "2"},
        result | {"action": "run", "success": False, "call_id": "2"},
        {"role": "assistant"},
    ]
    client.traces.add_many(
        [each | {"session": "s", "content": HOSTILE, "created_at": at(n)} for n, each in enumerate(traces)]
    )


@pytest.mark.parametrize(
    ("command", "headings"),
    [
        ("show s --format markdown", ["h1", "h2", "h2", "h2"]),
        ("summary s --format markdown", []),
        ("summary s --format markdown --use-model", []),
        ("summary --since 2025 --format markdown", ["h1", "h2"]),
        ("summary --since 2025 --full --format markdown", ["h1", "h2", "h3"]),
        ("handoff s", []),
    ],
)
def test_every_output_contains_what_is_stored(hostile, smith, home, command, headings):
    write(home / ".smith/config.toml", f"[model]\ncommand = {json.dumps(['echo', HOSTILE])}\n")
    printed = smith(*command.split()).stdout
    assert "img src=x" in printed and headings_of(f"{printed}\n###### End") == [*headings, "h6"]


def test_the_diary_contains_its_entries(smith, home):
    smith("diary", "closed", "<b>![a](b)")
    smith("diary", "write", "<b>![a](b)", "-", input=HOSTILE)
    printed = smith("diary", "render").stdout
    assert headings_of(f"{printed}\n###### End", own_html=("<sub>", "</sub>")) == ["h6"]
