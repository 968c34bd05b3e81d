"""Recall's speed, by words alone and with vectors."""

import json
import random
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from corpus import Text
from harness import Home, ms, percentile, row, timed, wait_until_idle

from smithd.client.connection import Connection

VECTORS, DIMENSIONS = 200_000, 384


def questions(truth: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Questions about coding, and sentences of the corpus, all of whose words are common in it.

    Each is asked twice with no filter, and once under each of four.
    """
    written = json.loads(Path(__file__).with_name("questions.json").read_text())[:40]
    text, needle = Text(random.Random(2)), truth["needles"][30]
    asked = [each["question"] for each in written] + [text.prose(1) for _ in range(40)]
    filters = [{"project": needle["cwd"]}, {"exclude_session": needle["session"]}, {"success_only": True}]
    for extra in [{}, *filters, {}, {"since": "2026-10-25T00:00:00Z"}]:
        yield from ({"query": question} | extra for question in asked)


def random_vector(rng: random.Random) -> list[int]:
    return [byte - 128 for byte in rng.randbytes(DIMENSIONS)]


def add_vectors(daemon: Connection, rng: random.Random) -> int:
    added = 0
    for session in daemon.call("sessions.list", {})["sessions"]:
        traces = daemon.call("traces.list", {"session": session["id"], "max_chars": 0})["traces"]
        said = [trace for trace in traces if trace["kind"] == "message"][: VECTORS - added]
        given = [{"session": session["id"], "id": one["id"], "vector": random_vector(rng)} for one in said]
        added += daemon.call("vectors.add", {"vectors": given})["added"]
        if added == VECTORS:
            break
    return added


def report(name: str, daemon: Connection, asked: list[dict[str, Any]], target: float) -> None:
    times = [timed(daemon.call, "recall", params) for params in asked]
    slow = percentile(times, 95)
    measured = f"{ms(slow)}; median {ms(statistics.median(times))} ({len(times)} questions)"
    row(name, measured, f"{target * 1000:.0f} ms", slow <= target)


def run(home: Home, truth: dict[str, Any], with_vectors: bool) -> None:
    daemon, rng, asked = home.connect(), random.Random(1), list(questions(truth))
    wait_until_idle(daemon)
    report("recall by words, p95", daemon, asked, 0.05)
    if not with_vectors:
        return
    count = add_vectors(daemon, rng)
    asked = [params | {"vector": random_vector(rng)} for params in asked]
    report(f"recall with {count:,} random vectors, p95", daemon, asked, 0.12)
