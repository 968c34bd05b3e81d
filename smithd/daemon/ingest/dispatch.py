"""Where a job is parsed: in a process of its own, unless starting one would take longer than the job."""

import asyncio
import signal
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import msgspec

from smithd.daemon.ingest.batch import LENGTH, ParseJob
from smithd.daemon.ingest.parsing import Parser
from smithd.errors import InternalError, UnavailableError
from smithd.formats.allowance import Exceeded, allowance

_SMALL_JOB_BYTES = 500_000
# Telling a file's format reads its start several times.
_ALLOWED_BYTES = 3 * _SMALL_JOB_BYTES


async def parsed(job: ParseJob) -> AsyncGenerator[bytes, None]:
    """The job's batches, encoded. A worker waits while they are not taken."""
    looks_small = sum(file.unread for file in job.files) <= _SMALL_JOB_BYTES
    if looks_small and (batches := await asyncio.to_thread(_if_small, job)):
        for batch in batches:
            yield batch
        return
    async with aclosing(_in_process(job)) as stream:
        async for batch in stream:
            yield batch


def _if_small(job: ParseJob) -> list[bytes] | None:
    try:
        with allowance(_ALLOWED_BYTES):
            return [msgspec.msgpack.encode(batch) for batch in Parser(job).batches()]
    except Exceeded:
        return None


async def _in_process(job: ParseJob) -> AsyncGenerator[bytes, None]:
    worker = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", "smithd.daemon.ingest.worker", stdin=PIPE, stdout=PIPE, limit=4 << 20
    )
    assert worker.stdin and worker.stdout
    try:
        worker.stdin.write(msgspec.msgpack.encode(job))
        worker.stdin.close()
        while size := LENGTH.unpack(await worker.stdout.readexactly(LENGTH.size))[0]:
            yield await worker.stdout.readexactly(size)
    except asyncio.IncompleteReadError:
        status = await worker.wait()
        killed = status in (-signal.SIGKILL, -signal.SIGTERM)
        raise (UnavailableError if killed else InternalError)(
            f"the process that reads the logs ended with status {status}; "
            "what it had read is stored, and another import goes on from there"
        ) from None
    finally:
        with suppress(ProcessLookupError):  # It has ended by itself.
            worker.kill()
        await worker.stdout.read()
        await worker.wait()
