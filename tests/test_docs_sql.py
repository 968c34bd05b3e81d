"""The manual's SQL runs on a read-only connection, and the view that it calls stable keeps its columns."""

import sqlite3
from contextlib import closing

import history
from manual import ROOT, blocks


def test_the_queries_give_rows(home, client):
    history.write_history(home)
    client.import_logs()
    queries = blocks(ROOT / "docs/sql.md", "sql")
    with closing(sqlite3.connect(f"{(home / '.smith/smith.db').as_uri()}?mode=ro", uri=True)) as store:
        assert queries and [query for query in queries if not store.execute(query).fetchall()] == []
        columns = {column[0] for column in store.execute("SELECT * FROM traces").description}
    assert columns >= {
        "session",
        "id",
        "position",
        "role",
        "kind",
        "name",
        "content",
        "success",
        "created_at",
    }
