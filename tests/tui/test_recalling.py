import subprocess
import sys
from pathlib import Path

import pytest

from smithd import NewTrace

SMITH = str(Path(sys.executable).with_name("smith"))


def add_sightings(client, session, count, bird="heron"):
    """Each is unlike the others, since recall leaves out near-duplicates."""
    texts = [f"{bird} {session}a{n} {session}b{n} {session}c{n}" for n in range(count)]
    client.traces.add_many([NewTrace(session=session, role="user", content=text) for text in texts])


async def test_the_third_mode_answers_a_question(history, client, screen):
    question = "could somebody remind me why jitter matters?"
    async with screen(question) as s:
        await s.press("ctrl+s", "ctrl+s")
        await s.sees("recall ❯", "why does the jitter matter?")
        best = client.recall(question).hits[0]
        assert (s.rows[0].session, s.rows[0].trace) == (best.session, best.id)
        assert "jitter" in s.search.listing.words
        await s.press("ctrl+o")
        await s.sees("match ", " of ")
        await s.press("escape", "ctrl+s")
        await s.sees("fuzzy ❯")


async def test_an_empty_box_shows_the_newest_and_no_answer_names_the_mode(history, screen):
    async with screen(mode="recall") as s:
        await s.sees("10 sessions")
        await s.press("ctrl+t")
        await s.sees("+ hits")
        await s.press(*"quokka")
        await s.sees("Nothing matches “quokka”", "The mode is recall")


async def test_filters_apply(client, screen):
    add_sightings(client, "lake", 1)
    add_sightings(client, "river", 1)
    async with screen("where was the heron?", mode="recall", filters={"session": "river"}) as s:
        assert [row.session for row in s.rows] == ["river"]


async def test_scrolling_asks_for_more(client, screen):
    for n in range(100):
        add_sightings(client, f"lake{n}", 1)
    async with screen("where was the heron?", mode="recall") as s:
        await s.sees("+ hits")
        await s.press(*["pageup"] * 8)
        await s.sees("100 hits")
        assert len({row.key for row in s.rows}) == 100


async def test_the_sessions_view_reaches_past_a_session_with_many_hits(client, screen):
    add_sightings(client, "lake", 80, "grey heron")
    add_sightings(client, "river", 2, "grey heron")
    async with screen("where was the grey heron?", mode="recall") as s:
        await s.press("ctrl+t")
        await s.sees("2 sessions")
        assert sorted(row.session for row in s.rows) == ["lake", "river"]


@pytest.mark.parametrize(("flags", "mode"), [([], "recall"), (["--mode", "exact"], "exact")])
def test_the_setting_chooses_the_mode_unless_the_flag_does(client, terminal, flags, mode):
    add_sightings(client, "lake", 1)
    Path(client.places.config).write_text('[screen]\nmode = "recall"')
    terminal.start(SMITH, "search", "-i", *flags, "heron")
    terminal.sees(f"{mode} ❯", "lakea0")


def test_printing_points_to_smith_recall(home):
    done = subprocess.run([SMITH, "search", "--mode", "recall", "heron"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "smith recall" in done.stderr
