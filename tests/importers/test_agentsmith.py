from datetime import UTC, datetime

import pytest

from .logs import agentsmith as log


def test_lines_keep_their_ids_times_and_metadata(imported):
    history = imported(log, *log.example())
    assert list(history.by_id) == [("s1", "t1"), ("s1", "t2"), ("s2", "t3")]
    first, second, _ = history.traces()
    assert first.created_at == datetime(2026, 3, 1, 10, 0, 0, 123456, UTC)
    assert (first.success, second.success) == (None, False)
    assert second.metadata == {"success": False, "duration_ms": 8}


@pytest.mark.parametrize("key", ["id", "session_id", "role", "content", "created_at"])
def test_a_missing_field_is_named(imported, key):
    broken = log.trace("t1")
    del broken[key]
    history = imported(log, broken, log.trace("t2"))
    assert [(error.line, error.message) for error in history.errors] == [(1, f"`{key}` is missing")]
    assert list(history.by_id) == [("s1", "t2")]


@pytest.mark.parametrize(("key", "value"), [("metadata", []), ("id", 4), ("role", "")])
def test_a_wrong_field_is_named(imported, key, value):
    [error] = imported(log, log.trace("t1", **{key: value})).errors
    assert f"`{key}`" in error.message


def test_plain_spellings_of_roles_are_changed_and_others_kept(imported):
    roles = ["Human", "USER", "AI", "Tool", "agent", "Reviewer"]
    history = imported(log, *(log.trace(role, role=role) for role in roles))
    assert [t.role for t in history.traces()] == ["user", "user", "assistant", "tool", "agent", "Reviewer"]


def test_an_unclear_time_costs_no_message(imported):
    history = imported(log, log.trace("t1", created_at=1772359200), log.trace("t2", created_at="soon"))
    first, second = history.traces()
    assert first.created_at == datetime(2026, 3, 1, 10, tzinfo=UTC)
    assert (second.created_at, second.metadata) == (None, {"created_at": "soon"})
    assert [warning.line for warning in history.warnings] == [2]
