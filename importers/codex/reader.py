"""A rollout's lines as records."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from smithd.formats import PARENT_AGENT, Amendment, Inherits, NewSession, NewTrace, Record, Source, State
from smithd.model import JsonObject, Kind

from ..common.blocks import block_texts, content_text, inside, joined
from ..common.fields import (
    BadRecord,
    as_count,
    as_integer,
    as_list,
    as_object,
    as_text,
    digest,
    keep_newest,
    required_text,
)
from ..common.logs import convert_each, second_hand
from ..common.times import parse_time
from ..common.tools import OpenCalls, tool_call
from .code_mode import NESTED, REST, Answer, Call, CodeMode
from .events import END_EVENTS, END_ITEMS, output_in
from .text import Output, labels, parse_output, sender, typed_text
from .threads import Lineage, describe, indexed_title, rollout_of, thread_header
from .tokens import Tokens

# For each type of call: the tool's name if the item has none, and the key of its arguments.
_CALLS = {
    "function_call": (None, "arguments"),
    "custom_tool_call": (None, "input"),
    "local_shell_call": ("local_shell", "action"),
    "web_search_call": ("web_search", "action"),
    "tool_search_call": ("tool_search", "arguments"),
    "image_generation_call": ("image_generation", "revised_prompt"),
}
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
_PATCH_NOT_APPLIED = "apply_patch verification failed"
# An event can lack the end of its item's text, such as citations, so only the start goes into an id.
_ID_CHARACTERS = 60
_MAX_MARKS = 200
_MAX_OUTCOMES = 50
_MAX_FORK_DEPTH = 50


class Reader:
    """Turns lines into records. All that it remembers is in the state:

    - `opened`: the sessions yielded; `title`: a digest of the title; `model`: the turn's model
    - `turn`, `prompts` and `seen`: what trace ids are made of
    - `ends`: by call id, outcomes that came before the output
    - `running`: by call id or process, the result trace of a command whose outcome is yet to come
    - `starters`: by process, or the call id of a poll of it, the call that started the process
    """

    def __init__(self, source: Source, state: State, depth: int = 0) -> None:
        self.source = source
        # How many forks have led to this rollout.
        self.depth = depth
        self.state = state
        self.opened: list[str] = state.setdefault("opened", [])
        self.seen: dict[str, int] = state.setdefault("seen", {})
        self.ends: dict[str, list[Any]] = state.setdefault("ends", {})
        self.running: dict[str, str] = state.setdefault("running", {})
        self.starters: dict[str, str] = state.setdefault("starters", {})
        self.code_mode = CodeMode(state.setdefault("code_mode", {}))
        self.calls = OpenCalls(state.setdefault("calls", {}))
        self.lineage = Lineage(state.setdefault("lineage", {}))
        self.tokens = Tokens(state.setdefault("tokens", {}))
        # Those of the line at hand.
        self.session = ""
        self.time: datetime | None = None

    def convert(self, line: JsonObject) -> Sequence[Record]:
        written = parse_time(line.get("timestamp"))
        if (header := thread_header(line)) is not None:
            if not required_text(header, "id"):
                raise BadRecord("`id` is empty")
            if base := not self.lineage.threads and header.get("history_base"):
                self.tokens.state["continues"] = True
            self.lineage.add_header(header, written)
            return self.beginning(as_object(base)) if base else self.resumed(header)
        if not self.lineage.threads:
            raise BadRecord("no `session_meta` line before it names its thread")
        kind = line.get("type")
        if kind in ("response_item", "event_msg") and not isinstance(line.get("payload"), dict):
            raise BadRecord("`payload` is missing or not an object")
        item = as_object(line.get("payload", line))
        self.follow(line, item, written)

        if kind == "turn_context":
            self.state["model"] = as_text(item.get("model")) or self.state.get("model")
            return []
        if kind == "event_msg":
            return self.placed(self.event(item))
        if kind == "compacted":
            return self.placed(self.said("system", "summary", as_text(item.get("message"))))
        return self.placed(self.item(item)) if kind == "response_item" or item is line else []

    def resumed(self, header: JsonObject) -> list[NewSession]:
        """A thread that is taken up again may repeat its header, with the branch of that time."""
        own, branch = self.lineage.threads[0], as_text(as_object(header.get("git")).get("branch"))
        is_news = branch and header["id"] == own["id"] and own["session"] in self.opened
        return [NewSession(id=own["session"], branch=branch)] if is_news else []

    def follow(self, line: JsonObject, item: JsonObject, written: datetime | None) -> None:
        """Note the thread, turn and time of a line."""
        starts_turn = item.get("type") in ("task_started", "turn_started")
        turn = as_text((item if starts_turn else labels(item)).get("turn_id"))
        self.lineage.follow(line, turn or as_text(item.get("turn_id")), written)
        self.session, self.time = self.lineage.owner["session"], self.lineage.time(written)
        turn_now = self.state.get("turn")
        if not turn_now or turn_now[0] != self.session or (turn and turn != turn_now[1]):
            self.state["turn"], self.state["prompts"] = [self.session, turn], 0
            self.seen.clear()

    def placed(self, records: Sequence[Record]) -> list[Record]:
        """The records, after their session if it is new, and as copies if they are the parent's."""
        placed: list[Record] = []
        for record in records:
            if isinstance(record, NewTrace):
                if self.session not in self.opened:
                    placed.append(describe(self.source, self.lineage.owner["id"]))
                    self.opened.append(self.session)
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
        path, end = (
            rollout_of(self.source, base.get("thread_id")),
            as_integer(base.get("end_ordinal_exclusive")),
        )
        if path is None or end is None or self.depth > _MAX_FORK_DEPTH or self.lineage.owner["subagent"]:
            return []
        reader, found = Reader(source := Source(path), {}, self.depth + 1), list[Inherits]()
        for record in convert_each(
            source, lambda x: reader.convert(x) if as_count(x.get("ordinal")) < end else []
        ):
            if isinstance(record, Inherits):
                found.append(replace(record, session=self.lineage.owner["session"]))
            elif isinstance(record, NewTrace):
                found += self.inherited(record)
        return list(found)

    def trace_id(self, what: str, *, from_event: bool = False) -> str:
        """An id from the turn and the content, since a fork's copy keeps neither times nor all lines.

        Events are counted apart from items, so that an event gets the id of the item that it repeats.
        """
        mark = digest(f"{self.state['turn'][1]} {self.state['prompts']} {what}")
        key = f"event {mark}" if from_event else mark
        repeats = self.seen.pop(key, 0)
        self.seen[key] = repeats + 1
        keep_newest(self.seen, _MAX_MARKS)
        return f"{mark}:{repeats}" if repeats else mark

    def said(self, role: str, kind: Kind, text: str | None, *, from_event: bool = False) -> list[NewTrace]:
        if not text or text.isspace():
            return []
        if role == "user":
            self.state["prompts"] += 1
            self.seen.clear()
        return [
            NewTrace(
                session=self.session,
                id=self.trace_id(f"{role} {kind} {text.strip()[:_ID_CHARACTERS]}", from_event=from_event),
                created_at=self.time,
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
        if kind == "agent_message" and self.lineage.owner["subagent"]:
            return self.said("user", "message", content_text(item.get("content")))
        if kind in _CALLS:
            name, key = _CALLS[kind]
            call_id = as_text(item.get("call_id")) or as_text(item.get("id"))
            name = as_text(item.get("name")) or name
            if name and (server := as_text(item.get("namespace")) or "").startswith("mcp__"):
                name = f"{server.rstrip('_')}__{name.lstrip('_')}"
            if name and call_id:
                return self.steps(self.code_mode.calls(Call(call_id, name, item.get(key))))
            return [self.call(name, call_id, item.get(key))]
        if kind in _OUTPUTS:
            if call_id := as_text(item.get("call_id")):
                return self.steps(self.code_mode.answers(call_id, item.get("output")))
            return self.result(None, parse_output(item.get("output")))
        if kind == "tool_search_output":
            names = joined(as_text(as_object(tool).get("name")) for tool in as_list(item.get("tools")))
            return self.result(as_text(item.get("call_id")), Output(names))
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
            command = (inside(first.partition("<result>")[0], "command") or "").strip()
            call = self.call("shell", None, command)
            call.role, call.model, call.call_id = "user", None, call.id
            output = parse_output((inside(first, "result") or "").lstrip())
            return [self.calls.add(call), *self.result(call.id, output)]
        prompts = self.said(role, "message", typed_text(item))
        for prompt in prompts:
            if name := sender(prompt.content):
                prompt.role, prompt.name = "system", name
        return prompts

    def review(self, event: JsonObject) -> list[NewTrace]:
        """The person's `/review`, of which only this event tells. It moves no other trace's id."""
        text = f"/review {as_text(event.get('user_facing_hint')) or ''}".rstrip()
        id = self.trace_id(f"review {event.get('turn_id')}")
        return [
            NewTrace(
                session=self.session, id=id, created_at=self.time, role="user", kind="message", content=text
            )
        ]

    def interruption(self) -> list[NewTrace]:
        """Both an event and a message to the model may tell of it, and the second gives nothing."""
        [trace] = self.said("system", "message", "[Turn interrupted]")
        trace.stopped = "interrupted"
        return [] if ":" in str(trace.id) else [trace]

    def steps(self, steps: Sequence[Call | Answer]) -> list[Record]:
        records: list[Record] = []
        for step in steps:
            if isinstance(step, Call):
                records.append(self.call(step.name, step.id, step.arguments))
            else:
                records += (self.outcome if step.late else self.result)(step.id, step.output)
        return records

    def call(self, name: str | None, call_id: str | None, arguments: Any) -> NewTrace:
        trace_id = self.trace_id(f"call {call_id or arguments}")
        call = tool_call(self.session, trace_id, self.time, name, call_id, arguments, self.state.get("model"))
        if name == "write_stdin" and call_id and call.parts:
            # Its output tells how the command that it polls has ended.
            process = as_object(call.parts[0]["input"]).get("session_id")
            if started := self.running.get(f"process {process}"):
                self.running[call_id] = started
            if starter := self.starters.pop(f"process {process}", None):
                self.starters[f"process {process}"] = self.starters[call_id] = starter
                call.metadata = {"polls": starter}
        return self.calls.add(call)

    def result(self, call_id: str | None, output: Output) -> list[Record]:
        trace_id = self.trace_id(f"result {call_id}")
        exit_code, failed, stopped = self.ends.pop(call_id or "", (None, None, None))
        trace = self.calls.result(
            self.session,
            trace_id,
            self.time,
            call_id,
            output.text,
            exit_code=exit_code if output.exit_code is None else output.exit_code,
            failed=failed if output.failed is None and output.exit_code is None else output.failed,
            stopped=output.stopped or stopped,
        )
        if trace.action == "edit" and output.text.startswith(_PATCH_NOT_APPLIED):
            # It has neither flag nor exit code, so its success is unknown, yet it changed no file.
            trace.metadata = {**(trace.metadata or {}), "applied": False}
        if call_id and call_id.endswith(REST):
            trace.name = "exec"
        if starter := self.starters.pop(call_id or "", None):
            trace.metadata = {**(trace.metadata or {}), "polls": starter}
        elif call_id and output.process and trace.name != "write_stdin":
            self.starters[f"process {output.process}"] = call_id
        keep_newest(self.starters, _MAX_OUTCOMES)
        started = self.running.pop(call_id or "", None)
        if started and trace.success is not None:
            return [trace, Amendment(session=self.session, id=started, success=trace.success)]
        if call_id and not started and trace.success is None and not trace.stopped:
            self.running[call_id] = trace_id
            if output.process:
                self.running[f"process {output.process}"] = trace_id
        keep_newest(self.running, _MAX_OUTCOMES)
        return [trace]

    def event(self, event: JsonObject) -> Sequence[Record]:
        kind = event.get("type")
        if kind == "token_count":
            return self.tokens.count(
                self.session, as_object(event.get("info")), inherited=self.lineage.copying
            )
        if kind in END_EVENTS:
            return self.ended(as_text(event.get("call_id")), event)
        if kind == "item_completed" and (item := as_object(event.get("item"))).get("type") in END_ITEMS:
            return self.ended(as_text(item.get("id")), item)
        if kind == "agent_message" and self.lineage.copying:
            # A subagent's copy has its parent's remarks as events only.
            return self.said("assistant", "message", as_text(event.get("message")), from_event=True)
        if kind == "entered_review_mode":
            return self.review(event)
        if kind == "turn_aborted":
            return self.interruption()
        if kind in ("error", "task_complete"):
            error = event if kind == "error" else as_object(event.get("error"))
            notices = self.said("system", "message", as_text(error.get("message")))
            for notice in notices:
                notice.success = False
            return notices
        if kind == "thread_name_updated":
            return self.titled(as_text(event.get("thread_name")))
        return []

    def ended(self, call_id: str | None, end: JsonObject) -> list[Record]:
        if call_id and call_id.startswith(NESTED):
            starter = self.starters.get(f"process {end.get('process_id')}")
            return self.steps(self.code_mode.ended(call_id, end, starter))
        return self.outcome(call_id, output_in(end)) if call_id else []

    def outcome(self, call_id: str, end: Output) -> list[Record]:
        """Take in how a call has ended, which may come before or after its output."""
        if end.failed is None and not end.stopped:
            return []
        if started := self.running.pop(call_id, None):
            success = None if end.stopped else not end.failed
            return [Amendment(session=self.session, id=started, success=success, stopped=end.stopped)]
        self.ends[call_id] = [end.exit_code, end.failed, end.stopped]
        keep_newest(self.ends, _MAX_OUTCOMES)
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
