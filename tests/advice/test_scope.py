"""An agent keeps to its project and its user, and is not handed its own session as the past."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import pytest
from repositories import git, repository
from support import claude_line, eventually, write

SMITH = str(Path(sys.executable).with_name("smith"))
ERROR = "fatal: The current branch a has no upstream branch."
QUESTION = "which walrus branch was published?"
ASKING = {
    "search": {"query": "walrus"},
    "recall": {"query": QUESTION},
    "fixes": {"error": ERROR},
    "blame": {"path": "a.py"},
    "summary": {},
}


class Host:
    """The other end of a real `smith mcp`. `roots` are folders, or else how it fails to give them."""

    def __init__(self, process, name, roots):
        self.process, self.roots = process, roots
        capabilities = {} if roots is None else {"roots": {"listChanged": True}}
        self.request("initialize", capabilities=capabilities, clientInfo={"name": name})
        self.send(method="notifications/initialized")

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.process.stdin, flush=True)

    def request(self, method, /, **params):
        self.send(id=1, method=method, params=params)
        while (message := json.loads(self.process.stdout.readline())).get("method") == "roots/list":
            if self.roots == "refused":
                self.send(id=message["id"], error={"code": -32601, "message": "no"})
            elif self.roots != "silent":
                self.send(id=message["id"], result={"roots": [{"uri": Path(r).as_uri()} for r in self.roots]})
        return message["result"]

    def __call__(self, tool, fails=False, meta=None, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments, _meta=meta or {})
        assert result["isError"] == fails, result
        return result["content"][0]["text"]

    def sessions(self, **more):
        """The sessions that each tool quotes, which must be the same for all but `summary`."""
        told = {tool: self(tool, **arguments, **more) for tool, arguments in ASKING.items()}
        named = {tool: set(re.findall(r"\[.*?session ([\w/-]+)", text)) for tool, text in told.items()}
        assert named["search"] == named["fixes"] == named["blame"] >= named["recall"] | named["summary"], told
        assert bool(named["recall"]) == bool(named["summary"]) == bool(named["search"]), told
        return named["search"]


@pytest.fixture
def host(home, monkeypatch):
    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"):
        monkeypatch.delenv(name, raising=False)
    with ExitStack() as stack:

        def start(cwd, *flags, name="test", roots=None, **variables):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = subprocess.Popen([SMITH, "mcp", *flags], cwd=cwd, env=os.environ | variables, **pipes)
            return Host(stack.enter_context(process), name, roots)

        yield start


@pytest.fixture
def past(work):
    def past(id, folder, **fields):
        session = work(id, project=folder, cwd=folder, **fields).add(
            "user", f"Publish the walrus branch, {id}"
        )
        session.edit("a.py").fail("git push", ERROR).run("git push -u origin a").add("assistant", "It is up.")

    return past


@pytest.fixture
def shop(home, past):
    """A project with a session of its own, two of a user, and one in another project of that name."""
    shop = repository(home / "my shop", "shop", commit=True)
    past("own", shop)
    past("other", repository(home / "b/my shop"))
    past("of-ann", shop, user="ann")
    past("of-anns-helper", shop, parent="of-ann")
    return shop


@pytest.fixture
def hook(smith, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)

    def run(cwd, **fields):
        """What the three events add, together."""
        events = [
            {"hook_event_name": "SessionStart"},
            {"hook_event_name": "PostToolUseFailure", "error": ERROR},
            {"hook_event_name": "UserPromptSubmit", "prompt": QUESTION},
        ]
        inputs = [json.dumps({"cwd": str(cwd), "session_id": "now"} | event | fields) for event in events]
        return [smith("hook", "--recall", input=input).stdout for input in inputs]

    return run


def test_each_tool_keeps_to_the_project_unless_it_asks(shop, host, home, client):
    assert host(shop).sessions() == {"own"}
    empty = host(repository(home / "empty"))
    assert empty.sessions() == set()
    assert all('project="all"' in empty(tool, **arguments) for tool, arguments in ASKING.items())
    assert empty.sessions(project="all") == {"own", "other"}
    assert empty.sessions(project=shop) == {"own"}
    client.facts.add("Every walrus branch is published on Fridays")
    assert all("Fridays" in empty(tool, **ASKING[tool]) for tool in ("search", "recall"))


def test_no_tool_tells_of_a_user_unless_the_server_was_started_for_that_one(shop, host, client, past):
    client.facts.add("Ann's walrus branch was published", user="ann")
    past("own/bob", shop, parent="own", user="bob")
    client.traces.add(
        session="own/bob", role="assistant", content="x", kind="tool_call", action="edit", paths=["bob"]
    )
    claim = client.tasks.claim("walrus refund", session="of-anns-helper", owner="Ann", namespace="desk")
    client.tasks.complete("walrus refund", token=claim.token, result="Ann is paid", namespace="desk")
    call = host(shop)
    told = [
        call("search", query="walrus", project="all", limit=25),
        call("recall", query=QUESTION, project="all", limit=25),
        call("summary", session="own"),
        call("read", session="o", fails=True),
        call("claim_task", title="walrus refund", namespace="desk"),
        call("finish_task", title="walrus refund", namespace="desk", token=1, fails=True),
    ]
    assert not re.search(r"(?i)\bann|bob", "\n".join(told))
    for tool in ("read", "summary"):
        assert "no session" in call(tool, session="of-anns-helper", fails=True)
    anns = host(shop, "--user", "ann")
    assert anns.sessions() == {"of-ann", "of-anns-helper"}
    anns("remember", text="She likes tea")
    assert "tea" not in call("search", query="tea")


def test_the_hook_keeps_to_the_project_and_to_other_sessions(shop, hook, home, client):
    for title, fields in (("elsewhere", {}), ("of-ann", {"session": "of-ann"})):
        client.tasks.claim(title, **fields)
    added = hook(shop)
    assert all("session own" in text for text in added)
    assert not re.search("other[],]|of-ann|elsewhere", "".join(added))
    assert hook(repository(home / "empty")) == hook(shop, session_id="own") == ["", "", ""]
    assert not hook(shop, source="fork")[0]
    assert not hook(shop, source="system")[2]


@pytest.mark.parametrize("setting", ["other_projects = false", "other_project = false", "other_projects = "])
def test_config_can_forbid_other_projects_and_a_mistake_does(shop, host, home, client, setting):
    claim = client.tasks.claim("count", namespace="desk")
    client.tasks.complete("count", token=claim.token, result="forty-two", namespace="desk")
    call = host(shop)
    assert "It is up" in call("read", session="other")
    write(home / ".smith/config.toml", f"[mcp]\n{setting}\n")
    assert call.sessions(project="my shop") == {"own"}
    for tool, arguments in ASKING.items():
        for project in ("all", str(home / "b/my shop")):
            assert "config.toml" in call(tool, project=project, fails=True, **arguments)
    for tool in ("read", "summary"):
        assert "no session" in call(tool, session="other", fails=True)
    assert call("blame", path=str(home / "b/my shop/a.py")).endswith("a.py in the project my shop.")
    assert "forty" not in call("claim_task", title="count", namespace="desk")


def test_roots_name_the_project_and_may_change(shop, host, home):
    call = host(home, roots=[shop])
    assert call.sessions() == {"own"}
    call.roots = [home / "b/my shop"]
    call.send(method="notifications/roots/list_changed")
    assert call.sessions() == {"other"}
    assert host(shop, roots=[home / "b/my shop", shop]).sessions() == {"own"}


@pytest.mark.parametrize("roots", ["silent", "refused", []])
def test_a_host_that_gives_no_roots_is_served_from_the_folder(shop, host, roots):
    assert host(shop, roots=roots).sessions() == {"own"}


def test_in_the_home_folder_there_is_no_project(shop, host, home, past, client):
    past("at-home", str(home))
    call = host(home)
    assert call.sessions() == set()
    assert "no project" in call("summary")
    assert "no project" in host("/")("remember", text="It listens on 80", fails=True)
    assert "no project" in call("claim_task", title="Port it", fails=True)
    assert "no project" in call("diary_owed", fails=True)
    assert not client.memory.list()
    assert call.sessions(project=shop) == {"own"}


@pytest.fixture
def say(client, shop):
    def say(session, role, content, source=None, **fields):
        if session not in {each.id for each in client.sessions.list()}:
            parent = session.rpartition("/")[0] or None
            client.sessions.create(id=session, project=shop, source=source, parent=parent)
        client.traces.add(session=session, role=role, content=content, **fields)

    return say


def quoted(call, meta=None):
    return set(re.findall(r"session ([\w/-]+)", call("search", query="narwhal", meta=meta)))


@pytest.mark.parametrize(
    ("variables", "meta"),
    [
        ({"CLAUDE_CODE_SESSION_ID": "live"}, {}),
        ({"CLAUDE_CODE_SESSION_ID": "before"}, {"claudecode/toolUseId": "c1"}),
        ({}, {"threadId": "sub", "x-codex-turn-metadata": {"session_id": "live"}}),
        ({}, {"sessionID": "sub"}),
    ],
)
def test_a_session_that_the_host_names_is_left_out(shop, host, say, variables, meta):
    for session in ("before", "live", "live/sub"):
        say(session, "user", f"find the narwhal, {session}")
        say(session, "assistant", "I will look.", call_id="c1" if session == "live/sub" else None)
    call = host(shop, **variables)
    assert quoted(call, meta) == {"before"}
    assert "session before" in call("summary", meta=meta)
    assert "narwhal" in call("read", session="live", meta=meta)


def test_a_session_in_mid_turn_is_the_callers_and_a_finished_one_is_not(shop, host, say):
    say("cut-off", "user", "a narwhal from before the server started")
    call = host(shop)
    say("finished", "user", "count the narwhal")
    say("finished", "assistant", "One.")
    say("live", "user", "find the narwhal")
    say("live", "tool", "a listing", kind="tool_result")
    say("announcing", "user", "feed the narwhal")
    say("announcing", "assistant", "Let me look in the history.")
    assert quoted(call) == {"finished", "cut-off"}
    assert "session finished" in call("summary")


def test_the_stored_call_tells_the_caller_from_its_neighbour(shop, host, home, say, client):
    call, now = host(shop), datetime.now(UTC).isoformat()
    use = {"type": "tool_use", "id": "c", "name": "mcp__smith__search", "input": {"query": "narwhal"}}
    lines = [("u", "find the narwhal", 0, "user"), ("a", [use], 0, "assistant")]
    log = write(home / "log.jsonl", *(claude_line("live", *line, cwd=shop, timestamp=now) for line in lines))
    client.import_logs([log])
    say("beside", "user", "feed the narwhal")
    assert quoted(call) == {"beside"}


def test_a_server_that_starts_after_the_prompt_knows_its_caller_too(shop, host, home, say, client):
    line = claude_line("live", "u", "find the narwhal", cwd=shop, timestamp=datetime.now(UTC).isoformat())
    client.import_logs([write(home / "log.jsonl", line)])
    call = host(shop)
    assert quoted(call) == set()
    say("next", "user", "go on with the narwhal")
    assert quoted(call) == {"live"}


def test_blame_quotes_no_parent_from_outside(shop, host, work):
    work("boss", project="/elsewhere").add("user", "Plan the merger")
    work("boss/1", parent="boss", project=shop, cwd=shop).edit("b.py")
    call = host(shop)
    assert "(no request)" in call("blame", path="b.py")
    assert "merger" in call("blame", path="b.py", project="all")


def test_after_clear_the_first_session_is_the_past(shop, host, say):
    call = host(shop, name="claude-code", CLAUDE_CODE_SESSION_ID="first")
    say("first", "user", "count the narwhal")
    say("first", "assistant", "One.")
    assert quoted(call) == set()
    say("second", "user", "find the narwhal")
    assert quoted(call) == {"first"}


def test_a_host_that_logs_its_calls_late_is_in_its_latest_session(shop, host, say):
    call = host(shop, name="gemini-cli-mcp-client", CLAUDE_CODE_SESSION_ID="outer")
    for session, source in (("live", "gemini-cli"), ("outer", "claude-code")):
        say(session, "user", f"find the narwhal, {session}", source)
        say(session, "assistant", "I will look.")
    assert quoted(call) == {"outer"}


def test_the_question_itself_is_not_recalled_but_its_old_answer_is(shop, host, say, hook):
    say("then", "user", "Where does the narwhal sleep?")
    say("then", "assistant", "Under the ice.")
    asked = "where does the narwhal sleep"
    for text in (host(shop)("recall", query=asked), hook(shop, prompt=asked)[2]):
        assert "Under the ice" in text
        assert "> Where does" not in text


def claim(call, title, **arguments):
    return int(re.search(r"token (\d+)", call("claim_task", title=title, **arguments))[1])


def test_claims_are_shared_by_worktrees_and_clones_alone(shop, host, home, client, hook):
    git(shop, "worktree", "add", home / "tree")
    call, token = host(home, roots=[shop]), claim(host(shop), "Port it")
    assert "Port it" in hook(shop)[0]
    call("finish_task", title="Port it", token=token, result="ported")
    assert client.tasks.get("Port it", namespace="project:example.com/team/shop").result == "ported"
    for folder, same in (
        (home / "tree", True),
        (repository(home / "c", "shop"), True),
        (home / "b/my shop", False),
    ):
        call.roots = [folder]
        call.send(method="notifications/roots/list_changed")
        assert ("ported" in call("search", query="port it")) == same
        assert ("ported" in call("claim_task", title="Port it")) == same
    claim(call, "Shared", namespace="default")
    assert client.tasks.get("Shared").status == "pending"


def test_what_once_did_in_the_checkout_is_the_projects(shop, host, home, smith):
    smith("once", "install", "--", "echo", "narwhal", cwd=shop)
    assert "narwhal" in host(shop)("search", query="install")
    assert "narwhal" not in host(home / "b/my shop")("search", query="install")


def test_claims_follow_a_move_and_a_new_remote(host, home, client):
    call = host(home, roots=[shop := repository(home / "shop")])
    call("finish_task", title="Port it", token=claim(call, "Port it"), result="ported")
    os.rename(shop, home / "store")
    repository(home / "shop")
    call("finish_task", title="Port it", token=claim(call, "Port it"), result="afresh")
    git(home / "store", "remote", "add", "origin", "https://example.com/store")
    assert "ported" in host(home / "store")("claim_task", title="Port it")
    assert "afresh" in call("claim_task", title="Port it")


def test_an_expired_task_is_not_offered_as_done(shop, host, client):
    place = {"namespace": "project:example.com/team/shop"}
    token = client.tasks.claim("Check it", ttl_ms=1, **place).token
    client.tasks.complete("Check it", token=token, result="valid", **place)
    time.sleep(0.01)
    call = host(shop)
    assert "valid" not in call("search", query="check it") + call("recall", query="check it")
    claim(call, "Check it")


def test_a_long_line_is_refused_and_an_endless_one_ends_the_server(smith, home):
    done = smith("mcp", input="[" * 5_000_000 + '\n{"id": 1, "method": "ping"}')
    refusal, pong = map(json.loads, done.stdout.splitlines())
    assert ("4 MiB" in refusal["error"]["message"], pong["result"]) == (True, {})
    for command, status in (("mcp", 1), ("hook", 0)):
        with open("/dev/zero") as endless:
            done = subprocess.run([SMITH, command], stdin=endless, capture_output=True, text=True, timeout=60)
        assert (done.returncode, "MiB" in done.stderr) == (status, True)


def test_blame_counts_a_pull_request_in_the_project_that_is_named(shop, host, work):
    url = "https://example.com/team/zoo/pull/3"
    work("z", project="/src/zoo").add("user", "Feed the seals").run("gh pr create", url)
    call = host(shop)
    assert "Feed the seals" not in call("blame", pr="3") + call("blame", pr=url)
    assert "Feed the seals" in call("blame", pr="3", project="zoo")


def test_blame_takes_lines_commits_and_pull_requests(shop, host, work):
    line = "LIMIT_PER_CUSTOMER = 12\n"
    session = work("w", project=shop, cwd=shop).add("user", "Limit the walruses")
    session.tool("Write", "edit", json.dumps({"content": line}), "", {}, paths=["c.py"])
    session.run("git commit -am Limit", "[main 1234abc] Limit")
    Path(shop, "c.py").write_text(f"# By hand.\n{line}")
    call = host(shop)
    assert f"Limit the walruses\n> +{line}" in call("blame", path="c.py:2")
    assert "No agent is known to have written line 1" in call("blame", path="c.py:1")
    assert "committed it" in call("blame", commit="1234abc")
    assert "No session is known" in call("blame", pr="3")
    call("blame", fails=True)


def test_remember_takes_a_key(shop, host):
    call = host(shop)
    call("remember", text="Deploys go by rsync", key="deploy")
    assert "It supersedes" in call("remember", text="Deploys go through the pipeline", key="deploy")


def test_a_slow_tool_holds_up_no_ping_and_can_be_cancelled(host, home, smith):
    (project := home / "shop").mkdir()
    write(
        project / "diarium/settings.json",
        json.dumps({"sources": [{"type": "bd"}], "cursors": {"bd:.": "2026-03-02T10:00:00Z"}}),
    )
    write(home / "bin/bd", f"#!/bin/sh\necho $$ > {home}/pid\nexec sleep 200\n").chmod(0o700)
    agent = host(project, PATH=f"{home}/bin:{os.environ['PATH']}")
    for id in ("running", "queued"):
        agent.send(id=id, method="tools/call", params={"name": "diary_owed"})
    eventually(lambda: (home / "pid").exists() and (home / "pid").read_text())
    assert agent.request("ping") == {}
    for id in ("queued", "running", "unknown"):
        agent.send(method="notifications/cancelled", params={"requestId": id})
    assert "Nothing" in agent("search", query="walrus")
    with pytest.raises(ProcessLookupError):
        os.kill(int((home / "pid").read_text()), 0)
