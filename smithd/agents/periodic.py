"""Summarising a session every so many turns, off the reply's path."""

import logging
import threading
from collections.abc import Callable
from datetime import datetime

from smithd.agents.history import AgentHistory, Message
from smithd.agents.paging import every
from smithd.errors import SmithError

log = logging.getLogger("smithd")

# In the session's metadata: the time of the last reply that was counted towards a summary.
_COUNTED_UNTIL = "turns_summarized_until"


def reply_times(history: AgentHistory, after: datetime | None = None) -> list[datetime]:
    """When each of the session's turns ended, in a reply or a failure."""
    if not history.info():
        return []
    list_traces = history.client.traces.list
    traces = every(lambda cursor: list_traces(history.session, after=after, cursor=cursor, max_chars=0))
    return [trace.created_at for trace in traces if (trace.role, trace.kind) == ("assistant", "message")]


class PeriodicSummaries:
    """Writes a summary after each so many `turns`, or never if that is 0."""

    def __init__(
        self, history: AgentHistory, turns: int, model: Callable[[list[Message]], str] | None
    ) -> None:
        self._history, self._turns, self._model = history, turns, model
        self._lock = threading.Lock()
        self._asked = False
        self._worker: threading.Thread | None = None

    def turn_ended(self) -> None:
        with self._lock:
            self._asked = self._turns > 0
            if self._asked and not (self._worker and self._worker.is_alive()):
                # A program that ends waits for it, so its last summary is not lost.
                self._worker = threading.Thread(target=self._work, name="smith summary", daemon=False)
                self._worker.start()

    def wait(self) -> None:
        with self._lock:
            worker = self._worker
        if worker:
            worker.join()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._asked:
                    self._worker = None
                    return
                self._asked = False
            try:
                self._summarize_if_due()
            except (SmithError, OSError) as error:
                log.warning("smith could not summarise the session: %s", error)

    def _summarize_if_due(self) -> None:
        history = self._history
        if (session := history.info()) is None:
            return
        until = session.metadata.get(_COUNTED_UNTIL)
        times = reply_times(history, datetime.fromisoformat(until) if until else None)
        if not (due := len(times) // self._turns * self._turns):
            return
        if self._model is None:
            history.summarize()
        else:
            try:
                history.summarize(self._model)
            except SmithError as error:  # It counts as done, or a broken model would be paid every turn.
                log.warning("smith could not get a summary from the model: %s", error)
        if session := history.info():
            metadata = session.metadata | {_COUNTED_UNTIL: times[due - 1].isoformat()}
            history.client.sessions.update(history.session, metadata=metadata)
