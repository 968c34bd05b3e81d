"""Made-up Factory Droid lines."""

from smithd.importers.droid import FORMAT as FORMAT

from .claude_code import result, text, use

SESSION = "d0d0d0d0-1111-4222-8333-444444444444"
FILE_NAME = f"{SESSION}.jsonl"


def header(id=SESSION, title="New Session", **fields):
    return {"type": "session_start", "id": id, "title": title, "version": 2, "cwd": "/src/kiln", **fields}


def line(number, role, *blocks, after=None, **fields):
    return {
        "type": "message",
        "id": f"m{number}",
        "parentId": f"m{after or number - 1}",
        "timestamp": f"2026-03-01T10:00:{number:02}.000Z",
        "message": {"role": role, "content": list(blocks), **fields},
    }


def compaction(id, summary, kind="llm_summary"):
    time = "2026-03-01T10:00:30.000Z"
    return {
        "type": "compaction_state",
        "id": id,
        "timestamp": time,
        "summaryText": summary,
        "summaryKind": kind,
    }


def settings(given, output, read=0, written=0):
    counts = {"inputTokens": given, "outputTokens": output}
    counts |= {"cacheReadTokens": read, "cacheCreationTokens": written}
    return {"model": "glm-4.6", "autonomyMode": "auto-low", "tokenUsage": counts}


def example():
    failed = "Error: Command failed (exit code: 2)\nno marmalade\n\n[Process exited with code 2]"
    return [
        header(title="Marmalade day"),
        line(1, "user", text("<system-reminder>\nIt is Sunday.\n</system-reminder>"), visibility="llm_only"),
        line(2, "user", text("marmalade in @a.py?"), text("Contents of /src/kiln/a.py (lines 1-1 of 1):\nx")),
        line(
            3,
            "assistant",
            {"type": "thinking", "thinking": "Try it."},
            use("c1", "Execute", command="make marmalade"),
            use("c2", "Create", file_path="/src/kiln/b.py", content="y"),
            modelId="gpt-4.1",
        ),
        {"type": "todo_state", "id": "t1", "todos": {"todos": "1. [pending] marmalade"}},
        line(4, "user", result("c1", failed, is_error=True), result("c2", "Created.")),
        {"type": "agent_turn_outcome", "turnId": "m2", "reason": "completed"},
        line(5, "user", text("go on")),
        line(6, "assistant", text("Mended.")),
    ]


LACKS = {}
TOKENS = (100 + 7, 20 + 3, 50, 5)


def hard_case():
    first = [
        line(1, "user", text("<system-reminder>other1</system-reminder>"), visibility="llm_only"),
        line(2, "user", text("typed1"), text("<system-reminder>other2</system-reminder>")),
        line(3, "assistant", {"type": "thinking", "thinking": "thought1"}, text("Yes.")),
        line(4, "user", text("BYOK Error: seen1"), visibility="user_only"),
    ]
    later = [
        line(5, "user", text("undone1")),
        line(6, "assistant", text("undone2")),
        line(7, "user", text("typed2"), after=4),
        line(8, "user", text("other3"), visibility="llm_only"),
        line(9, "assistant", text("Done.")),
        compaction("s1", "USER: typed2", "provider_switch_serialization"),
        {"type": "stray1"},
    ]
    fork = [header("fork", parent=SESSION, forkedAtMessageId="m4"), *first]
    fork += [line(40, "user", text("typed3"), after=4), line(41, "assistant", text("Forked."))]
    folder = ".factory/sessions/-src-folder1"
    log = f"{folder}/{SESSION}"
    start = header(title="title1", cwd="/src/folder1")
    return [
        {
            f"{log}.jsonl": [start, *first],
            f"{log}.settings.json": settings(40, 10),
            f"{log}.settings.json.bak": {"role": "user", "content": "scratch1"},
        },
        {f"{log}.jsonl": [start, *first, *later]},
        {f"{folder}/fork.jsonl": fork, f"{folder}/fork.settings.json": settings(7, 3)},
        {f"{log}.jsonl": [start | {"title": "title2", "lastCwd": "/src/folder2"}, *first, *later]},
        {f"{log}.settings.json": settings(100, 20, 50, 5)},
    ]
