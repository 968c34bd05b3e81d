"""What the person typed while the agent was busy, in versions that log it only as it enters their queue."""

from smithd.formats import Source, State
from smithd.model import JsonObject

from ..common.fields import as_text, digest

_MAX_WAITING = 50


class Queue:
    """The state has digests of the texts that are `waiting` and of those `taken` into the running turn,
    and the id of the first `reply` since they were taken."""

    def __init__(self, source: Source, state: State) -> None:
        self.source = source
        self.state = state
        self.waiting: list[str] = state.setdefault("waiting", [])
        self.taken: list[str] = state.setdefault("taken", [])
        self.texts: dict[str, str] = {}

    def follow(self, line: JsonObject) -> None:
        operation, text = line.get("operation"), as_text(line.get("content")) or ""
        mark = digest(text)
        if operation == "enqueue":
            self.texts[mark] = text
            self.waiting[:] = [*self.waiting, mark][-_MAX_WAITING:]
        elif operation == "popAll":  # The person has taken them back.
            self.waiting.clear()
        elif self.waiting:
            mark = self.waiting.pop(self.waiting.index(mark) if text and mark in self.waiting else 0)
            # One that is dequeued starts a turn, and gets a line of its own.
            if operation == "remove":
                self.taken.append(mark)
                self.state.pop("reply", None)

    def unlogged(self, reply: str | None) -> list[str]:
        """The texts that were taken and belong before this reply or, with none, before a prompt.

        Newer versions log them after the reply during which they were taken, which clears `taken`.
        """
        if reply and self.state.setdefault("reply", reply) == reply:
            return []
        if any(mark not in self.texts for mark in self.taken):  # An earlier reading has passed them.
            lines = (
                line for line in Source(self.source.path).records() if line.get("operation") == "enqueue"
            )
            self.texts |= {digest(text): text for line in lines if (text := as_text(line.get("content")))}
        texts = [self.texts.get(mark, "") for mark in self.taken]
        self.taken.clear()
        return texts
