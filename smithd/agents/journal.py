"""An agent's use of the store, made so that the store's troubles never cost a reply."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from smithd.agents.history import AgentHistory
from smithd.agents.outbox import Outbox
from smithd.agents.prompt import Said
from smithd.errors import ConflictError, LimitError, SmithError, UnavailableError, ValidationError
from smithd.model import NewTrace
from smithd.protocol.recall import Recalled, TraceName

log = logging.getLogger("smithd")

# A daemon that took longer than this to fail is left alone, for some times as long as it took.
_SLOW_FAILURE_SECONDS = 1.0
_REST_FACTOR = 5


class Journal:
    """Reads and writes for one agent. What cannot be stored waits, and goes with the next write."""

    def __init__(self, history: AgentHistory) -> None:
        self._history = history
        self._lock = threading.Lock()
        self._unstored: list[NewTrace] = []
        self._outbox = Outbox(history)
        self._delivered = False
        # The profile and the latest turns, for when the store cannot be asked.
        self._profile = ""
        self._known: list[Said] = []
        self._rest_until = 0.0

    def recent(self, n: int) -> list[Said]:
        """The session's newest `n` messages, oldest first."""
        with self._lock:
            if not self._resting:
                with self._tolerating("read the recent turns"):
                    if not self._delivered:
                        self._outbox.deliver()
                        self._delivered = True
                    stored = self._history.recent_turns(n)
                    ids = {trace.id for trace in stored}
                    self._known = [*stored, *(trace for trace in self._unstored if trace.id not in ids)]
            self._known = self._known[max(0, len(self._known) - n) :]
            return list(self._known)

    def recall(self, query: str, limit: int, budget: int, excluded: list[TraceName]) -> Recalled:
        if not self._resting:
            with self._tolerating("recall"):
                recalled = self._history.recall(
                    query, limit, budget=budget, exclude_traces=excluded, profile=True
                )
                self._profile = recalled.profile
                if recalled.warning:
                    log.warning("smith: %s", recalled.warning)
                return recalled
        return Recalled([], self._profile)

    def write(self, trace: NewTrace) -> bool:
        """Return whether all that was written so far is stored."""
        with self._lock:
            self._unstored.append(trace)
            self._known.append(trace)
            if not self._resting:
                self._store()
            elif trace.role == "assistant":
                log.warning(
                    "smith's daemon does not answer: this turn recalled nothing, and is not stored yet"
                )
            self._save_unstored()
            return not self._unstored

    def close(self) -> None:
        with self._lock:
            self._store()
            if self._unstored:
                log.warning("smith: %d messages of this chat are not stored yet", len(self._unstored))

    def _store(self) -> None:
        with self._tolerating("store this turn yet"):
            while self._unstored:
                try:
                    self._history.open()
                    self._history.client.traces.add_many(self._unstored[:1])
                except (ValidationError, LimitError) as error:  # It would hold up all later ones for ever.
                    log.warning("smith refused the %s's message: %s", self._unstored[0].role, error)
                self._outbox.drop(self._unstored.pop(0))

    def _save_unstored(self) -> None:
        """The program may end at any time."""
        try:
            for trace in self._unstored:
                self._outbox.put(trace)
        except (SmithError, OSError) as error:
            log.warning("smith keeps this turn in memory alone: %s", error)

    @property
    def _resting(self) -> bool:
        return time.monotonic() < self._rest_until

    @contextmanager
    def _tolerating(self, work: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except ConflictError:
            # The session is somebody else's, so nothing may be kept for it.
            for trace in self._unstored:
                self._outbox.drop(trace)
            self._unstored, self._known = [], []
            raise
        except (SmithError, OSError) as error:
            log.warning("smith could not %s: %s", work, error)
            took = time.monotonic() - started
            if isinstance(error, UnavailableError) and took > _SLOW_FAILURE_SECONDS:
                self._rest_until = time.monotonic() + took * _REST_FACTOR
