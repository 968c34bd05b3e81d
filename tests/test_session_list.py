"""What tells sessions apart in a list: their titles, projects and ids."""

import json

import apsw
import pytest
from importers.logs import codex
from support import claude_line, write

from smithd.repository import project_of
from smithd.turns.requests import is_go_ahead, is_slash_command, request_line

PLAN = "Implement the following plan:\n\n# Plan: Cool the kiln\n\n## Context\n\nIt is hot."


def claude_log(home, session, *prompts, **more):
    lines = (claude_line(session, f"{session}{n}", x, n, **more) for n, x in enumerate(prompts))
    return write(home / f"{session}.jsonl", *lines)


def codex_log(home, second, **header):
    lines = codex.timed([codex.meta(codex.uuid7(second), **header), codex.message("user", "look")], second)
    return write(home / f"{second}.jsonl", *(json.dumps(line) + "\n" for line in lines))


@pytest.mark.parametrize(
    ("prompt", "line"),
    [
        (PLAN, "Cool the kiln"),
        ("PLEASE IMPLEMENT THIS PLAN:\r\n# Cool the kiln\r\nIt is hot.", "Cool the kiln"),
        ("An agent made this. Implement the plan in a fresh context.\n\n## Cool it\nNow.", "Cool it"),
        ("Implement the following plan:\n\n# Plan\n\n## Context\n\nIt is hot.", "It is hot."),
        ("Implement this plan: cool the kiln", "cool the kiln"),
        ("# Cool the kiln\n\nIt is hot.", "Cool the kiln"),
        ("# a comment\nx = 1", "# a comment x = 1"),
        ("implement the plan in docs/kiln.md", "implement the plan in docs/kiln.md"),
        ("Implement the following plan:", "Implement the following plan:"),
    ],
)
def test_a_plan_goes_by_its_heading(prompt, line):
    assert request_line(prompt) == line


def test_go_aheads_and_slash_commands():
    assert all(
        map(is_go_ahead, ["1", "B", "yes,", "Ok, let’s do that", "Keep going", "sounds good, do 1 and 2"])
    )
    assert not any(map(is_go_ahead, ["", "it", "yes, commit", "do the tests pass?", "fix the plan b parser"]))
    assert is_slash_command("/review\n/simplify") and not is_slash_command("/etc/hosts is wrong")


@pytest.mark.parametrize(
    ("prompts", "title"),
    [
        (["hi", "/model opus", "1", "yes", "why is it hot?"], "why is it hot?"),
        (["/clear", PLAN], "Cool the kiln"),
        (["/goal cool the kiln", "and the shed"], "/goal cool the kiln"),
        (["/clear", "hi"], "hi"),
    ],
)
def test_a_title_is_the_first_prompt_that_tells_the_topic(client, home, prompts, title):
    for count in range(len(prompts)):
        client.import_logs([claude_log(home, "s", *prompts[: count + 1])])
    assert client.sessions.get("s").title == title


def test_sessions_stored_under_earlier_rules_get_better_titles_and_projects(client, home, smith):
    logs = [claude_log(home, id, "hi", PLAN, cwd="/src/kiln/.worktrees/3") for id in ("derived", "named")]
    client.import_logs(logs)
    client.sessions.update("named", title="Mine", project="clay")
    smith("daemon", "stop")
    for log in logs:
        log.unlink()
    db = apsw.Connection(str(home / ".smith/smith.db"))
    db.execute(
        """DELETE FROM state WHERE name = 'session_rules'; UPDATE sessions SET opening = 'hi';
        UPDATE sessions SET title = 'hi', project = cwd WHERE id = 'derived'"""
    )
    db.close()
    client.sessions.create(id="a write, which waits for the upgrade")
    found = [client.sessions.get(id) for id in ("derived", "named")]
    assert [(x.title, x.project) for x in found] == [("Cool the kiln", "/src/kiln"), ("Mine", "clay")]


@pytest.mark.parametrize(
    ("folder", "project"),
    [
        ("/src/kiln/.worktrees/3/docs", "/src/kiln"),
        ("/src/kiln/.claude/worktrees/x", "/src/kiln"),
        ("/src/kiln.worktrees/fix", "/src/kiln"),
        ("C:\\src\\kiln\\.worktrees\\3", "C:\\src\\kiln"),
        ("/Users/ann/.worktrees/kiln", None),
        ("/src/git-worktrees/kiln", None),
    ],
)
def test_a_worktree_that_is_gone_is_known_by_its_path(folder, project):
    assert project_of(folder)[0] == (project or folder)


@pytest.mark.parametrize("step", [1, -1])
def test_or_else_by_its_remote(client, home, step):
    folders = ["/src/kiln", "/home/ann/.codex/worktrees/1f3a/kiln", "/src/second-clone"]
    logs = [codex_log(home, second, cwd=folder) for second, folder in enumerate(folders)]
    for log in [*logs[:2][::step], logs[2]]:
        client.import_logs([log])
    projects = [client.sessions.get(codex.uuid7(second)).project for second in range(3)]
    assert projects == ["/src/kiln", "/src/kiln", "/src/second-clone"]


def test_reviews_without_parents_fold_and_their_short_ids_find_them(client, home, smith):
    review = {"source": {"subagent": "review"}}
    logs = [codex_log(home, n, parent_thread_id=codex.uuid7(n - 1), **review) for n in (10, 20, 30)]
    logs.append(codex_log(home, 40, parent_thread_id=codex.uuid7(39), cwd="/src/shed", **review))
    client.import_logs(logs)
    shed, kiln = smith("sessions").stdout.splitlines()
    assert shed.endswith("Review of main") and kiln.endswith("Review of main  +2 earlier reviews")
    assert client.sessions.find(kiln.split()[0]).id == f"{codex.uuid7(29)}/{codex.uuid7(30)}"
    assert len(smith("sessions", "--agent", "review").stdout.splitlines()) == 4
    first = client.sessions.list(subagents=False, limit=1)
    second = client.sessions.list(subagents=False, limit=1, cursor=first.cursor)
    assert (first.folded, list(second.folded.values()), second.cursor) == ({}, [2], None)


def test_a_subagent_is_found_by_the_id_that_is_shown(client, smith):
    parents = [f"{digit * 8}-2222-4333-8444-555555555555" for digit in "12"]
    for parent in parents:
        client.sessions.create(id=f"{parent}/a7", parent=parent)
    shown = [line.split()[0] for line in smith("sessions").stdout.splitlines()]
    assert shown == ["22222222/a7", "11111111/a7"]
    assert [client.sessions.find(id).parent for id in shown] == parents[::-1]


def test_commands_count_sessions_and_subagents_alike(home, smith):
    helper, review = {"source": {"subagent": "explorer"}}, {"source": {"subagent": "review"}}
    logs = [codex_log(home, 1), codex_log(home, 2)]
    logs.append(codex_log(home, 3, parent_thread_id=codex.uuid7(1), **helper))
    logs += [codex_log(home, n, parent_thread_id=codex.uuid7(n - 1), **review) for n in (10, 20)]
    for flags in (["--dry-run"], []):
        assert "2 new sessions and 3 subagents" in smith("import", *flags, *logs).stdout
    for command in (["daemon", "status"], ["stats"], ["summary", "--since", "2000-01-01"]):
        assert "2 sessions and 3 subagents" in smith(*command).stdout
    assert "subagent" in smith("sessions").stdout.splitlines()[0].split()
