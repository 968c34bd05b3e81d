"""Memories on the screen."""


async def test_a_memory_is_previewed_whole_and_that_is_no_use(client, screen):
    old = client.facts.add("[b]Staging\x1b[2J listens on 8080", evidence="the compose file", agent="ops")
    new = client.facts.add("It moved", supersedes=[old.id])
    client.episodes.add("Reset the heron", "failure", ["Ask first"], actions=[{"type": "drop"}])
    async with screen("staging") as s:
        await s.sees("outdated", "[b]Staging listens on 8080", f"Superseded by {new.id}", "agent ops")
        await s.press("ctrl+u", *"heron")
        await s.sees("Episode", "- Ask first", "Did: drop")
    assert not client.memory.stats().most_accessed
