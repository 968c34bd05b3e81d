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
