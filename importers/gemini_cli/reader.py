"""The lines of a session: its header, its messages, and edits to the list of those."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from smithd.formats import Amendment, NewSession, Record, Source, State, Usage
from smithd.formats.blocks import joined
from smithd.model import JsonObject

from ..common.fields import BadRecord, as_count, as_list, as_object, as_text, digest
from ..common.gemini_parts import add_prompt, outcome, part_texts, result_text, typed_text
from ..common.logs import convert_each, object_beside, text_beside
from ..common.times import parse_time
from ..common.turns import Turn
from .history import History, Said
from .projects import project_hash

_INJECTED = ("session_context", "hook_context")
_CONTINUATIONS = ("System: Please continue.", "System: Potential loop detected.")
_SUMMARY = re.compile(
    r"(?:<scratchpad>(?>.*?</scratchpad>)\s*)?(?:```(?:xml)?\s*)?<state_snapshot>", re.DOTALL
)
# The program puts these in the model's mouth.
_AFTER_SUMMARY = "Got it. Thanks for the additional context!"
INTERRUPTED = "[The previous response was interrupted before it completed.]"


class Reader:
    """The state holds the id of the `session`, whether it is a `subagent`, and whether it is `replaying`.

    In a replay, as after a compression, the turns that are kept are logged again under new ids.
    """

    def __init__(self, source: Source, state: State, superseded: bool) -> None:
        self.source = source
        self.state = state
        self.superseded = superseded
        self.history = History()
        self.is_partial = source.offset > 0 and "spoken" in state

    def recall(self) -> History:
        """The state cannot hold the history. It is needed seldom enough to go through the log again."""
        if self.is_partial:
            again = Source(self.source.path)
            reader = Reader(again, self.state | {"replaying": False}, self.superseded)
            for _ in convert_each(
                again, lambda x: reader.convert(x) if again.line < self.source.line else []
            ):
                pass
            self.history, self.is_partial = reader.history, False
        return self.history

    def convert(self, record: JsonObject) -> Sequence[Record]:
        if "sessionId" in record and "type" not in record:
            return [self.session(record), *self.title(record), *self.messages(record)]
        if "session" not in self.state:
            raise BadRecord("no header with the session's id comes before it")
        if "type" in record:
            return self.message(record)
        if "$set" in record:
            fields = as_object(record["$set"])
            return [*self.title(fields), *(self.replacement(fields) if "messages" in fields else [])]
        self.state["replaying"] = False
        if "$rewindTo" in record:
            undone = self.recall().rewind(str(record["$rewindTo"]))
            return [Amendment(session=self.state["session"], id=id, other_branch=True) for id in undone]
        # A patch only shortens what the model is sent.
        if "$patch" not in record:
            self.source.unknown(next(iter(record), None))
        return []

    def session(self, header: JsonObject) -> NewSession:
        if not (id := as_text(header["sessionId"])):
            raise BadRecord("`sessionId` is empty or not text")
        session = NewSession(id=id, created_at=parse_time(header.get("startTime")))
        folder = self.source.path.parent
        self.state["subagent"] = header.get("kind") == "subagent"
        if self.state["subagent"] and folder.parent.name == "chats":
            # Only its folder names a subagent's parent.
            session.id, session.parent, folder = f"{folder.name}/{id}", folder.name, folder.parent
        if folder.name == "chats":
            session.cwd = self.project_root(folder.parent, header.get("projectHash"))
        self.state["session"] = session.id
        return session

    def project_root(self, project: Path, hashed: Any) -> str | None:
        """A project's folder is named by the hash of its root, or by a short name."""
        if root := text_beside(self.source, project / ".project_root", "project").strip():
            return root
        listing = object_beside(self.source, project.parent.parent / "projects.json", "project")
        names = as_object(listing.get("projects"))
        by_hash = (root for root in names if project_hash(root) == hashed)
        by_name = (root for root, name in names.items() if name == project.name)
        return next(by_hash, None) or next(by_name, None)

    def title(self, fields: JsonObject) -> list[Record]:
        title = not self.superseded and as_text(fields.get("summary"))
        return [NewSession(id=self.state["session"], title=title)] if title else []

    def replacement(self, fields: JsonObject) -> list[Record]:
        """The news in a whole new list of messages. Those that it repeats may have lost their tool output."""
        self.recall().begin_replay()
        self.state["replaying"] = True
        records = self.messages(fields, replaces=True)
        self.state["replaying"] = False
        return records

    def messages(self, fields: JsonObject, replaces: bool = False) -> list[Record]:
        records: list[Record] = []
        for number, message in enumerate(map(as_object, as_list(fields.get("messages"))), 1):
            try:
                if not (replaces and as_text(message.get("id")) in self.history.known):
                    records += self.message(message)
            except (BadRecord, RecursionError) as error:
                self.source.skip(f"message {number}: {error}")
        return records

    def message(self, message: JsonObject) -> Sequence[Record]:
        if not (id := as_text(message.get("id"))):
            raise BadRecord("`id` is missing or not text")
        time, model = parse_time(message.get("timestamp")), as_text(message.get("model"))
        turn = Turn(self.state["session"], id, time, model)
        kind, text = message.get("type"), joined(part_texts(message.get("content")))
        bare = typed_text(message.get("content"), _INJECTED) if kind == "user" else text
        mark = digest(f"{kind} {''.join(bare.split())}")
        if self.is_copy(id, mark, message, text):
            return []
        if kind == "user":
            self.prompt(turn, message, bare)
        elif (kind, text) == ("gemini", INTERRUPTED) or (
            kind == "info" and text.startswith("Request cancelled")
        ):
            turn.interruption(text)
        elif kind == "gemini":
            _reply(turn, message, "" if text == _AFTER_SUMMARY and not model else text)
        elif kind == "error":
            turn.failure(text)
        elif kind not in ("info", "warning"):
            self.source.unknown(kind)
        if kind in ("user", "gemini"):
            self.history.awaits_reply = kind == "user"
        # A summary stands for earlier turns too, so no rewind takes it back.
        traces = [trace.id or "" for trace in turn.traces if trace.kind != "summary"]
        self.history.add(id, Said(mark, traces, any(trace.role == "user" for trace in turn.traces)))
        return turn.traces

    def is_copy(self, id: str, mark: str, message: JsonObject, text: str) -> bool:
        if message.get("model"):  # The model has really been asked.
            self.state["replaying"] = False
        elif self.state.get("replaying"):
            if id not in self.recall().known:
                return self.history.take_as_copy(id, mark)
        elif text.startswith("<session_context>") or text == _AFTER_SUMMARY:
            known = self.recall().known
            # At the top of a log there is nothing to repeat, and no patch follows to end the replay.
            if known and id not in known:
                self.history.begin_replay()
                self.state["replaying"] = True
        return self.history.is_settled(id)

    def prompt(self, turn: Turn, message: JsonObject, sent: str) -> None:
        if _SUMMARY.match(sent):
            turn.say("system", sent, "summary")
        elif sent.startswith(_CONTINUATIONS):
            turn.say("system", sent, name="auto continuation")
        elif not sent.startswith(tuple(f"<{tag}>" for tag in _INJECTED)):
            text = typed_text(message.get("displayContent"), _INJECTED) or sent
            add_prompt(turn, text, to_subagent=self.state["subagent"])


def _reply(turn: Turn, message: JsonObject, text: str) -> None:
    thoughts = map(as_object, as_list(message.get("thoughts")))
    thinking = joined(as_text(thought.get(key)) for thought in thoughts for key in ("subject", "description"))
    turn.say("assistant", thinking, "thinking")
    turn.say("assistant", text)
    started = turn.time
    for call in filter(None, map(as_object, as_list(message.get("toolCalls")))):
        _call(turn, call)
        turn.time = started
    tokens = as_object(message.get("tokens"))
    sent, cached, for_tools, written, thought = (
        as_count(tokens.get(key)) for key in ("input", "cached", "tool", "output", "thoughts")
    )
    turn.spend(Usage(input=max(sent - cached, 0) + for_tools, output=written + thought, cache_read=cached))


def _call(turn: Turn, call: JsonObject) -> None:
    trace = turn.call(as_text(call.get("name")), as_text(call.get("id")), call.get("args"))
    if (status := call.get("status")) in ("success", "error", "cancelled"):
        sent, shown = result_text(call.get("result")), as_text(call.get("resultDisplay")) or ""
        text = sent or shown
        turn.time = parse_time(call.get("timestamp")) or turn.time
        turn.result(
            trace, text, **outcome(status, text, is_command=bool(trace.command), shown=sent and shown)
        )
