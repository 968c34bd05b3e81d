"""Wherever smith crashes, the error is `internal`, and the test fails even if it asserts nothing of that."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import claude_line, eventually, request, write

from smithd import Client, InternalError

SABOTAGE = """
import pkgutil, sys
if {only!r} in " ".join(sys.orig_argv):
    def crash(*arguments, **named):
        return 1 / 0
    async def crash_later(*arguments, **named):
        return 1 / 0
    function = pkgutil.resolve_name({function!r})
    function.__code__ = (crash_later if {later!r} else crash).__code__
"""


@pytest.fixture
def sabotage(home, monkeypatch, crashes):
    """Make a function divide by zero in the processes that start from now on, and see the guard notice."""

    def break_function(function, only, later=False):
        write(home / "site/sitecustomize.py", SABOTAGE.format(function=function, only=only, later=later))
        monkeypatch.setenv("PYTHONPATH", str(home / "site"))

    yield break_function
    with pytest.raises(pytest.fail.Exception, match="ZeroDivisionError"):
        crashes.check()
    crashes.expect("ZeroDivisionError")


def run(*arguments, input=""):
    """Past the `smith` fixture, as the tests of terminals and hosts are."""
    command = [sys.executable, "-m", "smithd", *arguments]
    return subprocess.run(command, input=input, capture_output=True, text=True)


def test_in_a_command(sabotage):
    sabotage("smithd.cli.blame:blame.callback", only="blame")
    done = run("blame", "a.py", "--json")
    assert (done.returncode, json.loads(done.stdout)["error"]["type"]) == (1, "internal")


def test_in_a_method(sabotage):
    sabotage("smithd.daemon.blame.methods:blame", only="--detach")
    with Client() as client, pytest.raises(InternalError, match="ZeroDivisionError") as raised:
        client.call("blame", path="a.py")
    assert (raised.value.type, raised.value.code) == ("internal", -32603)


@pytest.mark.parametrize(
    "job", ["smithd.daemon.briefing.lessons:index_known", "smithd.daemon.ingest.watching:Watcher._keep_roots"]
)
def test_in_background_work(sabotage, crashes, job):
    sabotage(job, only="--detach", later=True)
    assert run("import", "--watch", os.environ["HOME"] + "/logs").returncode == 0
    eventually(crashes.log.exists)


def test_in_an_import_worker(sabotage, home):
    sabotage("smithd.daemon.store.workers:_send", only="ingest.worker")
    log = write(home / "long.jsonl", claude_line("s", "u", "word " * 200_000))
    with Client() as client, pytest.raises(InternalError):
        client.import_logs([str(log)])


def test_in_an_importer(sabotage, home, smith):
    sabotage("smithd.formats.source:Source.records", only="--detach")
    smith("import", "--format", "claude-code", write(home / "a.jsonl", claude_line("s", "u", "hi")), status=1)


def test_in_the_mcp_server(sabotage):
    sabotage("smithd.client.connection:connect", only="mcp")
    run("mcp", input=json.dumps(request(1, "tools/call", name="blame", arguments={"path": "a.py"})) + "\n")


def test_in_the_hook(sabotage):
    sabotage("smithd.agents.hook:request_for", only="hook")
    assert run("hook", input='{"hook_event_name": "SessionStart"}').returncode == 0


def test_a_test_that_asks_for_no_fixture_is_guarded_too(tmp_path):
    inner = write(
        tmp_path / "test_inner.py",
        "from smithd.crashes import report_crash\n",
        "def test_swallows(): report_crash(ZeroDivisionError())\n",
        "def test_expects_another(crashes): crashes.expect('KeyError'); report_crash(ZeroDivisionError())\n",
        "def test_expects_it(crashes): crashes.expect('Zero'); report_crash(ZeroDivisionError())\n",
    )
    settings = Path(__file__).parents[1] / "pyproject.toml"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-c", settings, "--basetemp", tmp_path / "inner", inner],
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert "3 passed" in done.stdout and "2 errors" in done.stdout, done.stdout
    assert "teardown of test_expects_it" not in done.stdout
