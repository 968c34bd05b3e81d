"""Made-up requests in Anthropic's format."""

from smithd.importers.anthropic import FORMAT as FORMAT

FILE_NAME = "requests.jsonl"


def example():
    thought = {"type": "thinking", "thinking": "Look first.", "signature": "c2ln"}
    call = {"type": "tool_use", "id": "t1", "name": "read_file", "input": {"path": "jar.txt"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "no such file", "is_error": True}
    messages = [
        {"role": "user", "content": "Any marmalade?"},
        {"role": "assistant", "content": [thought, call]},
        {"role": "user", "content": [result, {"type": "text", "text": "Never mind."}]},
    ]
    return [
        {"model": "claude-sonnet-4-5", "system": "Be brief.", "messages": messages},
        {"system": "Be kind.", "messages": [{"role": "user", "content": "And toast?"}]},
    ]


LACKS = {
    "other": "its author chooses the roles",
    "undone": "it has no branches",
    "scratch": "it has no place of its own",
    "stray": "its records have no types",
}
TOKENS = (1200, 30, 100, 0)


def hard_case():
    usage = {"input_tokens": 1200, "output_tokens": 30, "cache_read_input_tokens": 100}
    reply = {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "thought1"}, {"type": "text", "text": "seen1"}],
    }
    talk = {
        "id": "3f2a9c1e-7b4d-4e8a-9c55-0d1e2f3a4b5c",
        "created_at": "2026-03-01T10:00:00Z",
        "usage": usage,
    }
    talk["messages"] = [{"role": "user", "content": "typed1"}, reply]
    first, later = (talk | {"title": f"title{n}", "cwd": f"/src/folder{n}"} for n in (1, 2))
    return [{FILE_NAME: [first]}, {FILE_NAME: [later], "copy.jsonl": [later]}]
