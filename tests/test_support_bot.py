"""The example's bot, on the real `openai` library and a stand-in for its server."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

BOT = Path(__file__).parents[1] / "examples/support_bot.py"

pytestmark = [pytest.mark.slow, pytest.mark.processes]


class Model(BaseHTTPRequestHandler):
    """It notes a city, and answers with the one in its prompt. A stream ends only once its start was seen."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if body.get("stream") else "application/json")
        self.end_headers()
        if not body.get("stream"):
            city = re.search(r"(?:in|to) ([A-Z]\w+)", body["messages"][-1]["content"])
            noted = json.dumps({"city": city and city[1]})
            self.wfile.write(json.dumps({"choices": [{"message": {"content": noted}}]}).encode())
            return
        self.server.prompts.append(prompt := json.dumps(body["messages"]))
        self.send(choices=[{"delta": {"content": "City: "}}])
        assert self.server.seen.acquire(timeout=60)
        self.send(choices=[{"delta": {"content": ", ".join(re.findall(r"city: (\w+)", prompt))}}])
        self.send(choices=[], model="mock", usage={"prompt_tokens": 7, "completion_tokens": 2})

    def send(self, **chunk):
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, *arguments):
        pass


def test_the_bot_remembers_takes_a_correction_streams_and_keeps_users_apart(smith, client):
    def ask(user, text):
        url = f"http://127.0.0.1:{server.server_port}/v1"
        env = os.environ | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "no_proxy": "127.0.0.1"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, BOT, user], env=env, **pipes) as bot:
            print(text, file=bot.stdin)
            bot.stdin.close()
            assert bot.stdout.read(6) == "City: "
            server.seen.release()
            city = bot.stdout.read().strip()
        assert bot.returncode == 0
        return city

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.prompts, server.seen = [], threading.Semaphore(0)
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            assert ask("ann", "I live in Berlin, and my parcel of quinces is late") == "Berlin"
            assert ask("ann", "Sorry, I have moved to Lisbon") == "Lisbon"
            smith("daemon", "stop")
            assert ask("ann", "Any news of my parcel?") == "Lisbon"
            assert "quinces" in server.prompts[-1]
            assert ask("bob", "Any news of my parcel?") == ask("bob", "How long do refunds take?") == ""
        finally:
            server.shutdown()
    assert "five working days" in server.prompts[-1]
    assert not re.search("Berlin|Lisbon|quinces", " ".join(server.prompts[-2:]))
    assert len(BOT.read_text().splitlines()) < 60
