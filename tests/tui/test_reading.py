import pytest

from smithd import NewTrace


async def test_the_preview_shows_commands_failures_and_diffs(history, screen):
    async with screen("E0308", size=(200, 50)) as s:
        await s.sees(
            "$ cargo build --release", "✗ failed", "Edit src/exif.rs", "-let mut buffer = [0i8; 256];"
        )
        await s.press("ctrl+u", *"E0412")
        await s.sees("✗ failed, exit 101", "+use lru::LruCache;")


async def test_the_preview_marks_what_the_turns_call_failed(client, screen):
    for command, output, success in [("grep ibis a", "", False), ("pytest | tail", "ibis: 1 failed", True)]:
        both = {"session": "s", "call_id": command, "action": "run"}
        client.traces.add(role="assistant", kind="tool_call", content=command, command=command, **both)
        client.traces.add(role="tool", content=output, success=success, **both)
    async with screen("ibis", size=(200, 50)) as s:
        await s.sees("$ grep ibis a", "$ pytest | tail", "✗ failed")
        assert s.text.count("✗ failed") == 1
        assert s.text.index("✗ failed") > s.text.rindex("$ pytest | tail")


async def test_the_preview_goes_to_where_the_words_stand_together(client, screen):
    content = "red herring\n" + "filler\n" * 200 + "the red fox\n" + "filler\n" * 200
    client.traces.add(session="s", role="user", content=content)
    async with screen("fox red", size=(80, 24)) as s:
        await s.sees("▌ the red fox")


async def test_a_transcript_has_matches_subagents_and_a_summary(history, screen):
    async with screen("send_receipt", size=(80, 24)) as s:
        await s.press("ctrl+o")
        await s.sees("match ", " of 5")
        seen = set()
        for _ in range(5):
            before = s.text.splitlines()[0]
            await s.press("n")
            await s.until(lambda: s.text.splitlines()[0] != before)  # noqa: B023
            seen.add(s.text.splitlines()[0])
        assert len(seen) == 5
        assert {line.startswith(" subagent") for line in seen} == {True, False}
        await s.press("p")
        await s.sees(before)
        await s.press("a")
        await s.until(lambda: s.text.startswith(" subagent") != before.startswith(" subagent"))
        await s.press("s")
        await s.sees("Summary", "Tokens")
        await s.press("escape", "ctrl+o")
        await s.sees("everywhere")


async def test_a_long_session_loads_as_it_scrolls(client, screen):
    texts = [f"turn {n}." if n != 10_000 else "the ibis" for n in range(20_000)]
    client.traces.add_many([NewTrace(session="s", role="user", content=text) for text in texts])
    async with screen("ibis") as s:
        await s.press("ctrl+o")
        await s.sees("match 1 of 1", "▌ the ibis", "turn 10001.")
        assert len(s.app.screen.reader.blocks) < 500
        for key, goal in (("pagedown", "turn 10060."), ("pageup", "turn 9940.")):
            for _ in range(20):
                if goal not in s.text:
                    await s.press(key)
            assert goal in s.text
        await s.press("g")
        await s.sees("turn 0.")
        await s.press("G")
        await s.sees("turn 19999.")


@pytest.mark.slow
async def test_a_huge_trace_opens_at_its_match_and_unfolds(client, screen):
    lines = [f"line {n} of some long output" for n in range(180_000)]
    lines[150_000] = "the tapir"
    client.traces.add(session="s", role="tool", content="\n".join(lines))
    async with screen("tapir") as s:
        await s.sees("▌   the tapir", "line 150001 ")
        await s.press("tab")
        await s.sees("Too long for the shell's line")
        await s.press("ctrl+o")
        await s.sees("match 1 of 1", "the tapir")
        await s.press("pagedown", "pagedown")
        await s.sees("more lines")
        await s.press("o")
        await s.sees("the tapir")
        await s.press("pagedown", "pagedown")
        await s.sees("line 150080 ")


async def test_looking_at_a_summary_stores_nothing(client, screen):
    client.traces.add(session="s", role="user", content="count the ibises")
    async with screen("ibises") as s:
        await s.press("ctrl+o")
        await s.sees("match 1 of 1")
        await s.press("s")
        await s.sees("Summary", "Traces")
    assert client.sessions.get("s").summary is None
