"""Long work in a process of its own, where it cannot starve a keystroke. The daemon stores the results."""

import asyncio
import fcntl
import gc
import os
import signal
import struct
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing, closing, suppress
from typing import IO, Any, TypeVar

import apsw
import msgspec

from smithd.crashes import report_crash
from smithd.daemon.store.connection import open_reader
from smithd.errors import InternalError, UnavailableError

T = TypeVar("T")

# Each message follows its length. An empty one is the last.
_LENGTH = struct.Struct("!Q")


async def messages(module: str, job: object, name: str, advice: str = "") -> AsyncGenerator[bytes, None]:
    """What the module, which calls `serve`, sends for a job. It waits while they are not taken."""
    command = [sys.executable, "-P", "-m", module]
    worker = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=4 << 20)
    assert worker.stdin and worker.stdout
    try:
        worker.stdin.write(msgspec.msgpack.encode(job))
        worker.stdin.close()
        while size := _LENGTH.unpack(await worker.stdout.readexactly(_LENGTH.size))[0]:
            yield await worker.stdout.readexactly(size)
    except asyncio.IncompleteReadError:
        status = await worker.wait()
        error = UnavailableError if status in (-signal.SIGKILL, -signal.SIGTERM) else InternalError
        raise error(f"the process {name} ended with status {status}{advice}") from None
    finally:
        with suppress(ProcessLookupError):  # It has ended by itself.
            worker.kill()
        await worker.stdout.read()
        await worker.wait()


def serve(work: Callable[[Any], Iterable[object]], type: Any, niceness: int) -> None:
    os.nice(niceness)
    # It ends with its daemon, whose pipes close, and not with a Ctrl-C that is meant for that.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # A plug-in's print() must not land among the messages.
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if sys.platform == "linux":
        with suppress(PermissionError):  # A larger pipe only saves the daemon some wake-ups.
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
    # The work makes millions of objects and next to no cycles.
    gc.set_threshold(200_000)
    try:
        for message in work(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=type)):
            _send(pipe, msgspec.msgpack.encode(message))
    except Exception as error:
        report_crash(error)
        raise
    _send(pipe, b"")


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.writelines((_LENGTH.pack(len(message)), message))
    pipe.flush()


async def read_store(
    module: str, path: str, job: object, type: type[T], take: Callable[[T], Awaitable[object]]
) -> None:
    """Have the module, which calls `serve_reading`, do a job on the store at `path`."""
    async with aclosing(messages(module, (path, job), module)) as stream:
        async for message in stream:
            await take(msgspec.msgpack.decode(message, type=type))


def serve_reading(work: Callable[[apsw.Connection, Any], Iterator[object]], type: Any) -> None:
    def read(asked: tuple[str, object]) -> Iterator[object]:
        with closing(open_reader(asked[0])) as db:
            db.pragma("mmap_size", 0)  # It reads each page once.
            yield from work(db, asked[1])

    serve(read, tuple[str, type], niceness=10)
