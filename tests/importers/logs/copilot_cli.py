"""Made-up Copilot CLI events."""

from smithd.importers.copilot_cli import FORMAT as FORMAT

FILE_NAME = "events.jsonl"


def event(id, kind, **data):
    return {"type": kind, "id": id, "timestamp": "2026-03-01T10:00:00.000Z", "data": data}


def start():
    return event("e0", "session.start", sessionId="cop-1", context={"cwd": "/src/kiln", "branch": "main"})


def reply(id, content="", *requests, **data):
    return event(
        id, "assistant.message", content=content, toolRequests=list(requests), outputTokens=10, **data
    )


def request(call_id, name, **arguments):
    return {"toolCallId": call_id, "name": name, "arguments": arguments}


def shutdown(id, sent, written, cached):
    usage = {"inputTokens": sent, "outputTokens": written, "cacheReadTokens": cached}
    return event(id, "session.shutdown", modelMetrics={"m-1": {"usage": usage}})


def example():
    exited = {"content": "no rule\n<shellId: 0 completed with exit code 2>"}
    return [
        start(),
        event("e1", "session.model_change", newModel="m-1"),
        event("e2", "user.message", content="marmalade?", transformedContent="<now/> marmalade?"),
        reply("e3", "", request("c1", "bash", command="make"), reasoningText="Try marmalade."),
        event("e4", "tool.execution_start", toolCallId="c1", toolName="bash"),
        event("e5", "tool.execution_complete", toolCallId="c1", success=True, result=exited),
        reply("e6", "", request("c2", "task", prompt="find marmalade", agent_type="explore")),
        reply("e7", "Found it.", parentToolCallId="c2"),
        event("e8", "tool.execution_complete", toolCallId="c2", success=False, error={"code": "denied"}),
        shutdown("e9", 500, 30, 400),
        reply("e10", "Mended."),
    ]


def used(id):
    usage = {"inputTokens": 100, "outputTokens": 10, "cacheReadTokens": 40}
    return event(id, "session.usage_record", usage=usage)


LACKS = {}
TOKENS = (4 * 60, 4 * 10, 4 * 40, 0)


def hard_case():
    first = [
        event("e0", "session.start", sessionId="cop-1", context={"cwd": "/src/folder1"}),
        event(
            "e1", "user.message", content="typed1", attachments=[{"type": "file", "displayName": "seen1.txt"}]
        ),
        used("e2"),
        reply("e3", "Yes.", reasoningText="thought1"),
        event("e4", "user.message", content="other1", isAutopilotContinuation=True),
        event("e5", "user.message", content="other2", source="agent-7"),
        event("e6", "session.task_complete", summary="seen2"),
        event("e7", "session.error", message="seen3"),
        event("e8", "stray1"),
    ]
    undone = [event("u1", "user.message", content="undone1"), used("u2"), reply("u3", "undone2")]
    later = [event("l1", "user.message", content="typed2"), used("l2"), reply("l3", "Done."), used("l4")]
    later += [
        event("l5", "session.compaction_complete", summaryContent="other3"),
        shutdown("l6", 400, 40, 160),
    ]
    moved = [event("r1", "session.resume", context={"cwd": "/src/folder2"})]
    folder = ".copilot/session-state/cop-1"
    log, workspace = f"{folder}/events.jsonl", f"{folder}/workspace.yaml"
    return [
        {
            log: first + undone,
            workspace: b"id: cop-1\ncwd: /src/folder1\nname: title1\n",
            f"{folder}/files/train.jsonl": [{"role": "user", "content": "scratch1"}],
        },
        {log: first + later},
        {log: first + later + later + moved},
        {workspace: b"id: cop-1\ncwd: /src/folder2\nname: title2\n"},
    ]
