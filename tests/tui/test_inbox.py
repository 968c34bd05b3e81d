"""The opening screen, marks, an answer's code, and searching in a transcript."""

import sys
from datetime import UTC, datetime, timedelta

import pytest
from smithd.tui.choosing import Choice
from smithd.tui.code import code_in


def talk(client, session, *texts, hours=0):
    for n, text in enumerate(texts):
        time = datetime.now(UTC) - timedelta(hours=hours)
        client.traces.add(session=session, role=("user", "assistant")[n % 2], content=text, created_at=time)


async def test_recent_waiting_sessions_come_first_and_states_change_live(client, screen):
    talk(client, "stale", "old jam", "Plums or pears, which is it?", hours=100)
    talk(client, "asks", "first request", "First answer.", "new jam", "Which jar do you want?", hours=2)
    talk(client, "done", "tea", "Brewed.")
    async with screen() as shown:
        await shown.sees("Which jar do you want?", "2 prompts")
        assert [(x.session, x.role) for x in shown.rows] == [
            ("asks", "waiting"),
            ("done", "done"),
            ("stale", "waiting"),
        ]
        assert "First answer" not in shown.text
        talk(client, "asks", "the small one")
        await shown.until(lambda: shown.rows[0].role == "running")
        await shown.press(*"is:waiting")
        await shown.until(lambda: [(x.session, x.role) for x in shown.rows] == [("stale", "waiting")])


async def test_keys_rename_and_star(client, screen):
    talk(client, "s", "make jam", "Made.")
    async with screen() as shown:
        await shown.press("f5")
        await shown.sees("★ make jam")
        await shown.press("f4")
        await shown.sees("title ❯")
        await shown.press("ctrl+u", *"Quince", "enter")
        await shown.sees("★ Quince")
    assert (client.sessions.get("s").title, client.sessions.get("s").starred) == ("Quince", True)


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ("Run:\n\n```sh\nmake jam\n```\nThen wait.", ["make jam"]),
        ("1. Run\n   ```\n   $ ls \\\n     -l\n   jam\n   $ pwd\n   ```", ["ls \\\n  -l\npwd"]),
        ("Try `ls -l`, as `jar.fill(x, y)` and `test = 1` fail in `ls`.", ["ls -l"]),
        ("No code here.", []),
    ],
)
def test_an_answers_code(answer, code):
    assert code_in(answer) == code


async def test_tab_offers_an_answers_code_blocks(client, screen):
    talk(client, "s", "how?", "For quince:\n```sh\nmake jam\n```\nor\n```sh\nmake jelly\n```")
    async with screen("quince") as shown:
        await shown.press("tab")
        await shown.sees("Put on the shell's line")
        await shown.press("2")
        assert await shown.choice() == Choice("text", "make jelly")


def test_a_slash_searches_in_a_transcript_also_when_typed_ahead(client, terminal):
    talk(client, "s", "make jam", "It needs pectin.", *(f"filler {n}" for n in range(200)))
    terminal.start(sys.executable, "-m", "smithd")
    terminal.sees("make jam")
    terminal.press("C-o")
    terminal.sees("/ search")
    terminal.press("/", "pectin", "Enter")
    terminal.sees("It needs pectin.", "match 1 of 1")


async def test_a_narrow_inbox_shows_the_branch_and_a_long_answers_request(client, screen):
    client.sessions.create(id="review", parent="gone", agent="review")
    talk(client, "review", "look it over", "Fine.", hours=1)
    client.sessions.create(id="s", title="Jam " * 30, branch="somebody/feature/plum-jam-in-jars")
    talk(client, "s", "boil the plums", "Stirred.\n\n" * 20 + "All boiled.")
    async with screen(size=(80, 24)) as shown:
        await shown.sees("… plum-jam-in-jars", "boil the plums", "All boiled.", "1 session ")


async def test_a_hit_names_a_session_that_has_no_title(client, screen):
    talk(client, "s", "make jam", "It needs pectin.")
    async with screen("pectin", size=(80, 24)) as shown:
        await shown.until(lambda: any("make jam" in x and "pectin" in x for x in shown.text.splitlines()[2:]))


async def test_the_menu_keeps_its_choice_in_sight(client, screen):
    talk(client, "s", "how?", "Quince:\n" + "".join(f"```\nstep{n} {'stir ' * 40}\n```\n" for n in range(9)))
    async with screen("quince", size=(80, 24)) as shown:
        await shown.press("tab")
        await shown.sees("▶ 1   step0", "\n        stir")
        await shown.press(*["down"] * 8)
        await shown.sees("▶ 9   step8")


async def test_blame_in_the_box_leads_to_the_turn(client, screen, home, monkeypatch):
    monkeypatch.chdir(home)
    (home / "jam.py").write_text("# By hand.\nSUGAR_PER_KILO = 750\n")
    talk(client, "s", "sweeten the jam")
    edit = '{"content": "SUGAR_PER_KILO = 750"}'
    client.traces.add(
        session="s",
        role="assistant",
        content=edit,
        kind="tool_call",
        name="Write",
        paths=[str(home / "jam.py")],
    )
    talk(client, "s", *["something else", "Done."] * 40)
    async with screen() as shown:
        await shown.press(*"blame:jam.py:1")
        await shown.sees("No agent is known to have written line 1.")
        await shown.press("backspace", "2")
        await shown.sees("wrote line 2: sweeten the jam")
        await shown.press("ctrl+o")
        await shown.sees("unfold", "SUGAR_PER_KILO")
