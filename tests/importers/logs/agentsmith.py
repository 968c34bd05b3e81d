"""Made-up agentsmith lines."""

from smithd.importers.agentsmith import FORMAT as FORMAT

FILE_NAME = "traces.jsonl"


def trace(trace_id, **fields):
    time = "2026-03-01T11:00:00.123456789+01:00"
    return {
        "id": trace_id,
        "session_id": "s1",
        "role": "user",
        "content": "marmalade",
        "created_at": time,
    } | fields


def example():
    return [
        trace("t1"),
        trace("t2", role="assistant", metadata={"success": False, "duration_ms": 8}),
        trace("t3", session_id="s2", embedding=None),
    ]


LACKS = {
    "other": "its author chooses the roles",
    "undone": "it has no branches",
    "scratch": "it has no place of its own",
    "stray": "its records have no types",
    "thought": "it has only messages",
    "title": "it names no session",
    "folder": "it names no folder",
}
TOKENS = (0, 0, 0, 0)


def hard_case():
    lines = [trace("t1", content="typed1"), trace("t2", role="assistant", content="seen1")]
    return [{FILE_NAME: lines}, {FILE_NAME: lines + lines, "copy.jsonl": lines}]
