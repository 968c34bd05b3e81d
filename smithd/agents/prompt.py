"""What an agent sends to its model: recalled pieces, the recent turns, and the new message."""

from collections.abc import Sequence

from smithd.agents.history import Message
from smithd.model import NewTrace, Trace

Said = Trace | NewTrace

_CUT = " […]"


def recent_turns(said: Sequence[Said], budget: int) -> list[tuple[Said, str]]:
    """The newest messages that fit the budget, each with its text. A failed turn is left out whole."""
    turns: list[Said] = []
    for message in said:
        if message.role == "assistant" and (message.success is False or message.stopped):
            if turns and turns[-1].role == "user":
                turns.pop()
        elif message.role in ("user", "assistant"):
            turns.append(message)
    fitting: list[tuple[Said, str]] = []
    left = budget
    for message in reversed(turns):
        # Half at most, so that a long answer leaves room for its question.
        text = _cut(message.content, budget // 2)
        if (left := left - len(text)) < 0:
            break
        fitting.insert(0, (message, text))
    # Some models refuse a conversation that starts with an answer.
    if len(fitting) > 1 and fitting[0][0].role == "assistant":
        del fitting[0]
    return fitting


def messages_of(system: str | None, record: str, recent: list[tuple[Said, str]], text: str) -> list[Message]:
    # One system message, since some models take no second.
    preface = "\n\n".join(filter(None, (system, record)))
    return [
        *([{"role": "system", "content": preface}] if preface else []),
        *({"role": message.role, "content": content} for message, content in recent),
        {"role": "user", "content": text},
    ]


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(0, width - len(_CUT))] + _CUT
