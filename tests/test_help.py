"""Every command explains itself, and the same idea has the same flag."""

import inspect
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from itertools import takewhile
from pathlib import Path

import click
import pytest

from smithd.cli import smith as root


def tree(command, path):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from tree(command.get_command(context, name), f"{path} {name}")


TREE = dict(tree(root, "smith"))
OPTIONS = [
    (path, each)
    for path in TREE
    for each in TREE[path].params
    if isinstance(each, click.Option) and not each.hidden
]


def calls_in_examples(command):
    """The arguments of each call of smith, also of one inside `$(...)`."""
    examples = re.search(r"\x08\nExamples?:\n(.+)", inspect.cleandoc(command.help), re.DOTALL)[1]
    for line in examples.splitlines():
        for code in (*re.findall(r"\$\((.*?)\)", line), re.sub(r"\$\(.*?\)", "", line)):
            words = shlex.shlex(code, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            for word in words:
                if word == "smith":
                    arguments = list(takewhile(lambda word: word not in ("|", ";", ">", "&&"), words))
                    # `claude mcp add smith -- smith mcp` names a server first.
                    yield arguments[2:] if arguments[:2] == ["--", "smith"] else arguments


def parsed(arguments):
    """The path of the command that would run."""
    path = "smith"
    while arguments and f"{path} {arguments[0]}" in TREE:
        path += f" {arguments.pop(0)}"
    if "--help" not in arguments and (arguments or not isinstance(TREE[path], click.Group)):
        with TREE[path].make_context(path, arguments) as context:
            assert not context.args and not context._protected_args
    return path


@pytest.mark.parametrize("path", TREE)
def test_a_command_has_an_example_that_parses(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("lesson.txt", "crawl.json"):
        Path(name).touch()
    called = [parsed(arguments) for arguments in calls_in_examples(TREE[path])]
    assert any(f"{each} ".startswith(f"{path} ") for each in called)


def test_no_list_of_commands_cuts_a_sentence_short():
    for path, command in TREE.items():
        if isinstance(command, click.Group):
            listed = command.get_help(click.Context(command, info_name=path, terminal_width=78))
            assert not re.findall(r"^  \w.*\.\.\.$", listed, re.MULTILINE)


def test_every_option_has_a_help_text():
    assert [(path, each.opts) for path, each in OPTIONS if not each.help] == []


def test_a_flag_has_one_short_form_and_a_short_form_one_flag():
    shorts, longs = defaultdict(set), defaultdict(set)
    for _, option in OPTIONS:
        *short, long = option.opts
        shorts[long].add(tuple(short))
        for each in short:
            longs[each].add(long)
    assert {name: forms for name, forms in (shorts | longs).items() if len(forms) > 1} == {}


def test_a_flag_takes_a_value_everywhere_or_nowhere():
    switches = {each.opts[-1] for _, each in OPTIONS if each.is_flag}
    assert not switches & {each.opts[-1] for _, each in OPTIONS if not each.is_flag}


def test_the_reference_page_is_current():
    script = Path(__file__).parents[1] / "scripts" / "commands_page.py"
    done = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
