"""Copilot CLI's events as records."""

import re
from collections.abc import Sequence

from smithd.formats import NewSession, Record, Source, State
from smithd.formats.blocks import IMAGE, joined, without_elements
from smithd.model import JsonObject, Stopped

from ..common.fields import BadRecord, as_count, as_flag, as_list, as_object, as_text, digest, keep_newest
from ..common.times import parse_time
from ..common.tools import OpenCalls
from ..common.turns import Turn
from ..common.uploads import upload
from .events import Events, is_empty
from .tokens import Tokens
from .workspace import title_in, workspace_of

_INJECTED = ("reminder", "system_reminder", "system_notification", "current_datetime")
_EXIT_CODE = re.compile(r"<[^<>\n]*with exit code (-?\d{1,10})>\s*$")
# What hooks add comes after a result, and would hide its exit code.
_HOOK_CONTEXT = re.compile(r'\n\nTool "[^"\n]*" succeeded\. Additional guidance from postToolUse hooks:\n')
_STOPPED: dict[str | None, Stopped] = {"denied": "refused", "rejected": "refused", "aborted": "interrupted"}
# By the start of a prompt's `source`.
_SPEAKERS = {"autopilot": "auto continuation", "agent-": "peer", "system": "copilot"}
_RECENT_SUBAGENTS = 64


class Reader:
    """Turns events into records. All that it remembers is in the state:

    - `session`: its id, `subagents`: those yielded lately, `model`: the one chosen, `calls`: the open ones
    - `agents`: for a subagent's own id, the call that started it
    - `thought`: the digest of the last reasoning, which can come both in a reply and by itself
    """

    def __init__(self, source: Source, state: State) -> None:
        self.source = source
        self.state = state
        self.events = Events(state)
        self.tokens = Tokens(state)
        self.workspace = workspace_of(source)
        self.titled = False

    @property
    def calls(self) -> OpenCalls:
        return OpenCalls(self.state.setdefault("calls", {}))

    def convert(self, event: JsonObject) -> Sequence[Record]:
        kind, id = as_text(event.get("type")) or "", as_text(event.get("id"))
        if is_empty(kind) or self.events.has(id):
            return []
        records = self.records(event, kind, as_object(event.get("data")))
        self.events.add(id, records)
        return records

    def records(self, event: JsonObject, kind: str, data: JsonObject) -> list[Record]:
        records: list[Record] = []
        if kind == "session.start":
            records.append(self.start(data))
        elif "session" not in self.state:
            raise BadRecord("no `session.start` with the session's id comes before it")
        session = self.state["session"]
        if not self.titled and (title := title_in(self.workspace)):
            records.append(NewSession(id=session, title=title))
            self.titled = True

        agent = self.agent_of(event, data)
        model = as_text(data.get("model")) or self.state.get("model")
        turn = Turn(
            f"{session}/{agent}" if agent else session,
            as_text(event.get("id")) or f"line-{self.source.line}",
            parse_time(event.get("timestamp")),
            None if model == "auto" else model,
        )
        after: Sequence[Record] = []
        if kind in ("session.resume", "session.context_changed"):
            context = as_object(data.get("context")) or data
            cwd, branch = as_text(context.get("cwd")), as_text(context.get("branch"))
            after = [] if agent else [NewSession(id=session, cwd=cwd, branch=branch)]
        elif kind == "session.model_change":
            if not agent:
                self.state["model"] = as_text(data.get("newModel"))
        elif kind == "session.usage_record":
            self.tokens.record(turn.session, as_object(data.get("usage")))
        elif kind == "session.shutdown":
            after = self.tokens.shutdown(data)
        elif kind == "session.snapshot_rewind":
            after = self.events.rewind(data)
        elif kind == "assistant.message":
            after = self.reply(turn, data)
        elif kind not in ("session.start", "subagent.started"):
            self.other_event(turn, kind, data)
        if agent and turn.traces:
            records += self.subagent(agent)
        return [*records, *turn.traces, *after]

    def agent_of(self, event: JsonObject, data: JsonObject) -> str | None:
        """Some of a subagent's events name the call that started it, and others only its own id."""
        agents, own_id = self.state.setdefault("agents", {}), as_text(event.get("agentId"))
        if own_id and event["type"] == "subagent.started":
            agents[own_id] = as_text(data.get("toolCallId"))
            keep_newest(agents, _RECENT_SUBAGENTS)
        return as_text(data.get("parentToolCallId")) or agents.get(own_id) or own_id

    def start(self, data: JsonObject) -> NewSession:
        if not (id := as_text(data.get("sessionId"))):
            raise BadRecord("`sessionId` is missing or not text")
        self.state.update(session=id, model=as_text(data.get("selectedModel")))
        return self.placed(NewSession(id=id, created_at=parse_time(data.get("startTime"))), data)

    def placed(self, session: NewSession, start: JsonObject) -> NewSession:
        context = as_object(start.get("context"))
        session.cwd = as_text(context.get("cwd")) or self.workspace.get("cwd")
        session.branch = as_text(context.get("branch")) or self.workspace.get("branch")
        return session

    def subagent(self, call_id: str, agent_type: str | None = None) -> list[Record]:
        """Its session, if that is new. It is named after the call that started it."""
        known = self.state.setdefault("subagents", {})
        if call_id in known:
            return []
        known[call_id] = True
        keep_newest(known, _RECENT_SUBAGENTS)
        parent = self.state["session"]
        start = next((event for event in self.source.head if event.get("type") == "session.start"), {})
        session = NewSession(id=f"{parent}/{call_id}", parent=parent, agent=agent_type)
        return [self.placed(session, as_object(start.get("data")))]

    def reply(self, turn: Turn, data: JsonObject) -> list[Record]:
        """Fill the turn, and return the beginnings of the subagents that it starts."""
        self.think(turn, data.get("reasoningText"))
        turn.say("assistant", data.get("content"))
        delegated: list[Record] = []
        for request in filter(None, map(as_object, as_list(data.get("toolRequests")))):
            name, call_id = as_text(request.get("name")), as_text(request.get("toolCallId"))
            self.calls.add(turn.call(name, call_id, request.get("arguments")))
            arguments = as_object(request.get("arguments"))
            if name == "task" and call_id and (prompt := as_text(arguments.get("prompt"))):
                opening = Turn(f"{self.state['session']}/{call_id}", digest(prompt), turn.time)
                opening.prompt(prompt, to_subagent=True)
                delegated += [*self.subagent(call_id, as_text(arguments.get("agent_type"))), *opening.traces]
        self.tokens.spend(turn, as_count(data.get("outputTokens")))
        return delegated

    def think(self, turn: Turn, text: object) -> None:
        if isinstance(text, str) and text and self.state.get("thought") != digest(text):
            self.state["thought"] = digest(text)
            turn.say("assistant", text, "thinking")

    def other_event(self, turn: Turn, kind: str, data: JsonObject) -> None:
        if kind == "user.message":
            self.prompt(turn, data)
        elif kind == "assistant.reasoning":
            self.think(turn, data.get("content"))
        elif kind == "tool.execution_complete":
            self.result(turn, data)
        elif kind == "tool.user_requested":
            name, call_id = as_text(data.get("toolName")), as_text(data.get("toolCallId"))
            call = self.calls.add(turn.call(name, call_id, data.get("arguments")))
            call.role, call.model = "user", None
        elif kind == "session.compaction_complete":
            turn.say("system", data.get("summaryContent"), "summary")
        elif kind == "session.task_complete":
            turn.say("assistant", data.get("summary"))
        elif kind == "session.error":
            turn.failure(as_text(data.get("message")))
        elif kind == "abort":
            turn.interruption()
        else:
            self.source.unknown(kind)

    def prompt(self, turn: Turn, data: JsonObject) -> None:
        text, origin = as_text(data.get("content")) or "", as_text(data.get("source")) or ""
        if text.startswith("<skill-context") or origin.startswith("skill-"):
            return
        to_subagent = turn.session != self.state["session"]
        speaker = next((name for start, name in _SPEAKERS.items() if origin.startswith(start)), None)
        if data.get("isAutopilotContinuation") is True:
            speaker = _SPEAKERS["autopilot"]
        if speaker and not to_subagent:
            turn.say("system", without_elements(text, _INJECTED), name=speaker)
            return
        if to_subagent:
            turn.id = digest(text)  # The call that started it has given this prompt already.
        files = [_attachment(as_object(each), text) for each in as_list(data.get("attachments"))]
        turn.prompt(joined([without_elements(text, _INJECTED), *files]), to_subagent=to_subagent)

    def result(self, turn: Turn, data: JsonObject) -> None:
        result, error = as_object(data.get("result")), as_object(data.get("error"))
        output = as_text(result.get("content")) or as_text(result.get("text_result_for_llm"))
        if output and (added := [*_HOOK_CONTEXT.finditer(output)]):
            output = output[: added[-1].start()]
        text = joined([output, as_text(error.get("message")) or as_text(data.get("error"))])
        succeeded = as_flag(data.get("success"))
        if succeeded is None and "result_type" in result:
            succeeded = result["result_type"] == "success"
        trace = self.calls.result(
            turn.session,
            turn.id,
            turn.time,
            as_text(data.get("toolCallId")),
            text,
            failed=None if succeeded is None else not succeeded,
            stopped=_STOPPED.get(as_text(error.get("code") or result.get("result_type"))),
        )
        # A command that fails still counts as a success of the tool that ran it.
        if (trace.name or "").endswith(("bash", "shell")) and (exited := _EXIT_CODE.search(text[-200:])):
            trace.metadata = {"exit_code": int(exited[1])}
            trace.success = trace.success and int(exited[1]) == 0
        turn.traces.append(trace)


def _attachment(attachment: JsonObject, prompt: str) -> str | None:
    mime, name = (
        str(attachment.get("mimeType")),
        as_text(attachment.get("displayName") or attachment.get("path")),
    )
    if name and name not in prompt:
        return upload(mime, name)
    return IMAGE if mime.startswith("image/") else None
