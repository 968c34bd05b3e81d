"""The speed of `memory.search` among many memories."""

import random
import statistics

from corpus import PROJECTS, Text
from harness import heading, ms, percentile, row, scratch_home, timed, wait_until_idle

from smithd.client.connection import Connection

MEMORIES = 100_000


def fill(daemon: Connection, text: Text) -> None:
    """Four facts to each episode, among ten agents and twenty projects."""
    rng = text.rng
    for number in range(MEMORIES):
        owner = {"agent": f"agent-{number % 10}", "project": rng.choice(PROJECTS), "importance": rng.random()}
        if number % 5:
            daemon.call("facts.add", {"text": f"{text.prose(1)} {text.prose(1)}"} | owner)
        else:
            episode = {"task": text.prose(1), "outcome": "success", "lessons": [text.prose(2)]}
            daemon.call("episodes.add", episode | owner)


def run() -> None:
    heading(f"{MEMORIES:,} memories")
    text = Text(random.Random(1))
    with scratch_home() as home:
        daemon = home.connect()
        row("storing one, durably", ms(timed(fill, daemon, text) / MEMORIES))
        wait_until_idle(daemon)
        sentences = [text.prose(1) for _ in range(100)]
        queries = sentences[:50] + [" ".join(sentence.split()[1:4]) for sentence in sentences[50:]]
        filters = [{}, {"agent": "agent-1"}, {"project": PROJECTS[0]}, {}, {"type": "episodic"}]
        times = [
            timed(daemon.call, "memory.search", {"query": q} | extra) for extra in filters for q in queries
        ]
        slow = percentile(times, 95)
        measured = f"{ms(slow)}; median {ms(statistics.median(times))} ({len(times)} queries)"
        row("`memory.search`, p95", measured, "20 ms", slow <= 0.02)
