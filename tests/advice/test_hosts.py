"""The MCP server under the official client, the hook, and that neither comes back as history."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import mcp
import pytest
from support import claude_line, contents, eventually, write

from smithd.client import launch
from smithd.mcp.replies import MAX_REPLY
from smithd.paths import Places
from smithd.quoting import LEFT_OUT

SMITH = str(Path(sys.executable).with_name("smith"))
ERROR = "fatal: The current branch a has no upstream branch."


@pytest.fixture
def shop(client, work, home):
    folder = str(write(home / "shop/a.py").parent)
    session = work("s1", project=folder, cwd=folder).add("user", "Publish the walrus branch").edit("a.py")
    session.fail("git push", ERROR).run("git push -u origin a").add("assistant", "It is up.", id="last")
    return folder


async def test_the_official_client_drives_every_tool(shop, client):
    client.traces.add(session="big", id="t", role="user", content="walrus tusk\n" * 100_000)
    variables = {name: os.environ[name] for name in ("HOME", "SMITH_HOME")}
    async with mcp.Client(
        mcp.StdioServerParameters(command=SMITH, args=["mcp"], env=variables, cwd=shop)
    ) as host:
        unused = {tool.name for tool in (await host.list_tools()).tools}

        async def call(name, fails=False, **arguments):
            unused.discard(name)
            result = await host.call_tool(name, arguments)
            assert result.is_error == fails, result
            assert len(result.content[0].text) <= MAX_REPLY
            return result.content[0].text

        session, trace = re.search(
            r"session (\S+), trace (\S+)]", await call("search", query="walrsu", project=".")
        ).groups()
        assert "git push" in await call("read", session=session, trace=trace, tools=True)
        assert "characters 12 to" in await call("read", session="big", trace="t", offset=12)
        edit = {"kind": "tool_call", "name": "edit", "content": '{"path": "b.py", "old": "1", "new": "2"}'}
        client.traces.add(session="edit", role="assistant", **edit)
        assert "> b.py\n> -1\n> +2" in await call("read", session="edit")
        assert "tusk" in await call("read", session="big")
        assert "Publish the walrus" in await call("recall", query="which walrus branch was published?")
        assert "a.py" in await call("summary")
        assert "git push -u origin a" in await call("fixes", error=ERROR)
        assert "Publish the walrus" in await call("blame", path="a.py")
        await call("remember", text="The shop listens on 80")
        assert "supersedes" in await call("remember", text="The shop listens on 81")
        assert client.memory.list()[0].project == shop
        token = re.search(r"token (\d+)", await call("claim_task", title="Port it"))[1]
        assert "held by" in await call("claim_task", title="port it")
        await call("renew_task", title="Port it", token=int(token))
        await call("finish_task", title="Port it", token=1, fails=True)
        await call("finish_task", title="Port it", token=token, result="ported")
        assert "ported" in await call("claim_task", title="Port it")
        assert "`query`" in await call("search", fails=True)
        assert "nowhere" in await call("read", session="nowhere", fails=True)
        assert "no diary" in await call("diary_owed")
        assert "Sealed" in await call("diary_write", ref="bd-1", text="Pelicans need a flag.")
        subprocess.run([SMITH, "diary", "closed", "bd-2"], cwd=shop, check=True)
        assert "bd-2" in await call("diary_owed")
        assert "diary" in await call("search", query="pelicans")
        assert not unused


def test_the_server_survives_bad_lines_and_starts_no_daemon_for_a_handshake(smith, home):
    lines = [
        "{",
        "[]",
        '{"method": "x"}',
        '{"id": 1, "method": "server/discover"}',
        '{"id": 2, "method": "ping"}',
    ]
    replies = [json.loads(line) for line in smith("mcp", input="\n".join(lines)).stdout.splitlines()]
    assert [reply.get("error", {}).get("code") for reply in replies] == [-32700, -32600, -32601, None]
    assert not (home / ".smith").exists()


@pytest.fixture
def hook(smith):
    def run(event, *flags, **fields):
        done = smith(
            "hook", *flags, input=json.dumps({"hook_event_name": event, "session_id": "now"} | fields)
        )
        if not done.stdout:
            return None
        answer = json.loads(done.stdout)["hookSpecificOutput"]
        assert answer["hookEventName"] == event
        return answer["additionalContext"]

    return run


def test_a_session_starts_with_a_brief(hook, shop, client):
    assert hook("SessionStart", cwd="/elsewhere") is None
    client.facts.add("Deploys go through Argo", project=shop)
    client.facts.add("A tenant's secret", user="ana")
    client.tasks.claim("Migrate the orders", owner="worker-7", namespace=f"project:{shop}")
    brief = hook("SessionStart", cwd=shop, source="startup")
    assert all(words in brief for words in ("Publish the walrus", "Argo", "Migrate the orders", "worker-7"))
    assert "secret" not in brief
    assert "walrus" not in hook("SessionStart", cwd=shop, session_id="s1")
    assert "walrus" in hook("SessionStart", cwd=shop, session_id="s1", source="compact")


def test_a_failure_gets_a_confident_fix_and_a_prompt_recall_if_that_is_on(hook, shop):
    assert "git push -u" in hook("PostToolUseFailure", error=f"Exit code 128\n{ERROR}", cwd=shop)
    assert (
        hook("PostToolUseFailure", error="Exit code 1")
        is hook("PostToolUseFailure", error="fatal: no")
        is None
    )
    asked = {"prompt": "is the walrus branch published?", "cwd": shop}
    assert "Publish the walrus" in hook("UserPromptSubmit", "--recall", **asked)
    assert hook("UserPromptSubmit", **asked) is hook("Stop") is None


@pytest.mark.parametrize("input", ["", "{", "[]", '{"hook_event_name": "SessionStart", "cwd": 3}'])
def test_the_hook_exits_0_on_anything(smith, home, input):
    done = smith("hook", "--unknown", input=input)
    assert (done.stdout, done.stderr[:11]) == ("", "smith hook:")
    assert not (home / ".smith").exists()


def test_the_hook_gives_up_on_a_hung_daemon_and_starts_an_absent_one(hook, shop, client, smith):
    os.kill(pid := client.daemon.status().pid, signal.SIGSTOP)
    try:
        assert hook("SessionStart", cwd=shop) is None
    finally:
        os.kill(pid, signal.SIGCONT)
    smith("daemon", "stop")
    assert hook("SessionStart", cwd=shop) is None
    eventually(lambda: launch.running_pid(Places()))
    smith("daemon", "start")  # It waits for the hook's own start, which would otherwise outlive the test.
    assert "walrus" in eventually(lambda: hook("SessionStart", cwd=shop))


def test_the_hook_loads_little(home):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", SMITH, "hook"], input="", capture_output=True, text=True
    )
    assert "smithd.agents.hook" in done.stderr
    assert not re.search(r"\| +(click|msgspec|asyncio|subprocess)$", done.stderr, re.MULTILINE)


def test_what_smith_said_is_not_imported_as_history(hook, shop, client, home):
    brief, log = hook("SessionStart", cwd=shop), home / "log.jsonl"

    def used(id, name, **input):
        return claude_line(
            "n", id, [{"type": "tool_use", "id": id, "name": name, "input": input}], role="assistant"
        )

    def gave(id, text):
        return claude_line("n", f"{id}r", [{"type": "tool_result", "tool_use_id": id, "content": text}])

    write(
        log,
        claude_line("n", "u", f"before\n{brief}\nafter"),
        used("a", "mcp__other__x"),
        gave("a", json.dumps(brief)),
    )
    write(log, used("b", "mcp__smith__search", query="walrus"), gave("b", "walrus"), mode="a")
    write(log, used("c", "Bash", command="smith search walrus | head"), mode="a")
    client.import_logs(paths=[log])
    write(log, gave("c", "walrus"), used("d", "Bash", command="ls smith"), gave("d", "kept"), mode="a")
    client.import_logs(paths=[log])
    assert not client.search("walrus", session="n").hits
    stored = contents(client, "n")
    assert (stored[0], stored[-1]) == (f"before\n{LEFT_OUT}\nafter", "kept")
