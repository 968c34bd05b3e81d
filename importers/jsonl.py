"""Home-made logs: a role and a text under common names."""

from smithd.formats import Format, Source

from .common import chats


def detect(source: Source) -> bool:
    # Gemini CLI lists its prompts once more in `logs.json`, beside the sessions that hold them.
    if source.filename == "logs.json" and all("messageId" in record for record in source.head):
        return False
    return any(map(chats.has_turns, source.head))


FORMAT = Format(
    name="jsonl",
    title="home-made JSONL",
    detect=detect,
    version=3,
    read=chats.read,
    appends=True,
    remembers=True,
    forks_repeat=True,
    looseness=100,
)
