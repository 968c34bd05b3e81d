"""A made-up export."""

from smithd.importers.smith import FORMAT as FORMAT

FILE_NAME = "export.jsonl"


def example():
    trace = {"type": "trace", "session": "s1", "created_at": "2026-03-01T10:00:00Z"}
    return [
        {"type": "session", "smith": 1, "id": "s1"},
        trace | {"id": "t1", "role": "user", "content": "marmalade"},
    ]
