"""Databases to which rows are added."""

import json
from contextlib import closing

import apsw
import pytest

from smithd.formats import NewTrace, Source

from .logs import agentsmith_db, llm
from .reading import History


def saved(log, folder, change="SELECT 1"):
    (path := folder / log.FILE_NAME).write_bytes(log.example())
    return changed(path, change)


def changed(path, change):
    with closing(apsw.Connection(str(path))) as db:
        db.execute(change).fetchall()
    return path


def texts(log, path, state):
    return [each.content for each in log.FORMAT.read(Source(path), state) if isinstance(each, NewTrace)]


def test_llm_joins_both_generations_of_tables(tmp_path):
    history = History().read(llm.FORMAT, saved(llm, tmp_path))
    assert [(trace.role, trace.content, trace.model) for trace in history.traces()] == [
        ("user", "Oranges, sugar.\nprice this marmalade", None),
        ("assistant", "sugar", "old"),
        ("tool", "Error: closed", None),
        ("assistant", "Two pounds.", "old"),
        ("user", "Oranges, sugar. Halved?", None),
        ("assistant", "Divide.", "new"),
        ("assistant", "One pound.", "new"),
    ]
    assert history.texts(success=False) == ["Error: closed"]
    assert history.tokens("c1") == (55, 7, 15, 0)
    assert history.sessions["c1"].created_at.isoformat() == "2026-03-01T10:00:00+00:00"


def test_llm_reads_on_from_its_last_row(tmp_path):
    add = "INSERT INTO responses (id, prompt) VALUES ('{0}', '{0}')".format
    path, state = saved(llm, tmp_path, f"DELETE FROM turns; {add('second')}"), {}
    assert "Two pounds." in texts(llm, path, state)
    assert texts(llm, changed(path, add("third")), state) == ["second", "third"]
    assert "marmalade" not in json.dumps(state)
    assert "Two pounds." in texts(llm, changed(path, "UPDATE responses SET id = id || 'x'"), state)


def test_agentsmith_reads_new_rows_and_summaries_and_notices_a_replaced_database(tmp_path):
    path = saved(agentsmith_db, tmp_path)
    history = History().read(agentsmith_db.FORMAT, path)
    assert [(each.id, each.source, each.summary) for each in history.sessions.values()] == [
        ("s1", "agentsmith", "About marmalade.")
    ]
    assert "marmalade" not in history.state
    changed(path, "UPDATE sessions SET summary = 'Later.'")
    assert history.read_on(agentsmith_db.FORMAT, path).sessions["s1"].summary == "Later."
    state = json.loads(history.state)
    changed(path, "INSERT INTO traces VALUES ('t3', 's1', 'user', 'more', '{}', '2026-03-02', NULL)")
    assert texts(agentsmith_db, path, state) == ["more"]
    changed(path, "UPDATE traces SET id = id || 'x'")
    assert texts(agentsmith_db, path, state) == ["marmalade", "no", "more"]


@pytest.mark.parametrize(
    ("log", "change", "kept", "errors"),
    [
        (agentsmith_db, "UPDATE traces SET metadata = '{' WHERE id = 't1'", "no", 1),
        (agentsmith_db, "UPDATE traces SET content = CAST(x'61ff' AS TEXT)", "a\ufffd", 0),
        (llm, "DELETE FROM messages WHERE hash = 'h4'", "Two pounds.", 1),
        (llm, "UPDATE responses SET prompt = 7, datetime_utc = 'then', input_tokens = 'x'", "One pound.", 0),
    ],
)
def test_a_bad_row_costs_only_itself(tmp_path, log, change, kept, errors):
    history = History().read(log.FORMAT, saved(log, tmp_path, change))
    assert kept in history.texts()
    assert len(history.errors) == errors
