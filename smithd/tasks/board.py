"""The methods that change tasks, or wait for that."""

from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar, cast

from smithd.errors import LimitError
from smithd.protocol import tasks
from smithd.protocol.request import MAX_LIMIT
from smithd.protocol.sessions import Deleted
from smithd.store.alarm import Alarm
from smithd.store.handlers import CALLER, Handlers
from smithd.store.values import Where, now_micros, to_micros
from smithd.store.writer import Transaction
from smithd.tasks import agent_diaries, listing, namespaces, rows, rules
from smithd.tasks.events import EventLog, deadline, woken
from smithd.tasks.rules import Step
from smithd.tasks.storage import Storage

T = TypeVar("T")


class Board:
    def __init__(
        self,
        store: Storage,
        on_finish: Callable[[Transaction, tasks.Task], None],
        log: EventLog | None = None,
    ) -> None:
        self._store = store
        self._on_finish = on_finish
        self.log = log or EventLog(store.change)
        self._next_end: int | None = None
        self._alarm = Alarm(self._sweep)
        self._sweep()

    def handlers(self) -> Handlers:
        return {
            tasks.ClaimTask: ("write", self._claim),
            tasks.ClaimTasks: ("write", self._claim_many),
            tasks.RenewTask: ("write", self._renew),
            tasks.CompleteTask: ("write", partial(self._with_request, rules.finish)),
            tasks.FailTask: ("write", partial(self._with_request, rules.finish)),
            tasks.DeleteTask: ("write", partial(self._with_request, _delete)),
            tasks.PruneTasks: ("write", partial(self._with_request, _prune)),
            tasks.ClearTasks: ("write", partial(self._with_request, _clear)),
            tasks.ConfigureTasks: ("write", partial(self._with_request, _configure)),
            tasks.ImportTasks: ("write", partial(self._with_request, agent_diaries.import_tasks)),
            tasks.GetTaskStats: ("read", self._stats),
            tasks.WaitForTask: ("wait", self._wait),
            tasks.GetTaskEvents: ("wait", self.log.follow),
        }

    def close(self) -> None:
        self._alarm.set(None)

    def _write(self, work: Callable[[Step], T]) -> Awaitable[T]:
        def job(tx: Transaction) -> tuple[Step, T]:
            step = Step(tx)
            result = work(step)
            if step.finished:
                self._on_finish(tx, step.finished)
            return step, result

        return self._store.write_then(job, self._publish)

    def _publish(self, done: tuple[Step, T]) -> T:
        self.publish(done[0])
        return done[1]

    def publish(self, step: Step) -> None:
        """Tell what a committed step did, and set the timer for what it has given an end."""
        self.log.publish(step.events)
        if task := step.finished:
            # By the time that a waiter looked, the task might be evicted, or claimed again.
            self.log.tasks.wake((task.namespace, task.key), task)
        if step.next_end is not None and (self._next_end is None or step.next_end < self._next_end):
            self._next_end = step.next_end
            self._alarm.set(step.next_end)

    def _sweep(self) -> None:
        self._next_end = None
        self._store.spawn(self._write(rules.sweep))

    def _with_request(self, work: Callable[[Step, Any], T], request: object) -> Awaitable[T]:
        return self._write(lambda step: work(step, request))

    def _connection(self, attached: bool) -> int:
        caller = CALLER.get()
        if attached:
            caller.on_close[self] = lambda: self._store.spawn(
                self._write(partial(rules.detach, connection=caller.id))
            )
        return caller.id

    def _claim(self, request: tasks.ClaimTask) -> Awaitable[tasks.Claim]:
        key, connection = rows.checked_key(request.title, request.key), self._connection(request.attached)
        return self._write(
            lambda step: rules.claim(step, request.namespace, key, request.title, request, connection)
        )

    def _claim_many(self, request: tasks.ClaimTasks) -> Awaitable[tasks.Claims]:
        if len(request.titles) > MAX_LIMIT:
            raise LimitError(f"`titles` may be at most {MAX_LIMIT}")
        keys, connection = rows.checked_keys(request.titles, request.keys), self._connection(request.attached)

        def claim_each(step: Step) -> tasks.Claims:
            claims, first = [], dict[str, tasks.Claim]()
            for key, title in zip(keys, request.titles, strict=True):
                if key in first:
                    claims.append(tasks.Claim(False, None, first[key].task))
                else:
                    first[key] = rules.claim(step, request.namespace, key, title, request, connection)
                    claims.append(first[key])
            return tasks.Claims(claims)

        return self._write(claim_each)

    def _renew(self, request: tasks.RenewTask) -> Awaitable[tasks.Task]:
        connection = self._connection(request.attached)
        return self._write(lambda step: rules.renew(step, request, connection))

    async def _stats(self, request: tasks.GetTaskStats) -> tasks.TaskStats:
        found = await self._store.read(partial(listing.task_stats, request=request))
        waiting = Counter(namespace for namespace, _ in self.log.tasks.listeners())
        for stats in found:
            stats.waiting = waiting[stats.namespace]
        return found

    async def _wait(self, request: tasks.WaitForTask) -> tasks.Task:
        key, until = rows.checked_key(request.title, request.key), deadline(request.wait_ms)
        with self.log.tasks.listening((request.namespace, key)) as changed:
            while not (finished := changed.news):
                row = await self._store.read(lambda db: rows.find(db, request.namespace, key))
                if row is None and not changed.news:
                    raise rows.missing(request.namespace, key)
                if row and (
                    row.status != "pending" or row.is_over(now_micros()) or not await woken(changed, until)
                ):
                    return row.task(now_micros())
            return cast(tasks.Task, finished)


def _delete(step: Step, request: tasks.DeleteTask) -> Deleted:
    place = request.namespace, rows.checked_key(request.title, request.key)
    return Deleted(bool(rules.remove(step, "namespace = ? AND key = ?", place)))


def _prune(step: Step, request: tasks.PruneTasks) -> tasks.Pruned:
    where = Where()
    where.given("namespace = ?", request.namespace)
    before = to_micros(request.before) if request.before else None
    ended = "iif(status = 'pending', ends_at < min(?, ?), ends_at <= ? OR updated_at < ?)"
    where.add(ended, step.now, before, step.now, before)
    return tasks.Pruned(rules.remove(step, str(where), tuple(where.values)))


def _clear(step: Step, request: tasks.ClearTasks) -> tasks.Pruned:
    return tasks.Pruned(rules.clear(step, request.namespace))


def _configure(step: Step, request: tasks.ConfigureTasks) -> tasks.Defaults:
    defaults = namespaces.configure(step.tx, request)
    rules.evict(step, request.namespace)
    return defaults
