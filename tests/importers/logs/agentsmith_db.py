"""A made-up agentsmith database."""

import apsw
from smithd.importers.agentsmith_db import FORMAT as FORMAT

FILE_NAME = "history.db"


def example():
    db = apsw.Connection(":memory:")
    db.execute("""
        CREATE TABLE sessions (id TEXT PRIMARY KEY, summary, updated_at);
        CREATE TABLE traces (id TEXT PRIMARY KEY, session_id, role, content, metadata, created_at, embedding);
        INSERT INTO sessions VALUES ('s1', 'About marmalade.', ''), ('empty', 'Nothing.', '');
        INSERT INTO traces VALUES
            ('t1', 's1', 'user', 'marmalade', '{}', '2026-03-01T10:00:00.123456789+00:00', NULL),
            ('t2', 's1', 'assistant', 'no', '{"success": false}', '2026-03-01 10:00:01', NULL);
    """)
    return db.serialize("main")
