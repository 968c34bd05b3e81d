"""Durable claims, beside processes that each write to one SQLite file themselves."""

import json
import multiprocessing
import selectors
import socket
import statistics
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial

import apsw
from harness import Home, heading, ms, row, scratch_home, wait_until_idle

from smithd import Client

PROCESSES = 50
SECONDS = 3
ROUNDS = 3
FINISHED = 1_000_000

SCHEMA = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS tasks (key TEXT PRIMARY KEY, owner TEXT, claimed_at REAL)"""
INSERT = "INSERT OR IGNORE INTO tasks VALUES (?, 'bench', ?) RETURNING 1"

# Connects, and gives a function that claims a title and tells whether it won.
Contender = Callable[[], Callable[[str], bool]]

forks = multiprocessing.get_context("fork")


def own_sqlite(home: Home) -> Callable[[str], bool]:
    db = apsw.Connection(str(home.path / "direct.db"))
    db.set_busy_timeout(60_000)
    db.execute(SCHEMA).fetchall()
    return lambda title: bool(db.execute(INSERT, (title, time.time())).get)


def bare_server(listener: socket.socket, home: Home) -> None:
    """The least that a daemon could do: the baseline's one insert, group commit, and a fixed reply."""
    db = apsw.Connection(str(home.path / "bare.db"))
    db.execute(SCHEMA).fetchall()
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    while True:
        waiting = []
        with db:
            for (connection, *_), _ in selector.select():
                if connection is listener:
                    selector.register(listener.accept()[0], selectors.EVENT_READ)
                elif line := connection.recv(4096):
                    db.execute(INSERT, (json.loads(line)["params"]["title"], time.time())).fetchall()
                    waiting.append(connection)
                else:
                    selector.unregister(connection).fileobj.close()
        for connection in waiting:
            connection.sendall(b'{"result": {"claimed": true}}\n')


def over_the_socket(home: Home, path: str | None = None) -> Callable[[str], bool]:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path or home.places.socket)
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


def medians(contenders: Sequence[Contender]) -> list[float]:
    rounds = [[rate(contender) for contender in contenders] for _ in range(ROUNDS)]
    return [statistics.median(rates) for rates in zip(*rounds, strict=True)]


def compare(home: Home, title: str) -> None:
    direct, *ours = medians([partial(way, home) for way in (own_sqlite, over_the_socket, with_the_client)])
    for way, measured in zip(("plain socket", "`Client`"), ours, strict=True):
        figures = f"{measured:,.0f} a second; own SQLite {direct:,.0f}; {measured / direct:.1f} ×"
        row(f"{PROCESSES} processes, {title}, {way}", figures, "3 ×", measured >= 3 * direct)


def ceiling(home: Home) -> None:
    with socket.create_server(str(home.path / "bare.sock"), family=socket.AF_UNIX) as listener:
        server = forks.Process(target=bare_server, args=(listener, home), daemon=True)
        server.start()
        contenders = partial(own_sqlite, home), partial(over_the_socket, home, listener.getsockname())
        direct, bare = medians(contenders)
        server.kill()
    row("a bare server, for scale", f"{bare:,.0f} a second; own SQLite {direct:,.0f}; {bare / direct:.1f} ×")


def run() -> None:
    heading("Claims")
    with scratch_home() as home:
        daemon = home.connect()
        own_sqlite(home)
        compare(home, "empty store")
        ceiling(home)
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
