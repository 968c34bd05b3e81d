"""Long work on the store in a process of its own. That only reads, and the daemon stores what it sends."""

import asyncio
import os
import signal
import struct
import sys
from asyncio.subprocess import PIPE
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, suppress
from typing import Any, TypeVar

import apsw
import msgspec

from smithd.crashes import report_crash
from smithd.daemon.store.connection import open_reader
from smithd.errors import InternalError

T = TypeVar("T")

# Each message follows its length. An empty one is the last.
_LENGTH = struct.Struct("!Q")


async def run(
    module: str, path: str, job: object, type: type[T], take: Callable[[T], Awaitable[object]]
) -> None:
    """Have the module, which calls `serve`, do a job on the store at `path`."""
    command = [sys.executable, "-P", "-m", module, path]
    worker = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=4 << 20)
    assert worker.stdin and worker.stdout
    try:
        worker.stdin.write(msgspec.msgpack.encode(job))
        worker.stdin.close()
        while size := _LENGTH.unpack(await worker.stdout.readexactly(_LENGTH.size))[0]:
            await take(msgspec.msgpack.decode(await worker.stdout.readexactly(size), type=type))
    except asyncio.IncompleteReadError:
        raise InternalError(f"the process {module} ended with {await worker.wait()}") from None
    finally:
        with suppress(ProcessLookupError):  # It has ended by itself.
            worker.kill()
        await worker.stdout.read()
        await worker.wait()


def serve(work: Callable[[apsw.Connection, Any], Iterator[object]], type: Any) -> None:
    os.nice(10)
    # It ends with its daemon, whose pipes close, and not with a Ctrl-C that is meant for that.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        with closing(open_reader(sys.argv[1])) as db:
            db.pragma("mmap_size", 0)  # It reads each page once.
            for message in work(db, msgspec.msgpack.decode(sys.stdin.buffer.read(), type=type)):
                _send(msgspec.msgpack.encode(message))
    except Exception as error:
        report_crash(error)
        raise
    _send(b"")


def _send(message: bytes) -> None:
    sys.stdout.buffer.write(_LENGTH.pack(len(message)) + message)
    sys.stdout.buffer.flush()
