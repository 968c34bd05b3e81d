"""The examples for agents run, and show what they promise."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.processes]


def run(name, *arguments):
    example = Path(__file__).parents[1] / "examples" / name
    done = subprocess.run([sys.executable, example, *arguments], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_basic_use(home):
    traces, summary = run("basic.py").split("\n\n", 1)
    assert "tool (tool_result): error: expected u8, found i8" in traces
    assert "Why does the build fail on arm64?" in summary and "Use c_char." in summary


def test_the_chat_remembers_after_a_restart(smith):
    assert run("chat.py", "My staging server is called heron.") == "Noted.\n"
    smith("daemon", "stop")
    answer = run("chat.py", "What is my staging server called?")
    assert answer == "I remember: My staging server is called heron.\n"


def test_searching(home):
    typo, successes, own, recalled = run("searching.py").split("\n\n", 3)
    assert typo.count("invoices") == 3
    assert "lxml" in successes and "regex" not in successes
    assert "today:" in own and "monday:" not in own
    assert "lxml" in recalled


def test_importing(home):
    assert run("importing.py").splitlines() == [
        "Imported 2 traces.",
        "Imported 0 traces the second time.",
        "Found: To the bucket in Oslo, every night.",
        "Exported 3 traces.",
    ]


def test_an_agent_fails_learns_and_after_a_restart_avoids_the_failure(smith):
    first = run("learning.py")
    assert first.splitlines() == ["Failed with utf-8.", "Read 2 prices with utf-16."]
    smith("daemon", "stop")
    lesson, *rest = run("learning.py").splitlines()
    assert "can't decode" in lesson and lesson.endswith("Then read (encoding=utf-16) worked.")
    assert rest == ["Read 2 prices with utf-16."]
    smith("memory", "clear", "--agent", "learner", "--yes")
    assert run("learning.py") == first


@pytest.mark.parametrize("name", ["agentsmith", "agent_diaries", "app_agent_memory", "agentb", "diarium"])
def test_a_port_of_another_librarys_readme_meets_its_own_asserts(home, name):
    assert run(f"ports/{name}.py") == ""
