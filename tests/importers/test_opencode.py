import json

import apsw
import pytest

from smithd.formats import PARENT_AGENT, Source

from .logs import opencode
from .logs.opencode import FORMAT, START, bash, message, reply, text
from .reading import History, write

SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE session (id PRIMARY KEY, parent_id, directory, title, time_created);
    CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
    CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_created, time_updated, data);
    CREATE TABLE session_message (id PRIMARY KEY, session_id, type, seq, time_created, time_updated, data)"""


class Database:
    def __init__(self, path):
        self.path, self.db, self.clock = path, apsw.Connection(str(path)), START
        self.db.execute(SCHEMA).fetchall()

    def put(self, table, *values):
        self.db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(values))})", values)

    def save(self, session, *messages, parent=None, title="Jam day"):
        self.clock += 1
        self.put("session", session, parent, "/src/kiln", title, START)
        for each in messages:
            info = each["info"]
            self.put("message", info["id"], session, info["time"]["created"], self.clock, json.dumps(info))
            for part in each["parts"]:
                self.put("part", part["id"], info["id"], session, START, self.clock, json.dumps(part))


@pytest.fixture
def database(tmp_path):
    made = Database(tmp_path / "opencode.db")
    yield made
    made.db.close()


def tree(folder, messages):
    for each in messages:
        id = each["info"]["id"]
        write(folder / f"storage/message/ses_1/{id}.json", [each["info"]])
        for part in each["parts"]:
            write(folder / f"storage/part/{id}/{part['id']}.json", [part])
    return write(folder / "storage/session/global/ses_1.json", [opencode.session()])


def test_a_session(imported):
    history = imported(opencode, json.loads(opencode.example()))
    assert history.texts(role="user") == ['is "marmalade" jam?', "make"]
    assert [(t.success, t.stopped) for t in history.traces(role="tool")] == [
        (False, None),
        (None, "refused"),
        (None, None),
    ]
    assert history.texts(role="system", kind="summary") == ["We made jam."]
    assert history.tokens("ses_1") == (12, 60, 400, 28)


def test_the_database_the_tree_and_the_export_agree(imported, database, tmp_path):
    database.save("ses_1", *opencode.messages())
    exported = imported(opencode, json.loads(opencode.example())).contents
    assert History().read(FORMAT, database.path).contents == exported
    assert History().read(FORMAT, tree(tmp_path / "old", opencode.messages())).contents == exported


def test_the_database_outranks_the_tree_beside_it(database, tmp_path):
    database.save("ses_1", reply("m1", text("New.")), title="Renamed")
    history = History().read(FORMAT, database.path).read(FORMAT, tree(tmp_path, [reply("m1", text("Old."))]))
    assert (history.texts(), history.sessions["ses_1"].title) == (["New."], "Renamed")


def test_only_changed_sessions_are_read_again(database):
    def changed():
        return [getattr(record, "kind", record.id) for record in FORMAT.read(Source(database.path), state)]

    state = {}
    database.save("ses_1", message("m1", "user", text("jam?")))
    database.save("ses_2", reply("m2", bash("c", "running", metadata={"output": "so far"})))
    database.save("ses_empty")
    assert changed() == ["ses_1", "message", "ses_2", "tool_call"]
    assert changed() == []
    database.save("ses_2", reply("m2", bash("c", "completed", output="done")))
    assert changed() == ["ses_2", "tool_call", "tool_result"]
    assert "jam" not in json.dumps(state).lower()


def test_a_database_replaced_by_an_older_one_is_noticed(database, tmp_path):
    database.clock += 1000
    database.save("ses_1", reply("m1", text("One.")))
    history = History().read(FORMAT, database.path)
    older = Database(tmp_path / "older.db")
    older.save("ses_1", reply("m0", text("Zero.")))
    older.db.close()
    database.db.close()
    assert history.read_on(FORMAT, older.path.replace(database.path)).texts() == ["One.", "Zero."]


def test_subagents_and_titles_that_say_nothing(database):
    database.save("a", reply("m1", text("One.")), title="New session - 2026-03-01T10:00:00.000Z")
    database.save("b", message("m2", "user", text("look")), parent="a")
    database.save("c", message("m3", "user", text("closer")), parent="b")
    history = History().read(FORMAT, database.path)
    assert {id: each.parent for id, each in history.sessions.items()} == {"a": None, "a/b": "a", "b/c": "a/b"}
    assert history.sessions["a"].title is None
    assert history.texts(name=PARENT_AGENT) == ["look", "closer"]


def test_a_bad_row_costs_only_itself(database):
    database.save("ses_1", reply("m1", text("Lost."), text("Kept.")), message("m2", [], text("No role.")))
    database.db.execute("UPDATE part SET data = '{' WHERE id = 'm1p0'")
    history = History().read(FORMAT, database.path)
    assert (history.texts(), len(history.errors)) == (["Kept."], 2)


def test_the_next_schema_carries_a_session_on(database):
    database.save("ses_1", message("m1", "user", text("jam?")))
    state = {"status": "completed", "input": {"path": "a.py"}, "content": [text("x = 1")]}
    content = [text("Reading."), {"type": "tool", "id": "c1", "name": "read", "state": state}]
    rows = [
        ("user", {"text": "jam?"}),
        ("assistant", {"model": {"id": "m-2"}, "tokens": {"input": 4}, "content": content}),
        ("synthetic", {"text": "a reminder"}),
        ("compaction", {"summary": "We read."}),
    ]
    for seq, (kind, data) in enumerate(rows):
        time = START + 5000 * seq
        database.put("session_message", f"n{seq}", "ses_1", kind, seq, time, time, json.dumps(data))
    history = History().read(FORMAT, database.path)
    assert history.texts() == ["jam?", "Reading.", "a.py", "x = 1", "We read."]
    assert history.traces(role="assistant")[0].model == "m-2"
    assert history.tokens("ses_1") == (4, 0, 0, 0)


def test_the_folder_with_the_credentials_is_no_location(tmp_path):
    folder = tmp_path / "opencode"
    write(folder / "auth.json", [{}])
    write(folder / "opencode-beta.db", [])
    found = FORMAT.locations({"HOME": "/home/ada", "XDG_DATA_HOME": str(tmp_path), "OPENCODE_DB": "mine.db"})
    assert found == [
        folder / name for name in ("opencode.db", "opencode-beta.db", "mine.db", "storage/session")
    ]


def test_an_undo_is_marked_until_it_is_redone(tmp_path):
    said = [
        message("m1", "user", text("jam?")),
        reply("m2", text("One."), bash("c", "completed", output="Two.")),
    ]
    history, path = History(), tmp_path / "opencode.db"
    for revert, marked in [
        ({"messageID": "m1"}, ["jam?", "One.", "make", "Two."]),
        ({"messageID": "m2", "partID": "m2p1"}, ["make", "Two."]),
        (None, []),
    ]:
        path.write_bytes(opencode.database((opencode.session(revert=revert), said)))
        assert history.read_on(FORMAT, path).texts(metadata={"other_branch": True}) == marked
