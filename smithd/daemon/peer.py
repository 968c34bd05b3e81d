"""One client's connection: its requests in, and their replies out."""

import asyncio
import gc
import logging
import os
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, cast
from weakref import WeakValueDictionary

import msgspec

from smithd.daemon.listener import peer_pid
from smithd.daemon.store.handlers import CALLER, QUEUED, Caller, Effect
from smithd.errors import InternalError, LimitError, SmithError, UnavailableError, file_error
from smithd.protocol.daemon import Cancel, Done, Hello
from smithd.protocol.decoding import Envelope, decode
from smithd.protocol.framing import MAX_REQUEST_BYTES, Lines, error_reply
from smithd.protocol.imports import Import
from smithd.protocol.request import Request

log = logging.getLogger(__name__)

# With this many unanswered requests, or bytes of them, a client is not read from, and cannot fill the memory.
MAX_IN_FLIGHT, MAX_IN_FLIGHT_BYTES = 64, 8 << 20
# Waits are not among those, since the request that ends one may be behind it.
MAX_WAITS = 10_000
MAX_CONNECTIONS = 4000
# Over all connections: of requests that have not ended yet, and again of unread replies.
MAX_BUFFERED_BYTES = 256 << 20
# A connection leaves readers for the others, and the event loop too. So does a process with many.
_READS_OF_A_CONNECTION, _READS_OF_A_PROCESS, _LINES_A_TURN = 2, 3, 128
_PROCESS_READS: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()
# Over all connections. Without it, the readers make large replies faster than the loop can send them.
_ALL_READS = asyncio.Semaphore(8)
# The connections with unread replies, from the one that has not read for longest.
_STALLED: list["Peer"] = []
# A process that leaves this much unread gets further replies slowly, since making them holds up the others.
_HOARD_BYTES, _HOARD_SECONDS = 32 << 20, 0.25

# All connections read into this, as allocating it for each read costs more than the read.
_BUFFER = memoryview(bytearray(1 << 18))

_ENCODER = msgspec.json.Encoder()
_LOOK_SECONDS = 0.1

# Gives a request's effect, and a function that starts it.
Route = Callable[[Request[Any], int], tuple[Effect, Callable[[], Awaitable[Any]]]]


class Peer(asyncio.BufferedProtocol):
    _failed_bytes = 0

    def __init__(self, route: Route, admit: Callable[[Any], int], peers: set["Peer"]) -> None:
        self._route = route
        self._admit = admit
        self._peers = peers
        self._lines = Lines()
        self._running: dict[asyncio.Future[Any], tuple[object, Effect]] = {}
        self._waits: dict[asyncio.Future[Any], object] = {}
        self._imports: dict[object, asyncio.Future[Any]] = {}
        self._running_bytes = 0
        self._caller: Caller | None = None
        self._gone = self._stopping = False
        self._writable = asyncio.Event()
        self._writable.set()
        self._reading = asyncio.Semaphore(_READS_OF_A_CONNECTION)
        self._turn_planned = False
        self._ended = False
        self._discarding = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._peers.add(self)
        try:
            if len(self._peers) > MAX_CONNECTIONS:
                raise LimitError(f"the daemon takes at most {MAX_CONNECTIONS} connections at once")
            self._caller = Caller(self._admit(socket := transport.get_extra_info("socket")))
            self._process_reads = _PROCESS_READS.setdefault(
                peer_pid(socket) or self._caller.id, asyncio.Semaphore(_READS_OF_A_PROCESS)
            )
        except SmithError as error:
            self._send(error_reply(None, error))
            transport.close()

    def get_buffer(self, size: int) -> memoryview:
        return _BUFFER

    def buffer_updated(self, size: int) -> None:
        data = bytes(_BUFFER[:size])
        if self._discarding:
            _, newline, data = data.partition(b"\n")
            self._discarding = not newline
        self._lines.feed(data)
        self._advance()

    def eof_received(self) -> bool:
        """A client that has only stopped sending, as `nc` does, still gets its replies."""
        self._ended = True
        self._lines.feed(b"\n")
        self._advance()
        self._look_for_close()
        return True

    def _look_for_close(self) -> None:
        """After the end of its input, a socket gives no further event."""
        if self._transport.is_closing():
            return
        try:
            # An empty write fails only after a full close. macOS's POLLHUP also stands for a half-close.
            os.write(self._transport.get_extra_info("socket").fileno(), b"")
        except BlockingIOError:
            pass  # The client has yet to read earlier replies.
        except OSError:
            self._abandon_reads()
        asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look_for_close)

    def connection_lost(self, error: Exception | None) -> None:
        self._peers.discard(self)
        self._gone = True
        if self in _STALLED:
            _STALLED.remove(self)
        self._abandon_reads()
        self._advance()

    def pause_writing(self) -> None:
        self._writable.clear()
        _STALLED.append(self)

    def resume_writing(self) -> None:
        self._writable.set()
        _STALLED.remove(self)
        self._advance()

    async def close(self) -> None:
        """Take no more requests, and answer the writes that were taken."""
        self._lines, self._ended, self._stopping = Lines(), True, True
        self._transport.pause_reading()
        self._abandon_reads()
        if writes := [task for task, (_, effect) in self._running.items() if effect == "write"]:
            await asyncio.wait(writes)
        self._transport.close()

    def _advance(self) -> None:
        # Only after its last write, which may be the claim that its closing frees.
        if self._gone and self._caller and not (self._running or self._waits or self._stopping):
            while self._caller.on_close:
                self._caller.on_close.popitem()[1]()
        turns = _LINES_A_TURN
        while not self._transport.is_closing():
            busy = len(self._running) >= MAX_IN_FLIGHT or self._running_bytes >= MAX_IN_FLIGHT_BYTES
            if busy or not self._writable.is_set() or not turns:
                self._transport.pause_reading()
                if not turns and not self._turn_planned:
                    self._turn_planned = True
                    asyncio.get_running_loop().call_soon(self._next_turn)
                return
            turns -= 1
            line = self._lines.pop()
            if line is None:
                break
            if line and not line.isspace():
                self._start(decode(line), len(line))
        if problem := self._too_much_buffered():
            self._lines, self._discarding = Lines(), True
            self._send(error_reply(None, LimitError(problem)))
        if not self._ended:
            self._transport.resume_reading()
        elif not self._running and not self._waits:
            self._transport.close()

    def _next_turn(self) -> None:
        self._turn_planned = False
        self._advance()

    def _too_much_buffered(self) -> str | None:
        if len(self._lines) > MAX_REQUEST_BYTES:
            return f"a request may be at most {MAX_REQUEST_BYTES >> 20} MiB"
        if (
            len(self._lines) > len(_BUFFER)
            and sum(len(peer._lines) for peer in self._peers) > MAX_BUFFERED_BYTES
        ):
            return f"the unfinished requests of all clients may have at most {MAX_BUFFERED_BYTES >> 20} MiB"
        return None

    async def _read(self, begin: Callable[[], Awaitable[Any]]) -> Any:
        """No reply is made for a client that has yet to take the earlier ones."""
        async with self._reading:
            await asyncio.sleep(0)  # The reply of the read before is sent first.
            await self._writable.wait()
            async with self._process_reads:
                if _unread(p for p in _STALLED if p._process_reads is self._process_reads) > _HOARD_BYTES:
                    await asyncio.sleep(_HOARD_SECONDS)
                async with _ALL_READS:
                    return await begin()

    def _start(self, envelope: Envelope, size: int) -> None:
        if envelope.request is None:
            self._fail(envelope, envelope.error)
        elif isinstance(envelope.request, Cancel):
            self._abandon_reads(envelope.request.id)
            if envelope.request.stop_import and (running := self._imports.get(envelope.request.id)):
                running.cancel()
            self._succeed(envelope, Done())
        elif self._caller:
            effect, begin = self._route(envelope.request, self._caller.uid)
            if effect in ("wait", "queue") and len(self._waits) >= MAX_WAITS:
                self._fail(envelope, LimitError(f"a connection may have at most {MAX_WAITS} waits at once"))
                return
            # Each request sees the writes before it. Plain writes keep their order in the writer's queue.
            passes = ("read", "write") if effect == "write" else ("read",)
            earlier = [task for task, (_, other) in self._running.items() if other not in passes]
            # A greeting tells a busy daemon from a hung one, so it waits for no other client.
            if effect == "read" and not isinstance(envelope.request, Hello):
                begin = partial(self._read, begin)
            CALLER.set(self._caller)
            queued = self._barrier() if effect == "queue" else None
            try:
                # A plain write is only a future of the writer's, which costs far less than a task.
                plain = effect == "write" and not earlier
                task = asyncio.ensure_future(begin() if plain else _after(earlier, begin))
            except Exception as error:
                self._fail(envelope, error)
                return
            if isinstance(envelope.request, Import):
                self._imports[envelope.id] = task
            if queued:
                task.add_done_callback(lambda _: queued())
            if effect in ("wait", "queue"):
                self._waits[task], size = envelope.id, 0
            else:
                self._running[task] = (envelope.id, "update" if earlier and effect == "write" else effect)
            self._running_bytes += size
            task.add_done_callback(lambda task: self._finished(task, envelope, size))

    def _barrier(self) -> Callable[[], None]:
        """Make later requests wait until the function that this returns is called."""
        barrier = asyncio.get_running_loop().create_future()
        self._running[barrier] = (None, "update")

        def lift() -> None:
            if self._running.pop(barrier, None):
                barrier.set_result(None)
                self._advance()

        QUEUED.set(lift)
        return lift

    def _finished(self, task: asyncio.Future[Any], envelope: Envelope, size: int) -> None:
        self._running_bytes -= size
        self._running.pop(task, None)
        self._waits.pop(task, None)
        self._imports.pop(envelope.id, None)
        if not task.cancelled():
            try:
                self._succeed(envelope, task.result())
            except Exception as error:
                self._fail(envelope, error)
                self._free_failed(size)
        elif not self._stopping:  # A client that gets no reply from a stopping daemon asks the next one.
            self._fail(envelope, UnavailableError("the request was cancelled"))
            self._free_failed(size)
        self._advance()

    @classmethod
    def _free_failed(cls, size: int) -> None:
        """An error's traceback keeps its request in a cycle, and the collector counts objects, not bytes."""
        cls._failed_bytes += size
        if cls._failed_bytes > MAX_IN_FLIGHT_BYTES:
            cls._failed_bytes = 0
            asyncio.get_running_loop().call_soon(gc.collect)

    def _abandon_reads(self, id: object = None) -> None:
        reads = {task: own_id for task, (own_id, effect) in self._running.items() if effect == "read"}
        for task, own_id in (reads | self._waits).items():
            if id in (None, own_id):
                task.cancel()

    def _succeed(self, envelope: Envelope, result: object) -> None:
        if not envelope.notification:
            self._send({"jsonrpc": "2.0", "id": envelope.id, "result": result})

    def _fail(self, envelope: Envelope, error: Exception | None) -> None:
        if isinstance(error, OSError) and error.errno:
            error = file_error(error)
            log.error("a request failed: %s", error)
        elif isinstance(error, MemoryError):
            error = LimitError("the request needs more memory than the daemon's limit allows")
        elif not isinstance(error, SmithError):
            log.error("a request failed", exc_info=error)
            error = InternalError(f"a fault in smith ({error!r}); smithd.log has the details")
        if envelope.notification:
            log.warning("a notification failed with a %s error", error.type)
        else:
            self._send(error_reply(envelope.id, error, envelope.code))

    def _send(self, reply: object) -> None:
        if self._transport.get_write_buffer_size() > MAX_BUFFERED_BYTES:
            self._drop()
        elif not self._transport.is_closing():
            _ENCODER.encode_into(reply, line := bytearray())  # A large reply is not copied for its line end.
            line += b"\n"
            self._transport.write(line)
            if not self._writable.is_set():
                self._drop_longest_stalled()

    def _drop_longest_stalled(self) -> None:
        """Many connections may not hoard what one may not. An error could not reach those that don't read."""
        unread = _unread(_STALLED)
        for peer in _STALLED:
            if unread > MAX_BUFFERED_BYTES and peer is not self:
                unread -= peer._transport.get_write_buffer_size()
                peer._drop()

    def _drop(self) -> None:
        log.warning("dropped a client, since the unread replies passed %d MiB", MAX_BUFFERED_BYTES >> 20)
        self._transport.abort()


def _unread(peers: Iterable[Peer]) -> int:
    return sum(peer._transport.get_write_buffer_size() for peer in peers)


async def _after(earlier: list[asyncio.Future[Any]], begin: Callable[[], Awaitable[Any]]) -> Any:
    if earlier:
        await asyncio.wait(earlier)
    return await begin()
