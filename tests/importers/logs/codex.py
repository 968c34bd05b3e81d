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


def rollout(thread, own=None):
    return f"sessions/2026/03/01/rollout-2026-03-01T10-00-00-{thread}{f'_{own}' if own else ''}.jsonl"


def numbered(lines, first=0):
    return [{**each, "ordinal": number} for number, each in enumerate(lines, first)]


def exchange(second, prompt, answer, total, cwd="/src/folder1"):
    context = line("turn_context", {"model": "gpt-test", "cwd": cwd})
    return [turn(second), context, message("user", prompt), message("assistant", answer), tokens(total, 1000)]


LACKS = {"scratch": "only rollouts lie in its folders of rollouts"}
TOKENS = (8 * 900, 8 * 100, 0, 0)


def hard_case():
    goal = (
        '<codex_internal_context source="user_goal">\nUser set the goal: "typed2"\n</codex_internal_context>'
    )
    files = "# Files mentioned by the user:\n\n## a: /tmp/seen1.pdf\n\n## My request for Codex:\ntyped1"
    kept = [
        meta(cwd="/src/folder1"),
        *exchange(1, files, "Yes.", 1000),
        item("reasoning", summary=[{"type": "summary_text", "text": "thought1"}]),
        message("user", goal),
        event("thread_goal_updated", goal={"objective": "typed2"}),
        message("user", '<codex_internal_context source="goal">other1</codex_internal_context>'),
        message("user", "<external_note>other2</external_note>", "<goal_context>other3</goal_context>"),
        event("task_complete", error={"message": "seen2"}),
        message("assistant", "seen3"),
        tokens(2000, 1000),
        line(
            "compacted", {"message": "A summary:\nseen3", "replacement_history": [message("user", "typed1")]}
        ),
        event("stray1"),
        *exchange(16, "undone1", "undone2", 3000),
    ]
    start = len(kept)
    kept += [event("thread_rolled_back", num_turns=1), *exchange(22, "typed3", "Well.", 4000)]
    first = numbered(timed([*kept, *exchange(27, "undone3", "undone4", 5000)]))

    base = {"thread_id": THREAD, "end_ordinal_exclusive": len(kept)}
    reverted = [meta(cwd="/src/folder1", history_base=base), *exchange(101, "typed4", "Good.", 5000)]
    settings = event("thread_settings_applied", thread_settings={"cwd": "/src/folder2"})
    reverted = numbered(timed([*reverted, settings], 100), len(kept))

    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": THREAD}}}
    task = [meta(uuid7(200), source=spawn), *exchange(201, "other4", "Found.", 2000)]
    child = [*timed(task[:1], 200), *first[:6], *timed(task[1:], 201)]
    fork = [meta(uuid7(300), forked_from_id=THREAD), *first[:6], *exchange(301, "typed5", "So.", 2000)]

    names = [{"id": THREAD, "thread_name": name} for name in ("title1", "title2")]
    steps = [
        {rollout(THREAD): first[:start], "session_index.jsonl": names[:1]},
        {rollout(THREAD): first + first[3:6]},
        {rollout(THREAD, uuid7(100)): reverted[:-1]},
        {rollout(THREAD, uuid7(100)): reverted, "session_index.jsonl": names},
        {rollout(uuid7(200)): child, rollout(uuid7(300)): timed(fork, 300, 0.01)},
    ]
    return [{f".codex/{name}": lines for name, lines in step.items()} for step in steps]
