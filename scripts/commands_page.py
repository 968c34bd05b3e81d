"""Writes the reference half of docs/commands.md from the commands' help. With `--check`, only compares."""

import inspect
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

import click

from smithd.cli import COMMANDS, smith
from smithd.cli.filters import Filter

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
MARK = "<!-- `make docs` writes all that follows, from smithd/cli/. -->\n"
# The page's first half describes these.
COMMON = ("--json", "--yes")


def family(parent: click.Context, name: str) -> Iterator[click.Context]:
    """A command, and then its subcommands."""
    assert isinstance(parent.command, click.Group)
    command = parent.command.get_command(parent, name)
    assert command is not None
    yield (context := click.Context(command, parent, name))
    if isinstance(command, click.Group):
        for each in command.commands:
            yield from family(context, each)


def flag(option: click.Option, context: click.Context) -> str:
    names = ", ".join(option.opts + option.secondary_opts)
    return f"`{names}`" if option.is_flag else f"`{names} {option.make_metavar(context).strip('[]')}`"


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        " ".join(text.split()), 118, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def shown_options(command: click.Command) -> list[click.Option]:
    return [each for each in command.params if isinstance(each, click.Option) and not each.hidden]


def entry(context: click.Context, described: set[tuple[str, str | None]]) -> Iterator[str]:
    """Options that the command's family has `described` already are only named."""
    command = context.command
    arguments = [each.make_metavar(context) for each in command.params if isinstance(each, click.Argument)]
    level = "###" if context.parent and not context.parent.parent else "####"
    yield f"{level} `{' '.join([context.command_path, *arguments])}`"
    text, _, examples = inspect.cleandoc(command.help or "").partition("\b\n")
    yield wrapped(text)
    yield f"```sh\n{textwrap.dedent(examples.partition(chr(10))[2])}\n```"
    bullets, named, filters = [], [], []
    for option in shown_options(command):
        name = option.opts[-1]
        if isinstance(option, Filter):
            filters.append(f"`{name}`")
        elif name in COMMON or (name, option.help) in described:
            named.append(f"`{name}`")
        else:
            bullets.append(f"- {flag(option, context)}: {option.help}{' Required.' * option.required}")
            described.add((name, option.help))
    for label, names in (("Filters", filters), ("Also" if bullets or filters else "Options", named)):
        if names:
            bullets.append(f"- {label}: {', '.join(names)}")
    if bullets:
        yield "\n".join(wrapped(bullet, "  ") for bullet in bullets)


def reference() -> str:
    root = click.Context(smith, info_name="smith")
    blocks, filters = [], {}
    for heading, names in COMMANDS.items():
        blocks.append(f"## {heading}")
        for name in names:
            described: set[tuple[str, str | None]] = set()
            for context in family(root, name):
                blocks += entry(context, described)
                options = shown_options(context.command)
                filters |= {flag(each, context): each.help for each in options if isinstance(each, Filter)}
    return "\n\n".join(["## Filters", "\n".join(f"- {name}: {filters[name]}" for name in filters), *blocks])


def main() -> None:
    old = PAGE.read_text(encoding="utf-8")
    new = f"{old[: old.index(MARK)]}{MARK}\n{reference()}\n"
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(new, encoding="utf-8")
    elif new != old:
        sys.exit("docs/commands.md differs from the commands' help: run `make docs`")


if __name__ == "__main__":
    main()
