"""Each real agent goes on from what smith wrote, as the model's request proves."""

import json
from pathlib import Path

import pytest
from repositories import repository
from support import at, write

from smithd import Client

from .mock_model import ANSWERS, COMMAND, FIRST, NEW, OUTPUT, SECOND, TOKENS_IN, TOKENS_OUT
from .programs import AGENTS, Codex

FIRST_TURN = [("user", FIRST), ("call", COMMAND), ("result", OUTPUT), ("assistant", ANSWERS[FIRST])]
SECOND_TURN = [("user", SECOND), ("assistant", ANSWERS[SECOND])]
BOTH_TURNS = FIRST_TURN + SECOND_TURN

every_agent = pytest.mark.parametrize("kind", AGENTS, ids=lambda kind: kind.name)


def assert_history(request, turns):
    """Each step once, in its role and in order, and then the new prompt."""
    steps = [*BOTH_TURNS, ("user", NEW)]
    found = [step for role, text in request for step in steps if step[0] == role and step[1] in text]
    assert found == [*turns, ("user", NEW)], request


def imported(client, *paths):
    assert client.import_logs(list(paths) or None).errors == []
    [session] = client.sessions.list()
    return session


def stored(client):
    return {(x.session, x.id): x for each in client.sessions.list() for x in client.traces.list(each.id)}


def assert_one_new_turn(client, smith, before, turns, env=None):
    """Import, and return the id of the session that has the new turn."""
    assert client.import_logs().errors == []
    after = stored(client)
    new = [trace for key, trace in after.items() if key not in before]
    assert {key: after[key] for key in before} == before
    said = [(trace.role, trace.content) for trace in new if trace.role != "system"]
    assert said == [("user", NEW), ("assistant", ANSWERS[NEW])]
    assert [(x.usage.input, x.usage.output) for x in new if x.usage] == [(TOKENS_IN, TOKENS_OUT)]
    [session] = {trace.session for trace in new}
    assert {each.id for each in client.sessions.list()} == {session, *(id for id, _ in before)}
    shown = smith("show", session, env=env).stdout
    texts = [text for role, text in turns if role in ("user", "assistant")] + [NEW, ANSWERS[NEW]]
    lines = shown[shown.rindex(FIRST) :].splitlines()
    assert [text for line in lines for text in (*ANSWERS, *ANSWERS.values()) if text in line] == texts, shown
    assert shown.count(ANSWERS[FIRST]) == 1
    return session


@every_agent
def test_a_deleted_session(kind, home, model, project, client, smith, resume):
    (agent := kind(home, model)).converse(project)
    session, before = imported(client), stored(client)
    agent.delete(session)
    assert_history(resume(agent, session.id), BOTH_TURNS)
    later = assert_one_new_turn(client, smith, before, BOTH_TURNS)
    assert client.sessions.get(later).cwd == project
    assert ANSWERS[NEW] in smith("show", session.id).stdout
    # The agent has added to the written log, which now resumes as any of its own.
    again = resume(agent, session.id)
    assert [text for role, text in again if role == "assistant" and text] == list(ANSWERS.values())
    assert client.import_logs().sessions <= 1 and len(client.sessions.list()) == 2


@every_agent
def test_a_second_machines_session(kind, home, model, project, client, smith, resume):
    kind(home, model).converse(project)
    session = imported(client)
    client.sessions.update(session.id, host="desk.invalid")
    export = write(home / "export.jsonl", smith("export").stdout)
    # Nothing is at the first machine's paths on the second.
    Path(project).rename(home / "away")
    Path(session.log).unlink()
    agent = kind(home / "laptop", model)
    clone = repository(agent.home / "src/clone", "kiln", commit=True)
    env = {"HOME": str(agent.home), "SMITH_HOME": str(agent.home / ".smith")}
    smith("import", export, env=env)
    with Client(agent.home / ".smith") as laptop:
        before = stored(laptop)
        assert_history(resume(agent, session.id, cwd=clone), BOTH_TURNS)
        later = assert_one_new_turn(laptop, smith, before, BOTH_TURNS, env)
        assert laptop.sessions.get(later).cwd == clone


@every_agent
def test_a_fork(kind, home, model, project, client, smith, resume):
    (agent := kind(home, model)).converse(project)
    session, before = imported(client), stored(client)
    [prompt] = [trace for trace in before.values() if trace.content == FIRST]
    assert_history(resume(agent, session.id, "--at", prompt.id), FIRST_TURN)
    assert_one_new_turn(client, smith, before, FIRST_TURN)
    assert NEW not in smith("show", session.id).stdout


@pytest.mark.parametrize(
    ("source", "kind"), [(a, b) for a in AGENTS for b in AGENTS if a is not b], ids=lambda kind: kind.name
)
def test_another_agents_session(source, kind, logs_of, home, model, client, smith, resume):
    session, before = imported(client, logs_of(source)), stored(client)
    assert session.source == source.name
    assert_history(resume(kind(home, model), session.id, "--in", kind.program), BOTH_TURNS)
    assert_one_new_turn(client, smith, before, BOTH_TURNS)


@every_agent
def test_a_chatgpt_export(kind, home, model, project, client, smith, resume):
    nodes = {}
    for n, (role, text) in enumerate(BOTH_TURNS):
        message = {
            "author": {"role": {"call": "assistant", "result": "tool"}.get(role, role)},
            "recipient": "python" if role == "call" else "all",
            "create_time": at(n).timestamp(),
            "content": {"content_type": "text", "parts": [text]},
        }
        nodes[f"n{n}"] = {"parent": f"n{n - 1}" if n else None, "message": message}
    chat = {"id": "chat", "title": "Jam", "mapping": nodes, "current_node": list(nodes)[-1]}
    session, before = imported(client, write(home / "conversations.json", json.dumps([chat]))), stored(client)
    assert session.source == "chatgpt"
    request = resume(kind(home, model), session.id, "--in", kind.program, "--here", cwd=project)
    assert_history(request, BOTH_TURNS)
    assert_one_new_turn(client, smith, before, BOTH_TURNS)


def test_codex_keeps_its_own_sandbox_and_not_the_logged_one(home, model, project, client, resume):
    def sandboxes(request):
        told = "".join(text for role, text in request if role == "system")
        return [mode for mode in ("read-only", "danger-full-access") if f"`sandbox_mode` is `{mode}`" in told]

    codex = Codex(home, model)
    request = codex.ask(FIRST, ["codex", "--sandbox", "danger-full-access"], project)
    assert sandboxes(request) == ["danger-full-access"]
    codex.delete(session := imported(client))
    assert_history(request := resume(codex, session.id), FIRST_TURN)
    assert sandboxes(request) == ["read-only"]


def test_an_archived_codex_thread(home, model, project, client, smith):
    (codex := Codex(home, model)).converse(project)
    codex.run(["codex", "archive", imported(client).id], project)
    session, before = imported(client), stored(client)
    assert "archived_sessions" in session.log
    way = smith("resume", session.id, "--json").json
    argv = [word.replace('codex resume "$0"', 'codex exec resume "$0" "$1"') for word in way["argv"]]
    codex.run([*argv, NEW], way["folder"], way["env"])
    assert_history(model.requests[-1], BOTH_TURNS)
    assert assert_one_new_turn(client, smith, before, BOTH_TURNS) == session.id
