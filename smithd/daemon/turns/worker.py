"""The process that builds the turns of many sessions. It only reads, and the daemon stores what it sends."""

import os
import signal
import struct
import sys

import msgspec

from smithd.crashes import report_crash
from smithd.daemon.store.connection import open_reader
from smithd.daemon.store.turns import Update, update_for

# Each message follows its length. An empty one is the last.
LENGTH = struct.Struct("!Q")
# A message is one transaction, which other writes wait for.
_TURNS_A_MESSAGE = 2000


def main(path: str) -> None:
    os.nice(10)
    # It ends with its daemon, whose pipes close, and not with a Ctrl-C that is meant for that.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    db, updates, turns = open_reader(path), list[Update](), 0
    db.pragma("mmap_size", 0)  # It reads each page once.
    for key in msgspec.msgpack.decode(sys.stdin.buffer.read(), type=list[int]):
        with db:
            if update := update_for(db, key):
                updates.append(update)
                turns += 1 + len(update.rows)
        if turns >= _TURNS_A_MESSAGE:
            _send(msgspec.msgpack.encode(updates))
            updates, turns = [], 0
    db.close()
    _send(msgspec.msgpack.encode(updates))
    _send(b"")


def _send(message: bytes) -> None:
    sys.stdout.buffer.write(LENGTH.pack(len(message)) + message)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except Exception as error:
        report_crash(error)
        raise
