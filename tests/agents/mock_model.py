"""A model server on loopback that speaks four vendors' protocols, and keeps what it was asked."""

import json
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FIRST, SECOND, NEW = "why is the jam runny?", "add some apples", "now fill the jars"
ANSWERS = {FIRST: "It lacks pectin.", SECOND: "The apples are in.", NEW: "The jars are full."}
# It is run for the first prompt. Its text does not hold its output.
COMMAND, OUTPUT = "echo sugar at $((60 + 5)) percent", "sugar at 65 percent"
TOKENS_IN, TOKENS_OUT = 1000, 20


class Model(ThreadingHTTPServer):
    """`requests` has each request of an agent's main loop as (role, text) pairs.

    The roles are system, user, assistant, call and result.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []

    def reply(self, messages, has_tools):
        """A text, or None for a call of the shell. Requests without tools ask for titles and the like."""
        if not has_tools:
            return "Jam"
        self.requests.append(messages)
        for role, text in reversed(messages):
            if role == "result":
                return ANSWERS[FIRST]
            if role == "user" and (prompt := next((x for x in reversed(ANSWERS) if x in text), None)):
                return None if prompt == FIRST else ANSWERS[prompt]
        return "Nothing was asked."


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        """On a 426 Codex gives up its WebSocket."""
        self.send(426 if self.headers["Upgrade"] else 404)

    def do_CONNECT(self):
        """It is the agents' proxy too, so that they reach nothing else."""
        self.send(403)

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"] or 0))
        path = self.path.partition("?")[0]
        if not (protocol := next((x for end, x in PROTOCOLS.items() if path.endswith(end)), None)):
            return self.send(404)
        read, stream = protocol
        request = json.loads(data)
        if request.get("model") == "unknown":  # A written log's placeholder.
            return self.send(404)
        text = self.server.reply(list(read(request)), bool(request.get("tools")))
        events = [
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in stream(request, text, uuid.uuid4().hex)
        ]
        return self.send(200, "".join(events).encode())

    def send(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def text_of(content):
    return content if isinstance(content, str) else "\n".join(x.get("text", "") for x in content or [])


def read_anthropic(request):
    for message in request["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                yield "call", json.dumps(block["input"])
            elif block["type"] == "tool_result":
                yield "result", text_of(block["content"])
            else:
                yield message["role"], block.get("text", "")


def stream_anthropic(request, text, id):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if not text:
        block = {"type": "tool_use", "id": f"toolu_{id}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": COMMAND})}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": request["model"]}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "end_turn" if text else "tool_use"}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def read_responses(request):
    for item in request["input"]:
        if item["type"] == "function_call":
            yield "call", item["arguments"]
        elif item["type"] == "function_call_output":
            yield "result", text_of(item["output"])
        elif item["type"] == "message":
            yield item["role"].replace("developer", "system"), text_of(item["content"])


def stream_responses(request, text, id):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    if not text:
        arguments = json.dumps({"cmd": COMMAND})
        item = {"type": "function_call", "name": "exec_command", "call_id": id, "arguments": arguments}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    yield {"type": "response.created", "response": {"id": id}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": id, "usage": usage}}


def read_chat(request):
    for message in request["messages"]:
        role = {"tool": "result", "developer": "system"}.get(message["role"], message["role"])
        yield role, text_of(message.get("content"))
        yield from (("call", call["function"]["arguments"]) for call in message.get("tool_calls", []))


def stream_chat(request, text, id):
    delta = {"role": "assistant", "content": text}
    if not text:
        function = {"name": "bash", "arguments": json.dumps({"command": COMMAND, "description": "Measure"})}
        delta["tool_calls"] = [{"index": 0, "id": id, "type": "function", "function": function}]
    chunk = {"id": id, "model": request["model"], "created": 1}
    yield chunk | {"choices": [{"index": 0, "delta": delta}]}
    yield chunk | {
        "choices": [{"index": 0, "delta": {}, "finish_reason": "stop" if text else "tool_calls"}],
        "usage": {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT},
    }


def read_gemini(request):
    for content in request["contents"]:
        for part in content["parts"]:
            if "functionCall" in part:
                yield "call", json.dumps(part["functionCall"]["args"])
            elif "functionResponse" in part:
                yield "result", json.dumps(part["functionResponse"]["response"])
            else:
                yield content["role"].replace("model", "assistant"), part.get("text", "")


def stream_gemini(request, text, id):
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": COMMAND}}}
    content = {"role": "model", "parts": [{"text": text} if text else call]}
    usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}


PROTOCOLS = {
    "/v1/messages": (read_anthropic, stream_anthropic),
    "/v1/responses": (read_responses, stream_responses),
    "/v1/chat/completions": (read_chat, stream_chat),
    ":streamGenerateContent": (read_gemini, stream_gemini),
}
