"""A rollout's lines as records."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from smithd.formats import PARENT_AGENT, Amendment, Inherits, NewSession, NewTrace, Record, Source, State
from smithd.formats.blocks import block_texts, content_text, joined
from smithd.model import JsonObject, Kind

from ..common.fields import BadRecord, as_count, as_integer, as_object, as_text, digest, required_text
from ..common.logs import convert_each, second_hand
from ..common.repeats import Repeats
from ..common.times import parse_time
from ..common.undo import UndoStack
from .events import END_EVENTS, END_ITEMS
from .files import folder_in, indexed_title, reverted_from, rollout_id, rollout_named, rollouts_of
from .kinds import SILENT_EVENTS, SILENT_ITEMS, SILENT_LINES
from .position import Position
from .text import attached_text, goal_in, sender, typed_text
from .threads import describe, thread_header
from .tokens import Tokens
from .tools import TOOL_ITEMS, Tools

# An event can lack the end of its item's text, such as citations, so only the start goes into an id.
_ID_CHARACTERS = 60
_MAX_FORK_DEPTH = 50


def _gist(role: str, kind: Kind, text: str) -> str:
    return f"{role} {kind} {text.strip()[:_ID_CHARACTERS]}"


class Reader:
    """Turns lines into records. All that it remembers is in the state:

    - `opened`: the sessions yielded; `model`: the turn's model
    - `title`, `folder` and `goal`: digests of the thread's latest
    - `reverted`: the ordinal from which this rollout was taken back, or None
    """

    def __init__(self, source: Source, state: State, stack: UndoStack, depth: int = 0) -> None:
        self.source = source
        # How many forks have led to this rollout.
        self.depth = depth
        self.state = state
        self.stack = stack
        self.opened: list[str] = state.setdefault("opened", [])
        self.at = Position(state)
        self.lineage = self.at.lineage
        self.tools = Tools(state, self.at)
        self.tokens = Tokens(state.setdefault("tokens", {}))
        self.repeats = Repeats(source, state.setdefault("repeats", {}))
        # Whether the current line was taken back by a revert.
        self.is_reverted = False

    def convert(self, line: JsonObject) -> Sequence[Record]:
        written = parse_time(line.get("timestamp"))
        # A copy is written in one burst, so what was said twice may have one time there.
        if self.repeats.is_repeat(line, written) and not self.lineage.copying:
            return []
        if (header := thread_header(line)) is not None:
            if not required_text(header, "id"):
                raise BadRecord("`id` is empty")
            is_first = not self.lineage.threads
            self.lineage.add_header(header, written)
            return self.started(header) if is_first else self.resumed(header)
        if not self.lineage.threads:
            raise BadRecord("no `session_meta` line before it names its thread")
        kind = as_text(line.get("type"))
        if kind in ("response_item", "event_msg") and not isinstance(line.get("payload"), dict):
            raise BadRecord("`payload` is missing or not an object")
        item, end = as_object(line.get("payload", line)), self.state.get("reverted")
        self.at.follow(line, item, written)
        self.is_reverted = end is not None and as_count(line.get("ordinal")) >= end

        if kind == "turn_context":
            self.state["model"] = as_text(item.get("model")) or self.state.get("model")
            return self.moved(folder_in(line), opens=True)
        if kind == "event_msg":
            return [*self.moved(folder_in(line), opens=False), *self.placed(self.event(item))]
        if kind == "compacted":
            return self.placed(self.summary(as_text(item.get("message")) or ""))
        if kind == "response_item" or (item is line and kind):
            return self.placed(self.item(item))
        if kind not in SILENT_LINES and "record_type" not in line:
            self.source.unknown(kind)
        return []

    def started(self, header: JsonObject) -> Sequence[Record]:
        """What the file's own header tells of the rollouts before it."""
        thread, base = header["id"], as_object(header.get("history_base"))
        self.state["folder"] = digest(as_text(header.get("cwd")) or "")
        self.state["reverted"] = reverted_from(self.source, thread)
        if base:
            self.tokens.state["continues"] = True
        return [*self.beginning(base), *self.taken_back(thread, base)]

    def taken_back(self, thread: str, base: JsonObject) -> Iterator[Amendment]:
        """The turns that a revert has left behind. They may be stored, and their files do not change."""
        rollouts, own = rollouts_of(self.source, thread), rollout_id(self.source)
        earlier = (
            list(takewhile(lambda id: id != own, rollouts)) if own in rollouts and not self.depth else []
        )
        if base.get("thread_id") in earlier:
            earlier = earlier[earlier.index(base["thread_id"]) :]
        for id in earlier:
            for record in self.records_of(rollouts[id]):
                if isinstance(record, NewTrace) and record.id and "other_branch" in (record.metadata or {}):
                    yield Amendment(session=record.session, id=record.id, other_branch=True)

    def records_of(self, path: Path, end: int | None = None) -> Iterator[Record]:
        """What another rollout gives, up to the ordinal `end`."""
        reader = Reader(source := Source(path), {}, UndoStack(), self.depth + 1)
        return convert_each(
            source, lambda x: reader.convert(x) if end is None or as_count(x.get("ordinal")) < end else []
        )

    def moved(self, folder: str | None, *, opens: bool) -> list[NewSession]:
        """Only a turn `opens` the session, since settings are also written for a thread with none."""
        if not folder or self.lineage.copying or self.state.get("reverted") is not None:
            return []
        if digest(folder) == self.state.get("folder") or not (opens or self.at.session in self.opened):
            return []
        self.state["folder"] = digest(folder)
        return [*self.opening(), NewSession(id=self.at.session, cwd=folder)]

    def opening(self) -> list[NewSession]:
        if self.at.session in self.opened:
            return []
        self.opened.append(self.at.session)
        return [describe(self.source, self.lineage.owner["id"])]

    def resumed(self, header: JsonObject) -> list[NewSession]:
        """A thread that is taken up again may repeat its header, with the branch of that time."""
        own, branch = self.lineage.threads[0], as_text(as_object(header.get("git")).get("branch"))
        is_news = branch and header["id"] == own["id"] and own["session"] in self.opened
        return [NewSession(id=own["session"], branch=branch)] if is_news else []

    def placed(self, records: Sequence[Record]) -> list[Record]:
        """The records, after their session if it is new, and as copies if they are the parent's."""
        placed: list[Record] = []
        for record in records:
            if isinstance(record, NewTrace):
                placed += self.opening()
                self.stack.add(record)
                if self.is_reverted and not self.lineage.copying:
                    record.metadata = {**(record.metadata or {}), "other_branch": True}
                if self.lineage.copying:
                    record = second_hand(record)
                    placed += self.inherited(record)
                else:
                    placed += self.tokens.offer(record)
            elif self.lineage.copying:
                continue
            placed.append(record)
        return placed

    def inherited(self, trace: Record) -> list[Inherits]:
        """That the file's own thread begins with it. What a subagent was handed is only its context."""
        own = self.lineage.threads[0]
        if own["subagent"] or not (isinstance(trace, NewTrace) and trace.id):
            return []
        return [Inherits(session=own["session"], holder=trace.session, traces={trace.id: trace.id})]

    def beginning(self, base: JsonObject) -> list[Record]:
        """A newer fork copies nothing, and names the place in its parent's rollout where it begins."""
        end, own = as_integer(base.get("end_ordinal_exclusive")), self.lineage.threads[0]
        if end is None or self.depth > _MAX_FORK_DEPTH or own["subagent"]:
            return []
        id = as_text(base.get("thread_id")) or ""
        # After a revert it names a rollout of its own, whose traces only a fork has to be given.
        if not self.depth and id in rollouts_of(self.source, own["id"]):
            return []
        path, found = rollout_named(self.source, id), list[Record]()
        for record in self.records_of(path, end) if path else ():
            if isinstance(record, Inherits):
                found.append(replace(record, session=own["session"]))
            elif isinstance(record, NewTrace):
                found += self.inherited(record)
        return found

    def said(self, role: str, kind: Kind, text: str | None, *, from_event: bool = False) -> list[NewTrace]:
        if not text or text.isspace():
            return []
        if role == "user":
            self.at.count_prompt()
        return [
            NewTrace(
                session=self.at.session,
                id=self.at.trace_id(_gist(role, kind, text), from_event=from_event),
                created_at=self.at.time,
                role=role,
                kind=kind,
                name=PARENT_AGENT if role == "user" and self.lineage.owner["subagent"] else None,
                content=text,
                model=self.state.get("model") if role == "assistant" else None,
            )
        ]

    def item(self, item: JsonObject) -> Sequence[Record]:
        kind = as_text(item.get("type"))
        if kind == "message":
            return self.message(item)
        if kind == "reasoning":
            thought = content_text(item.get("content")) or content_text(item.get("summary"))
            return self.said("assistant", "thinking", thought)
        if kind == "agent_message":
            self.stack.begin_turn()
            text = content_text(item.get("content"))
            if self.lineage.owner["subagent"]:
                return self.said("user", "message", text)
            # Only a final answer is not encrypted.
            report = self.said("system", "message", text.partition("\nPayload:\n")[2])
            return [replace(trace, name="subagent") for trace in report]
        if kind == "function_call_output" and item.get("name") == "goal_objective":
            return self.goal(as_text(item.get("output")))
        if kind in TOOL_ITEMS:
            return self.tools.item(item)
        if kind not in SILENT_ITEMS:
            self.source.unknown(kind)
        return []

    def message(self, item: JsonObject) -> Sequence[Record]:
        role, content = required_text(item, "role"), item.get("content")
        if not isinstance(content, (str, list)):
            raise BadRecord("`content` is missing, or neither text nor a list")
        if role == "assistant":
            return self.said(role, "message", content_text(content))
        if role != "user":
            return []
        first = "".join(block_texts(content)[:1]).lstrip()
        if first.startswith("<turn_aborted>"):
            return self.interruption()
        if first.startswith("<user_shell_command>"):
            return self.tools.own_command(first)
        typed, attached = typed_text(item), attached_text(item)
        prompts, name = self.said(role, "message", typed or attached), sender(typed)
        for prompt in prompts:
            if goal := goal_in(typed):
                prompt.content, self.state["goal"] = f"/goal {goal}", digest(goal)
            elif name:
                prompt.role, prompt.name = "system", name
            else:
                prompt.content = joined([typed, attached])
            if name not in ("context", "notice"):  # As Codex counts the turns to roll back.
                self.stack.begin_turn()
        return prompts

    def goal(self, objective: str | None) -> list[NewTrace]:
        """A goal that the person is not known to have set. Each of its updates repeats it."""
        if not objective or digest(objective) == self.state.get("goal"):
            return []
        self.state["goal"] = digest(objective)
        return [replace(trace, name="goal") for trace in self.said("system", "message", objective)]

    def summary(self, text: str) -> list[NewTrace]:
        """A summary that Codex asks of the model is first written as a reply, which this one replaces."""
        traces = self.said("system", "summary", text)
        reply = self.at.mark(_gist("assistant", "message", text.partition("\n")[2]))
        for trace in traces if reply in self.at.seen else ():
            trace.id, trace.usage, trace.model = reply, self.tokens.carried_by(reply), self.state.get("model")
        return traces

    def review(self, event: JsonObject) -> list[NewTrace]:
        """The person's `/review`, of which only this event tells. It moves no other trace's id."""
        text = f"/review {as_text(event.get('user_facing_hint')) or ''}".rstrip()
        self.stack.begin_turn()
        id = self.at.trace_id(f"review {event.get('turn_id')}")
        return [
            NewTrace(
                session=self.at.session,
                id=id,
                created_at=self.at.time,
                role="user",
                kind="message",
                content=text,
            )
        ]

    def interruption(self) -> list[NewTrace]:
        """Both an event and a message to the model may tell of it, and the second gives nothing."""
        [trace] = self.said("system", "message", "[Turn interrupted]")
        trace.stopped = "interrupted"
        return [] if ":" in str(trace.id) else [trace]

    def event(self, event: JsonObject) -> Sequence[Record]:
        kind, item = as_text(event.get("type")), as_object(event.get("item"))
        if kind == "token_count":
            return self.tokens.count(
                self.at.session, as_object(event.get("info")), inherited=self.lineage.copying
            )
        if kind == "thread_settings_applied":
            self.tokens.state["tier"] = as_text(as_object(event.get("thread_settings")).get("service_tier"))
        if kind in END_EVENTS:
            return self.tools.ended(as_text(event.get("call_id")), event)
        if kind == "item_completed" and item.get("type") in END_ITEMS:
            return self.tools.ended(as_text(item.get("id")), item)
        if kind == "agent_message" and self.lineage.copying:
            # A subagent's copy has its parent's remarks as events only.
            return self.said("assistant", "message", as_text(event.get("message")), from_event=True)
        if kind == "entered_review_mode":
            return self.review(event)
        if kind == "item_completed" and item.get("type") == "EnteredReviewMode":
            return self.review(event | item)
        if kind == "thread_goal_updated":
            return self.goal(as_text(as_object(event.get("goal")).get("objective")))
        if kind == "turn_aborted":
            return self.interruption()
        if kind in ("error", "task_complete", "turn_complete"):
            error = event if kind == "error" else as_object(event.get("error"))
            notices = self.said("system", "message", as_text(error.get("message")))
            for notice in notices:
                notice.success = False
            return notices
        if kind == "thread_name_updated":
            return self.titled(as_text(event.get("thread_name")))
        if kind == "thread_rolled_back":
            self.stack.undo(self.at.session, as_count(event.get("num_turns")))
        elif kind not in SILENT_EVENTS:
            self.source.unknown(kind)
        return []

    def titled(self, title: str | None) -> list[NewSession]:
        if not title or self.lineage.copying:
            return []
        session = self.lineage.owner["session"]
        if session not in self.opened or self.state.get("title") == digest(title):
            return []
        self.state["title"] = digest(title)
        return [NewSession(id=session, title=title)]

    def title_from_index(self) -> list[NewSession]:
        threads = self.lineage.threads
        return self.titled(indexed_title(self.source, threads[0]["id"])) if threads else []
