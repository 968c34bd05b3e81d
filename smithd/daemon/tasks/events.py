"""What has lately happened to tasks, and who waits for it."""

import asyncio
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any

from smithd.daemon.tasks import keys
from smithd.protocol.tasks import GetTaskEvents, TaskEvent, TaskEvents

KEPT_EVENTS = 10_000


class Signal(asyncio.Event):
    # What it was first woken with, if anything.
    news: Any = None


class Signals:
    """Wakes those who wait on a name."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, set[Signal]] = {}

    @contextmanager
    def listening(self, name: Hashable) -> Iterator[Signal]:
        """Listen before looking, so that nothing is missed in between."""
        event = Signal()
        self._waiting.setdefault(name, set()).add(event)
        try:
            yield event
        finally:
            self._waiting[name].discard(event)
            if not self._waiting[name]:
                del self._waiting[name]

    def listeners(self) -> list[Any]:
        """Each name, once for each who waits on it."""
        return [name for name, events in self._waiting.items() for _ in events]

    def wake(self, name: Hashable, news: object = None) -> None:
        for event in self._waiting.get(name, ()):
            event.news = event.news or news
            event.set()

    def wake_all(self) -> None:
        for name in self._waiting:
            self.wake(name)


def deadline(wait_ms: int | None) -> float:
    return asyncio.get_running_loop().time() + (float("inf") if wait_ms is None else wait_ms / 1000)


async def woken(event: asyncio.Event, until: float) -> bool:
    """Wait for the event until the loop's clock shows this time, and return whether it came."""
    with suppress(TimeoutError):
        async with asyncio.timeout_at(None if until == float("inf") else until):
            await event.wait()
    came = event.is_set()
    event.clear()
    return came


class EventLog:
    def __init__(self, start: int) -> None:
        self.tasks = Signals()
        self._namespaces = Signals()
        self._events: deque[TaskEvent] = deque()
        # Every event after the first of these numbers is kept. The second is the latest.
        self._whole_after = self._latest = start

    def publish(self, events: list[TaskEvent]) -> None:
        for event in events:
            self._events.append(event)
            # The local store and a hub each have numbers of their own.
            self._latest = event.number = max(event.number, self._latest + 1)
            if len(self._events) > KEPT_EVENTS:
                self._whole_after = self._events.popleft().number
            if event.key is None:
                self.tasks.wake_all()
            else:
                self.tasks.wake((event.namespace, keys.digest(event.key)))
            self._namespaces.wake(event.namespace)
            self._namespaces.wake(None)

    async def follow(self, request: GetTaskEvents) -> TaskEvents:
        after, until = self._latest if request.after is None else request.after, deadline(request.wait_ms)
        with self._namespaces.listening(request.namespace) as happened:
            while True:
                newest_first = takewhile(lambda event: event.number > after, reversed(self._events))
                events = [event for event in newest_first if request.namespace in (None, event.namespace)]
                missed = not self._whole_after <= after <= self._latest
                if events or missed or not await woken(happened, until):
                    return TaskEvents(events[::-1], self._latest, missed)
