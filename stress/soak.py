"""200 clients for ten minutes, while one import follows another."""

import random
import statistics
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

from smithd.client.connection import Connection
from smithd.errors import SmithError
from stress.harness import Home, Row, none_of, prose, scratch_home, write_log

CLIENTS, SECONDS = 200, 600
# An agent thinks between its requests, for up to this long.
_PAUSE_SECONDS = 5
_LOG_LINES = 400


def _one_job(connection: Connection, name: str, chance: random.Random) -> Counter[str]:
    call, kind = connection.call, chance.random()
    if kind < 0.6:
        call("traces.add", {"session": name, "role": "user", "content": prose(chance, 40)})
        return Counter(requests=1, traces=1)
    if kind < 0.8:
        call("search" if kind < 0.77 else "recall", {"query": prose(chance, 2)})
        return Counter(requests=1)
    if kind < 0.85:
        call("traces.list", {"session": "seed", "limit": 50})
        return Counter(requests=1)
    task = {"title": f"job {chance.randrange(5000)}"}
    if token := call("tasks.claim", task | {"owner": name, "attached": True})["token"]:
        call("tasks.complete", task | {"token": token})
    return Counter(requests=2 if token else 1)


def _client(home: Home, name: str, seed: float, end: threading.Event, errors: list[str]) -> Counter[str]:
    chance, done = random.Random(seed), Counter[str]()
    while not end.is_set():
        try:
            with closing(home.connect()) as connection:
                for _ in range(chance.randint(1, 20)):
                    if not end.wait(chance.uniform(0, _PAUSE_SECONDS)):
                        done += _one_job(connection, name, chance)
        except SmithError as error:
            errors.append(str(error))
            end.wait(1)
    return done


def _importer(home: Home, chance: random.Random, end: threading.Event, errors: list[str]) -> Counter[str]:
    done = Counter[str]()
    for number in count():
        texts = [prose(chance, 40) for _ in range(_LOG_LINES)]
        report = home.call("import", paths=[write_log(home.path / f"{number}.jsonl", f"log-{number}", texts)])
        errors += map(str, report["errors"])
        done += Counter(imported=_LOG_LINES)
        if end.wait(1):
            break
    return done


def run(chance: random.Random, scale: float) -> Iterator[Row]:
    errors, end, memory, descriptors = list[str](), threading.Event(), list[float](), list[float]()
    with scratch_home() as home, ThreadPoolExecutor(CLIENTS + 1) as pool:
        home.start()
        home.call("traces.add_many", traces=[{"session": "seed", "role": "user", "content": "seed"}] * 50)
        work = [
            pool.submit(_client, home, f"agent-{n}", chance.random(), end, errors) for n in range(CLIENTS)
        ]
        work.append(pool.submit(_importer, home, chance, end, errors))
        try:
            for _ in range(100):
                time.sleep(SECONDS * scale / 100)
                memory.append(home.megabytes())
                descriptors.append(home.descriptors())
        finally:
            end.set()
        done = sum((each.result() for each in work), Counter[str]())
        stored = home.call("daemon.status")["traces"] - 50
    load = f"{done['requests']:,} requests of {CLIENTS} clients, beside {done['imported']:,} imported traces"
    yield none_of("errors", errors, load)
    sent = done["traces"] + done["imported"]
    yield Row("traces stored", f"{stored:,} of {sent:,}", stored == sent)
    # Caches take minutes to fill, so a shorter run cannot tell that from a leak.
    for name, samples in (("memory in MB", memory), ("descriptors", descriptors)) if scale >= 1 else ():
        fifths = [statistics.median(samples[start : start + 20]) for start in range(0, 100, 20)]
        measured = ", ".join(f"{each:.0f}" for each in fifths)
        yield Row(
            f"{name}, by fifths; the last within 10% of the third", measured, fifths[4] <= fifths[2] * 1.1
        )
