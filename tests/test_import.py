"""Importing, from the command line into the daemon."""

import json
import shutil
import subprocess
import sys
import tarfile
from itertools import permutations
from pathlib import Path

import apsw
import pytest
from history import write_history
from support import at, claude_line, contents, ids, write


def test_known_tools_are_found_and_nothing_is_stored_twice(home, smith, client):
    write_history(home)
    first = smith("import", "--json").json
    assert set(first["formats"]) == {"claude-code", "codex"}
    assert (first["errors"], first["traces"]) == ([], client.daemon.status().traces)
    shutil.copytree(home / ".claude", home / "copy")
    for again in (smith("import", "--json").json, smith("import", "copy", "--json").json):
        assert (again["sessions"], again["traces"], again["revised"]) == (0, 0, 0)


def test_a_tools_own_variable_counts_even_if_the_daemon_lacks_it(home, smith, client):
    client.daemon.status()
    write(home / "elsewhere/projects/p/s.jsonl", claude_line("s", "u", "moved"))
    assert smith("import", "--json", env={"CLAUDE_CONFIG_DIR": str(home / "elsewhere")}).json["traces"] == 1


def test_a_broken_line_is_reported_and_the_rest_is_imported(home, smith, client):
    log = write(
        home / "s.jsonl",
        claude_line("s", "1", "one"),
        "{broken\n",
        "\n",
        "[]\n",
        claude_line("s", "2", "two", 1),
    )
    done = smith("import", log, "--json")
    assert (done.json["skipped"], [error["line"] for error in done.json["errors"]]) == (2, [2, 4])
    assert f"{log}:2: not JSON" in done.stderr
    assert contents(client, "s") == ["one", "two"]


def test_importing_nothing_never_looks_like_success(home, smith):
    notes = write(home / "folder/notes.txt", "no log\n")
    for _ in range(2):
        assert "claude-code, cline" in smith("import", notes, status=1).stderr
        assert "No logs among 1 file" in smith("import", notes.parent, status=1).stderr
    assert "empty" in smith("import", write(home / "empty.jsonl"), status=1).stderr
    assert smith("import", "absent", "--json", status=1).json["errors"][0]["path"] == str(home / "absent")
    assert "Found no logs" in smith("import", status=1).stderr
    assert "claude-code" in smith("import", notes, "--format", "nope", status=2).stderr
    smith("import", notes, "--format", "codex", status=1)


def test_standard_input_is_imported_and_leaves_no_copy(home, smith, client):
    done = smith("import", "-", input=claude_line("piped", "1", "through a pipe") + "oops\n")
    assert "<stdin>:2" in done.stderr
    assert contents(client, "piped") == ["through a pipe"]
    assert not list((home / ".smith").glob("stream-*"))


def test_half_an_emoji_costs_nothing_else(home, smith, client):
    lines = [
        claude_line("s", str(n), text, n, cwd="/a\udcb2")
        for n, text in enumerate(["one", "cut \ud83d", "three"])
    ]
    smith("import", write(home / "s.jsonl", *lines))
    assert contents(client, "s") == ["one", "cut \ufffd", "three"]
    assert "cut \ufffd" in smith("show", "s").stdout


def test_a_line_cut_inside_a_character_waits(home, client):
    data = (claude_line("s", "1", "日本語" * 70_000) + claude_line("s", "2", "二行目", 1)).encode()
    log = home / "s.jsonl"
    log.write_bytes(data[:-9])
    report = client.import_logs([log])
    assert (report.traces, report.skipped, len(report.warnings)) == (1, 0, 1)
    log.write_bytes(data)
    assert client.import_logs([log]).traces == 1
    assert contents(client, "s")[1] == "二行目"


def test_only_new_bytes_are_read_unless_the_file_is_rewritten(home, client):
    log = write(home / "s.jsonl", claude_line("s", "1", "one"), "broken\n")
    assert client.import_logs([log]).skipped == 1
    write(log, claude_line("s", "2", "two", 1), "broken\n", mode="a")
    assert [error.line for error in client.import_logs([log]).errors] == [4]
    write(log, claude_line("s", "1", "one, revised"), *(claude_line("s", n, f"line {n}", 2) for n in "34"))
    report = client.import_logs([log])
    assert (report.traces, report.revised) == (2, 1)
    assert contents(client, "s") == ["one, revised", "two", "line 3", "line 4"]
    assert ids(client.search("revised")) == ["1"]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_what_a_fork_copied_stays_with_the_earliest_session(home, client, order):
    turns = {"z-first": "ab", "m-fork": "abcd", "a-fork-of-fork": "abcde"}
    logs = [
        write(
            home / f"{session}.jsonl",
            *(claude_line(session, turn, f"turn {turn}", ord(turn)) for turn in own),
        )
        for session, own in turns.items()
    ]
    for index in order:
        client.import_logs([logs[index]])
    assert {session: ids(client.traces.list(session)) for session in turns} == {
        "z-first": ["a", "b"],
        "m-fork": ["c", "d"],
        "a-fork-of-fork": ["e"],
    }
    assert client.sessions.get("m-fork").title == "turn c"
    assert len(client.search("turn")) == 5


@pytest.mark.parametrize("order", [1, -1])
def test_a_summary_line_titles_the_session_that_it_describes(home, client, order):
    hint = json.dumps({"type": "summary", "summary": "Mended the importer", "leafUuid": "leaf"}) + "\n"
    logs = [
        write(home / "old.jsonl", claude_line("old", "leaf", "an old prompt")),
        write(home / "new.jsonl", hint, claude_line("new", "other", "a new prompt", 5)),
    ]
    for log in logs[::order]:
        client.import_logs([log])
    assert [session.title for session in client.sessions.list()] == ["a new prompt", "Mended the importer"]


def test_a_deleted_session_stays_deleted_until_restored(home, smith, client):
    log = write(home / "s.jsonl", claude_line("s", "1", "one"))
    smith("import", log)
    client.sessions.delete("s")
    write(log, claude_line("s", "2", "two", 1), mode="a")
    assert "Left out 1 deleted session" in smith("import", log).stdout
    assert client.daemon.status().sessions == 0
    smith("import", log, "--restore")
    assert contents(client, "s") == ["one", "two"]


def test_subagents_fold_under_their_parent(home, smith, client):
    write(home / "logs/main.jsonl", claude_line("main", "1", "the person asks"))
    line = claude_line("main", "2", "the agent delegates", 1, isSidechain=True, agentId="a1")
    write(home / "logs/main/subagents/agent-a1.jsonl", line)
    smith("import", "logs")
    (row,) = smith("sessions").stdout.splitlines()
    assert row.endswith("the person asks  +1 subagent")
    (hit,) = client.search("delegates", session="main")
    assert (hit.session, hit.parent, hit.name) == ("main/a1", "main", "parent agent")
    assert "delegates" not in smith("summary", "main").stdout


def test_writes_and_imports_wait_for_a_foreign_lock(home, client):
    log = write(home / "s.jsonl", claude_line("s", "1", "one"))
    blocker = apsw.Connection(client.daemon.status().database)
    blocker.set_busy_timeout(5000)
    blocker.execute("BEGIN IMMEDIATE")
    importing = subprocess.Popen([Path(sys.executable).with_name("smith"), "import", log])
    with pytest.raises(subprocess.TimeoutExpired):
        importing.wait(2)
    assert len(client.search("one")) == 0
    blocker.close()
    assert importing.wait(30) == 0
    assert contents(client, "s") == ["one"]


@pytest.mark.slow
def test_a_large_import_is_wholly_searchable_when_it_returns(home, client):
    for session in range(6):
        lines = [
            claude_line(f"s{session}", f"{session}-{n}", f"word{n}x " * 20, session * 9000 + n)
            for n in range(4000)
        ]
        write(home / f"logs/s{session}.jsonl", *lines)
    assert client.import_logs([home / "logs"]).traces == 24_000
    assert len(client.search("ord3999", "exact")) == 6
    assert client.sessions.get("s5").updated_at == at(48_999)


def test_a_subfolder_a_worktree_and_a_clone_are_one_project(home, smith, client):
    def git(*arguments):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *arguments],
            cwd=home,
            check=True,
        )

    for name, url in (
        ("shop", "git@example.invalid:team/shop.git"),
        ("clone", "https://me:pw@example.invalid/team/shop"),
    ):
        git("init", "-q", name)
        git("-C", name, "remote", "add", "origin", url)
    git("-C", "shop", "commit", "-q", "--allow-empty", "-m", "start")
    git("-C", "shop", "worktree", "add", "-q", "../tree")
    (home / "shop/src").mkdir()
    for n, folder in enumerate(["shop/src", "tree", "clone", "other"]):
        write(
            home / f"logs/s{n}.jsonl", claude_line(f"s{n}", str(n), f"prompt {n}", n, cwd=str(home / folder))
        )
    smith("import", "logs")
    assert [client.sessions.get(f"s{n}").project for n in (0, 1)] == [str(home / "shop")] * 2
    assert client.sessions.get("s2").remote == "example.invalid/team/shop"
    assert ids(client.sessions.list(project="shop")) == ["s2", "s1", "s0"]
    assert smith("summary", "--json", cwd=home / "shop/src").json["session"] == "s2"


def test_a_folder_under_any_kind_of_root_is_its_own_project(home, smith, client):
    folders = ["/", "//server/share/shop", "///shop", "C:\\src\\shop", "shop/src"]
    for n, folder in enumerate(folders):
        write(home / f"logs/s{n}.jsonl", claude_line(f"s{n}", str(n), f"prompt {n}", n, cwd=folder))
    smith("import", "logs")
    assert [client.sessions.get(f"s{n}").project for n in range(len(folders))] == folders


@pytest.mark.slow
def test_the_public_samples_are_found_under_the_right_roles(samples, client):
    expected = json.loads((samples / "logs/EXPECT.json").read_text())
    for name, phrases in expected.items():
        report = client.import_logs([samples / "logs" / name])
        assert (report.failed, report.files > 0) == (0, True), name
        for each in phrases:
            hits = client.search(each["phrase"], role=each["role"])
            assert hits and hits[0].match == "phrase", (name, each)


def test_the_manuals_plug_in_works_and_a_broken_one_costs_nothing(home, smith, client, monkeypatch):
    manual = (Path(__file__).parents[1] / "docs/programming.md").read_text()
    example = manual.split("## Writing an importer plug-in")[1].split("```python\n")[1]
    write(home / "site/helpdesk_smith.py", example.split("```")[0])
    write(home / "site/helpdesk-1.dist-info/METADATA", "Name: helpdesk\nVersion: 1\n")
    points = "[smith.importers]\nhelpdesk = helpdesk_smith:FORMAT\nbroken = nowhere:FORMAT\n"
    write(home / "site/helpdesk-1.dist-info/entry_points.txt", points)
    monkeypatch.setenv("PYTHONPATH", str(home / "site"))
    lines = [json.dumps({"ticket": 7, "said": said}) + "\n" for said in ("printer on fire", 5, "never mind")]
    report = smith("import", write(home / "tickets.jsonl", *lines), "--json").json
    assert [error["line"] for error in report["errors"]] == [2]
    assert contents(client, "helpdesk-7") == ["printer on fire", "never mind"]
    assert "broken" in (home / ".smith/smithd.log").read_text()


def test_a_settled_fork_stays_settled(home, client):
    def lines(session, *turns):
        return [claude_line(session, str(turn), f"turn {turn}", turn) for turn in turns]

    parent, fork = write(home / "p.jsonl", *lines("p", 1, 2)), write(home / "f.jsonl", *lines("f", 1, 2, 5))
    client.import_logs([parent, fork])
    client.import_logs([write(parent, *lines("p", 9), mode="a")])
    fork.touch()
    client.import_logs([fork])
    assert [ids(client.traces.list(session)) for session in "pf"] == [["1", "2", "9"], ["5"]]
    client.sessions.delete("p")
    fork.touch()
    assert client.import_logs([fork]).traces == 0


@pytest.mark.parametrize("log", ["s1.jsonl", "s1/subagents/agent-a.jsonl"])
def test_an_output_that_was_saved_beside_its_log_is_kept_whole(client, home, log):
    def result(id, name):
        stub = (
            f"Output too large (50KB). Full output saved to: {home}/elsewhere/tool-results/{name}\n\nPreview"
        )
        block = {
            "type": "tool_result",
            "tool_use_id": id,
            "content": f"<persisted-output>\n{stub}\n</persisted-output>",
        }
        return claude_line("s1", id, [block])

    saved = write(home / "logs/s1/tool-results/a.txt", "all of it")
    write(home / "elsewhere/tool-results/b.txt", "not the session's")
    path = write(home / "logs" / log, result("r1", "a.txt"), result("r2", "b.txt"))
    client.import_logs([path])
    whole, preview = contents(client, "s1")
    assert whole == "all of it" and preview.endswith("Preview")
    saved.unlink()
    client.import_logs([path.rename(path.with_name(f"{path.stem}.old.jsonl"))])
    assert contents(client, "s1") == [whole, preview]


def test_a_tar_is_told_from_a_log_that_speaks_of_one(client, home):
    start = '{"role": "user", "content": "'
    log = write(home / "chat.jsonl", start + "x" * (256 - len(start)) + ' ustar header"}')
    assert log.read_bytes()[257:263] == b"ustar " and client.import_logs([str(log)]).traces == 1
    for format in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        with tarfile.open(path := home / f"{format}.tar", "w", format=format) as archive:
            archive.add(log, "chat.jsonl")
        assert "tar archive" in client.import_logs([str(path)]).errors[0].message


def test_a_first_import_reports_no_updates(home, client):
    lines = [claude_line("s", f"u{n}", f"line {n}", n) for n in range(1200)]
    report = client.import_logs([write(home / "s.jsonl", *lines, claude_line("s", "u0", "said again"))])
    assert (report.traces, report.revised, contents(client, "s")[0]) == (1200, 0, "said again")
