"""The socket, as a client in any language meets it."""

import socket

import apsw
import pytest
from support import Wire, request

from smithd.protocol.framing import MAX_REQUEST_BYTES, Lines
from smithd.protocol.methods import METHODS


@pytest.fixture
def wire(client):
    wire = Wire(client.daemon.status().socket)
    yield wire
    wire.close()


def add(**fields):
    return request(1, "traces.add", **{"session": "s", "role": "user", "content": "x"} | fields)


def test_malformed_requests_get_errors_and_the_connection_lives_on(wire):
    cases = [
        (b"{oops", -32700, "not JSON"),
        (b"\xff\xfe", -32700, "not JSON"),
        (b'{"jsonrpc":"2.0","id":1,"method":"search","params":{"limit":NaN}}', -32700, "NaN"),
        (b"[1, 2]", -32600, "one JSON object"),
        ({"id": 1, "method": "search"}, -32600, "jsonrpc"),
        ({"jsonrpc": "2.0", "id": {}, "method": "search"}, -32600, "`id`"),
        (request(1, "nope"), -32601, "nope"),
        (request(1, "search", querry="x"), -32602, "querry"),
        (request(1, "search", limit=-1), -32602, "limit"),
        (request(1, "search", cursor="!"), -32602, "cursor"),
        (request(1, "traces.add", session="s", role="user"), -32602, "content"),
        (add(created_at="2026-01-01T10:00:00"), -32602, "created_at"),
        (add(created_at="0001-01-01T00:00:00+05:00"), -32602, "years"),
        (add(session=""), -32602, "session"),
        ({"jsonrpc": "2.0", "id": 1, "method": "search", "params": ["x"]}, -32602, "object"),
    ]
    for line, code, cause in cases:
        wire.send(line)
        error = wire.read()["error"]
        assert (error["code"], error["data"]["type"]) == (code, "validation"), line
        assert cause in error["message"]
    wire.send(request("last", "daemon.status"))
    assert wire.read()["result"]["traces"] == 0


def test_limits_have_their_own_error(wire):
    deep = b'{"jsonrpc":"2.0","id":1,"method":"search","params":{"metadata":{"a":%s}}}'
    lines = [deep % (b"[" * depth + b"]" * depth) for depth in (200, 100_000)]
    huge = b"x" * (MAX_REQUEST_BYTES + (1 << 20))
    for line in [*lines, huge, request(1, "search", limit=10_001), request(1, "search", query="a" * 20_000)]:
        wire.send(line)
        assert wire.read()["error"]["data"]["type"] == "limit"
    wire.send(request(2, "search"))
    assert wire.read()["id"] == 2


def test_pipelined_requests_see_the_writes_before_them(wire):
    for n in range(100):
        wire.send(request(f"w{n}", "traces.add", session="s", role="user", content=f"turn {n}"))
        wire.send(request(n, "sessions.get", id="s"))
    wire.send(request("sum", "sessions.summarize", id="s"), request("del", "sessions.delete", id="s"))
    wire.send(request("end", "sessions.list"))
    replies = {reply["id"]: reply for reply in (wire.read() for _ in range(203))}
    assert [replies[f"w{n}"]["result"]["position"] for n in range(100)] == list(range(100))
    assert all("error" in replies[n] or replies[n]["result"]["trace_count"] > n for n in range(100))
    assert replies[0]["result"]["trace_count"] >= 1
    assert "turn 99" in replies["sum"]["result"]["summary"]
    assert replies["end"]["result"]["sessions"] == []


def test_a_failing_write_does_not_undo_those_committed_with_it(wire, client):
    wire.send(*(request(n, "sessions.create", id=f"s{n // 2}") for n in range(60)))
    replies = [wire.read() for _ in range(60)]
    assert sorted(reply["id"] for reply in replies if "error" in reply) == list(range(1, 60, 2))
    assert client.daemon.status().sessions == 30


def test_a_write_that_fails_halfway_leaves_nothing_of_itself(wire, client, crashes):
    crashes.expect("ConstraintError: refused")
    db = apsw.Connection(client.daemon.status().database)
    db.set_busy_timeout(5000)
    db.execute(
        "CREATE TRIGGER refuse BEFORE INSERT ON entries WHEN new.content = 'bad' "
        "BEGIN SELECT raise(ABORT, 'refused'); END"
    )
    db.close()
    wire.send(*(add(session=f"s{n}", content=text) for n, text in enumerate(["good", "bad", "good"])))
    assert ["error" in wire.read() for _ in range(3)] == [False, True, False]
    assert sorted(session.id for session in client.sessions.list()) == ["s0", "s2"]
    assert len(client.search("good", "exact")) == 2


def test_a_client_that_only_stops_sending_gets_its_reply(wire):
    wire.socket.sendall(b'{"jsonrpc":"2.0","id":7,"method":"search"}')
    wire.socket.shutdown(socket.SHUT_WR)
    assert wire.read()["result"]["hits"] == []
    assert wire.replies.read() == b""


def test_a_notification_is_carried_out_without_a_reply(wire):
    notification = add()
    del notification["id"]
    wire.send(notification, b"", request(2, "daemon.status"))
    assert wire.read()["result"]["traces"] == 1


def test_half_an_emoji_and_huge_numbers_survive(wire):
    wire.send(add(content="cut \ud83d here", metadata={"n": 2**80}))
    trace = wire.read()["result"]
    assert (trace["content"], trace["metadata"]) == ("cut \ufffd here", {"n": 2**80})


def test_instants_come_back_in_utc(wire):
    wire.send(add(created_at="2026-03-01T12:00:00+02:00"))
    assert wire.read()["result"]["created_at"] == "2026-03-01T10:00:00Z"


def test_discover_describes_every_method(client):
    methods = {method["name"]: method for method in client.daemon.discover()["methods"]}
    assert methods.keys() == METHODS.keys()
    assert all(method["description"] for method in methods.values())
    required = [param["name"] for param in methods["traces.add"]["params"] if param["required"]]
    assert required == ["session", "role", "content"]


def test_lines_are_split_wherever_the_bytes_are_cut():
    data = "a\u2028b\n日本\n\nlast\n".encode()
    for cut in range(len(data)):
        lines, found = Lines(), []
        for piece in (data[:cut], data[cut:]):
            lines.feed(piece)
            found += iter(lines.pop, None)
        assert found == data.split(b"\n")[:-1]
