import os

import pytest
from support import at, write

from smithd.formats import installed_formats

WRITERS = [format for format in installed_formats().values() if format.writer]


@pytest.fixture
def agents(home, monkeypatch):
    """Stand-ins that note how they were started, and keep the file that they are given to load."""
    script = '#!/bin/sh\necho "$PWD $*" >> "$HOME/started"\n'
    script += 'for x; do [ -f "$x" ] && cp "$x" "$HOME/loaded.json"; done; true\n'
    for format in WRITERS:
        write(home / "bin" / format.writer.program, script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")


@pytest.fixture
def stored(client, home, agents):
    """A session of two turns whose log is gone."""
    (folder := home / "kiln").mkdir()
    client.sessions.create(id="old", source="claude-code", cwd=str(folder), log="/gone.jsonl", title="Jam")
    edit = [{"type": "tool_use", "input": {"file_path": "a.py", "old_string": "1", "new_string": "2"}}]
    traces = [
        {"role": "user", "content": "why is the jam runny?"},
        {"role": "assistant", "kind": "thinking", "content": "a private thought"},
        {"role": "assistant", "kind": "tool_call", "name": "shell", "call_id": "a", "command": "make jam"},
        {"role": "assistant", "kind": "tool_call", "name": "Edit", "call_id": "b", "parts": edit},
        {"role": "tool", "kind": "tool_result", "call_id": "b", "content": "edited", "success": True},
        {"role": "tool", "kind": "tool_result", "call_id": "a", "content": "no pectin", "success": False},
        {"role": "assistant", "content": "It lacks pectin.", "usage": {"input": 70, "output": 7}},
        {"role": "user", "content": "taken back", "metadata": {"other_branch": True}},
        {"role": "user", "content": "add apples"},
        {"role": "assistant", "content": "Apples are in."},
    ]
    defaults = {"session": "old", "content": ""}
    client.traces.add_many(
        [defaults | x | {"id": f"t{n}", "created_at": at(n)} for n, x in enumerate(traces)]
    )
    return folder
