import os
import signal
import subprocess
import sys

import pytest
from history import write_history
from smithd.tui.choosing import Choice
from smithd.tui.settings import load_settings
from textual import events

from smithd import NewTrace, ValidationError
from smithd.model import PARENT_AGENT


def add(client, session, *contents, role="user"):
    client.traces.add_many([NewTrace(session=session, role=role, content=text) for text in contents])


async def test_an_empty_box_shows_recent_sessions_and_typing_searches(history, screen):
    async with screen() as s:
        await s.sees("10 sessions", "npm run typecheck")
        assert [row.text for row in s.rows[:2]] == ["Upgrade to React 19", "Fix the arm64 build"]
        await s.press(*"jiter")
        await s.sees("jiter → jitter", "why does the jitter matter?", "random.uniform")
        lines = s.text.splitlines()
        assert lines[-3].split()[:4] == ["▶", "2w", "claude", "billing"]
        assert "jiter" in lines[-2]
        await s.press("ctrl+t")
        await s.sees("1 session ")
        await s.press("escape")
        assert await s.choice() is None


async def test_a_burst_of_keys_keeps_its_order_and_tab_takes_the_last_query(history, screen):
    async with screen("jitter") as s:
        for key in ["ctrl+u", *"E041x", "backspace", "2", "tab"]:
            s.app.post_message(events.Key(key, key if len(key) == 1 else None))
        assert await s.choice() == Choice("text", "cargo test")


async def test_emacs_keys_edit_the_box(screen):
    async with screen("one two three") as s:
        await s.press("ctrl+w", "ctrl+a", "ctrl+d", "ctrl+f", "X", "ctrl+e", "alt+b", "ctrl+k", "ctrl+b", "!")
        assert s.search.box.value == "nXe! "
        await s.press("ctrl+e", "ctrl+u", "ctrl+d")
        assert await s.choice() is None


async def test_scopes_and_modes_narrow_and_say_so(home, client, screen, monkeypatch):
    (home / "app" / ".git").mkdir(parents=True)
    (home / "app" / "web").mkdir()
    monkeypatch.chdir(home / "app" / "web")
    for id, folder in (("web", "app/web"), ("app", "app"), ("other", "other")):
        client.sessions.create(id=id, cwd=str(home / folder), project=str(home / folder.split("/")[0]))
        add(client, id, f"walrus in {id}")
    async with screen("walrus") as s:
        await s.press(*["up"] * [row.session for row in s.rows].index("other"))
        for sessions in ({"web", "app"}, {"web"}, {"other"}):
            await s.press("ctrl+r")
            await s.until(lambda: {row.session for row in s.rows} == sessions)  # noqa: B023
            # Rows that come live must not change what "this session" means.
            listing = s.search.listing
            add(client, "elsewhere", "news")
            await s.until(lambda: s.search.listing is not listing)  # noqa: B023
        await s.press("z", "ctrl+s")
        await s.sees(
            "Nothing matches “walrusz”", "session:other", "The scope is this session", "mode is exact"
        )


async def test_scrolling_loads_more_and_live_rows_keep_the_selection(client, screen):
    add(client, "s", *(f"heron {n}" for n in range(100)))
    async with screen("heron") as s:
        await s.sees("+ hits")
        await s.press(*["pageup"] * 5, "down", "ctrl+p")
        await s.sees("100 hits")
        selected = s.search.rows.selected.key
        add(client, "t", "heron")
        await s.sees("101 hits")
        assert s.search.rows.selected.key == selected != s.rows[0].key


async def test_the_first_run_imports_and_a_killed_daemon_comes_back(home, client, screen):
    write_history(home)
    async with screen(imports=True) as s:
        await s.sees("10 sessions", "Imported", "codex")
        os.kill(client.daemon.status().pid, signal.SIGKILL)
        await s.press(*"jitter")
        await s.sees("why does the jitter matter?")


@pytest.mark.parametrize("role", ["user", "assistant"])
async def test_stored_text_stays_text(client, screen, role):
    text = "otter [/tmp] [@click=app.quit]x <b>tag</b> \x1b]0;title\x07\x1b[2J漢字\r\x9b &#x202e; :smile:"
    client.sessions.create(id="s", title="[/b] \x1b[31mred", project="/[bold]\x1b[0m", source="\n[/]")
    add(client, "s", text, role=role)
    async with screen("otter") as s:
        await s.sees("[/b] red", "▌ otter [/tmp] [@click=app.quit]x <b>tag</b> 漢字", ":smile:")
        assert s.text.replace("\n", "").isprintable()
        assert {strip.cell_length for strip in s.app.screen._compositor.render_strips()} == {100}
        await s.press("ctrl+y")
        await s.sees("Copied: otter [/tmp]")
        assert s.app.clipboard == "otter [/tmp] [@click=app.quit]x <b>tag</b> 漢字 &#x202e; :smile:"


async def test_a_subagents_prompt_is_not_the_persons(client, screen):
    client.traces.add(session="s", role="user", name=PARENT_AGENT, content="find the lynx")
    async with screen("lynx") as s:
        await s.sees("parent agent")
        assert "you" not in s.text


async def test_enter_resumes_or_offers_a_note(client, resumable, screen):
    add(client, "from-a-script", "zebras")
    async with screen("zebras kind:message") as s:
        assert [row.session for row in s.rows] == ["from-a-script", resumable.id]
        await s.press("enter")
        await s.sees("cannot be resumed: smith knows no way")
        await s.press("ctrl+y")
        assert "smith show from-a-script" in s.app.clipboard
        await s.press("escape", "alt+1")
        assert await s.choice() == Choice("resume", resumable.id)


@pytest.mark.parametrize("in_transcript", [False, True])
async def test_a_key_offers_the_installed_agents_and_forks_in_a_transcript(
    client, resumable, screen, in_transcript
):
    async with screen("zebras kind:message") as s:
        if in_transcript:
            await s.press("ctrl+o")
            await s.sees("count the zebras", "fork")
        await s.press("f3")
        await s.sees("Fork after this turn in" if in_transcript else "Continue in", "1   Claude Code")
        await s.press("1")
        at = client.traces.list(resumable.id)[0].id if in_transcript else None
        assert await s.choice() == Choice("resume", resumable.id, "claude-code", at)


async def test_keys_can_be_changed_and_the_help_shows_them(screen):
    async with screen(keys={"scope": "ctrl+s f2"}, theme="light") as s:
        await s.press("ctrl+s")
        await s.sees("this project", "fuzzy")
        await s.press("f1")
        await s.sees("Ctrl-S, F2", "next scope")
        await s.press("escape")
        await s.sees("this project")


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ('theme = "pink"', "no theme 'pink'"),
        ('mode = "vague"', "no mode 'vague'; choose from fuzzy, exact, recall"),
        ("hight = 3", "unknown field `hight`"),
        ('keys.fly = "f2"', "no action 'fly'"),
        ('keys.scope = "Ctrl-T"', "'Ctrl-T' is no key"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, setting, problem):
    (tmp_path / "config.toml").write_text(f"[screen]\n{setting}")
    with pytest.raises(ValidationError, match=f"config.toml.*{problem}"):
        load_settings(str(tmp_path / "config.toml"))


def test_the_first_rows_need_no_markdown_and_no_importers():
    code = "import sys, smithd.tui.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "smithd.tui.rows" in loaded
    assert not {"markdown_it", "pygments", "smithd.importers", "smithd.daemon.store"} & set(loaded)
