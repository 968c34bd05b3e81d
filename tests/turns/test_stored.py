"""Every feature tells the same story, from turns that follow their traces."""

import json
import random
import time
import zlib
from contextlib import closing

import apsw
import pytest
from support import at

from smithd.config import Settings
from smithd.daemon.store import sessions, traces
from smithd.daemon.store.deleting import delete_trace
from smithd.daemon.store.store import Store
from smithd.daemon.store.turns import save, turns_of, update_for
from smithd.errors import NotFoundError
from smithd.protocol.traces import AddTrace, DeleteTrace, ListTraces
from smithd.turns.builder import build

ERROR = "E   KeyError: 'price' in totals"


def test_a_failure_an_edit_and_ls_read_alike_everywhere(client, smith):
    client.sessions.create(id="s", project="/src/shop", cwd="/src/shop")
    edit = json.dumps({"path": "totals.py", "old_string": "row['cost']", "new_string": "row['price']"})
    client.traces.add(session="s", role="user", content="Mend the totals")
    steps = [("bash", "pytest", ERROR, False), ("edit_file", edit, "ok", True), ("bash", "ls", "a", True)]
    for name, content, output, success in [*steps, ("bash", "grep -r cost .", "", False)]:
        client.traces.add(session="s", role="assistant", kind="tool_call", name=name, content=content)
        client.traces.add(session="s", role="tool", name=name, content=output, success=success)
    client.traces.add(session="s", role="assistant", content="I renamed the key.")
    client.traces.add(session="s", role="user", content="/exit")

    (turn,) = client.turns.list("s")
    assert (turn.request, turn.answer, turn.outcome) == ("Mend the totals", "I renamed the key.", "failing")
    assert [call.outcome for call in turn.calls] == ["failed", "ok", "ok", "negative"]
    assert [edit.path for edit in turn.edits] == ["/src/shop/totals.py"]
    note = client.sessions.summarize("s")
    day = client.digest(since=at(0)).projects[0].days[0].sessions[0]
    assert turn.failures == note.failures == day.failing
    assert [(each.command, each.resolved) for each in turn.failures] == [("pytest", False)]
    assert note.files == day.files == ["totals.py"]
    found = client.fixes(ERROR)
    assert not found.fixes
    assert "- edited: totals.py\n>   -row['cost']\n>   +row['price']" in found.text
    assert [each.request.content for each in client.blame("/src/shop/totals.py")] == ["Mend the totals"]
    assert "session s left `pytest` failing" in client.brief("/src/shop", now=at(600)).text
    assert (client.stats().total.prompts, client.stats().total.failed) == (1, 1)
    shown = smith("show", "s").stdout
    assert shown.count("(failed)") == 1 and "-row['cost']\n  +row['price']" in shown


def test_turns_are_paged_and_filtered(client):
    for number in range(1, 6):
        client.traces.add(session="s", role="user", content=f"ask {number}", created_at=at(10 * number))
        client.traces.add(session="s", role="assistant", content="Yes?", created_at=at(10 * number + 5))
    page = client.turns.list("s", limit=2, offset=1, order="desc")
    assert ([turn.number for turn in page], page.total, page[0].outcome) == ([4, 3], 5, "asked")
    assert [turn.number for turn in client.turns.list("s", since=at(23), until=at(30))] == [2, 3]
    with pytest.raises(NotFoundError):
        client.turns.list("nobody")


def stored_turns(client, count):
    """The records, once the daemon has stored so many."""
    deadline = time.monotonic() + 60
    with closing(apsw.Connection(client.daemon.status().database, flags=apsw.SQLITE_OPEN_READONLY)) as db:
        while len(records := db.execute("SELECT record FROM turns").fetchall()) != count:
            assert time.monotonic() < deadline, len(records)
            time.sleep(0.05)
    return b"".join(zlib.decompress(record) for (record,) in records)


@pytest.mark.slow
@pytest.mark.parametrize("count", [3, 1500])
def test_turns_are_stored_in_the_background_and_forget_with_their_traces(client, count):
    prompts = [{"session": "s", "role": "user", "content": f"ask about heron {n}"} for n in range(count)]
    client.call("traces.add_many", traces=prompts)
    assert b"heron" in stored_turns(client, count)
    assert client.stats().total.prompts == count
    client.forget(text="heron")
    assert client.turns.list("s")[0].request == "ask about [forgotten] 0"
    assert b"heron" not in stored_turns(client, count)
    client.sessions.delete("s")
    assert stored_turns(client, 0) == b""


@pytest.mark.parametrize("seed", range(6))
async def test_turns_built_in_steps_are_those_built_at_once(tmp_path, seed):
    dice, path = random.Random(seed), str(tmp_path / "smith.db")
    store, ids = Store(path, Settings(str(tmp_path / "config.toml"))), []

    def change(tx, number):
        if ids and dice.random() < 0.1:
            return delete_trace(tx, DeleteTrace("s", ids.pop(dice.randrange(len(ids)))))
        call = {"call_id": f"c{number - dice.randrange(4)}", "name": "Bash"}
        fields = dice.choice(
            [
                {"role": "user", "content": dice.choice(["go on", "/clear", "/review"])},
                {"role": "assistant", "content": f"Answer {number}."},
                {
                    "role": "assistant",
                    "content": "make",
                    "kind": "tool_call",
                    **call,
                    "call_id": f"c{number}",
                },
                {"role": "tool", "content": "error: no", "success": dice.random() < 0.5, **call},
            ]
        )
        ids.append(str(number))
        late = dice.randrange(9) if dice.random() < 0.1 else 0
        return traces.add_trace(
            tx, AddTrace(session="s", id=ids[-1], created_at=at(100 + number - late), **fields)
        )

    def both(db):
        key, whole = sessions.existing_key(db, "s"), traces.list_traces(db, ListTraces("s", 1000)).traces
        return turns_of(db, key), build(whole, ""), update_for(db, key)

    try:
        for number in range(60):
            await store.write(lambda tx, number=number: change(tx, number))
            stepwise, at_once, update = await store.read(both)
            assert stepwise == at_once
            if dice.random() < 0.6:
                await store.write(lambda tx, update=update: save(tx, [update]))
    finally:
        await store.close()
