"""Copilot CLI's events as records."""

import re
from collections.abc import Sequence

from smithd.formats import Amendment, NewSession, Record, Source, State, Usage
from smithd.model import JsonObject, Stopped

from ..common.blocks import IMAGE, joined, without_elements
from ..common.fields import BadRecord, as_count, as_flag, as_list, as_object, as_text, digest, keep_newest
from ..common.times import parse_time
from ..common.tools import OpenCalls
from ..common.turns import Turn
from .workspace import workspace_of

_INJECTED = ("reminder", "system_reminder", "system_notification", "current_datetime")
_EXIT_CODE = re.compile(r"<[^<>\n]*with exit code (-?\d{1,10})>\s*$")
_STOPPED: dict[str | None, Stopped] = {"denied": "refused", "rejected": "refused", "aborted": "interrupted"}
_RECENT_SUBAGENTS = 64


class Reader:
    """Turns events into records. All that it remembers is in the state:

    - `session`: its id, `subagents`: those yielded lately, `model`: the one chosen, `calls`: the open ones
    - `thought`: the digest of the last reasoning, which can come both in a reply and by itself
    - `carrier`: the id and tokens of the last reply, which takes what only the totals tell
    - `written`: the output tokens counted since the last `totals`
    """

    def __init__(self, source: Source, state: State) -> None:
        self.source = source
        self.state = state
        self.workspace = workspace_of(source)
        self.titled = False

    @property
    def calls(self) -> OpenCalls:
        return OpenCalls(self.state.setdefault("calls", {}))

    def convert(self, event: JsonObject) -> Sequence[Record]:
        kind, data = event.get("type"), as_object(event.get("data"))
        records: list[Record] = []
        if kind == "session.start":
            records.append(self.start(data))
        elif "session" not in self.state:
            raise BadRecord("no `session.start` with the session's id comes before it")
        session = self.state["session"]
        if not self.titled and (title := self.workspace.get("name") or self.workspace.get("summary")):
            records.append(NewSession(id=session, title=title))
            self.titled = True

        if kind in ("session.resume", "session.context_changed"):
            context = as_object(data.get("context")) or data
            return [*records, NewSession(id=session, branch=as_text(context.get("branch")))]
        if kind == "session.shutdown":
            return [*records, *self.shutdown(data)]
        if kind == "session.model_change":
            self.state["model"] = as_text(data.get("newModel"))

        agent = as_text(data.get("parentToolCallId")) or as_text(event.get("agentId"))
        model = as_text(data.get("model")) or self.state.get("model")
        turn = Turn(
            f"{session}/{agent}" if agent else session,
            as_text(event.get("id")) or f"line-{self.source.line}",
            parse_time(event.get("timestamp")),
            None if model == "auto" else model,
        )
        delegated = self.reply(turn, data) if kind == "assistant.message" else []
        self.other_event(turn, as_text(kind), data)
        if agent and turn.traces:
            records += self.subagent(agent)
        return [*records, *turn.traces, *delegated]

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
        written = as_count(data.get("outputTokens"))
        turn.spend(Usage(output=written))
        self.state["written"] = self.state.get("written", 0) + written
        if turn.traces and turn.session == self.state["session"]:
            self.state["carrier"] = [turn.id, [0, written, 0, 0]]
        return delegated

    def think(self, turn: Turn, text: object) -> None:
        if isinstance(text, str) and text and self.state.get("thought") != digest(text):
            self.state["thought"] = digest(text)
            turn.say("assistant", text, "thinking")

    def other_event(self, turn: Turn, kind: str | None, data: JsonObject) -> None:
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
        elif kind == "session.error":
            turn.failure(as_text(data.get("message")))
        elif kind == "abort":
            turn.interruption()

    def prompt(self, turn: Turn, data: JsonObject) -> None:
        text = as_text(data.get("content")) or ""
        if text.startswith("<skill-context"):
            return
        to_subagent = turn.session != self.state["session"]
        if data.get("isAutopilotContinuation") is True and not to_subagent:
            turn.say("system", without_elements(text, _INJECTED), name="auto continuation")
            return
        if to_subagent:
            turn.id = digest(text)  # The call that started it has given this prompt already.
        kinds = [str(as_object(each).get("mimeType")) for each in as_list(data.get("attachments"))]
        images = [IMAGE for kind in kinds if kind.startswith("image/")]
        turn.prompt(joined([without_elements(text, _INJECTED), *images]), to_subagent=to_subagent)

    def result(self, turn: Turn, data: JsonObject) -> None:
        result, error = as_object(data.get("result")), as_object(data.get("error"))
        output = as_text(result.get("content")) or as_text(result.get("text_result_for_llm"))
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

    def shutdown(self, data: JsonObject) -> list[Amendment]:
        """Replies tell only their output. The rest comes as totals, with the subagents' share in them."""
        totals = _totals(data)
        if not any(totals) or "carrier" not in self.state:
            return []
        written, before = self.state.pop("written", 0), self.state.get("totals", [0, 0, 0, 0])
        self.state["totals"] = totals
        # After a resume the totals may start anew or run on. If they run on, they cover both runs' output.
        increase = [now - then for now, then in zip(totals, before, strict=True)]
        ran_on = min(increase) >= 0 and (increase[1] >= written > 0 or not any(increase))
        owed = increase if ran_on else list(totals)
        owed[1] = max(owed[1] - written, 0)
        id, carried = self.state["carrier"]
        carried[:] = map(sum, zip(carried, owed, strict=True))
        return [Amendment(session=self.state["session"], id=id, usage=Usage(*carried))]


def _totals(shutdown: JsonObject) -> list[int]:
    """Input, output, cache reads and cache writes. Each model's input includes its cache counts."""
    usages = [
        as_object(as_object(each).get("usage")) for each in as_object(shutdown.get("modelMetrics")).values()
    ]
    if not any(usages):
        details = as_object(shutdown.get("tokenDetails"))
        keys = ("input", "output", "cache_read", "cache_write")
        return [as_count(as_object(details.get(key)).get("tokenCount")) for key in keys]
    sent, written, cache_read, cache_write = (
        sum(as_count(usage.get(key)) for usage in usages)
        for key in ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
    )
    return [max(sent - cache_read - cache_write, 0), written, cache_read, cache_write]
