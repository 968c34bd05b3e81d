"""Made-up GenAI spans in OTLP JSON."""

import json

from smithd.importers.otel import FORMAT as FORMAT

FILE_NAME = "traces.jsonl"
CONVERSATION = "5b1e0c7a-2d3f-4a6b-8c9d-7e6f5a4b3c2d"


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [typed(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(values):
    return [{"key": key, "value": typed(value)} for key, value in values.items()]


def nanos(second):
    return str(int((1772359200 + second) * 10**9))


def span(number, attributes, trace=None, parent=None, **more):
    return {
        "traceId": f"{trace or number:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "startTimeUnixNano": nanos(number),
        "endTimeUnixNano": nanos(number + 0.5),
        "attributes": pairs(attributes),
    } | more


def line(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def said(role, *parts):
    return {
        "role": role,
        "parts": [{"type": "text", "content": x} if isinstance(x, str) else x for x in parts],
    }


def call(*messages, operation="chat", encode=json.dumps):
    """The attributes of a call, whose last message is the reply. It costs 100 tokens in and 10 out."""
    return {
        "gen_ai.operation.name": operation,
        "gen_ai.input.messages": encode(messages[:-1]),
        "gen_ai.output.messages": encode(messages[-1:]),
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
    }


def example():
    talk = [
        said("user", "Any marmalade?"),
        said("assistant", {"type": "tool_call", "id": "c1", "name": "stock", "arguments": {"of": "jars"}}),
        said("tool", {"type": "tool_call_response", "id": "c1", "response": "1"}),
        said("assistant", "One jar."),
        said("user", "And toast?"),
        said("assistant", "None left."),
    ]
    return [line(span(size, call(*talk[:size]) | {"user.id": "ann"})) for size in (2, 4, 6)]


LACKS = {
    "other": "its author chooses the roles",
    "undone": "it has no branches",
    "scratch": "it has no place of its own",
    "title": "spans have no titles",
    "folder": "spans name no folder",
}
TOKENS = (360, 40, 40, 0)


def hard_case():
    named = {"gen_ai.conversation.id": CONVERSATION}
    asks = {"type": "tool_call", "id": "c1", "name": "stock", "arguments": "{}"}
    talk = [
        said("user", "typed1"),
        said("assistant", {"type": "reasoning", "content": "thought1"}, asks),
        said("tool", {"type": "tool_call_response", "id": "c1", "response": "seen1"}),
        said("assistant", "seen2"),
        said("user", "typed2"),
        said("assistant", "Yes."),
        said("user", "typed3"),
        said("assistant", "No."),
    ]
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "c1"}
    agent = call(talk[0], talk[3], operation="invoke_agent") | {"gen_ai.usage.input_tokens": 200}
    cached = {"gen_ai.usage.cache_read.input_tokens": 40}
    first = [
        line(span(1, call(*talk[:2]) | named, 9, 4)),
        line(span(2, tool | {"gen_ai.tool.call.result": "seen1"}, 9, 4)),
        line(span(3, call(*talk[:4], encode=list) | named | cached, 9, 4)),
    ]
    failed = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps(talk[:5])}
    later = [
        line(span(4, agent | named, 9), span(5, {"gen_ai.operation.name": "stray1"})),
        line(span(6, failed | named, status={"code": 2, "message": "seen3"})),
        line(span(7, call(*talk[:6]) | named)),
    ]
    rotated = [line(span(8, call(*talk) | named))]
    return [{FILE_NAME: first}, {FILE_NAME: first + first + later}, {"traces-2.jsonl": rotated}]
