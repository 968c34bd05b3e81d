"""Clients that flood, stall or never read, beside one that behaves; and the WAL under constant readers."""

import os
import random
import socket
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

from smithd.client.connection import Connection
from smithd.daemon.peer import MAX_BUFFERED_BYTES
from smithd.daemon.store.writer import MAX_WAL_BYTES
from smithd.paths import Places
from smithd.protocol.framing import request_line
from stress.harness import Home, Row, prose, scratch_home

SECONDS = 5
# A flood takes its share of the processor, but may not queue its work ahead of the others'.
_WORST_RATIO = 25
# Buffers are copied as they grow, and each connection has a few replies in the making.
_MOST_MEGABYTES = 3 * MAX_BUFFERED_BYTES / 1e6
_TRACE = {"session": "s", "role": "user"}
# For each kind of client: its connections, what each sends without end, and whether it reads.
_RUDE = {
    "floods with searches": (1, request_line(1, "search", {"query": "rebuilda"}) * 100, True),
    "floods with writes": (1, request_line(1, "traces.add", _TRACE | {"content": "x"}) * 100, True),
    "floods with 16 MB requests": (
        1,
        request_line(1, "traces.list", {"session": "s", "limit": 1, "cursor": "x" * 16_000_000}),
        True,
    ),
    "never ends a request, on 20 connections": (20, b"x" * 100_000, False),
    "never reads, on 100 connections": (100, request_line(1, "traces.list", {"session": "big"}), False),
}


def _send(connection: socket.socket, data: bytes) -> None:
    with suppress(OSError):  # The daemon or the trial has closed it.
        while True:
            connection.sendall(data)


def _discard(connection: socket.socket) -> None:
    with suppress(OSError):
        while connection.recv(1 << 20):
            pass


@contextmanager
def _rude(home: Home, connections: int, data: bytes, reads: bool) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(connections):
            connection = stack.enter_context(socket.socket(socket.AF_UNIX))
            connection.connect(home.places.socket)
            stack.callback(connection.shutdown, socket.SHUT_RDWR)
            threading.Thread(target=_send, args=(connection, data)).start()
            if reads:
                threading.Thread(target=_discard, args=(connection,)).start()
        yield


def _round_trip(places: Places, seconds: float) -> float:
    """The median time of a write and a search."""
    times, end = list[float](), time.monotonic() + seconds
    with closing(Connection(places)) as connection:
        while (began := time.monotonic()) < end or not times:
            connection.call("traces.add", _TRACE | {"content": "polite"})
            connection.call("search", {"query": "rebuilda"})
            times.append(time.monotonic() - began)
            time.sleep(0.01)
    return statistics.median(times)


def _wal_under_readers(chance: random.Random, scale: float) -> Row:
    end, peak, megabytes = threading.Event(), 0, max(1, round(240 * scale))

    def read() -> None:
        with closing(home.connect()) as connection:
            while not end.is_set():
                connection.call("traces.list", {"session": "s", "limit": 100})

    with scratch_home() as home, ThreadPoolExecutor() as pool:
        home.start()
        home.call("traces.add_many", traces=[_TRACE | {"content": prose(chance, 20)}] * 2000)
        readers = [pool.submit(read) for _ in range(6)]
        try:
            for _ in range(0, megabytes, 4):
                home.call("traces.add", session="big", role="user", content="." * 4_000_000, mask=False)
                peak = max(peak, os.path.getsize(f"{home.places.database}-wal"))
        finally:
            end.set()
        for reader in readers:
            reader.result()
    measured = f"at most {peak / 1e6:.0f} MB while {megabytes} MB were written"
    return Row("the WAL beside six constant readers", measured, peak < 2 * MAX_WAL_BYTES)


def run(chance: random.Random, scale: float) -> Iterator[Row]:
    for name, manner in _RUDE.items():
        # The client that behaves is another program.
        with scratch_home() as home, ProcessPoolExecutor(1) as polite:
            home.start()
            home.call(
                "traces.add_many", traces=[_TRACE | {"content": prose(chance, 40)} for _ in range(2000)]
            )
            home.call("traces.add", session="big", role="user", content="." * 10_000_000)
            alone = polite.submit(_round_trip, home.places, SECONDS * scale / 2).result()
            before = home.megabytes("VmHWM")
            with _rude(home, *manner):
                ratio = polite.submit(_round_trip, home.places, SECONDS * scale).result() / alone
                grown = home.megabytes("VmHWM") - before
        measured = f"a write and a search take {ratio:.1f} times as long; peak memory +{grown:.0f} MB"
        yield Row(f"beside a client that {name}", measured, ratio < _WORST_RATIO and grown < _MOST_MEGABYTES)
    yield _wal_under_readers(chance, scale)
