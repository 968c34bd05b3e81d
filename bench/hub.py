"""What `make bench-hub` does: shared claims beside the bare driver, and a first sync beside the import."""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable
from typing import Any

from harness import SMITH, heading, row, sampled, scratch_home, timed, wait_until_idle
from hub_servers import KINDS, Server
from run import corpus_of

from smithd.client.connection import connect
from smithd.paths import Places

CLIENTS, SECONDS, ROUNDS = 50, 3, 3

Claim = Callable[[str], object]


def bare(kind: str, url: str) -> Claim:
    """One atomic statement, as durable as smith's."""
    if kind == "postgres":
        import psycopg

        db = psycopg.connect(url, autocommit=True)
        insert = "INSERT INTO claims VALUES (%s, 'me', now() + '10 min') ON CONFLICT DO NOTHING"
        return lambda key: db.execute(insert, (key,))
    if kind == "mongodb":
        import pymongo

        claims: Any = pymongo.MongoClient(url, w="majority", journal=True).get_default_database().claims
        return lambda key: claims.insert_one({"_id": key, "owner": "me"})
    import redis

    client = redis.Redis.from_url(url)
    return lambda key: client.set(key, "me", nx=True, px=600_000)


def through_smith(home: str) -> Claim:
    daemon = connect(Places(home))
    return lambda key: daemon.call("tasks.claim", {"title": key, "owner": "me"})


def client(make: Callable[[], Claim], name: str, start: Any, counts: Any) -> None:
    claim, count = make(), 0
    claim(name)
    start.wait()
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        claim(f"{name} {(count := count + 1)}")
    counts.put(count)


def rate(make: Callable[[], Claim]) -> float:
    forks = multiprocessing.get_context("fork")
    start, counts = forks.Barrier(CLIENTS), forks.Queue()
    clients = [
        forks.Process(target=client, args=(make, f"{time.time()} {n}", start, counts)) for n in range(CLIENTS)
    ]
    for process in clients:
        process.start()
    total = sum(counts.get(timeout=120) for _ in clients)
    for process in clients:
        process.join()
    return float(total) / SECONDS


def claims(server: Server) -> None:
    url = server.new_url()
    if server.kind == "postgres":
        import psycopg

        with psycopg.connect(url) as db:
            db.execute("CREATE TABLE claims (key text PRIMARY KEY, owner text, until timestamptz)")
    with scratch_home() as home:
        home.connect().call("hub.join", {"url": url, "history": False})
        rates = [
            (rate(lambda: through_smith(home.places.home)), rate(lambda: bare(server.kind, url)))
            for _ in range(ROUNDS)
        ]
    ours, theirs = map(statistics.median, zip(*rates, strict=True))
    measured = f"{ours:,.0f}; bare driver {theirs:,.0f}; {ours / theirs:.2f} ×"
    row(f"{server.kind}: claims a second", measured, "0.5 ×", ours >= theirs / 2)


def first_syncs(servers: list[Server], messages: int) -> None:
    corpus = corpus_of(messages)
    with scratch_home(corpus) as source:
        imported = source.run(SMITH, "import")
        wait_until_idle(sender := source.connect())
        row(f"importing {messages:,} traces", f"{imported:.1f} s")
        for server in servers:
            url = server.new_url()
            with scratch_home() as target:
                key = None
                for verb, home, daemon in (
                    ("sending", source, sender),
                    ("receiving", target, target.connect()),
                ):
                    with sampled(home.memory, 0.25) as memory:
                        seconds = timed(daemon.call, "hub.join", {"url": url, "key": key})
                        seconds += timed(daemon.call, "hub.sync", {}, None)
                    key = daemon.call("hub.key", {})["key"]
                    peak = max(memory, default=0)
                    measured = f"{seconds:.1f} s; {seconds / imported:.2f} × the import; {peak:.0f} MB"
                    row(
                        f"{server.kind}: {verb} them",
                        measured,
                        "2 ×; 500 MB",
                        seconds <= 2 * imported and peak <= 500,
                    )
                assert daemon.call("daemon.status", {})["traces"] == messages
            sender.call("hub.leave", {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000, help="0 leaves out the sync")
    parser.add_argument("--without-claims", action="store_true")
    arguments, servers = parser.parse_args(), []
    heading("hub")
    try:
        for kind in KINDS:
            servers.append(Server(kind))
            if not arguments.without_claims:
                claims(servers[-1])
        if arguments.messages:
            first_syncs([server for server in servers if server.kind != "redis"], arguments.messages)
    finally:
        for server in servers:
            server.remove()


if __name__ == "__main__":
    main()
