"""Titles, folders and token totals of real logs, worked out from the raw files without the importers."""

import pytest

from smithd.formats import installed_formats

from .reading import History

# Input, output, cache reads and cache writes, with those of subagents.
TOKENS = {
    "copilot-cli/agent-sessions/small.jsonl": (100, 15, 5, 0),
    "copilot-cli/toolpath/events.jsonl": (54, 3141, 198884, 22998),
    "gemini-cli/agent-sessions/chats/*": (12422, 228, 11502, 0),
    "gemini-cli/ai-sessions/chats/*": (34028, 6223, 86702, 0),
    "gemini-cli/toolpath/chats/*.json": (24130, 1380, 27702, 0),
    "gemini-cli/toolpath/chats/*.jsonl": (38754, 1080, 67148, 0),
    "opencode/agent-sessions/storage/session/*/*": (120, 16, 0, 0),
    "opencode/generated-1.19.6/opencode.db": (3000, 150, 0, 0),
    "opencode/git-ai/opencode.db": (10, 20, 0, 0),
    "opencode/toolpath/export.json": (12340, 1480, 122368, 0),
    "pi/pi-mono/compaction-excerpt.jsonl": (39, 2387, 1188802, 46195),
    "pi/pi-mono/large-session-head.jsonl": (112, 11184, 1596007, 131936),
    "pi/toolpath/convo.jsonl": (32397, 1555, 0, 0),
}


def history_of(samples, pattern):
    [path] = (samples / "logs").glob(pattern)
    return History().read(installed_formats()[pattern.partition("/")[0]], path)


@pytest.mark.parametrize("pattern", TOKENS)
def test_token_totals(samples, pattern):
    history = history_of(samples, pattern)
    assert tuple(map(sum, zip(*map(history.tokens, history.sessions), strict=True))) == TOKENS[pattern]


@pytest.mark.parametrize(
    ("pattern", "title", "cwd", "first_message"),
    [
        ("copilot-cli/git-ai/*", None, "/Users/test/project", "2026-05-12 00:21:10"),
        (
            "gemini-cli/toolpath/chats/*.json",
            "Find where Gemini CLI stores conversations.",
            None,
            "2026-04-17 15:21:47",
        ),
        (
            "opencode/generated-1.19.6/*.db",
            "Nightly backup setup",
            "/home/dev/scratch/demo",
            "2026-12-25 08:29:22",
        ),
        ("pi/pi-mono/large-*", None, "/Users/badlogic/workspaces/pi-mono", "2025-11-20 23:33:01"),
    ],
)
def test_titles_folders_and_times(samples, pattern, title, cwd, first_message):
    history = history_of(samples, pattern)
    [session] = history.sessions.values()
    assert (session.title, session.cwd) == (title, cwd)
    assert str(history.traces()[0].created_at).startswith(first_message)
