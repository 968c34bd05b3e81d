"""A made-up agentsmith database."""

import apsw
from smithd.importers.agentsmith_db import FORMAT as FORMAT

FILE_NAME = "history.db"


def example(asked="marmalade", answer="no"):
    db = apsw.Connection(":memory:")
    db.execute(
        """
        CREATE TABLE sessions (id TEXT PRIMARY KEY, summary, updated_at);
        CREATE TABLE traces (id TEXT PRIMARY KEY, session_id, role, content, metadata, created_at, embedding);
        INSERT INTO sessions VALUES ('s1', 'About marmalade.', ''), ('empty', 'Nothing.', '');
        INSERT INTO traces VALUES
            ('t1', 's1', 'user', ?, '{}', '2026-03-01T10:00:00.123456789+00:00', NULL),
            ('t2', 's1', 'assistant', ?, '{"success": false}', '2026-03-01 10:00:01', NULL);
    """,
        (asked, answer),
    )
    return db.serialize("main")


LACKS = {
    "other": "its author chooses the roles",
    "undone": "it has no branches",
    "scratch": "it has no place of its own",
    "stray": "its records have no types",
    "thought": "it has only messages",
    "title": "it names no session",
    "folder": "it names no folder",
}
SOURCES = ["agentsmith"]
TOKENS = (0, 0, 0, 0)


def hard_case():
    data = example("typed1", "seen1")
    return [{FILE_NAME: data}, {"copy.db": data}]
