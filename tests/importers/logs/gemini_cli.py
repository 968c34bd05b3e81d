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


def compression(name, *kept):
    """The messages that stand for the history after one, as the program logs them."""
    summary = "<scratchpad>\nAll there.\n</scratchpad>\n\n<state_snapshot>seen2</state_snapshot>"
    texts = [summary, "Got it. Thanks for the additional context!", *kept]
    return [message(f"{name}{n}", ("user", "gemini")[n % 2], [{"text": x}]) for n, x in enumerate(texts)]


LACKS = {}
TOKENS = (4 * 40, 4 * 15, 4 * 60, 0)


def hard_case():
    first = [
        header(),
        message("u0", "user", "<session_context>other1</session_context>"),
        message("u1", "user", "typed1"),
        reply("g1", "Yes.", thoughts=[{"description": "thought1"}]),
        message("u2", "user", "typed2"),
        message("e1", "error", "seen1"),
        {"$rewindTo": "u2"},
        message("u3", "user", "System: Potential loop detected. other2"),
        message("u4", "user", "undone1"),
        reply("g4", "undone2"),
        message("x1", "stray1", ""),
        {"$set": {"summary": "title1"}},
    ]
    compressed = [*first, *compression("a", "undone1", "undone2"), {"$patch": {"removeIds": ["u1", "u4"]}}]
    later = [*compressed, {"$rewindTo": "a2"}, message("u5", "user", "typed3"), reply("g5", "Done.")]
    later += [{"$set": {"messages": compression("b", "typed3", "Done.")}}]
    later += [message("u6", "user", "typed4"), reply("g6", "Done.")]
    project = ".cache/.gemini/tmp/kiln"
    log = f"{project}/chats/{FILE_NAME}"
    output = {f"{project}/tool-outputs/a.jsonl": [{"role": "user", "content": "scratch1"}]}
    return [
        {log: first, f"{project}/.project_root": b"/src/folder1"} | output,
        {log: compressed},
        {log: later},
        {log: [*later, {"$set": {"summary": "title2"}}]},
    ]
