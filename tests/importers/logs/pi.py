"""Made-up pi lines."""

from smithd.importers.pi import FORMAT as FORMAT

FILE_NAME = "2026-03-01T10-00-00-000Z_pi-1.jsonl"


def header(id="pi-1", **fields):
    return {"type": "session", "version": 3, "id": id, "cwd": "/src/kiln", **fields}


def entry(second, kind, **fields):
    return {"type": kind, "id": f"{second:08x}", "timestamp": f"2026-03-01T10:00:{second:02}.000Z", **fields}


def message(second, role, **fields):
    return entry(second, "message", message={"role": role, **fields})


def reply(second, *blocks, **fields):
    usage = {"input": 3, "output": 10, "cacheRead": 100, "cacheWrite": 7}
    return message(second, "assistant", content=list(blocks), model="m-1", usage=usage, **fields)


def example():
    call = {"type": "toolCall", "id": "c1", "name": "bash", "arguments": {"command": "make marmalade"}}
    output = [{"type": "text", "text": "no rule\n\nCommand exited with code 2"}]
    return [
        header(),
        entry(0, "session_info", name="Marmalade day"),
        message(1, "user", content=[{"type": "text", "text": "marmalade?"}, {"type": "image", "data": "AA"}]),
        reply(2, {"type": "thinking", "thinking": "Try it."}, call),
        message(3, "toolResult", toolCallId="c1", toolName="bash", content=output, isError=True),
        reply(4, stopReason="aborted"),
        message(5, "bashExecution", command="ls", output="jars", exitCode=0),
        entry(6, "compaction", summary="We made marmalade."),
        entry(7, "custom_message", content="from an extension"),
        reply(8, {"type": "text", "text": "Mended."}),
    ]
