"""Made-up conversations in OpenAI's chat format."""

from smithd.importers.openai_chat import FORMAT as FORMAT

FILE_NAME = "chats.jsonl"


def chat(*texts):
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]}


def example():
    call = {"id": "c1", "type": "function", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Any marmalade?"}, {"type": "image_url"}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "jar.txt"},
        {"role": "assistant", "content": "One jar."},
    ]
    return [{"messages": messages, "model": "gpt-4o"}, chat("And toast?", "None left.")]


LACKS = {
    "other": "its author chooses the roles",
    "undone": "it has no branches",
    "scratch": "it has no place of its own",
    "stray": "its records have no types",
}
TOKENS = (1200, 30, 100, 0)


def hard_case():
    usage = {
        "prompt_tokens": 1300.0,
        "completion_tokens": "30",
        "prompt_tokens_details": {"cached_tokens": 100},
    }
    reply = {"role": "assistant", "reasoning_content": "thought1", "content": "seen1"}
    talk = {
        "id": "3f2a9c1e-7b4d-4e8a-9c55-0d1e2f3a4b5c",
        "created_at": "2026-03-01T10:00:00Z",
        "usage": usage,
    }
    talk["messages"] = [{"role": "user", "content": "typed1"}, reply]
    first, later = (talk | {"title": f"title{n}", "cwd": f"/src/folder{n}"} for n in (1, 2))
    return [{FILE_NAME: [first]}, {FILE_NAME: [later], "copy.jsonl": [later]}]
