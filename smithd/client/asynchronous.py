"""The client for asyncio."""

import asyncio
import json
from itertools import count
from typing import Any, Self, cast

from smithd.client.api import AllMethods, Awaiting, is_slow, params_of, result_from
from smithd.client.base import Attempts, BaseClient
from smithd.client.connection import (
    Connection,
    Disconnected,
    check_alive,
    connect,
    lost,
    patience,
    timed_out,
)
from smithd.client.holding_async import AsyncLocks, AsyncTasks
from smithd.errors import LimitError
from smithd.protocol.framing import MAX_REQUEST_BYTES, Lines, request_line, result_of
from smithd.protocol.request import Request

# A connection's requests wait for its earlier writes. So what takes long, or may wait for a hub, goes apart.
_LANES = {"import": "long", "backup": "long", "hub": "hub", "tasks": "claims", "locks": "claims"}


class _Channel(asyncio.Protocol):
    """One connection that carries many requests at once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lines = Lines()
        self._ids = count(1)
        self._waiting: dict[int, asyncio.Future[dict[str, Any] | None]] = {}
        self._check: asyncio.Task[None] | None = None

    @property
    def usable(self) -> bool:
        # After a fork the socket is closed, without the transport knowing.
        return not self._connection.closed and not self._transport.is_closing()

    def close(self) -> None:
        if self.usable:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._lines.feed(data)
        while (line := self._lines.pop()) is not None:
            reply = json.loads(line)
            if waiting := self._waiting.pop(reply["id"], None):
                waiting.set_result(reply)

    def connection_lost(self, error: Exception | None) -> None:
        while self._waiting:
            self._waiting.popitem()[1].set_result(None)

    async def call(self, method: str, params: dict[str, Any]) -> Any:
        id = next(self._ids)
        line = request_line(id, method, params)
        if len(line) > MAX_REQUEST_BYTES:
            # The daemon's refusal could not say which request it means.
            raise LimitError(f"a request may be at most {MAX_REQUEST_BYTES >> 20} MiB")
        self._transport.write(line)
        if not self.usable:
            raise lost(self._connection.places, method, sent=False)
        answer = self._waiting[id] = asyncio.get_running_loop().create_future()
        try:
            for seconds in patience():
                if (await asyncio.wait([answer], timeout=seconds))[0]:
                    break
                await self._check_alive()
        except BaseException:
            self._notify("rpc.cancel", id=id)
            if method == "locks.acquire":
                answer.add_done_callback(lambda _: self._give_back(params["name"], answer.result()))
            raise
        if (reply := answer.result()) is None:
            raise lost(self._connection.places, method, sent=True)
        return result_of(reply)

    def _notify(self, method: str, **params: Any) -> None:
        if self.usable:
            self._transport.write(request_line(None, method, params))

    def _give_back(self, name: str, reply: dict[str, Any] | None) -> None:
        """A lock may have been won just before the cancellation, and nobody has its token."""
        if token := (reply or {}).get("result", {}).get("token"):
            self._notify("locks.release", name=name, token=token)

    async def _check_alive(self) -> None:
        if self._check is None or self._check.done():  # One check serves all that wait.
            self._check = asyncio.create_task(asyncio.to_thread(check_alive, self._connection.places))
        await asyncio.shield(self._check)


class AsyncClient(BaseClient, AllMethods[Awaiting]):
    """`Client` for asyncio. Tasks may share it, and cancelling a call interrupts its search."""

    def _set_up(self) -> None:
        AllMethods.__init__(self, self._request)
        self.tasks, self.locks = AsyncTasks(self), AsyncLocks(self)
        # By loop and lane.
        self._channels: dict[tuple[asyncio.AbstractEventLoop, str], asyncio.Task[_Channel]] = {}

    async def call(self, method: str, /, **params: Any) -> Any:
        """Call any method by name, with plain JSON in and out."""
        return await self._call(method, params, repeatable=False, slow=is_slow(method))

    async def _request(self, request: Request[Any]) -> Any:
        result = await self._call(request.method, params_of(request), request.repeatable, request.slow)
        return result_from(request, result)

    async def _call(self, method: str, params: dict[str, Any], repeatable: bool, slow: bool) -> Any:
        attempts = Attempts(repeatable, method)
        while True:
            channel = await self._channel(_LANES.get(method.partition(".")[0], "main"))
            try:
                async with asyncio.timeout(None if slow else self.timeout):
                    return await channel.call(method, params)
            except TimeoutError:
                raise timed_out(method, self.timeout) from None
            except Disconnected as error:
                if not attempts.allow_another(error):
                    raise

    async def _channel(self, name: str) -> _Channel:
        lane = (asyncio.get_running_loop(), name)
        opening = self._channels.get(lane)
        if opening is None or (opening.done() and not _is_usable(opening)):
            self._channels = {key: task for key, task in self._channels.items() if not key[0].is_closed()}
            opening = self._channels[lane] = asyncio.create_task(self._open())
        # One caller's cancellation must not cost the others their connection.
        return opening.result() if opening.done() else await asyncio.shield(opening)

    async def _open(self) -> _Channel:
        connection = await asyncio.to_thread(connect, self.places)
        loop = asyncio.get_running_loop()
        return (await loop.create_unix_connection(lambda: _Channel(connection), sock=connection.socket))[1]

    async def close(self) -> None:
        for name in {"main", *_LANES.values()}:
            if opening := self._channels.pop((asyncio.get_running_loop(), name), None):
                await asyncio.wait([opening])
                if _is_usable(opening):
                    opening.result().close()
        if self._temporary:
            await asyncio.to_thread(self._temporary.remove)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


def _is_usable(opened: asyncio.Task[_Channel]) -> bool:
    return not opened.cancelled() and opened.exception() is None and opened.result().usable
