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
