"""Forgetting from the screen."""

from pathlib import Path

import pytest

from smithd import NewTrace


@pytest.fixture(autouse=True)
def talk(client):
    texts = ["count the herons", "the heron's code is plugh7731", "three herons"]
    client.traces.add_many([NewTrace(session="s", role="user", content=text) for text in texts])


def contents(client):
    return [trace.content for trace in client.traces.list("s")]


async def test_a_trace_goes_only_on_y_and_leaves_the_files_and_the_preview(home, client, screen):
    store = Path(client.daemon.status().database).parent
    (store / "safety").mkdir(exist_ok=True)
    (store / "safety" / "old.db").write_text("plugh7731")
    client.call("backup", path=str(home / "mine.db"))
    async with screen("heron", size=(200, 40)) as s:
        await s.press(*["up"] * ["plugh" in row.text for row in s.rows].index(True))
        for refusal in ("escape", "n"):
            await s.press("ctrl+x")
            await s.sees("This will forget 1 trace:", "plugh7731", "safety copies", "old.db")
            await s.press("enter", "ctrl+x", refusal)
            await s.sees("3 hits")
        assert len(contents(client)) == 3
        await s.press("ctrl+x")
        await s.sees("forget for good")
        await s.press("y")
        await s.sees("Forgot 1 trace", "may still have it", "mine.db")
        await s.press("escape")
        await s.sees("2 hits", "2 prompts")
        assert "plugh" not in s.text
    assert contents(client) == ["count the herons", "three herons"]
    assert not [path for path in store.rglob("*") if path.is_file() and b"plugh7731" in path.read_bytes()]


@pytest.mark.parametrize(("query", "keys"), [("", []), ("plugh", ["ctrl+t"])])
async def test_a_sessions_row_stands_for_all_of_it(client, screen, query, keys):
    async with screen(query) as s:
        await s.press(*keys, "ctrl+x")
        await s.sees("This will forget 1 session, 3 traces:")
        await s.press("y")
        await s.sees("Forgot 1 session")
    assert not client.sessions.list()


async def test_from_a_transcript_a_trace_widens_to_its_session(client, screen):
    async with screen("plugh") as s:
        await s.press("ctrl+o")
        await s.sees("match 1 of 1", "three herons")
        await s.press("ctrl+x")
        await s.sees("This will forget 1 trace:", "plugh7731")
        await s.press("s")
        await s.sees("This will forget 1 session, 3 traces:")
        await s.press("y")
        await s.sees("Forgot 1 session")
        await s.press("escape")
        await s.sees("0 hits")
        assert "heron" not in s.text
    assert not client.sessions.list()


async def test_a_memory_is_erased(client, screen):
    client.facts.add("[b]Otters\x1b[2J hold hands")
    async with screen("otters") as s:
        await s.press("ctrl+x")
        await s.sees("This will forget 1 memory", "[b]Otters hold hands")
        await s.press("y")
        await s.sees("Forgot 1 memory")
    assert not any(b"hold hands" in file.read_bytes() for file in Path(client.places.home).glob("smith.db*"))
    assert not client.memory.list()
    assert len(contents(client)) == 3


async def test_a_task_does_not_stand_for_its_session(client, screen):
    claim = client.tasks.claim("feed the walrus", session="s")
    client.tasks.complete("feed the walrus", token=claim.token)
    async with screen("walrus") as s:
        assert s.rows[0].task
        await s.press("ctrl+x")
        await s.sees("Select a trace, a session or a memory")


async def test_what_went_meanwhile_is_an_error_and_no_success(client, screen):
    async with screen("plugh") as s:
        await s.press("ctrl+x")
        await s.sees("forget for good")
        client.sessions.delete("s")
        await s.press("y")
        await s.sees("no session")
        assert "Forgot" not in s.text
