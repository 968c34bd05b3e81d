"""Erasing a store whose pages have been split and merged many times, while others write to it."""

import random
import re
import struct
import threading
from pathlib import Path

import apsw
from support import at

from smithd import Client
from smithd.model import NewTrace


def fill(client, rng, count):
    """In no order of time, so that rows move between pages."""
    for _ in range(count // 500):
        traces = []
        for _ in range(500):
            name = "gone" if rng.random() < 0.1 else "kept"
            text = " ".join(f"{name}x{rng.getrandbits(32):x}" for _ in range(rng.choice([3, 10, 40, 100])))
            time = at(rng.randrange(10**6))
            traces.append(
                NewTrace(session=f"{name}{rng.randrange(9)}", role="user", content=text, created_at=time)
            )
        client.traces.add_many(traces)


def leave_copies(path):
    """As SQLite before 3.55 does now and then, in the gap of a table's page."""
    data, left = bytearray(path.read_bytes()), 0
    for page in range(8192, len(data), 8192):
        cells, end = struct.unpack_from(">HH", data, page + 3)
        if data[page] == 13 and end - 8 - 2 * cells > 20:
            data[page + end - 5 : page + end], left = b"gonex", left + 1
    path.write_bytes(data)
    assert left > 100


def test_no_copy_of_a_forgotten_row_is_left_in_any_page(client, smith, home):
    for number in range(9):
        client.sessions.create(id=f"gone{number}", project="old", parent="gone0" if number else None)
    fill(client, random.Random(1), 6000)
    smith("daemon", "stop")
    leave_copies(home / ".smith/smith.db")
    done, written = threading.Event(), []

    def write():
        with Client() as other:
            rng = random.Random(2)
            while not done.is_set():
                time = at(rng.randrange(10**6))
                written.append(
                    other.traces.add(session="live", role="user", content="word " * 300, created_at=time)
                )

    (writer := threading.Thread(target=write)).start()
    try:
        assert client.forget(session="gone0").sessions == 9
    finally:
        done.set()
        writer.join()
    files = list(Path(home, ".smith").glob("smith.db*"))
    assert [len(re.findall(b"gonex", path.read_bytes())) for path in files] == [0] * len(files)
    assert client.sessions.get("live").trace_count == len(written) and client.search("keptx")
    db = apsw.Connection(str(home / ".smith/smith.db"), flags=apsw.SQLITE_OPEN_READONLY)
    assert db.pragma("integrity_check") == "ok"
    db.close()
