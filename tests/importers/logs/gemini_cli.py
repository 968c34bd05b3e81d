"""Made-up Gemini CLI lines."""

from smithd.importers.gemini_cli import FORMAT as FORMAT

FILE_NAME = "session-2026-03-01T10-00-gem-1.jsonl"


def header(id="gem-1", **fields):
    return {"sessionId": id, "projectHash": "ab12", "startTime": "2026-03-01T10:00:00.000Z", **fields}


def message(id, kind, content, **fields):
    return {"id": id, "timestamp": "2026-03-01T10:00:01.000Z", "type": kind, "content": content, **fields}


def reply(id, content, **fields):
    tokens = {"input": 100, "output": 10, "cached": 60, "thoughts": 5, "tool": 0}
    return message(id, "gemini", content, model="m-1", tokens=tokens, **fields)


def shell(id, status, **response):
    result = [{"functionResponse": {"response": response}}]
    return {
        "id": id,
        "name": "run_shell_command",
        "args": {"command": "make"},
        "status": status,
        "result": result,
    }


def example():
    failed = shell("c1", "success", output="Output: no marmalade\nExit Code: 2\nProcess Group PGID: 7")
    return [
        header(),
        {"$set": {"summary": "Marmalade day"}},
        message("u0", "user", [{"text": "<session_context>\nfolders\n</session_context>"}]),
        message(
            "u1", "user", [{"text": "marmalade?"}, {"inlineData": {"mimeType": "image/png", "data": "AA"}}]
        ),
        reply("g1", ""),
        reply("g1", "", toolCalls=[failed]),
        message("i1", "info", "Request cancelled."),
        {"$rewindTo": "g1"},
        reply("g2", "Mended.", thoughts=[{"subject": "Jars", "description": "Count them."}]),
    ]
