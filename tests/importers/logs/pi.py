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


def chained(entries, parent=None):
    for each in entries:
        each["parentId"], parent = parent, each["id"]
    return entries


def say(second, text, **fields):
    return reply(second, {"type": "text", "text": text}, **fields)


LACKS = {}
# Seven replies, the warming of a cache, and a tool's own request.
TOKENS = (7 * 3 + 20, 7 * 10 + 2, 7 * 100 + 5000, 7 * 7)


def hard_case():
    def used(second, **fields):
        return message(second, "toolResult", content="Done.", usage={"input": 20, "output": 2}, **fields)

    undone = chained([message(1, "user", content="undone1"), say(2, "undone2")])
    kept = chained(
        [
            message(3, "user", content="typed1"),
            reply(4, {"type": "thinking", "thinking": "thought1"}, stopReason="error", errorMessage="seen1"),
            used(5, toolName="ask"),
            used(6, toolName="subagent", details={"results": [{"sessionFile": "run-0/session.jsonl"}]}),
            entry(7, "usage", usage={"cacheRead": 5000}),
            entry(8, "custom_message", customType="review", content="seen2 other1", display=True),
            entry(9, "session_info", name="title1"),
        ]
    )
    tip = kept[-1]["id"]
    first = [header(cwd="/src/folder1"), *undone, *kept, entry(10, "stray1")]
    first += chained([message(11, "user", content="undone3"), say(12, "undone4")], tip)
    later = chained([message(13, "user", content="typed2"), say(14, "Done.")], tip)
    child = [header("child"), *chained([message(20, "user", content="other2"), say(21, "Found.")])]
    forks = {"timestamp": "2026-03-01T10:00:30.000Z", "parentSession": f"/logs/{FILE_NAME}"}
    twin = [
        header("twin", **forks),
        *kept,
        *chained([message(31, "user", content="other3"), say(32, "So.")], tip),
    ]
    fork = [
        header("fork", **forks),
        *kept,
        *chained([message(41, "user", content="typed3"), say(42, "Yes.")], tip),
    ]
    debug = [{"recordType": "message", "role": "assistant", "text": "scratch1", "usage": {"input_tokens": 3}}]
    folder = ".pi/agent/sessions/--src-folder1--"
    log = f"{folder}/{FILE_NAME.removesuffix('.jsonl')}"
    return [
        {f"{log}.jsonl": first, f"{log}/a1/run-0/session.jsonl": child, f"{log}/forks/twin.jsonl": twin},
        {f"{log}.jsonl": first + later, f"{folder}/subagent-artifacts/a1_scout_0_transcript.jsonl": debug},
        {
            f"{log}.jsonl": [*first, *later, entry(50, "session_info", name="title2")],
            f"{folder}/b.jsonl": fork,
        },
    ]
