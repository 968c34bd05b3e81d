"""The manual's pages, as the tests read them."""

import shlex
from functools import cache
from pathlib import Path

import click
from markdown_it import MarkdownIt

from smithd.cli import smith

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def inline(page, *types):
    return [child for token in tokens(page) for child in token.children or [] if child.type in types]


def spans(page):
    return [token.content for token in inline(page, "code_inline")]


def calls(line, program):
    """The arguments of each call of a program in a line of shell, also behind a pipe or `ssh HOST`."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    found, arguments = [], None
    for word in words:
        if word and not word.strip(words.punctuation_chars):
            arguments = None
        elif arguments is not None:
            arguments.append(word)
        elif word == program:
            found.append(arguments := [])
    return found


def command_of(arguments):
    """The command that `smith ARGUMENTS` names, and what is left for it."""
    command = smith
    while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        name, *arguments = arguments
        command = command.get_command(click.Context(command), name)
        assert command, f"there is no command {name!r}"
    return command, arguments
