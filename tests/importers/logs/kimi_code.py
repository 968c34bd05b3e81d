"""Made-up Kimi Code lines."""

from smithd.importers.kimi_code import FORMAT as FORMAT

START = 1_772_359_200_000
FILE_NAME = "wire.jsonl"
HEADER = {"type": "metadata", "protocol_version": "1.5", "created_at": START}


def timed(lines, start=0):
    return [{**each, "time": START + (start + number) * 1000} for number, each in enumerate(lines)]


def text(words):
    return {"type": "text", "text": words}


def message(*texts, role="user", kind="user", **origin):
    said = {"role": role, "content": [*map(text, texts)], "origin": {"kind": kind, **origin}}
    return {"type": "context.append_message", "message": said}


def prompt(words, **origin):
    return [{"type": "turn.prompt", "input": [text(words)]}, message(words, **origin)]


def event(kind, **fields):
    return {"type": "context.append_loop_event", "event": {"type": kind, **fields}}


def call(id, name, **arguments):
    return event("tool.call", toolCallId=id, name=name, args=arguments)


def result(id, output, **fields):
    return event("tool.result", toolCallId=id, result={"output": output, **fields})


USAGE = {
    "type": "usage.record",
    "usage": {"inputOther": 100, "output": 10, "inputCacheRead": 50, "inputCacheCreation": 5},
}


def step(*events, tokens_first=True):
    events = [event("content.part", part=text(each)) if isinstance(each, str) else each for each in events]
    events.append(event("step.end", usage=USAGE["usage"]))
    request = [event("step.begin"), {"type": "llm.request", "model": "kimi-test"}]
    return [*request, USAGE, *events] if tokens_first else [*request, *events, USAGE]


def thought(words):
    return event("content.part", part={"type": "think", "think": words})


def example():
    lines = [
        *prompt("why does the marmalade test fail?"),
        message("<system-reminder>marmalade</system-reminder>", kind="injection"),
        *step(thought("Run it."), call("Bash_0", "Bash", command="pytest marmalade"), result("Bash_0", "no")),
        *step(call("Bash_0", "Bash", command="ls"), result("Bash_0", "marmalade"), tokens_first=False),
        *prompt("never mind"),
        {"type": "context.undo", "count": 1},
        *prompt("mend it"),
        *step("Mended.")[:-1],
    ]
    return [HEADER, *timed(lines)]


def folder(session):
    return f".kimi-code/sessions/wd_kiln_0123/{session}"


def manifest(**fields):
    return {"createdAt": START, "agents": {"main": {"type": "main"}}, "cwd": "/src/folder1", **fields}


LACKS = {}
TOKENS = (7 * 100, 7 * 10, 7 * 50, 7 * 5)


def hard_case():
    first = [
        *prompt("typed1", attachments=[{"name": "seen1.pdf"}]),
        message("other1", kind="injection"),
        *step(thought("thought1"), "Yes."),
        message("other2", "typed2", inTurn=True, skillActivations=[{"skillName": "jam"}]),
        *prompt("other3", kind="system_trigger", name="goal_continuation"),
        *step(),
        {"type": "turn.ended", "reason": "failed", "error": {"message": "seen2"}},
        {"type": "full_compaction.begin"},
        USAGE | {"usageScope": "session"},
        {"type": "context.apply_compaction", "summary": "seen3"},
        {"type": "stray1"},
        *prompt("undone1"),
        *step("undone2", tokens_first=False),
        message("undone3", inTurn=True),
    ]
    later = [{"type": "context.undo", "count": 1}, *prompt("typed3"), *step("Done.")]
    first, later = [HEADER, *timed(first)], timed(later, 100)
    task = [message("typed1"), *prompt("other4", kind="system_trigger", name="subagent"), *step("Found.")]
    task = [HEADER, *timed(task, 50)]
    own = timed([{"type": "forked"}, *prompt("typed4"), *step("So.")], 200)
    top, fork = folder("session_a"), folder("session_b")
    return [
        {
            f"{top}/state.json": manifest(title="title1"),
            f"{top}/agents/main/wire.jsonl": first,
            f"{top}/agents/agent-0/wire.jsonl": task,
            f"{top}/agents/main/file-history/ab@v1": [{"role": "user", "content": "scratch1"}],
        },
        {f"{top}/agents/main/wire.jsonl": first + later + later[:6]},
        {
            f"{fork}/state.json": manifest(forkedFrom="session_a", createdAt=START + 200_000),
            f"{fork}/agents/main/wire.jsonl": first + later + own,
            f"{fork}/agents/agent-0/wire.jsonl": task + own[:1],
        },
        {f"{top}/state.json": manifest(title="title2", cwd="/src/folder2")},
    ]
