"""What an agent sends to its model: recalled pieces, the recent turns, and the new message."""

import json
from collections.abc import Sequence

from smithd.agents.history import Message
from smithd.model import Content, NewTrace, Trace

Said = Trace | NewTrace

_CUT = " […]"


def recent_turns(said: Sequence[Said], budget: int) -> list[tuple[Said, Content]]:
    """The newest messages that fit the budget, each with its content. A turn with no answer is left out."""
    turns: list[Said] = []
    for message in said:
        is_void = message.stopped and not (message.metadata or {}).get("partial")
        if message.role == "assistant" and (message.success is False or is_void):
            if turns and turns[-1].role == "user":
                turns.pop()
        elif message.role in ("user", "assistant"):
            turns.append(message)
    fitting: list[tuple[Said, Content]] = []
    left = budget
    for message in reversed(turns):
        # Half at most, so that a long answer leaves room for its question.
        text = _cut(message.content, budget // 2)
        # Only a chat's own parts are in a shape that its model takes. An embedded image is sent only once.
        size = len(json.dumps(message.parts)) if (message.metadata or {}).get("sent_as_parts") else budget + 1
        if (left := left - (size if size <= budget // 2 else len(text))) < 0:
            break
        fitting.insert(0, (message, message.parts if size <= budget // 2 else text))
    # Some models refuse a conversation that starts with an answer.
    if len(fitting) > 1 and fitting[0][0].role == "assistant":
        del fitting[0]
    return fitting


def messages_of(
    system: str | None, record: str, recent: list[tuple[Said, Content]], said: Content
) -> list[Message]:
    # One system message, since some models take no second.
    preface = "\n\n".join(filter(None, (system, record)))
    return [
        *([{"role": "system", "content": preface}] if preface else []),
        *({"role": message.role, "content": content} for message, content in recent),
        {"role": "user", "content": said},
    ]


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(0, width - len(_CUT))] + _CUT
