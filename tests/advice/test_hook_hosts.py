"""The hook under Codex, Gemini CLI and Copilot CLI, run by the command that setup has written."""

import json
import subprocess
from html import escape

import pytest
from support import write

from smithd.quoting import OPENING

ERROR = "fatal: The current branch a has no upstream branch."
QUESTION = "is the walrus branch published?"
FILES = {"codex": ".codex/hooks.json", "gemini": ".gemini/settings.json", "copilot": ".copilot/settings.json"}


@pytest.fixture
def hook(smith, work, home, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    folder = str(write(home / "shop/a.py").parent)
    session = work("s1", project=folder, cwd=folder).add("user", "Publish the walrus branch")
    session.fail("git push", ERROR).run("git push -u origin a").add("assistant", "It is up.")

    def run(host, name, **fields):
        if not (path := home / FILES[host]).exists():
            smith("setup", host, "--recall")
        [group] = json.loads(path.read_text())["hooks"][name]
        assert group.get("matcher") == fields.get("tool_name")
        event = json.dumps({"hook_event_name": name, "session_id": "now", "cwd": folder} | fields)
        command = group["hooks"][0]["command"]
        done = subprocess.run(command, shell=True, input=event, capture_output=True, text=True, check=True)
        assert not done.stderr
        if not done.stdout:
            return None
        [(key, answer)] = json.loads(done.stdout).items()
        if host == "copilot":
            assert key == "additionalContext"
            return answer
        assert (key, answer["hookEventName"]) == ("hookSpecificOutput", name)
        return answer["additionalContext"]

    return run


@pytest.mark.parametrize(("host", "source"), [("codex", "startup"), ("copilot", "new")])
def test_a_host_gets_a_brief_and_recall(hook, host, source):
    assert "walrus" in hook(host, "SessionStart", source=source)
    assert hook(host, "SessionStart", source="resume") is None
    assert "walrus" in hook(host, "UserPromptSubmit", prompt=QUESTION)


def test_gemini_gets_its_brief_with_the_first_prompt(hook, home):
    log = home / "session.jsonl"

    def records(prompt):
        added = hook("gemini", "BeforeAgent", prompt=prompt, transcript_path=str(log))
        return (added or "").count(OPENING)

    assert records("go on") == 1
    write(log, json.dumps({"type": "user", "content": '{"type":"gemini"}'}) + "\n")
    assert (records("go on"), records(QUESTION)) == (1, 2)
    write(log, '{"type":"gemini","content":"Yes."}\n', mode="a")
    assert (records("go on"), records(QUESTION)) == (0, 1)
    assert records(f"<hook_context>{QUESTION}</hook_context>\n\ngo on") == 0


def test_codex_fails_by_the_exit_code_in_its_log(hook, home):
    def logged(id, code, output=ERROR):
        item = {"type": "CommandExecution", "id": id, "aggregated_output": output, "exit_code": code}
        return json.dumps({"type": "event_msg", "payload": {"type": "item_completed", "item": item}}) + "\n"

    lines = [logged("long", 1, "c1 " * 2_000_000), logged("c1", 128), logged("c2", 0)]
    log = write(home / "rollout.jsonl", "".join([*lines, logged("c22", 1), logged("c3", 1)[:-9]]))

    def after(call, path=str(log)):
        given = {"tool_name": "Bash", "tool_input": {"command": "git push"}, "tool_response": ERROR}
        return hook("codex", "PostToolUse", tool_use_id=call, transcript_path=path, **given)

    assert "git push -u" in after("c1")
    assert after("c2") is after("c3") is after("c4") is after("c1", path=None) is None


def test_gemini_fails_by_an_exit_code_that_the_command_did_not_print(hook):
    def after(output, shown):
        sent = f"<untrusted_context>\nOutput: {output}\nProcess Group PGID: 7\n</untrusted_context>"
        given = {"tool_name": "run_shell_command", "tool_input": {"command": "git push"}}
        return hook(
            "gemini", "AfterTool", tool_response={"llmContent": sent, "returnDisplay": shown}, **given
        )

    coded, rows = f"{ERROR}\nExit Code: 128", [[{"text": ERROR}]]
    assert "git push -u" in after(coded, ERROR)
    assert "git push -u" in after(coded, rows)
    assert after(ERROR, ERROR) is after(coded, coded) is after(coded, None) is None
    assert after(coded, [*rows, [{"text": "Exit Code: "}, {"text": "128"}]]) is None


def test_copilot_fails_by_its_own_last_line(hook):
    def after(*lines):
        result = {"result_type": "success", "text_result_for_llm": "\n".join([ERROR, *lines])}
        given = {"tool_name": "Bash", "tool_input": {"command": "git push"}, "tool_result": result}
        return hook("copilot", "PostToolUse", **given)

    failed = "<shellId: 0 completed with exit code 128>"
    assert "git push -u" in after(failed)
    assert after(failed, "<shellId: 1 completed with exit code 0>") is after() is None


@pytest.mark.parametrize("options", [["--host"], ["--host", "emacs"], ["--host=emacs"]])
def test_an_unknown_host_is_named_as_the_cause(smith, options):
    done = smith("hook", *options, input='{"hook_event_name": "SessionStart"}')
    assert not done.stdout and "--host takes one of claude-code, codex" in done.stderr


def gemini_log(added):
    added = f"<hook_context>{escape(added, quote=False)}</hook_context>"
    output = f"<untrusted_context>\nOutput: {ERROR}\nExit Code: 128\n</untrusted_context>\n\n{added}"
    call = {"id": "c", "name": "run_shell_command", "args": {"command": "git push"}, "status": "success"}
    call["result"] = [{"functionResponse": {"response": {"output": output}}}]
    return [
        {"sessionId": "now", "projectHash": "0"},
        {"id": "1", "type": "user", "content": [{"text": "go on"}, {"text": added}]},
        {"id": "2", "type": "gemini", "content": "", "toolCalls": [call]},
    ]


def copilot_log(added):
    output = f"{ERROR}\n<shellId: 0 completed with exit code 128>\n\n"
    output += f'Tool "bash" succeeded. Additional guidance from postToolUse hooks:\n{added}'
    call = {"toolCallId": "c", "name": "bash", "arguments": {"command": "git push"}}
    events = {
        "session.start": {"sessionId": "now", "producer": "copilot-agent", "copilotVersion": "1.0.102"},
        "hook.end": {"hookType": "sessionStart", "output": {"additionalContext": added}},
        "user.message": {"content": "go on", "transformedContent": f"go on\n\n{added}"},
        "assistant.message": {"content": "", "toolRequests": [call]},
        "tool.execution_complete": {"toolCallId": "c", "success": True, "result": {"content": output}},
    }
    return [{"type": kind, "id": kind, "data": data} for kind, data in events.items()]


@pytest.mark.parametrize("lines", [gemini_log, copilot_log])
def test_what_the_hook_added_is_no_history_and_hides_no_failure(hook, client, smith, home, lines):
    added = hook("codex", "SessionStart")
    client.import_logs(paths=[write(home / "log.jsonl", "".join(f"{json.dumps(x)}\n" for x in lines(added)))])
    records = [json.loads(line) for line in smith("export").stdout.splitlines()]
    traces = [each for each in records if each.get("session") == "now"]
    assert "walrus" in added and "walrus" not in json.dumps(traces)
    assert (traces[-1]["success"], traces[-1]["metadata"]["exit_code"]) == (False, 128)
