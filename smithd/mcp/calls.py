"""Tool calls, which run one after another on the main thread, where a signal can interrupt any wait."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Queue
from typing import Any

# With this many waiting, the host's further messages are left in the pipe.
_MAX_QUEUED = 50


class _Cancelled(BaseException):
    """It unwinds a call as Ctrl-C would: programs that it runs are killed, and its connection is closed."""


class _Call:
    def __init__(self, id: object, work: Callable[[], dict[str, Any]]) -> None:
        self.id, self.work, self.cancelled = id, work, False


class Calls:
    """`run` is for the main thread, and the rest for the thread that reads the host's messages."""

    def __init__(self) -> None:
        self._queue: Queue[_Call | None] = Queue(_MAX_QUEUED)
        self._unanswered: list[_Call] = []
        self._running: _Call | None = None

    def add(self, id: object, work: Callable[[], dict[str, Any]]) -> None:
        self._unanswered.append(call := _Call(id, work))
        self._queue.put(call)

    def cancel(self, id: object) -> None:
        for call in self._unanswered.copy():
            if call.id == id:
                call.cancelled = True
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)

    def close(self) -> None:
        self._queue.put(None)

    def run(self, reply: Callable[[object, dict[str, Any]], None]) -> None:
        """Until `close`. As MCP asks, a cancelled call gets no reply."""
        signal.signal(signal.SIGUSR1, self._interrupt)
        while call := self._queue.get():
            result = None
            with suppress(_Cancelled):
                self._running = call
                result = None if call.cancelled else call.work()
                self._running = None
            self._unanswered.remove(call)
            if result and not call.cancelled:
                reply(call.id, result)

    def _interrupt(self, number: int, frame: object) -> None:
        if self._running and self._running.cancelled:
            self._running = None
            raise _Cancelled
