"""A timer by the wall clock, which runs on while a laptop sleeps. The event loop's clock does not."""

import asyncio
from collections.abc import Callable

from smithd.daemon.store.values import now_micros

LONGEST_SLEEP_SECONDS = 10.0


class Alarm:
    def __init__(self, ring: Callable[[], object]) -> None:
        self._ring = ring
        self._timer: asyncio.TimerHandle | None = None

    def set(self, micros: int | None) -> None:
        """Ring at this instant, in place of any that was set before. None is never."""
        if self._timer:
            self._timer.cancel()
        if micros is None:
            return
        if (left := (micros - now_micros()) / 1e6) > 0:
            wait = min(left, LONGEST_SLEEP_SECONDS)
            self._timer = asyncio.get_running_loop().call_later(wait, self.set, micros)
        else:
            self._ring()
