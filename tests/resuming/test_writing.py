"""Writing a stored session for an agent, and reading what is said after it."""

import json
from datetime import UTC, datetime

import pytest
from repositories import repository
from support import at, claude_line, kept_text, write

from smithd.formats import NewTrace, Source, installed_formats
from smithd.formats.detection import format_of

every_writer = pytest.mark.parametrize("name", [x.name for x in installed_formats().values() if x.writer])


def written(done, home):
    """The log that `smith resume` tells of."""
    told = done.stderr.partition(" to /")[2].partition(". ")[0].rstrip(".\n")
    return home / "loaded.json" if not told else type(home)(f"/{told}")


def read(path):
    source = Source(path)
    traces = [each for each in format_of(source).read(source, {}) if isinstance(each, NewTrace)]
    assert (source.errors, source.unknown_types) == ([], {})
    return traces


def go_on(log, *texts):
    """As Claude Code would."""
    last = [each for each in map(json.loads, log.read_text().splitlines()) if "uuid" in each][-1]
    for n, text in enumerate(texts):
        now, role = datetime.now(UTC).isoformat(), ("user", "assistant")[n % 2]
        line = claude_line(log.stem, f"{text}-id", text, role=role, cwd=last["cwd"], timestamp=now)
        write(log, json.dumps(last := json.loads(line) | {"parentUuid": last["uuid"]}) + "\n", mode="a")


@every_writer
def test_a_written_log_reads_as_the_conversation(name, stored, smith, home):
    log = written(smith("resume", "old", "--in", name, process=True), home)
    assert format_of(Source(log)).name == name
    asked, call, failed, edit, edited, answer, again, last = traces = read(log)
    assert asked.role == again.role == "user" and asked.content.startswith("why is the jam runny?")
    assert (call.command, failed.call_id, failed.success) == ("make jam", call.call_id, False)
    assert "no pectin" in failed.content and "edited" in edited.content and edited.success is not False
    assert (edit.action, edit.paths) == ("edit", ["a.py"])
    assert [x.content for x in (answer, again, last)] == ["It lacks pectin.", "add apples", "Apples are in."]
    assert not any(trace.usage for trace in traces)
    assert (home / "started").read_text().splitlines()[-1].startswith(f"{stored} ")


@every_writer
def test_a_written_log_is_no_new_history(name, stored, smith, client, home):
    before = list(client.export())
    log = written(smith("resume", "old", "--in", name, "--json"), home)
    for dry_run in (True, False):
        report = client.import_logs([log], dry_run=dry_run)
        assert (report.errors, report.sessions, report.traces) == ([], 0, 0)
    assert list(client.export())[1:] == before[1:] and "pectin" not in kept_text(client)


def test_what_is_said_afterwards_continues_the_conversation(stored, smith, client, home):
    log = written(smith("resume", "old", "--json"), home)
    client.import_logs([log])
    go_on(log, "now the jars", "Filled.")
    assert client.import_logs([log]).traces == 2
    later = client.sessions.get(log.stem)
    assert (later.metadata, later.title, later.cwd) == ({"continues": "old"}, "Jam", str(stored))
    for id in ("old", log.stem):
        shown = smith("show", id).stdout
        assert shown.count("why is the jam") == 1 and shown.index("Apples are in") < shown.index(
            "now the jars"
        )
    assert len(client.search("runny").hits) == 1 and "pectin" not in kept_text(client)
    # Its log is there, so the same id now leads to that.
    assert smith("resume", "old", "--json").json["argv"][1:] == ["--resume", log.stem]
    again = written(smith("resume", "old", "--in", "codex", "--json"), home).read_text()
    assert again.count('"no pectin') + again.count("\\nno pectin") == 1 and "now the jars" in again
    fork = written(smith("resume", "old", "--at", "t0", "--json"), home).read_text()
    assert "It lacks pectin" in fork and "apples" not in fork


@pytest.fixture
def later(stored, smith, client, home):
    log = written(smith("resume", "old", "--json"), home)
    go_on(log, "now the jars", "Filled.")
    client.import_logs([log])
    return log


def test_a_note_and_a_summary_tell_of_the_whole_conversation(later, smith):
    note = smith("handoff", "old").stdout
    assert note == smith("handoff", later.stem).stdout and note.index("add apples") < note.index("the jars")
    assert f"goes on in the session {later.stem}" in smith("summary", "old").stderr


def test_an_export_of_one_part_has_the_whole_conversation_once(later, smith, home):
    there = {"SMITH_HOME": str(home / "there")}
    for id in (later.stem, "old"):
        smith("import", "-", input=smith("export", "--session", id).stdout, env=there)
        assert smith("show", "old", env=there).stdout == smith("show", "old").stdout


def test_a_conversation_that_parts_names_its_other_way(later, smith, client):
    assert not smith("show", "old").stderr
    client.traces.add(session="old", role="user", content="or pears?")
    done = smith("show", "old")
    assert "the jars" not in done.stdout and later.stem in done.stderr


def test_a_fork_takes_the_id_that_show_gives_or_the_start_of_a_whole_one(later, smith, home):
    short = smith("show", "old", "--ids").stdout.partition("\n  now the jars")[0].split()[-1]
    for id in (short, "now the ja"):
        assert "Filled." in written(smith("resume", "old", "--at", id, "--json"), home).read_text()


def test_a_forgotten_beginning_does_not_live_on_in_its_continuation(later, smith, client):
    assert client.forget(session=later.stem, dry_run=True).beginnings == ["old"]
    assert "It began in these sessions" in smith("forget", "--session", later.stem, "--dry-run").stderr
    assert client.forget(session="old").forks == []
    go_on(later, "and the lids", "Screwed on.")
    client.import_logs([later])
    shown = smith("show", later.stem).stdout + smith("handoff", later.stem).stdout
    assert "the jars" in shown and "the lids" in shown and "pectin" not in shown + kept_text(client)
    assert not client.search("pectin").hits
    smith("doctor")


def test_a_fork_has_the_turns_up_to_its_own_and_leaves_the_origin_alone(stored, smith, client, home):
    log = written(smith("resume", "old", "--at", "t5", "--json"), home)
    go_on(log, "add quince", "Quince is in.")
    client.import_logs([log])
    assert client.sessions.get(log.stem).metadata == {"forked_from": "old"}
    shown = smith("show", log.stem).stdout
    assert "It lacks pectin" in shown and "add quince" in shown and "apples" not in shown
    assert "quince" not in smith("show", "old").stdout


def test_what_was_masked_forgotten_thought_or_taken_back_is_not_written(stored, smith, client, home):
    secret = "ghp_" + "a1B2c3" * 6
    client.traces.add(session="old", role="user", content=f"use {secret} for medlar", mask=False)
    client.forget(text="medlar")
    client.traces.delete("old", "t9")
    text = written(smith("resume", "old", "--json"), home).read_text()
    assert "[masked:" in text
    assert not any(x in text for x in (secret, "medlar", "Apples are in", "private thought", "taken back"))


@pytest.mark.parametrize("what", [{"text": "pectin"}, {"session": "old"}])
def test_forget_names_the_written_logs(what, stored, smith, client, home):
    log = written(smith("resume", "old", "--json"), home)
    assert client.forget(**what).elsewhere == [str(log)]


def test_a_long_history_is_cut_to_fit_and_smith_says_so(stored, smith, client, home):
    traces = []
    for n in range(400):
        call = {
            "role": "assistant",
            "kind": "tool_call",
            "call_id": f"c{n}",
            "command": f"stir {n}",
            "content": "",
        }
        result = {
            "role": "tool",
            "kind": "tool_result",
            "call_id": f"c{n}",
            "content": f"<{n} {'bubble ' * 500}>",
        }
        traces += [
            {"role": "user", "content": f"batch {n}"},
            call,
            result,
            {"role": "assistant", "content": f"Set {n}."},
        ]
    client.traces.add_many([each | {"session": "old"} for each in traces])
    done = smith("resume", "old", "--json")
    assert "old tool calls left out and" in done.stderr
    texts = [trace.content for trace in read(written(done, home))]
    assert sum(map(len, texts)) < 300_000
    assert texts[0].startswith("why is the jam runny?") and all(f"Set {n}." in texts for n in range(400))
    assert texts[-2:] == [f"<399 {'bubble ' * 500}>", "Set 399."]
    assert "smith cut" in next(text for text in texts if text.startswith("<340 "))

    talk = [{"role": role, "content": f"On {n}. " * 200} for n in range(99) for role in ("user", "assistant")]
    client.traces.add_many([each | {"session": "old"} for each in talk])
    done = smith("resume", "old", "--json")
    texts = [trace.content for trace in read(written(done, home))]
    assert "early turns given as a summary" in done.stderr and sum(map(len, texts)) < 300_000
    assert texts[0].startswith("why is the jam") and "batch 7\n   → Set 7." in texts[1]
    assert texts[-1] == talk[-1]["content"].strip()


def test_a_summary_stands_for_missing_turns_and_settings_are_no_prompts(agents, smith, client, home):
    client.sessions.create(id="s", source="codex", cwd=str(home))
    traces = [
        ("user", "message", "/model"),
        ("system", "summary", "The jam was boiled."),
        ("user", "message", "/effort high"),
        ("user", "message", "/review"),
        ("assistant", "message", "It is sound."),
        ("system", "summary", "It was reviewed."),
        ("user", "message", "/exit"),
    ]
    client.traces.add_many([{"session": "s", "role": r, "kind": k, "content": c} for r, k, c in traces])
    summary, *rest = (trace.content for trace in read(written(smith("resume", "s", "--json"), home)))
    assert summary.endswith("not from the user]\nThe jam was boiled.") and rest == ["/review", "It is sound."]


def test_an_existing_log_is_resumed_as_it_is_unless_it_is_a_stray_copy(stored, smith, client, home):
    id = "7c1d2e3f-4a5b-4c6d-8e7f-0123456789ab"
    line = claude_line(id, "u1", "press the apples", cwd=str(stored))
    client.import_logs([copy := write(home / f"Downloads/{id}.jsonl", line)])
    assert smith("resume", id, "--json").json["argv"][-1] != id and copy.read_text() == line
    client.import_logs([write(home / f".claude/projects/-kiln/{id}.jsonl", line)])
    done = smith("resume", id, "--json")
    assert (done.json["argv"][-1], done.stderr) == (id, "")


def test_the_folder_is_its_repository_a_clone_of_its_remote_or_here(agents, smith, client, home):
    clone = repository(home / "clone", "shop")
    (home / "clone/api").mkdir()
    there = {"host": "desk.invalid", "project": "/far/shop", "remote": "example.com/team/shop"}
    sessions = {
        "worktree": {"cwd": f"{clone}/.worktrees/gone", "project": str(clone)},
        "far": there | {"cwd": "/far/shop/api"},
        "lost": there | {"cwd": "/far/blog", "remote": "example.com/team/blog"},
        "web": {"source": "chatgpt"},
    }
    for id, fields in sessions.items():
        client.sessions.create(id=id, **{"source": "codex", "log": "/gone"} | fields)
        client.traces.add(session=id, role="assistant", content="Hello.")
    assert smith("resume", "worktree", "--json").json["folder"] == str(clone)
    assert smith("resume", "far", "--json", cwd=clone).json["folder"] == f"{clone}/api"
    assert (
        "no clone of example.com/team/blog here. --here"
        in smith("resume", "lost", "--in", "codex", status=1).stderr
    )
    assert smith("resume", "lost").stdout.startswith("ssh -t -- desk.invalid ")
    assert "--in AGENT" in smith("resume", "web", status=1).stderr
    assert smith("resume", "web", "--in", "claude", "--here", "--json").json["folder"] == str(home)
    assert "it can for claude-code, codex" in smith("resume", "web", "--in", "aider", status=1).stderr


def test_a_branch_names_this_projects_latest_session_on_it(agents, smith, client, home):
    for n, (id, project, branch) in enumerate(
        [("a", home, "x"), ("b", home, "x"), ("c", home, "y"), ("d", "/far", "x")]
    ):
        client.sessions.create(id=id, source="codex", cwd=str(project), project=str(project), branch=branch)
        client.traces.add(session=id, role="user", content=f"this is {id}", created_at=at(n))
    assert "this is b" in written(smith("resume", "--branch", "x", "--json"), home).read_text()
    assert "has worked on the branch 'z'" in smith("resume", "--branch", "z", status=1).stderr
