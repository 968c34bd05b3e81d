"""Sessions and traces."""

import sqlite3

import apsw
import pytest
from support import at, contents, ids

from smithd import ConflictError, NotFoundError, Usage, ValidationError


def test_a_trace_comes_back_as_given(client):
    given = {
        "id": "t1",
        "session": "s'; DROP TABLE entries; --",
        "role": "critic",
        "kind": "tool_call",
        "name": "Bash",
        "content": " nul \0 escape \x1b[31m 日本語 🌍\r\n",
        "parts": [{"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}],
        "metadata": {"nested": {"list": [1, 2.5, None, True]}},
        "success": False,
        "created_at": at(0.000001),
        "usage": Usage(1, 2, 3, 4),
        "paths": ["a.py"],
    }
    client.traces.add(**given)
    (stored,) = client.traces.list(given["session"])
    assert {name: getattr(stored, name) for name in given} == given


def test_arguments_that_repeat_the_content_are_stored_once_and_come_back_whole(client):
    old, new = 'say("größe 🌍")\n\treturn \0 [1,2]', "a second text\t[0,5] with a \\ in it"
    arguments = {old: 1, "old": old, "list": [new, new], "other": "a long text that the content lacks"}
    parts = [{"type": "tool_use", "input": arguments}, "\t[0,5]"]
    call = {"role": "assistant", "kind": "tool_call", "content": f"a.py\n{old}\n{new}", "parts": parts}
    client.traces.add(session="s", id="t", **call)
    assert client.traces.get("s", "t").parts == parts
    db = apsw.Connection(client.places.database, flags=apsw.SQLITE_OPEN_READONLY)
    stored, valid = db.execute("SELECT parts, json_valid(parts) FROM entries WHERE id = 't'").get
    db.close()
    assert valid and stored.count("größe") == stored.count("second") == 1
    assert client.traces.update("s", "t", metadata={"seen": True}).parts == parts
    client.forget(text="a.py")
    assert client.traces.get("s", "t").parts == parts


def test_the_same_id_stores_nothing_new(client):
    client.traces.add(session="s", id="t", role="user", content="first")
    assert client.traces.add(session="s", id="t", role="user", content="second").content == "first"
    many = [
        {"session": session, "id": "t", "role": "user", "content": "third"} for session in ("s", "o", "o")
    ]
    assert client.traces.add_many(many).added == 1
    assert contents(client, "s") == ["first"]


@pytest.mark.parametrize("bad", [{"role": 5}, {"created_at": "0001-01-01T00:00:00+09:00"}])
def test_many_traces_are_stored_all_or_not_at_all(client, bad):
    good = {"session": "s", "role": "user", "content": "x"}
    with pytest.raises(ValidationError):
        client.traces.add_many([good, good | bad])
    assert client.daemon.status().sessions == 0


def test_paging_skips_nothing_within_one_instant(client):
    client.traces.add_many(
        [
            {"session": "s", "id": f"t{n}", "role": "user", "content": "x", "created_at": at(n // 10)}
            for n in range(30)
        ]
    )
    everything = [f"t{n}" for n in range(30)]
    for order, expected in (("asc", everything), ("desc", everything[::-1])):
        page = client.traces.list("s", limit=7, order=order)
        found = ids(page)
        while page.cursor:
            page = client.traces.list("s", limit=7, order=order, cursor=page.cursor)
            found += ids(page)
        assert found == expected
    assert ids(client.traces.list("s", after=at(0), before=at(2))) == everything[10:20]
    assert ids(client.traces.around("s", "t10", earlier=2, later=1)) == everything[8:12]


def test_long_traces_can_be_cut(client):
    client.traces.add(session="s", role="user", content="x" * 100, parts=["y" * 100])
    (trace,) = client.traces.list("s", max_chars=10)
    assert (trace.content, trace.omitted, trace.parts) == ("x" * 10, 90, None)


def test_a_session_follows_its_traces(client):
    for seconds, text in ((50, "later"), (10, "/clear"), (20, "Mend the\nbuild")):
        client.traces.add(session="s", role="user", content=text, created_at=at(seconds))
    session = client.sessions.get("s")
    assert (session.created_at, session.updated_at, session.trace_count) == (at(10), at(50), 3)
    assert (session.title, session.opening) == (None, "Mend the build")


def test_sessions_are_listed_newest_first_with_filters(client):
    for n in range(6):
        client.sessions.create(id=f"s{n}", project=f"/src/p{n % 2}", user=f"u{n % 3}", created_at=at(n // 2))
    assert ids(client.sessions.list()) == ["s5", "s4", "s3", "s2", "s1", "s0"]
    assert ids(client.sessions.list(project="p1", user="u0")) == ["s3"]
    assert ids(client.sessions.list(limit=2, offset=1)) == ["s4", "s3"]
    assert ids(client.sessions.list(cursor=client.sessions.list(limit=3).cursor)) == ["s2", "s1", "s0"]


def test_a_session_is_found_by_a_unique_start(client):
    for id in ("abc1", "abc1/agent", "abd", "abd2", "a%"):
        client.sessions.create(id=id)
    assert [client.sessions.find(start).id for start in ("abc", "abd", "abc1/", "a%")] == [
        "abc1",
        "abd",
        "abc1/agent",
        "a%",
    ]
    with pytest.raises(ConflictError, match="abc1, abd"):
        client.sessions.find("ab")


def test_deleting_a_session_takes_its_subagents_and_every_word(client):
    client.sessions.create(id="s", title="Titled", project="p", user="u")
    client.sessions.create(id="s/a", parent="s")
    for session in ("s", "s/a"):
        client.traces.add(
            session=session, role="tool", name="Bash", success=False, content="Ünïcode \x1b[1m 語"
        )
    client.sessions.summarize("s")
    assert client.sessions.delete("s").deleted
    assert not client.sessions.delete("s").deleted
    with pytest.raises(NotFoundError):
        client.traces.list("s/a")
    db = apsw.Connection(client.daemon.status().database)
    assert db.execute("SELECT count(*) FROM entries; SELECT count(*) FROM vocabulary").get == [0, 0]


def test_a_summary_is_stored_and_found(client):
    client.traces.add(session="s", role="user", content="Rotate the certificates")
    note = client.sessions.summarize("s")
    assert client.sessions.get("s").summary == note.summary
    assert [hit.session for hit in client.search("certificates", type="summary")] == ["s"]


def test_any_sqlite_reads_the_text(client):
    client.traces.add(session="s", role="user", content="plain text", created_at=at(0))
    db = sqlite3.connect(client.daemon.status().database)
    rows = db.execute("SELECT session, content, created_at FROM traces").fetchall()
    db.close()
    assert rows == [("s", "plain text", "2026-03-02T10:00:00.000Z")]
