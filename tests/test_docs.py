"""The manual's Python examples run, its settings load, and what it names or links to exists."""

import re
import subprocess
import sys
import tomllib
from functools import cache
from urllib.parse import urlsplit

import click
import msgspec
import pytest
from manual import PAGES, ROOT, blocks, calls, command_of, inline, spans, tokens
from smithd.tui.keys import Keymap
from smithd.tui.settings import Settings, load_settings

from smithd.cli import smith
from smithd.config import Config, Price
from smithd.formats import installed_formats

DOCS = ROOT / "docs"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS = PYPROJECT["project"]["optional-dependencies"].keys()
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(language):
    return [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, code in enumerate(blocks(page, language))
    ]


@pytest.mark.slow
@pytest.mark.parametrize("code", examples("python"))
def test_an_example_runs(home, code):
    done = subprocess.run([sys.executable, "-c", code], cwd=home, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("text", examples("toml"))
def test_an_example_of_settings_loads(tmp_path, text):
    if project := tomllib.loads(text).get("project"):  # A plug-in's pyproject.toml.
        assert project["entry-points"].keys() == PYPROJECT["project"]["entry-points"].keys()
    else:
        (tmp_path / "config.toml").write_text(text)
        # This checks the whole file, and then the screen's section.
        assert isinstance(load_settings(tmp_path / "config.toml"), Settings)


def flags_of(command):
    options = [each for each in command.params if isinstance(each, click.Option)]
    return {"--help", *(flag for option in options for flag in option.opts + option.secondary_opts)}


def all_flags(command):
    context = click.Context(command)
    names = command.list_commands(context) if isinstance(command, click.Group) else []
    return flags_of(command).union(*(all_flags(command.get_command(context, name)) for name in names))


@each_page
def test_the_commands_and_flags_in_prose_exist(page):
    of_other_programs = {"--tools", "--strict-mcp-config"}
    known = all_flags(smith) | of_other_programs
    for span in spans(page):
        if flag := re.match(r"--[a-z][\w-]*", span):
            assert flag[0] in known, span
        elif "smith " in span and not span.startswith("["):  # Brackets hold the markers in stored text.
            for arguments in calls(span, "smith"):
                # Capitals and brackets stand for the reader's own words.
                command, rest = command_of([word for word in arguments if re.match(r"[a-z-]", word)])
                own = rest[: rest.index("--")] if "--" in rest else rest
                assert {word for word in own if re.match(r"--?[a-z]", word)} <= flags_of(command), span


@each_page
def test_the_make_targets_and_extras_exist(page):
    makefile = (ROOT / "Makefile").read_text()
    lines = spans(page) + [line for block in blocks(page, "sh") for line in block.splitlines()]
    # The summaries' examples quote other projects' commands.
    for line in (line for line in lines if line.startswith("make ") and "&&" not in line):
        for word in calls(line, "make")[0]:
            name, assigns, value = word.partition("=")
            assert re.search(rf"\$\({name}\)" if assigns else rf"(?m)^{name}:", makefile), line
            if name == "EXTRAS":
                assert set(value.split(",")) <= EXTRAS, line


@cache
def anchors(page):
    """Those that are written out, and those that GitHub makes from the headings."""
    found = tokens(page)
    headings = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    made = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
    return made.union(re.findall(r'<a id="([^"]+)">', page.read_text()))


def links(page):
    """The file and anchor of each link within the project."""
    for token in inline(page, "link_open", "image"):
        address = urlsplit(token.attrs.get("href") or token.attrs["src"])
        if not address.scheme:
            yield (page.parent / address.path).resolve() if address.path else page, address.fragment


@each_page
def test_links_resolve(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert set(others) <= {target for target, _ in links(readme)}


def test_every_setting_is_listed():
    rows = [line for line in (DOCS / "settings.md").read_text().splitlines() if line.startswith("| `[")]
    listed = {name: keys for name, *keys in (re.findall(r"`\[?(\w+)\]?`", row) for row in rows)}
    sections = {field.encode_name: field.type for field in msgspec.structs.fields(Config)}
    sections |= {"screen": Settings, "prices": Price}
    assert listed == {name: list(section.__struct_fields__) for name, section in sections.items()}


def test_every_format_and_extra_is_listed():
    assert installed_formats().keys() <= set(spans(DOCS / "importing.md"))
    assert EXTRAS - {"dev"} <= set(spans(DOCS / "installing.md"))


def test_the_screens_actions_exist():
    keys = (DOCS / "screen.md").read_text().partition("## Keys")[2].partition("## Settings")[0]
    rows = re.findall(r"^\| [^|]+ \| (`[^|]+`) \|", keys, re.MULTILINE)
    named = {name for cell in rows for name in re.findall(r"`(\w+)`", cell)}
    assert named and named <= Keymap({}).keys.keys()
