"""The traces of one of llm's conversations, whichever generation of tables they come from."""

from collections import Counter
from datetime import datetime
from typing import Any

from smithd.formats import NewTrace, Usage
from smithd.formats.lines import parse_json
from smithd.model import JsonObject, Kind

from ..common.fields import BadRecord, as_count, as_object, as_text
from ..common.times import parse_time
from ..common.tools import OpenCalls, tool_call


def json_object(column: Any) -> JsonObject:
    try:
        return as_object(parse_json(as_text(column) or "{}"))
    except ValueError as error:
        raise BadRecord(f"a column is not JSON: {error}") from None


class Conversation:
    def __init__(self, id: str) -> None:
        self.id = id
        self.traces: list[NewTrace] = []
        # The hashes of the messages that earlier turns have given.
        self.seen: set[str] = set()
        self._calls = OpenCalls({})
        # Some models give calls no ids. Their results then come in the order of the calls.
        self._calls_without_id: list[str] = []
        self._system: str | None = None
        self._exchange = ""
        self._numbers: Counter[str] = Counter()
        self._time: datetime | None = None
        self._model: str | None = None

    def begin(self, exchange: JsonObject) -> None:
        """Start on a row of `responses` or `turns`."""
        self._exchange, self._time = str(exchange["id"]), parse_time(exchange["datetime_utc"])
        self._model = as_text(exchange["resolved_model"]) or as_text(exchange["model"])
        self._numbers.clear()

    def say(self, role: str, text: str | None, kind: Kind = "message") -> None:
        if not text or text.isspace() or (role == "system" and text == self._system):
            return
        if role == "system":
            self._system = text
        elif role == "user":
            self._calls_without_id.clear()
        trace = NewTrace(session=self.id, role=role, kind=kind, content=text, created_at=self._time)
        trace.id = self._next_id(role if kind == "message" else kind)
        trace.model = self._model if role == "assistant" else None
        self.traces.append(trace)

    def call(self, call: JsonObject) -> None:
        trace_id = self._next_id("call")
        if not (call_id := as_text(call.get("tool_call_id"))):
            self._calls_without_id.append(call_id := trace_id)
        name, arguments = as_text(call.get("name")), call.get("arguments")
        trace = tool_call(self.id, trace_id, self._time, name, call_id, arguments, self._model)
        self.traces.append(self._calls.add(trace))

    def result(self, result: JsonObject) -> None:
        call_id = as_text(result.get("tool_call_id"))
        if call_id is None and self._calls_without_id:
            call_id = self._calls_without_id.pop(0)
        exception = as_text(result.get("exception"))
        text = as_text(result.get("output")) or exception or ""
        failed = True if exception else None
        trace = self._calls.result(self.id, self._next_id("result"), self._time, call_id, text, failed=failed)
        trace.name = trace.name or as_text(result.get("name"))
        self.traces.append(trace)

    def count_tokens(self, exchange: JsonObject) -> None:
        """Add an exchange's tokens to the last trace, which is its answer unless that was empty."""
        sent, received = as_count(exchange["input_tokens"]), as_count(exchange["output_tokens"])
        details = json_object(exchange["token_details"])
        if not self.traces or not (sent or received):
            return
        # OpenAI counts cached tokens as part of the input, and Anthropic apart from it.
        openai = as_object(details.get("prompt_tokens_details") or details.get("input_tokens_details"))
        cached = min(as_count(openai.get("cached_tokens")), sent)
        usage = self.traces[-1].usage = self.traces[-1].usage or Usage()
        usage.input += sent - cached
        usage.output += received
        usage.cache_read += cached + as_count(details.get("cache_read_input_tokens"))
        usage.cache_write += as_count(details.get("cache_creation_input_tokens"))

    def _next_id(self, what: str) -> str:
        """Each kind is numbered apart, so that a row which llm adds a moment later shifts no other id."""
        self._numbers[what] += 1
        return f"{self._exchange}:{what}:{self._numbers[what]}"
