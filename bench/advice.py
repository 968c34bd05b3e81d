"""The speed of `fixes`, `blame` and the hook."""

import json
import random
import statistics
import subprocess
import sys
from typing import Any

from corpus import PROJECTS, Text
from harness import SMITH, Home, medians, ms, percentile, row, timed

# The corpus has their words, and none of them as a failure.
ERRORS = [
    "TypeError: expected str, bytes or os.PathLike object, not NoneType",
    "ModuleNotFoundError: No module named 'yaml'",
    "ValueError: invalid literal for int() with base 10: 'x'",
    "fatal: The current branch main has no upstream branch.",
    "OSError: [Errno 98] Address already in use",
    "AttributeError: 'NoneType' object has no attribute 'name'",
    "error: the file is not a directory",
    "AssertionError: assert 1 == 2",
]


def report(name: str, times: list[float]) -> None:
    slow = percentile(times, 95)
    row(
        name, f"{ms(slow)}; median {ms(statistics.median(times))} ({len(times)} calls)", "100 ms", slow <= 0.1
    )


def run(home: Home) -> None:
    daemon, rng = home.connect(), random.Random(1)
    failed = daemon.call("search", {"failed_only": True, "limit": 5000})["hits"]
    stored = [
        daemon.call("traces.get", {"session": h["session"], "id": h["id"]}) for h in rng.sample(failed, 80)
    ]
    errors = ERRORS * 3 + [trace["content"] for trace in stored]
    filters: list[dict[str, Any]] = [{}, {"project": PROJECTS[0]}]
    report(
        "`fixes`, p95",
        [timed(daemon.call, "fixes", {"error": e} | extra) for extra in filters for e in errors],
    )
    texts = {name: "\n".join(lines) for name, lines in Text(rng).files}
    names = rng.sample(list(texts), 60)
    names += ["__init__.py", "json/__init__.py", "none.py"]
    asked = [{"path": name} for name in names]
    asked += [{"path": f"{PROJECTS[0]}/{name}", "root": PROJECTS[0]} for name in names]
    report("`blame` of a file, p95", [timed(daemon.call, "blame", params) for params in asked])
    edits = daemon.call("search", {"tool": "Edit", "kind": "tool_call", "limit": 5000})["hits"]
    asked = []
    for hit in rng.sample(edits, 60):
        edit = daemon.call("traces.get", {"session": hit["session"], "id": hit["id"]})["parts"][0]["input"]
        # Half are lines of an edit, and half of the file that it was drawn from.
        text = texts[edit["file_path"].removeprefix(f"{hit['project']}/")]
        at = text.count("\n") + 2
        for number in (at + edit["new_string"].count("\n") // 2, rng.randrange(1, at)):
            file = {"path": edit["file_path"], "text": f"{text}\n{edit['new_string']}", "numbers": [number]}
            asked.append({"files": [file], "root": hit["project"]})
    report("`blame` of a line, p95", [timed(daemon.call, "blame_lines", params) for params in asked])
    folders = [
        {"path": f"{PROJECTS[0]}/{name}/", "root": PROJECTS[0]} for name in ("asyncio", "json", "test")
    ]
    report("`blame` of a folder, p95", [timed(daemon.call, "blame", params) for params in folders * 5])
    events = {
        "at a session's start": {"hook_event_name": "SessionStart", "cwd": PROJECTS[0]},
        "after a failure": {"hook_event_name": "PostToolUseFailure", "cwd": PROJECTS[0], "error": ERRORS[1]},
        "with recall": {
            "hook_event_name": "UserPromptSubmit",
            "cwd": PROJECTS[0],
            "prompt": "why does the socket time out",
        },
    }

    def seconds(command: list[str], input: str) -> float:
        return timed(
            lambda: subprocess.run(
                command, input=input.encode(), env=home.env, capture_output=True, check=True
            )
        )

    for name, event in events.items():
        ours, bare = medians(
            lambda event=event: seconds([SMITH, "hook", "--recall"], json.dumps(event)),
            lambda: seconds([sys.executable, "-c", "import json, socket"], ""),
        )
        row(
            f"`smith hook` {name}",
            f"{ms(ours)}; bare Python {ms(bare)}; {ours / bare:.2f} ×",
            "2 ×",
            ours <= 2 * bare,
        )
