"""The manual's shell examples run: a page's in order, in a project of the made-up history."""

import os
import re
import shlex
import subprocess
import sys
from itertools import chain, filterfalse
from pathlib import Path

import history
import pytest
from manual import PAGES, blocks, calls, command_of
from support import write

from smithd import Client

# The lines that a test cannot run, by what they need. These are parsed instead.
NEEDS = {
    "a terminal": r"^smith( tail| chat( --session \w+)?| forget --text -)? *(#|$)",
    "another machine": r"\bssh |^smith hub ",
    "a container": r"^docker |\bsmithd &",
    "a model to download": r"^smith semantic enable",
    "the user's service manager": r"^smith daemon install",
    "packages to install": r"^(make|pip|uv) ",
}

# The user's own programs, which the examples pipe from or have smith start.
STAND_INS = {
    "aider": 'test "$1" = --message',
    "cargo": "echo 'error[E0412]: cannot find type `LruCache` in this scope' >&2",
    "claude": 'test "$1" = --resume',
    "codex": 'test -n "$1"',
    "deploy.sh": 'test -n "$SMITH_TOKEN"',
    "model": "cat >/dev/null; echo 'It failed because char is unsigned there.'",
    "npm": "echo 'added 3 packages'",
}

# The reference pages have tests of their own: test_help.py and test_protocol_page.py.
LINES = {
    page.name: [line for block in blocks(page, "sh") for line in block.splitlines() if line]
    for page in PAGES
    if page.name not in ("commands.md", "protocol.md")
}


def can_run(line):
    return not any(re.search(pattern, line) for pattern in NEEDS.values())


@pytest.fixture
def project(home, monkeypatch):
    """The folder of the latest session. The history is imported, and its projects lie in the scratch home."""
    for name in ("BILLING", "STOREFRONT", "THUMBNAILER"):
        (folder := home / "src" / name.lower()).mkdir(parents=True)
        monkeypatch.setattr(history, name, str(folder))
    history.write_history(home)
    for name, script in STAND_INS.items():
        write(folder / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    write(folder / "logs/ann.jsonl", '{"role": "user", "content": "Where is my parcel?"}\n')
    write(home / ".smith/config.toml", '[model]\ncommand = ["model"]\n')
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.defpath]))
    monkeypatch.delenv("OPENCODE_CONFIG_DIR", raising=False)
    with Client() as client:
        assert client.import_logs().sessions == 11
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page, lines in LINES.items() if any(map(can_run, lines))])
def test_a_pages_examples_run(project, page):
    script = ["set -o pipefail"]
    for line in filter(can_run, LINES[page]):
        status = 1 if re.search(r"# .*\bexits 1\b", line) else 0
        script.append(f"echo {shlex.quote(line)} >&2")
        # Each question is answered with yes.
        script += [f"{{ {line}", "} <<< y", f"[ $? = {status} ] || exit 1"]
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)], cwd=project, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    # Within `$(...)`, a failure has no status of its own.
    assert not re.search(r"^(smith: |Error: |Traceback)", done.stderr, re.MULTILINE), done.stderr


@pytest.mark.parametrize("line", sorted(set(filterfalse(can_run, chain(*LINES.values())))))
def test_an_example_that_cannot_run_parses(home, line):
    done = subprocess.run(["bash", "-n", "-c", line], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    for arguments in calls(line, "smith"):
        command, rest = command_of(arguments)
        command.make_context("smith", rest)
