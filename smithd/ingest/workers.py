"""The daemon's side of its import workers."""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncGenerator

from smithd.errors import StorageError
from smithd.ingest.batch import LENGTH, Job, frame

# A worker waits this long for the next job, since a live log grows every few seconds.
IDLE_SECONDS = 60.0
# One that has read more is not kept, so that its memory is freed.
_SMALL_JOB_BYTES = 16 << 20


class Workers:
    def __init__(self) -> None:
        self._idle: tuple[Process, asyncio.TimerHandle] | None = None
        self._all: set[Process] = set()

    async def run(self, job: Job) -> AsyncGenerator[bytes, None]:
        """The job's batches, still encoded. The worker waits while they are not taken."""
        worker = await self._take()
        assert worker.stdin and worker.stdout
        keep, received = False, 0
        try:
            worker.stdin.write(frame(job))
            while size := LENGTH.unpack(await worker.stdout.readexactly(LENGTH.size))[0]:
                received += size
                yield await worker.stdout.readexactly(size)
            keep = self._idle is None and received < _SMALL_JOB_BYTES
        except asyncio.IncompleteReadError:
            raise StorageError(
                f"the process that reads the logs ended with status {await worker.wait()}; "
                "what it had read is stored, and another import goes on from there"
            ) from None
        finally:
            if keep:
                self._idle = worker, asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire)
            else:
                _kill(worker)

    async def _take(self) -> Process:
        if self._idle:
            (worker, timer), self._idle = self._idle, None
            timer.cancel()
            if worker.returncode is None:
                return worker
        worker = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", "smithd.ingest.worker", stdin=PIPE, stdout=PIPE, limit=4 << 20
        )
        self._all = {other for other in self._all if other.returncode is None} | {worker}
        return worker

    def _retire(self) -> None:
        if self._idle:
            _kill(self._idle[0])
            self._idle = None

    async def close(self) -> None:
        for worker in self._all:
            _kill(worker)
            await worker.communicate()


def _kill(worker: Process) -> None:
    """A worker only reads, so nothing is lost."""
    if worker.returncode is None:
        worker.kill()
