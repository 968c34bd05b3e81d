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
