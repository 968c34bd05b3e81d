"""Pairing each request with its final answer, and telling how the session ended."""

from dataclasses import dataclass, field

from smithd.model import Trace
from smithd.protocol.sessions import Exchange
from smithd.turns.gist import REMARK_WIDTH, gist, remark, shortened

REQUEST_WIDTH = 200
# A shorter message straight after another is a postscript to it.
POSTSCRIPT = 80


@dataclass
class Turn:
    """A request, and what the agent did until the next one."""

    opening: Trace
    request: str
    words: str = ""
    # Whether the agent did nothing after `words`, which makes them its answer.
    answered: bool = False
    worked: bool = False
    interrupted: bool = False
    error: str | None = None
    open_calls: dict[str, Trace] = field(default_factory=dict)

    @property
    def is_local(self) -> bool:
        """Whether it is a slash command such as /clear, which the program handles without the model."""
        word = self.request.partition(" ")[0]
        is_command = word.startswith("/") and "/" not in word[1:]
        return is_command and not (self.worked or self.interrupted or self.error)

    def add(self, trace: Trace) -> None:
        if trace.kind == "tool_result":
            self.open_calls.pop(trace.call_id or "", None)
            self.interrupted |= trace.stopped == "interrupted" and not self.answered
        elif trace.stopped == "interrupted" and trace.kind == "message":
            self.interrupted, self.answered = True, False
        elif trace.role == "system" and trace.success is False and not self.answered:
            self.error = shortened(trace.content, REMARK_WIDTH)
        elif trace.role == "assistant" and trace.kind != "summary":
            self.worked, self.interrupted, self.error = True, False, None
            if trace.kind == "message" and trace.content.strip():
                is_postscript = self.answered and len(trace.content) < POSTSCRIPT < len(self.words)
                self.words = self.words if is_postscript else trace.content
                self.answered = True
            # Ticking off the to-do list after the answer is no further work.
            elif trace.kind == "tool_call" and trace.action != "plan":
                self.answered = False
                if trace.call_id:
                    self.open_calls[trace.call_id] = trace

    def exchange(self) -> Exchange:
        return Exchange(
            request=self.request,
            answer=gist(self.words) if self.answered else None,
            last_words=remark(self.words) if self.words and not self.answered else None,
            trace=self.opening.id,
            created_at=self.opening.created_at,
            interrupted=self.interrupted,
            error=self.error,
        )


def turns(traces: list[Trace]) -> list[Turn]:
    """Split one session's own traces at its prompts."""
    found: list[Turn] = []
    for trace in traces:
        if trace.role == "user" and trace.kind == "message" and not trace.stopped:
            if request := shortened(trace.content, REQUEST_WIDTH):
                found.append(Turn(trace, request))
            continue
        if not found and trace.role == "assistant" and trace.kind != "summary":
            found.append(Turn(trace, ""))
        if found:
            found[-1].add(trace)
    return found
