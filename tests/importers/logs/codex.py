"""Made-up Codex lines."""

import json
from datetime import UTC, datetime

from smithd.importers.codex import FORMAT as FORMAT

START = 1_772_359_200
FILE_NAME = "rollout.jsonl"


def uuid7(second):
    digits = f"{int((START + second) * 1000):012x}"
    return f"{digits[:8]}-{digits[8:]}-7000-8000-000000000000"


THREAD = uuid7(0)


def line(kind, payload):
    return {"type": kind, "payload": payload}


def timed(lines, start=0, step=1):
    return [
        {**each, "timestamp": datetime.fromtimestamp(START + start + number * step, UTC).isoformat()}
        for number, each in enumerate(lines)
    ]


def meta(thread=THREAD, **fields):
    git = {"branch": "main", "repository_url": "git@example.invalid:kiln.git"}
    return line("session_meta", {"id": thread, "cwd": "/src/kiln", "source": "cli", "git": git, **fields})


def item(kind, **fields):
    return line("response_item", {"type": kind, **fields})


def event(kind, **fields):
    return line("event_msg", {"type": kind, **fields})


def turn(second):
    return event("task_started", turn_id=uuid7(second))


def message(role, *texts, **fields):
    return item("message", role=role, content=[{"type": "input_text", "text": t} for t in texts], **fields)


def call(call_id, name, **arguments):
    return item("function_call", call_id=call_id, name=name, arguments=json.dumps(arguments))


def output(call_id, text):
    return item("function_call_output", call_id=call_id, output=text)


def script(call_id, text):
    return item("custom_tool_call", call_id=call_id, name="exec", input=text)


def printed(call_id, *blocks, status="completed"):
    texts = [f"Script {status}\nWall time 0.1 seconds\nOutput:\n", *blocks]
    blocks = [{"type": "input_text", "text": text} for text in texts]
    return item("custom_tool_call_output", call_id=call_id, output=blocks)


def tokens(total, last, cached=0):
    def usage(count):
        return {"input_tokens": count - 100, "cached_input_tokens": cached, "output_tokens": 100}

    return event("token_count", info={"total_token_usage": usage(total), "last_token_usage": usage(last)})


def parent_lines():
    return [
        meta(),
        turn(1),
        message("user", "<environment_context><cwd>/src/kiln</cwd></environment_context>"),
        message("user", "why does the marmalade test fail?"),
        line("turn_context", {"model": "gpt-test"}),
        tokens(1100, 1100),
        event("agent_message", message="Trying marmalade."),
        message("assistant", "Trying marmalade."),
        call("c1", "exec_command", cmd="pytest marmalade"),
        tokens(1100, 1100),
        output("c1", "Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\nmarmalade"),
        event("exec_command_end", call_id="c1", exit_code=1),
        tokens(1100, 1100),
        event("agent_message", message="Trying marmalade."),
        message("assistant", "Trying marmalade."),
        tokens(3300, 2200),
    ]


def example():
    """A fork: its header, a copy of its parent, and a turn of its own."""
    own = [
        turn(101),
        event("thread_name_updated", thread_id=uuid7(100), thread_name="Marmalade"),
        message("user", "try marmalade again"),
        tokens(3300, 2200),
        call("c2", "shell", command=["bash", "-lc", "make marmalade"]),
        event("exec_command_end", call_id="c2", exit_code=0),
        output("c2", "made"),
        script("c3", 'text("marmalade: " + (await tools.exec_command({cmd: "ls marmalade"})).output)'),
        printed("c3", "marmalade: jar"),
        tokens(3800, 500),
        message("assistant", "It passes."),
    ]
    return timed([meta(uuid7(100), forked_from_id=THREAD), *parent_lines()], 100, 0) + timed(own, 101)
