"""The daemon's end of a model's process, which starts when it is needed and ends when it is idle."""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from smithd.daemon.recall.vectors import Packed, pack
from smithd.errors import UnavailableError

_ANSWER_SECONDS = 600


class Described(Struct):
    fingerprint: str
    dimensions: int
    # The cosine that it gives texts that have nothing in common.
    unrelated: float


class Embedder:
    def __init__(self, folder: str, fingerprint: str | None, niceness: int, idle_seconds: float) -> None:
        self._command = [sys.executable, "-P", "-m", "smithd.daemon.recall.model", folder, str(niceness)]
        self._folder = folder
        self._fingerprint = fingerprint
        self._idle_seconds = idle_seconds
        self._turn = asyncio.Lock()
        self._process: Process | None = None
        self._idle: asyncio.TimerHandle | None = None

    async def describe(self) -> Described:
        """Start the process again."""
        self.stop()
        self._process = await asyncio.create_subprocess_exec(
            *self._command, stdin=PIPE, stdout=PIPE, limit=64 << 20
        )
        return Described(**await self._ask(b""))

    async def embed(self, texts: list[str]) -> list[Packed]:
        async with self._turn:
            running = self._process and self._process.returncode is None
            if not running and (await self.describe()).fingerprint != self._fingerprint:
                self.stop()
                raise UnavailableError(
                    f"the model in {self._folder} has changed: run `smith semantic enable`"
                )
            return [pack(vector) for vector in await self._ask(msgspec.json.encode(texts) + b"\n")]

    async def _ask(self, line: bytes) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout
        if self._idle:
            self._idle.cancel()
        try:
            process.stdin.write(line)
            reply = await asyncio.wait_for(process.stdout.readline(), _ANSWER_SECONDS)
            answer = msgspec.json.decode(reply) if reply.endswith(b"\n") else "the model's process has ended"
        except TimeoutError:
            answer = f"the model gave no answer in {_ANSWER_SECONDS} seconds"
        except asyncio.CancelledError:
            self.stop()  # Its answer would be taken for the next one's.
            raise
        if isinstance(answer, str):
            self.stop()
            raise UnavailableError(answer)
        self._idle = asyncio.get_running_loop().call_later(self._idle_seconds, self.stop)
        return answer

    def stop(self) -> None:
        if self._idle:
            self._idle.cancel()
        if self._process:
            with suppress(ProcessLookupError):  # It has ended by itself.
                self._process.kill()
            self._process = None
