"""Durable claims, beside processes that each write to one SQLite file themselves."""

import json
import multiprocessing
import socket
import statistics
import time
import uuid
from collections.abc import Callable
from functools import partial

import apsw
from harness import Home, heading, ms, row, scratch_home, wait_until_idle

from smithd import Client

PROCESSES = 50
SECONDS = 3
ROUNDS = 3
FINISHED = 1_000_000

# Connects, and gives a function that claims a title and tells whether it won.
Contender = Callable[[], Callable[[str], bool]]

forks = multiprocessing.get_context("fork")


def own_sqlite(home: Home) -> Callable[[str], bool]:
    db = apsw.Connection(str(home.path / "direct.db"))
    db.set_busy_timeout(60_000)
    db.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL").fetchall()
    db.execute("CREATE TABLE IF NOT EXISTS tasks (key TEXT PRIMARY KEY, owner TEXT, claimed_at REAL)")
    insert = "INSERT OR IGNORE INTO tasks VALUES (?, 'bench', ?) RETURNING 1"
    return lambda title: bool(db.execute(insert, (title, time.time())).get)


def over_the_socket(home: Home) -> Callable[[str], bool]:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(home.places.socket)
    replies = connection.makefile("rb")

    def claim(title: str) -> bool:
        params = {"title": title, "owner": "bench"}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tasks.claim", "params": params}
        connection.sendall(json.dumps(request).encode() + b"\n")
        return json.loads(replies.readline())["result"]["claimed"]

    return claim


def with_the_client(home: Home) -> Callable[[str], bool]:
    client = Client(home.places.home)
    client.tasks.claim("warm up")
    return lambda title: client.tasks.claim(title).claimed


def together(
    contender: Contender, processes: int, work: Callable[[Callable[[str], bool]], object]
) -> tuple[float, list]:
    """The time from a common start until the last process is done, and what each gave."""
    gate, end, results = forks.Barrier(processes + 1), forks.Barrier(processes + 1), forks.SimpleQueue()

    def run() -> None:
        claim = contender()
        gate.wait()
        began = time.perf_counter()
        results.put((work(claim), began, time.perf_counter()))
        end.wait()  # Ending a process takes time from the others.

    workers = [forks.Process(target=run) for _ in range(processes)]
    for worker in workers:
        worker.start()
    gate.wait()
    gave, starts, ends = zip(*(results.get() for _ in workers), strict=True)
    end.wait()
    for worker in workers:
        worker.join()
    return max(ends) - min(starts), list(gave)


def rate(contender: Contender, processes: int = PROCESSES) -> float:
    def work(claim: Callable[[str], bool]) -> int:
        name, won, until = uuid.uuid4().hex, 0, time.perf_counter() + SECONDS
        while time.perf_counter() < until:
            won += claim(f"{name} {won}")
        return won

    seconds, won = together(contender, processes, work)
    return sum(won) / seconds


def compare(home: Home, title: str) -> None:
    contenders = [partial(way, home) for way in (own_sqlite, over_the_socket, with_the_client)]
    rounds = [[rate(contender) for contender in contenders] for _ in range(ROUNDS)]
    direct, *ours = map(statistics.median, zip(*rounds, strict=True))
    for way, measured in zip(("plain socket", "`Client`"), ours, strict=True):
        figures = f"{measured:,.0f} a second; own SQLite {direct:,.0f}; {measured / direct:.1f} ×"
        row(f"{PROCESSES} processes, {title}, {way}", figures, "3 ×", measured >= 3 * direct)


def run() -> None:
    heading("Claims")
    with scratch_home() as home:
        daemon = home.connect()
        own_sqlite(home)
        compare(home, "empty store")
        client = partial(with_the_client, home)
        row("one process, `Client`", f"{rate(client, 1):,.0f} a second")
        races = [together(client, PROCESSES, lambda claim, n=n: claim(f"race {n}")) for n in range(5)]
        assert all(sum(won) == 1 for _, won in races)
        row(
            f"{PROCESSES} processes race for one task", ms(statistics.median(seconds for seconds, _ in races))
        )
        for _ in range(FINISHED // 10_000):
            history = [{"title": uuid.uuid4().hex, "timestamp": 1, "result": "done"} for _ in range(10_000)]
            daemon.call("tasks.import", {"state": {"history": history}})
        wait_until_idle(daemon)
        compare(home, f"{FINISHED:,} finished tasks")
