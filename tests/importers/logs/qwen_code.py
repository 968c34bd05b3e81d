"""Made-up Qwen Code lines."""

from smithd.importers.qwen_code import FORMAT as FORMAT

SESSION = "22222222-2222-4333-8444-555555555555"
FILE_NAME = f"{SESSION}.jsonl"


def line(kind, uuid, *parts, **fields):
    envelope = {"sessionId": SESSION, "timestamp": "2026-03-01T10:00:00.000Z", "cwd": "/src/kiln"}
    message = (
        {"message": {"parts": [{"text": x} if isinstance(x, str) else x for x in parts]}} if parts else {}
    )
    return {"uuid": uuid, "type": kind, **envelope, "gitBranch": "main", **message, **fields}


def reply(uuid, *parts, total=110, **fields):
    counts = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 10}
    counts |= {"thoughtsTokenCount": 4, "totalTokenCount": total}
    return line("assistant", uuid, *parts, model="m-1", usageMetadata=counts, **fields)


def call(id, name, **arguments):
    return {"functionCall": {"id": id, "name": name, "args": arguments}}


def result(uuid, id, name, status=None, **response):
    part = {"functionResponse": {"id": id, "name": name, "response": response}}
    return line("tool_result", uuid, part, toolCallResult={"callId": id, "status": status})


def event(uuid, subtype, **payload):
    return line("system", uuid, subtype=subtype, systemPayload=payload)


def request(uuid, name="api_response", prompt=f"{SESSION}########0", **fields):
    counts = {"input_token_count": 100, "cached_content_token_count": 60, "output_token_count": 10}
    about = {"event.name": f"qwen-code.{name}", "prompt_id": prompt, **counts, **fields}
    return event(uuid, "ui_telemetry", uiEvent=about)


def chained(lines, parent=None):
    for each in lines:
        each["parentUuid"], parent = parent, each["uuid"]
    return lines


def example():
    report = (
        "Command: make\nDirectory: (root)\nOutput: no marmalade\nError: (none)\nExit Code: 2\nSignal: (none)"
    )
    calls = call("c1", "run_shell_command", command="make"), call("c2", "edit", file_path="/src/kiln/a.py")
    return chained(
        [
            line("user", "u1", "marmalade?", {"inlineData": {"mimeType": "image/png", "data": "AA"}}),
            request("t1"),
            reply("a1", {"text": "Try it.", "thought": True}, *calls),
            result("r1", "c1", "run_shell_command", "error", error=f"{report}\nProcess Group PGID: 7"),
            result("r2", "c2", "edit", "success", output="Edited."),
            event("n1", "custom_title", customTitle="Marmalade day"),
            reply("a2", "Mended."),
        ]
    )


LACKS = {}
# Six replies, and one request for a summary.
TOKENS = (7 * 40, 7 * 10, 7 * 60, 0)


def hard_case():
    def at(minute, lines, **fields):
        return [each | {"timestamp": f"2026-03-01T10:{minute:02}:00.000Z"} | fields for each in lines]

    undone = chained([line("user", "u0", "undone1"), reply("a0", "undone2")])
    history = [{"parts": [{"text": text}]} for text in ("<state_snapshot>seen1</state_snapshot>", "typed1")]
    kept = chained(
        [
            event("w0", "rewind"),
            line(
                "user",
                "u1",
                "typed1",
                "<qwen:user-prompt-submit-context>other1</qwen:user-prompt-submit-context>",
            ),
            request("t1", response_text="thought1"),
            reply("a1", {"text": "thought1", "thought": True}, "Yes."),
            request("t2", prompt=f"{SESSION}#scout#0", subagent_id="scout", subagent_task_name="look"),
            line(
                "user",
                "u2",
                "other2",
                subtype="mid_turn_user_message",
                systemPayload={"displayText": "typed2"},
            ),
            request("t3", "api_error", error_message="seen2"),
            line("user", "u3", "other3", subtype="cron"),
            line("user", "u4", "other4", subtype="goal_runtime"),
            request("t4", prompt="compress-1"),
            event("s1", "chat_compression", compressedHistory=history),
            event("n1", "custom_title", customTitle="title1"),
        ]
    )
    first = [*at(0, undone, cwd="/src/folder1"), *at(1, kept, cwd="/src/folder1"), event("x1", "stray1")]
    second_try = at(2, chained([line("user", "u5", "undone3"), reply("a5", "undone4")], "n1"))
    later = chained([event("w1", "rewind"), line("user", "u6", "typed3"), reply("a6", "Done.")], "n1")
    renamed = at(4, chained([event("n2", "custom_title", customTitle="title2")], "a6"), cwd="/src/folder2")
    scout = chained([line("user", "v1", "other5"), reply("b1", "Found.")])
    fork = [
        *at(1, kept, sessionId="fork", forkedFrom={"sessionId": SESSION}),
        *at(5, chained([line("user", "f1", "typed4"), reply("f2", "Forked.")], "n1"), sessionId="fork"),
    ]
    project = ".qwen/projects/-src-folder1"
    log, whole = f"{project}/chats/{FILE_NAME}", first + second_try + at(3, later)
    return [
        {
            log: first + second_try,
            f"{project}/subagents/{SESSION}/agent-scout.jsonl": at(
                1, scout, isSidechain=True, agentId="scout"
            ),
            f"{project}/tool-results/b1.jsonl": [{"role": "user", "content": "scratch1"}],
        },
        {log: whole, f"{project}/chats/fork.jsonl": fork},
        {log: whole + renamed},
    ]
