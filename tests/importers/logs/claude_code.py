"""Made-up Claude Code lines."""

from smithd.importers.claude_code import FORMAT as FORMAT

SESSION = "11111111-2222-4333-8444-555555555555"
FILE_NAME = f"{SESSION}.jsonl"


def line(kind, uuid, **fields):
    envelope = {"sessionId": SESSION, "timestamp": "2026-03-01T10:00:00.000Z", "cwd": "/src/kiln"}
    return {"type": kind, "uuid": uuid, **envelope, "gitBranch": "main", "isSidechain": False, **fields}


def user(uuid, content, **fields):
    return line("user", uuid, message={"role": "user", "content": content}, **fields)


def assistant(uuid, *blocks, reply=None, output=10, model="claude-test", **fields):
    usage = {"input_tokens": 3, "output_tokens": output, "cache_read_input_tokens": 100}
    message = {"id": reply or uuid, "model": model, "content": list(blocks), "usage": usage}
    return line("assistant", uuid, message=message, **fields)


def text(words):
    return {"type": "text", "text": words}


def use(call_id, name, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def result(call_id, content, **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def queued(uuid, prompt, mode="prompt"):
    return line(
        "attachment", uuid, attachment={"type": "queued_command", "prompt": prompt, "commandMode": mode}
    )


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "sessionId": SESSION, "content": content}


def progress(agent, inner):
    kept = {key: inner[key] for key in ("type", "uuid", "timestamp", "message")}
    return line(
        "progress", f"p-{inner['uuid']}", data={"type": "agent_progress", "agentId": agent, "message": kept}
    )


def pull_request(url):
    return {"type": "pr-link", "sessionId": SESSION, "prUrl": url, "timestamp": "2026-03-01T10:00:00.000Z"}


def title(words, kind="ai"):
    return {"type": f"{kind}-title", f"{kind}Title": words, "sessionId": SESSION}


def example():
    return [
        {"type": "summary", "summary": "An earlier talk", "leafUuid": "elsewhere"},
        title("Marmalade one", "custom"),
        user("u1", "why does the marmalade test fail?"),
        assistant("a1", {"type": "thinking", "thinking": ""}, reply="r1", output=1),
        assistant("a2", text("Running it."), reply="r1", output=5),
        assistant("a3", use("c1", "Bash", command="pytest marmalade"), use("c2", "Read", file_path="a.py")),
        user("u2", [result("c2", "x = 1")]),
        user("u3", [result("c1", "Exit code 1\nmarmalade is not set", is_error=True)], gitBranch="marmalade"),
        title("Marmalade two"),
        queued("q1", "and the marmalade docs"),
        user("u4", "and the marmalade docs"),
        user("s1", "look for marmalade", isSidechain=True, agentId="a7"),
        assistant("s2", text("Found it."), isSidechain=True, agentId="a7"),
        user("u5", "<bash-input>echo marmalade</bash-input>"),
        user("u6", "<bash-stdout>marmalade</bash-stdout><bash-stderr></bash-stderr>"),
        progress("a8", assistant("s3", use("c3", "Bash", command="ls marmalade"))),
        pull_request("https://example.invalid/marmalade/pull/1"),
        queue("enqueue", "marmalade is urgent"),
        queue("remove"),
        assistant("a5", text("Mending.")),
        assistant("a4", text("Mended.")),
    ]


LACKS = {}
TOKENS = (5 * 3 + 500, 5 * 10 + 20, 5 * 100, 0)


def hard_case():
    def chained(lines, parent=None):
        for each in lines:
            each["parentUuid"], parent = parent, each["uuid"]
        return lines

    advice = {"type": "advisor_tool_result", "tool_use_id": "s1", "content": {"text": "seen1"}}
    advised = assistant("a2", use("s1", "advisor") | {"type": "server_tool_use"}, advice, text("Good."))
    advised["message"]["usage"]["iterations"] = [
        {"type": "advisor_message", "input_tokens": 500, "output_tokens": 20}
    ]
    first = chained(
        [
            user("u1", "typed1", cwd="/src/folder1"),
            assistant("a1", {"type": "thinking", "thinking": "thought1"}, text("Yes.")),
            queued("q1", "typed2"),
            advised,
            user("u2", '<teammate-message teammate_id="t">other1</teammate-message>'),
            user("u3", "other2", origin={"kind": "peer"}),
            assistant("a3", text("Noted.")),
            line("system", "r1", subtype="away_summary", content="seen2"),
            user("u4", "undone1"),
            assistant("a4", text("undone2")),
        ]
    )
    first += [title("title1"), {"type": "stray1"}]
    later = [
        user("u5", "typed3", cwd="/src/folder2"),
        assistant("a5", text("Done."), cwd="/src/folder2/docs"),
    ]
    later = [*chained(later, "r1"), title("title2", "custom")]
    log = f".claude/projects/-src-folder2/{SESSION}"
    output = {f"{log}/tool-results/b1.jsonl": [{"role": "user", "content": "scratch1"}]}
    return [
        {f"{log}.jsonl": first} | output,
        {f"{log}.jsonl": first + later},
        {f"{log}.jsonl": first + later + later[:2]},
    ]
