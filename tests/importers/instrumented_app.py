"""An app under OpenTelemetry's instrumentation of `openai`, with a mock model. It prints OTLP JSON."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import openai
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

CALL = {"id": "c1", "type": "function", "function": {"name": "stock", "arguments": '{"of": "jam"}'}}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        reply = (
            {"tool_calls": [CALL]} if len(messages) == 2 else {"content": f"Re: {messages[-1]['content']}"}
        )
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant"} | reply}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(
            json.dumps({"id": "r", "model": "mock-1", "choices": [choice], "usage": usage}).encode()
        )


class Printer:
    def __init__(self, encode):
        self.encode = encode

    def export(self, batch):
        print(json.dumps(MessageToDict(self.encode(batch))))

    def shutdown(self, **options):
        pass


def main():
    spans, logs = TracerProvider(), LoggerProvider()
    spans.add_span_processor(SimpleSpanProcessor(Printer(encode_spans)))
    logs.add_log_record_processor(SimpleLogRecordProcessor(Printer(encode_logs)))
    OpenAIInstrumentor().instrument(tracer_provider=spans, logger_provider=logs)
    server = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    api = openai.OpenAI(base_url=f"http://127.0.0.1:{server.server_port}", api_key="none")
    talks = {user: [{"role": "system", "content": "Be brief."}] for user in ("ann", "bob")}
    for message in (
        {"role": "user", "content": "Any jam?"},
        {"role": "tool", "tool_call_id": "c1", "content": "3 jars"},
        {"role": "user", "content": "Thanks"},
    ):
        for user, messages in talks.items():
            with spans.get_tracer("app").start_as_current_span("request", attributes={"user.id": user}):
                messages.append(message)
                reply = api.chat.completions.create(model="mock", messages=messages).choices[0].message
                messages.append(reply.model_dump(exclude_none=True))


if __name__ == "__main__":
    main()
