"""ShareGPT: `conversations` of `from` and `value`."""

from smithd.formats import Format, Source

from .common import chats
from .common.fields import as_list, as_object


def detect(source: Source) -> bool:
    turns = (turn for record in source.head for turn in as_list(record.get("conversations")))
    return any(as_object(turn).keys() >= {"from", "value"} for turn in turns)


FORMAT = Format(
    name="sharegpt",
    title="ShareGPT",
    detect=detect,
    version=3,
    read=chats.read,
    remembers=True,
    looseness=10,
    forks_repeat=True,
)
