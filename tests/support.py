"""Small tools that the tests share."""

import json
import os
import pty
import socket
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import apsw
import zstandard

from smithd.client import launch

START = datetime(2026, 3, 2, 10, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def eventually(check, seconds=20):
    """Wait until `check` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def ids(found):
    return [one.id for one in found]


def contents(client, session):
    return [trace.content for trace in client.traces.list(session)]


def kept_text(client):
    """All kept logs, as any program can unpack them."""
    with closing(apsw.Connection(client.places.database, flags=apsw.SQLITE_OPEN_READONLY)) as db:
        frames = db.execute("SELECT frame FROM kept_frames ORDER BY log, line, key")
        return "".join(zstandard.decompress(frame).decode() for (frame,) in frames)


def restart(client, *statements):
    """Stop the daemon, change its store, and wait until the next one has done all that it starts with."""
    launch.stop(client.places)
    with closing(apsw.Connection(client.places.database)) as db:
        for statement in statements:
            db.execute(statement)
    eventually(lambda: client.daemon.status().pending == 0)


def read_again(client, *statements):
    """As if an earlier version of each format had read its logs."""
    restart(client, "UPDATE kept_logs SET version = 0", *statements)
    with closing(apsw.Connection(client.places.database, flags=apsw.SQLITE_OPEN_READONLY)) as db:
        left = db.execute("SELECT format, lacks FROM kept_logs WHERE version = 0").fetchall()
    assert not left, left


class Wire:
    """A raw connection, as another language's client would make."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        self.socket.connect(path)
        self.replies = self.socket.makefile("rb")

    def send(self, *lines):
        self.socket.sendall(
            b"".join((x if isinstance(x, bytes) else json.dumps(x).encode()) + b"\n" for x in lines)
        )

    def read(self):
        return json.loads(self.replies.readline())

    def close(self):
        self.replies.close()
        self.socket.close()


def request(id, method, /, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def claude_line(session, uuid, text, seconds=0, role="user", cwd="/home/dev/src/shop", **more):
    """One line of a Claude Code log."""
    line = {
        "type": role,
        "uuid": uuid,
        "sessionId": session,
        "cwd": cwd,
        "timestamp": at(seconds).isoformat(),
        "message": {"role": role, "content": text},
    }
    return json.dumps(line | more, ensure_ascii=False) + "\n"


def write(path, *lines, mode="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(lines)
    return path


def on_a_terminal(*arguments, env=None):
    leader, follower = pty.openpty()
    program = [Path(sys.executable).with_name("smith"), *arguments]
    with subprocess.Popen(program, stdin=follower, stdout=follower, env=os.environ | (env or {})):
        os.close(follower)
        shown = b""
        try:
            while data := os.read(leader, 4096):
                shown += data
        except OSError:
            pass  # How Linux tells that the other side has closed.
    os.close(leader)
    return shown.decode()
