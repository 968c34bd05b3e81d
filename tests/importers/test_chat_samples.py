"""Real logs of aider, Cursor, llm, agentsmith and the web chats. The figures come from the raw files."""

import pytest


@pytest.fixture
def sessions_in(monkeypatch, request, samples):
    monkeypatch.setenv("TZ", "UTC")
    client = request.getfixturevalue("client")

    def run(name):
        before = {session.id for session in client.sessions.list()}
        report = client.import_logs([str(samples / name)])
        assert report.errors == []
        return [session for session in client.sessions.list() if session.id not in before]

    return run


def test_token_totals(sessions_in, client):
    for name, totals in {
        "aider/aider-a": (17810, 688),
        "aider/aider-b": (19913, 880),
        "aider/aider-c": (60896, 2819),
        "aider/aider-d": (25700, 1221),
        "llm/generated-0.36": (47, 133),
        "llm/generated-0.27.1": (0, 0),
    }.items():
        summaries = [client.sessions.summarize(session.id) for session in sessions_in(f"logs/{name}")]
        used = [summary.usage for summary in summaries if summary.usage]
        assert summaries
        assert (sum(each.input for each in used), sum(each.output for each in used)) == totals, name


def test_titles_and_times(sessions_in):
    for name, expected in {
        "chatgpt/librechat-tree": ("Assist user with summary", "2024-05-01 17:37:11"),
        "claude-ai/claude-to-sqlite-artifacts": ("LLM Pricing Calculator", "2024-10-17 03:28:33"),
        "claude-ai/claude-to-sqlite-example": ("Bash Command for OpenAI API", "2024-10-18 05:30:10"),
    }.items():
        [session] = sessions_in(f"logs/{name}")
        assert (session.title, f"{session.created_at:%F %T}") == expected


def test_agentsmith_s_database_and_lines_are_the_same_history(sessions_in, client, samples):
    assert {(each.id, each.source, each.summary) for each in sessions_in("peers/agentsmith/history.db")} == {
        ("debug", "agentsmith", "A JSON parsing bug was fixed."),
        ("notes", "agentsmith", None),
    }
    report = client.import_logs([str(samples / "peers/agentsmith/traces.jsonl")])
    assert (report.sessions, report.traces, report.revised) == (0, 0, 0)
