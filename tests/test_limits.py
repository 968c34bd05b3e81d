"""What one client can take of the daemon. tests/test_protocol.py has the limits of a single request."""

import json
import os
import resource
import socket
from contextlib import ExitStack, closing, suppress

import apsw
import pytest
from support import Wire, contents, eventually, request

from smithd import Client, LimitError
from smithd.daemon.peer import MAX_BUFFERED_BYTES, MAX_CONNECTIONS, MAX_IN_FLIGHT_BYTES, MAX_WAITS
from smithd.daemon.store.writer import MAX_WAL_BYTES
from smithd.protocol.request import MAX_BATCH

MEGABYTE = "." * (1 << 20)


@pytest.fixture
def connect(client):
    path = client.daemon.status().socket
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Wire(path)))


def sent_until_refused(wire, line, most):
    """How many bytes the daemon takes before it stops reading."""
    wire.socket.settimeout(0.5)
    sent = 0
    with suppress(TimeoutError):
        while sent < most:
            wire.send(line)
            sent += len(line)
    return sent


def test_a_batch_has_a_limit(client):
    with pytest.raises(LimitError, match="`traces` may have at most"):
        client.call("traces.add_many", traces=[{}] * (MAX_BATCH + 1))


@pytest.mark.slow
def test_a_connection_too_many_is_told_so_and_gets_in_later(client, connect):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < 2 * MAX_CONNECTIONS:
        pytest.skip("this user may not open that many files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * MAX_CONNECTIONS), hard))
    wires = []
    for _ in range(MAX_CONNECTIONS - 1):  # The client has the other one.
        wires.append(connect())
        wires[-1].send(request(1, "daemon.hello"))
        assert "result" in wires[-1].read()
    with pytest.raises(LimitError, match="connections"):
        Client().daemon.status()
    wires[0].close()
    client.daemon.status()
    with Client() as another:
        assert another.daemon.status().healthy


@pytest.mark.slow
def test_waits_have_a_limit(client, connect):
    client.call("locks.acquire", name="held")
    wire = connect()
    wire.send(*(request(n, "locks.acquire", name="held", wait_ms=60_000) for n in range(MAX_WAITS + 1)))
    reply = wire.read()
    assert (reply["id"], reply["error"]["data"]["type"]) == (MAX_WAITS, "limit")


@pytest.mark.slow
def test_unfinished_requests_have_a_limit_over_all_connections(client, connect):
    wires = [connect() for _ in range(3)]
    for wire in wires:
        wire.socket.sendall(b"x" * (MAX_BUFFERED_BYTES * 2 // 5))
    assert "unfinished requests" in wires[-1].read()["error"]["message"]
    assert client.daemon.status().healthy


@pytest.mark.slow
def test_a_client_that_never_reads_is_no_longer_read_from(client, connect):
    client.traces.add(session="s", role="user", content=MEGABYTE)
    wire, line = connect(), json.dumps(request(1, "traces.list", session="s")).encode()
    assert sent_until_refused(wire, line, 10**7) < 2 * 10**6
    assert contents(client, "s") == [MEGABYTE]
    assert wire.read()["result"]["traces"][0]["content"] == MEGABYTE


@pytest.mark.slow
def test_large_writes_that_have_to_wait_do_not_pile_up(client, connect):
    line = json.dumps(request(1, "traces.add", session="s", role="user", content=MEGABYTE)).encode()
    eventually(lambda: client.daemon.status().pending == 0)
    with closing(apsw.Connection(client.daemon.status().database)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert sent_until_refused(connect(), line, 10**8) < 2 * MAX_IN_FLIGHT_BYTES
        assert client.search("anything").hits == []


@pytest.mark.slow
def test_unread_replies_have_a_limit_over_all_connections(client, connect):
    client.traces.add(session="s", role="user", content=MEGABYTE * 15)
    wires = [connect() for _ in range((MAX_BUFFERED_BYTES >> 20) // 15 + 2)]
    for wire in wires:
        wire.send(request(1, "traces.list", session="s"))
        wire.socket.recv(1, socket.MSG_PEEK)
    assert len(wires[-1].read()["result"]["traces"]) == 1
    assert not wires[0].replies.readline().endswith(b"\n")


@pytest.mark.slow
def test_the_wal_is_cut_back_once_a_reader_has_let_it_grow(client):
    database = client.daemon.status().database
    with closing(apsw.Connection(database)) as reader:
        reader.execute("BEGIN; SELECT count(*) FROM sessions").fetchall()
        while os.path.getsize(f"{database}-wal") < MAX_WAL_BYTES - (20 << 20):
            client.traces.add(session="s", role="user", content=MEGABYTE * 8)
    client.traces.add_many([{"session": "s", "role": "user", "content": MEGABYTE * 8}] * 3)
    assert os.path.getsize(f"{database}-wal") < 1 << 20


@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="only Linux tells a process's memory")
@pytest.mark.slow
def test_failed_requests_are_not_kept(client, connect):
    def resident_bytes():
        with open(f"/proc/{client.daemon.status().pid}/statm") as file:
            return int(file.read().split()[1]) * resource.getpagesize()

    wire, before = connect(), resident_bytes()
    line = json.dumps(request(1, "traces.list", session="missing", cursor=MEGABYTE * 4)).encode()
    for _ in range(100):
        wire.send(line)
        assert "error" in wire.read()
    assert resident_bytes() - before < 100 << 20
