"""`smith remember`, `smith memory` and `smith runs`."""

import json

import click
import pytest
from click.testing import CliRunner

from smithd import Episode, Fact, Run, Working
from smithd.cli import daemon_link
from smithd.cli import smith as root
from smithd.errors import ConflictError, NotFoundError, ValidationError

STEERING = "\x1b[2J\x1b]0;title\x07\u202e"


@pytest.fixture
def run(client):
    """Run a command against the real daemon, without the cost of a process for each."""

    def run(*arguments, status=0, input=None):
        done = CliRunner().invoke(root, arguments, input=input, catch_exceptions=False, color=True)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    daemon_link._connection.cache_clear()
    yield run
    daemon_link._connection().close()
    daemon_link._connection.cache_clear()


def test_remember_tells_what_it_strengthened_and_superseded(smith, client, home):
    said = smith("remember", "Staging listens on", "8080").stdout
    (old,) = client.memory.list()
    assert isinstance(old, Fact)
    assert (said, old.project) == (f"Remembered as {old.id[:8]}.\n", None)
    again = smith("remember", "-", input="staging listens on 8080.\n").stdout
    assert again == f"Strengthened {old.id[:8]}: said 2 times, confidence 0.88.\n"
    newer = smith("remember", "Staging listens on 9090").stdout
    assert newer.endswith(f"It supersedes {old.id[:8]}: Staging listens on 8080\n")
    assert "outdated fact\n    Staging listens on 8080" in smith("search", "staging").stdout
    assert smith("remember", "--project", ".", "--json", "Use tabs").json["project"] == str(home)
    assert "`text`" in smith("remember", "-", status=1).stderr
    assert smith("memory", "--json", "show", "zzz", status=1).json["error"]["type"] == "not_found"


def test_memories_are_listed_found_edited_and_deleted(run, client):
    assert run("memory", "--json", status=1)["memories"] == []
    client.traces.add(session="session", id="t", role="user", content="it is Argo now")
    old = client.facts.add("We deploy with Jenkins")
    new = run(
        *("remember", "We deploy with Argo", "--supersedes", old.id[:8], "--trace", "sess", "t"),
        *("--tag", "ci", "--source", "chat", "--expires", "7d", "--json"),
    )
    assert (new["evidence"], bool(new["expires_at"])) == ([{"session": "session", "id": "t"}], True)
    assert f"Jenkins  (superseded by {new['id'][:8]})" in run("memory")
    assert "Jenkins" not in run("memory", "--current-only") + run("memory", "context", "deploy")
    assert "matches argo" in run("memory", "search", "argo")
    assert run("memory", "search", "kubernetes", status=1) == run("memory", "context", "peru", status=1) == ""
    assert "trace t of the session session" in run("memory", "show", new["id"][:8])
    assert f"{new['id'][:8]}  2 uses" in run("memory", "stats")
    edited = run("memory", "update", new["id"], "--text", "Flux", "--tag", "", "--expires", "never", "--json")
    assert [edited[name] for name in ("text", "tags", "expires_at", "source")] == ["Flux", [], None, "chat"]
    run("memory", "update", old.id, status=2)
    assert "Flux" in run("memory", "delete", new["id"][:8])
    assert [(each.id, each.superseded_by) for each in client.memory.list()] == [(old.id, None)]


@pytest.mark.parametrize("when", ["soon", "2001-01-01", "999999999d"])
def test_an_expiry_must_lie_ahead(when):
    done = CliRunner().invoke(root, ["remember", "x", "--expires", when])
    assert (done.exit_code, when in done.stderr) == (2, True)


def test_clear_asks_and_never_drops_a_filter(run, client):
    client.facts.add("one", agent="a")
    client.facts.add("two")
    run("memory", "clear", input="n\n", status=1)
    run("memory", "--agent", "a", "clear", "--yes", status=2)
    run("memory", "--agent", "", "clear", "--yes", status=2)
    with pytest.raises(ValidationError, match="agent"):
        run("memory", "clear", "--agent", "", "--yes")
    assert run("memory", "clear", "--agent", "a", input="y\n").endswith("Deleted 1 memory.\n")
    assert run("memory", "clear", "--yes", "--json") == {"deleted": 1}


def test_a_task_goes_from_working_memory_to_an_episode(run, client):
    run("memory", "start", "Fix CI", "--goal", "green", "--context", '{"arch": "arm"}', "--idle", "2h")
    run("memory", "observe", "Fix CI", "no libpq")
    run("memory", "act", "Fix CI", "pip", "1.10", "--failed", "--result", "pg_config not found")
    run("memory", "act", "Fix CI", "pip", '{"binary": true}')
    working = client.working.get("Fix CI")
    assert isinstance(working, Working)
    assert (working.context, working.idle_ms) == ({"arch": "arm"}, 7_200_000)
    assert [action.parameters for action in working.actions] == ["1.10", {"binary": True}]
    assert "pip 1.10 (failed): pg_config not found" in run("memory", "working", "Fix CI")
    ended = run("memory", "finish", "Fix CI", "success", "--lesson", "Take wheels")
    assert "Take wheels" in ended and "Then pip (binary=true) worked." in ended
    run("memory", "episode", "Upgrade", "failure", "--actions", '[{"type": "dump", "success": false}]')
    episode = client.memory.list()[0]
    assert isinstance(episode, Episode)
    assert episode.lessons == ["dump failed. Nothing worked after that."]
    assert run("memory", "update", episode.id, "--outcome", "partial", "--json")["outcome"] == "partial"
    run("memory", "start", "x", "--state", "{oops", status=2)


def test_runs_from_creation_to_deletion(run, client):
    run("runs", status=1)
    client.sessions.create(id="session")
    id = run("runs", "create", "sess", "--agent-type", "planner", "--config", '{"model": "m"}').strip()
    assert isinstance(client.runs.get(id), Run)
    client.traces.add(session="session", role="assistant", content="during", run=id)
    client.traces.add(session="session", role="assistant", content="after")
    run("runs", "update", id[:8], "--status", "failed", "--error", "429", "slow down")
    assert run("runs", "--status", "failed").endswith(
        "failed           planner  in session  429: slow down\n"
    )
    shown = run("runs", "show", id[:8])
    assert '{"model": "m"}' in shown and "during" in shown and "after" not in shown
    assert [trace["content"] for trace in run("runs", "show", id, "--json")["traces"]] == ["during"]
    with pytest.raises(ConflictError, match="`status`"):
        run("runs", "update", id, "--status", "queued")
    assert run("runs", "delete", id, "--json") == {"deleted": True}
    with pytest.raises(NotFoundError):
        run("runs", "show", id)


def test_an_exact_id_wins_and_an_ambiguous_or_empty_one_is_refused(run, client):
    client.sessions.create(id="s")
    for id in ("r1", "r10", "r2"):
        client.runs.create("s", id=id)
    assert run("runs", "show", "r1", "--json")["id"] == "r1"
    with pytest.raises(ConflictError, match="r2, r10, r1"):
        run("runs", "delete", "r")
    with pytest.raises(ValidationError):
        run("runs", "delete", "")


def test_stored_text_never_steers_a_terminal(run, client):
    text = f"heron{STEERING}"
    fact = client.facts.add(text, source=text, evidence=text, tags=[text], agent=text, project=text)
    client.working.act(text, text, {text: text}, text)
    client.sessions.create(id=text)
    client.runs.create(text, text, text, metadata={text: text})
    client.runs.update(text, last_error={"code": text, "message": text})
    client.traces.add(session=text, role=text, content=text, run=text)
    for command in [
        ("memory",),
        ("memory", "search", "--tag", text),
        ("memory", "context", text),
        ("memory", "show", fact.id),
        ("memory", "finish", text, "failure"),
        ("memory", "delete", fact.id),
        ("runs",),
        ("runs", "show", "heron"),
    ]:
        printed = run(*command)
        assert "heron" in printed and printed.replace("\n", "").isprintable()


@pytest.mark.parametrize("group", ["memory", "runs"])
def test_each_subcommand_has_an_example_and_json(group):
    for name, command in root.get_command(click.Context(root), group).commands.items():
        assert f"smith {group} {name}" in command.help
        assert "as_json" in [parameter.name for parameter in command.params]
