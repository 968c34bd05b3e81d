"""Made-up sessions of Cline's store, and task folders."""

import json

from smithd.importers.cline import FORMAT as FORMAT

from .claude_code import result, text, use

SESSION = "1772359200000_abcde"
FILE_NAME = f"{SESSION}.messages.json"
START = 1772359200000


def message(number, role, *blocks, **fields):
    made = {"id": f"msg_{number}", "role": role, "content": list(blocks), "ts": START + number * 1000}
    if role == "assistant" and not fields:
        made["modelInfo"] = {"id": "gpt-4.1"}
        made["metrics"] = {"inputTokens": 100, "outputTokens": 10, "cacheReadTokens": 30}
    return made | fields


def typed(words):
    return text(f'<user_input mode="act">{words}</user_input>')


def log(*messages, id=SESSION, agent="lead"):
    return {"version": 1, "agent": agent, "sessionId": id, "messages": list(messages)}


def manifest(id=SESSION, cwd="/src/kiln", **metadata):
    return {"session_id": id, "cwd": cwd, "workspace_root": cwd, "enable_tools": True, "metadata": metadata}


def example():
    outcomes = [
        {"query": "ls", "result": "a.py", "success": True},
        {"query": "make", "result": "no marmalade", "error": "Command exited with code 2", "success": False},
    ]
    made = log(
        message(1, "user", typed("marmalade?"), {"type": "file", "path": "/src/kiln/a.py", "content": "x"}),
        message(
            2,
            "assistant",
            use("c1", "run_commands", commands=["ls", "make"]),
            use("c2", "editor", path="/src/kiln/b.py", new_text="y"),
            use("c3", "read_files", files=[{"path": "/src/kiln/c.py"}]),
        ),
        message(
            3,
            "user",
            result("c1", outcomes),
            result("c2", json.dumps({"query": "edit", "result": "Edited.", "success": True})),
            result(
                "c3", '{"error": "This tool call was rejected by the user and not executed."}', is_error=True
            ),
        ),
        message(4, "assistant", text("Mended.")),
    )
    return json.dumps(made, indent=2).encode()


def details(folder="/src/kiln"):
    return text(
        f"<environment_details>\n# Current Working Directory ({folder}) Files\n</environment_details>"
    )


def said(role, *blocks, second=None, **fields):
    """A message of a task. Older Cline gives it no time."""
    content = [text(block) if isinstance(block, str) else block for block in blocks]
    return {
        "role": role,
        "content": content,
        **({} if second is None else {"ts": START + second * 1000}),
        **fields,
    }


def shown(second, kind, words, **fields):
    return {"ts": START + second * 1000, "type": "say", "say": kind, "text": words, **fields}


def request(second, given=5, output=2, read=50, kind="api_req_started", **fields):
    counts = {"tokensIn": given, "tokensOut": output, "cacheReads": read}
    return shown(second, kind, json.dumps(counts), **fields)


def task(folder, messages, screen):
    return {
        f"{folder}/api_conversation_history.json": json.dumps(messages).encode(),
        f"{folder}/ui_messages.json": json.dumps(screen).encode(),
    }


LACKS = {}
TOKENS = (3 * 70 + 3 * 5, 3 * 10 + 3 * 2, 3 * 30 + 3 * 50, 0)


def hard_case():
    first = [
        message(1, "user", typed("typed1"), {"type": "file", "path": "/src/seen1.py", "content": "x"}),
        message(2, "assistant", {"type": "thinking", "thinking": "thought1"}, {"type": "stray1"}),
        message(3, "user", typed("System-delivered teammate async run updates:\nother1")),
        message(4, "user", text("other2"), metadata={"kind": "recovery_notice"}),
        message(5, "assistant", text("seen2"), metadata={"displayOnly": True, "displayRole": "error"}),
    ]
    helper = [message(6, "user", text("other3")), message(7, "assistant", text("Counted."))]
    fork = [*first, message(8, "user", typed("typed2")), message(9, "assistant", text("Forked."))]
    lead = f".cline/data/sessions/{SESSION}"
    store = {
        f"{lead}/{FILE_NAME}": log(*first),
        f"{lead}/{SESSION}.json": manifest(cwd="/src/folder1", title="title1"),
        f"{lead}/{SESSION}.compaction.json": {"messages": [{"role": "user", "content": "scratch1"}]},
        f"{lead}/agent_1.messages.json": log(*helper, id=f"{SESSION}__agent_1", agent="subagent"),
        ".cline/data/sessions/2_f/2_f.messages.json": log(*fork, id="2_f"),
        ".cline/data/sessions/2_f/2_f.json": manifest("2_f", fork={"forkedFromSessionId": SESSION}),
    }

    def feedback(second, words):
        return said(
            "user", "[attempt_completion] Result:", f"<feedback>\n{words}\n</feedback>", second=second
        )

    def answer(second, words):
        return said("assistant", f"<attempt_completion>\n<result>{words}</result>", second=second)

    folder = ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/tasks/t"
    opening = [said("user", "<task>\ntyped3\n</task>", details(), second=21), answer(23, "seen3")]
    screen = [shown(19, "text", "typed3"), request(20), shown(22, "reasoning", "thought2")]
    restored = [*screen, request(30, kind="api_req_deleted"), request(31)]
    failed = {"ts": START + 40_000, "type": "ask", "ask": "api_req_failed", "text": "seen4"}
    return [
        store
        | task(folder, [*opening, feedback(25, "undone1"), answer(26, "undone2")], [*screen, request(24)])
        | {f"{folder}/checkpoints/a.jsonl": [{"role": "user", "content": "scratch2"}]},
        task(folder, [*opening, feedback(32, "typed4"), answer(33, "Done.")], restored),
        {f"{folder}/ui_messages.json": json.dumps([*restored, failed]).encode()},
        {f"{lead}/{SESSION}.json": manifest(cwd="/src/folder2", title="title2")},
    ]
