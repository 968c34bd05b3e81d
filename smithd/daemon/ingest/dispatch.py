"""Where a job is parsed: in a process of its own, unless starting one would take longer than the job."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec

from smithd.daemon.ingest.batch import ParseJob
from smithd.daemon.ingest.parsing import Parser
from smithd.daemon.store import workers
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
    advice = "; what it had read is stored, and another import goes on from there"
    async with aclosing(
        workers.messages("smithd.daemon.ingest.worker", job, "that reads the logs", advice)
    ) as stream:
        async for batch in stream:
            yield batch


def _if_small(job: ParseJob) -> list[bytes] | None:
    try:
        with allowance(_ALLOWED_BYTES):
            return [msgspec.msgpack.encode(batch) for batch in Parser(job).batches()]
    except Exceeded:
        return None
