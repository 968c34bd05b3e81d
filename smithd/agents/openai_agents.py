"""A Session for the OpenAI Agents SDK. That is a structural protocol, so the SDK is not imported."""

import asyncio
import re
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import Any

from smithd.agents.history import AgentHistory
from smithd.agents.recording import call_trace, hide_secrets, keep, kept, recorded, result_trace, text_of
from smithd.client.blocking import Client
from smithd.errors import ValidationError
from smithd.model import JsonObject, NewTrace, Trace

__all__ = ["SmithSession"]

_FRAMEWORK = "openai_agents"
# The type of the part that marks where the session was cleared.
_CLEARED = "openai_agents_cleared"
# A function's output has no flag, so the SDK's own messages are the only sign of these.
_FAILED = re.compile(r"An error occurred while running the tool\.|Tool '.*' timed out after ")
_REFUSED = "Tool execution was not approved."
_ARGUMENTS = ("arguments", "input", "action", "operation", "queries", "code")
# A tool that runs at OpenAI has its result in the item of its call.
_HOSTED_RESULTS = ("error", "output", "outputs", "results")
# How far back the call is looked for that a result answers.
_LOOK_BACK = 1000


class SmithSession:
    """Keeps a conversation's items as traces. `history` searches and recalls, within `user` if there is one.

    With `mask`, secrets are masked in the stored items too, so those come back changed.
    """

    def __init__(
        self,
        session_id: str | None = None,
        *,
        user: str | None = None,
        agent: str | None = None,
        project: str | None = None,
        mask: bool = False,
        client: Client | None = None,
        session_settings: Any = None,
    ) -> None:
        self.history = AgentHistory(session_id, user=user, agent=agent, project=project, client=client)
        self.session_id = self.history.session
        self.session_settings = session_settings
        self._client, self._mask = self.history.client, mask

    async def get_items(self, limit: int | None = None) -> list[Any]:
        """The newest `limit` items, or all, oldest first."""
        if limit is None and self.session_settings is not None:
            limit = self.session_settings.limit
        return await asyncio.to_thread(self._get, None if limit is None else max(limit, 0))

    async def add_items(self, items: Sequence[Any]) -> None:
        """Store all of the items, or none."""
        if items:
            await asyncio.to_thread(self._add, items)

    async def pop_item(self) -> Any:
        """Delete the newest item and return it, or None if there is none."""
        return await asyncio.to_thread(self._pop)

    async def clear_session(self) -> None:
        """Begin with no items. smith keeps the history, since the SDK also clears a session to compact it."""
        await asyncio.to_thread(self._clear)

    def close(self) -> None:
        """Close the client, unless it was passed in."""
        self.history.close()

    def _stored(self) -> Iterator[tuple[Trace, JsonObject]]:
        self.history.info()  # Refuses another user's session.
        for trace in _since_cleared(recorded(self._client, self.session_id)):
            if part := kept(trace, _FRAMEWORK):
                yield trace, part["item"]

    def _get(self, limit: int | None) -> list[JsonObject]:
        return [item for _, item in sorted(islice(self._stored(), limit), key=lambda pair: pair[0].position)]

    def _add(self, items: Sequence[Any]) -> None:
        traces = [trace for item in items for trace in _traces(self.session_id, item)]
        self.history.open()
        hide_secrets(self._client, traces, self._name_results(traces))
        newest = self._newest()
        if newest and kept(newest, _CLEARED) and len(items) > 1:
            self._mark_carried_over(traces)
        self._append(traces, newest)

    def _newest(self) -> Trace | None:
        return next(iter(self._client.traces.list(self.session_id, 1, order="desc")), None)

    def _append(self, traces: list[NewTrace], newest: Trace | None) -> None:
        # A session is read by time, so after the clock was put back these would count as cleared.
        if newest and newest.created_at > datetime.now(UTC):
            for trace in traces:
                trace.created_at = newest.created_at
        self._client.traces.add_many(traces, mask=self._mask)

    def _mark_carried_over(self, traces: list[NewTrace]) -> None:
        """A wrapper that compacts adds some of the cleared items again. The history has those already."""
        known = {_said(trace) for trace in recorded(self._client, self.session_id)}
        for place, trace in enumerate(traces):
            if _said(trace) in known:
                parts = trace.parts and trace.parts[-1:]
                traces[place] = NewTrace(
                    session=trace.session, id=trace.id, role="system", content="[carried over]", parts=parts
                )

    def _name_results(self, traces: list[NewTrace]) -> dict[str | None, NewTrace | Trace]:
        """An output names only its call's id, and that call may have been stored by another process."""
        calls: dict[str | None, NewTrace | Trace] = {}
        earlier = islice(recorded(self._client, self.session_id), _LOOK_BACK)
        for trace in traces:
            if trace.kind == "tool_call":
                calls[trace.call_id] = trace
            elif trace.kind == "tool_result" and trace.call_id:
                while trace.call_id not in calls and (older := next(earlier, None)):
                    if older.kind == "tool_call":
                        calls.setdefault(older.call_id, older)
                if call := calls.get(trace.call_id):
                    trace.name, trace.action = call.name, call.action
        return calls

    def _pop(self) -> JsonObject | None:
        for trace, item in self._stored():
            if self._client.traces.delete(self.session_id, trace.id).deleted:  # Or another caller has it.
                self._client.traces.delete(self.session_id, f"{trace.id}:result")
                return item
        return None

    def _clear(self) -> None:
        if next(self._stored(), None):
            mark = NewTrace(session=self.session_id, role="system", content="[cleared]")
            keep(mark, _CLEARED)
            self._append([mark], self._newest())


def _since_cleared(newest_first: Iterator[Trace]) -> Iterator[Trace]:
    return takewhile(lambda trace: not kept(trace, _CLEARED), newest_first)


def _said(trace: NewTrace | Trace) -> tuple[str | None, ...]:
    return trace.role, trace.kind or "message", trace.call_id, trace.content


def _traces(session: str, item: Any) -> list[NewTrace]:
    if not isinstance(item, dict):
        raise ValidationError(f"an item must be a dict; it is a {type(item).__name__}")
    id, kind = str(uuid.uuid4()), item.get("type") or "message"
    call_id = item.get("call_id") or item.get("id")
    results = []
    if kind.endswith("_call"):
        name = item.get("name") or kind.removesuffix("_call")
        trace = call_trace(session, id, name, call_id, _arguments(item))
        if output := _first(item, _HOSTED_RESULTS):
            results = [_result(session, f"{id}:result", call_id, item, output)]
    elif kind.endswith("_output"):
        trace = _result(session, id, call_id, item, item.get("output"))
    elif kind == "reasoning":
        text = text_of([item.get("summary"), item.get("content")])
        trace = NewTrace(session=session, id=id, role="assistant", kind="thinking", content=text)
    elif "role" in item:
        role = "system" if item["role"] == "developer" else item["role"]
        trace = NewTrace(session=session, id=id, role=role, content=text_of(item.get("content")))
    else:
        trace = NewTrace(session=session, id=id, role="system", content=f"[{kind}]")
    keep(trace, _FRAMEWORK, item=item)
    return [trace, *results]


def _first(item: JsonObject, keys: tuple[str, ...]) -> Any:
    return next((item[key] for key in keys if item.get(key)), None)


def _arguments(call: JsonObject) -> Any:
    arguments = _first(call, _ARGUMENTS)
    if call["type"] == "shell_call" and isinstance(arguments, dict):
        return {"command": "\n".join(arguments.get("commands") or [])}
    return arguments


def _result(session: str, id: str, call_id: str | None, item: JsonObject, output: Any) -> NewTrace:
    failed = bool(item.get("error")) or item.get("status") in ("failed", "incomplete")
    if item["type"] == "shell_call_output" and isinstance(output, list):
        failed |= any(step.get("outcome", {}).get("exit_code") != 0 for step in output)
        output = [step.get(stream) for step in output for stream in ("stdout", "stderr")]
    trace = result_trace(session, id, None, call_id, output, not failed)
    if trace.content == _REFUSED:
        trace.success, trace.stopped = None, "refused"
    elif _FAILED.match(trace.content):
        trace.success = False
    return trace
