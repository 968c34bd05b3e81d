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
