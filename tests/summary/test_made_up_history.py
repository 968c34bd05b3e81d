import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from msgspec import convert, to_builtins
from smithd.importers import claude_code, codex

from smithd.daemon.summary.note import summarize
from smithd.formats import Amendment, NewSession, NewTrace, Source
from smithd.model import Session, Trace
from smithd.turns.builder import build

ROOT = Path(__file__).parents[2]
NOW = datetime(2025, 6, 20, 16, tzinfo=UTC)


@pytest.fixture
def summaries(tmp_path, monkeypatch):
    """The summary of each made-up session by title, from the files that the importers would find."""
    monkeypatch.syspath_prepend(ROOT / "examples")
    from history import write_history

    write_history(tmp_path, NOW)
    sessions, traces = {}, {}
    for log_format in (claude_code.FORMAT, codex.FORMAT):
        for folder in log_format.locations({"HOME": str(tmp_path)}):
            for path in folder.rglob("*.jsonl"):
                source = Source(path)
                assert log_format.detect(source)
                for record in log_format.read(source, {}):
                    fields = {key: value for key, value in to_builtins(record).items() if value is not None}
                    if isinstance(record, NewSession):
                        sessions.setdefault(record.id, {"source": log_format.name}).update(fields)
                    elif isinstance(record, NewTrace | Amendment):
                        traces.setdefault((record.session, record.id), {}).update(fields)
                assert not source.errors
    stored = convert(list(traces.values()), list[Trace])
    assert all(NOW - timedelta(weeks=3) < trace.created_at < NOW for trace in stored)
    found = {}
    for key, fields in sessions.items():
        if "parent" not in fields:
            own = [trace for trace in stored if trace.session == key]
            ids = [key, *(id for id in sessions if id.startswith(f"{key}/"))]
            session = convert({"created_at": own[0].created_at, "updated_at": NOW, **fields}, Session)
            found[session.title] = summarize(
                session, {id: build([t for t in stored if t.session == id], session.cwd) for id in ids}
            )
    return found


def test_the_stories_come_out_as_told(summaries):
    assert len(summaries) == 10
    assert [title for title, summary in summaries.items() if summary.cut_off] == ["Upgrade to React 19"]
    left_failing = [f.command for summary in summaries.values() for f in summary.failures if not f.resolved]
    assert left_failing == ["npm run test:a11y"]
    assert sum(len(summary.commits) for summary in summaries.values()) == 4
    assert summaries["Slow invoice list"].refused == ["dropdb billing_dev && createdb billing_dev"]
    assert summaries["Duplicate receipts from webhooks"].files == ["billing/webhooks.py"]
    assert summaries["Dark mode for the shop"].todos == ["Check the contrast of sale badges (in progress)"]


def test_the_manual_shows_a_real_summary(summaries):
    manual = " ".join((ROOT / "docs/summaries.md").read_text(encoding="utf-8").split())
    note = summaries["Fix the arm64 build"].summary
    assert (
        " ".join(
            re.sub(r"in /\S+/src/(.*) 2025.*?UTC", r"in /home/dev/src/\1 2025-06-20 14:00 UTC", note).split()
        )
        in manual
    )
