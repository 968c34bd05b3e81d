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
