"""The methods that change tasks, or wait for that."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar, cast

from smithd.daemon.store.alarm import Alarm
from smithd.daemon.store.handlers import CALLER, Handlers
from smithd.daemon.store.values import Where, now_micros, to_micros
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import agent_diaries, keys, listing, namespaces, rules
from smithd.daemon.tasks.events import EventLog, deadline, woken
from smithd.daemon.tasks.rows import Row
from smithd.daemon.tasks.rules import TaskJob
from smithd.daemon.tasks.storage import Storage
from smithd.errors import LimitError, NotFoundError
from smithd.protocol import tasks
from smithd.protocol.request import MAX_LIMIT
from smithd.protocol.sessions import Deleted

T = TypeVar("T")


class Board:
    def __init__(
        self,
        store: Storage,
        on_finish: Callable[[Transaction, tasks.Task], None],
        log: EventLog | None = None,
        on_expiry: Callable[[list[tuple[str, str]]], object] = lambda keys: None,
    ) -> None:
        self._store = store
        self._on_finish = on_finish
        self._on_expiry = on_expiry
        self.log = log or EventLog(store.change)
        self._next_end: int | None = None
        self._alarm = Alarm(self.sweep)
        # Until it is done, a search would find what expired while no daemon ran.
        self.first_sweep = self.sweep()

    def handlers(self) -> Handlers:
        return {
            tasks.ClaimTask: ("write", self._claim),
            tasks.ClaimTasks: ("write", self._claim_many),
            tasks.RenewTask: ("write", self._renew),
            tasks.CompleteTask: ("write", partial(self._with_request, rules.finish)),
            tasks.FailTask: ("write", partial(self._with_request, rules.finish)),
            tasks.SetTaskResult: ("write", partial(self._with_request, rules.set_result)),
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

    def _write(self, work: Callable[[TaskJob], T]) -> Awaitable[T]:
        def job(tx: Transaction) -> tuple[TaskJob, T]:
            step = TaskJob(tx)
            result = work(step)
            if step.finished:
                self._on_finish(tx, step.finished)
            return step, result

        return self._store.write_then(job, self._publish)

    def _publish(self, done: tuple[TaskJob, T]) -> T:
        self.publish(done[0])
        return done[1]

    def publish(self, step: TaskJob) -> None:
        """Emit a committed step's events, and set the timer for the deadlines that it set."""
        self.log.publish(step.events)
        if task := step.finished:
            # By the time that a waiter looked, the task might be evicted, or claimed again.
            self.log.tasks.wake((task.namespace, keys.digest(task.key)), task)
        if step.expired:
            self._on_expiry(step.expired)
        if step.next_end is not None and (self._next_end is None or step.next_end < self._next_end):
            self._next_end = step.next_end
            self._alarm.set(step.next_end)

    def sweep(self) -> asyncio.Future[None]:
        self._next_end = None
        return self._store.spawn(self._write(rules.sweep))

    def _with_request(self, work: Callable[[TaskJob, Any], T], request: object) -> Awaitable[T]:
        return self._write(lambda step: work(step, request))

    def _connection(self, attached: bool) -> int:
        caller = CALLER.get()
        if attached:
            caller.on_close[self] = lambda: self._store.spawn(
                self._write(partial(rules.detach, connection=caller.id))
            )
        return caller.id

    def _claim(self, request: tasks.ClaimTask) -> Awaitable[tasks.Claim]:
        connection = self._connection(request.attached)
        return self._write(
            lambda step: rules.claim(step, request.namespace, request.title, request.key, request, connection)
        )

    def _claim_many(self, request: tasks.ClaimTasks) -> Awaitable[tasks.Claims]:
        if len(request.titles) > MAX_LIMIT:
            raise LimitError(f"`titles` may be at most {MAX_LIMIT}")
        named, connection = keys.for_each(request.titles, request.keys), self._connection(request.attached)
        exact = [keys.checked(title, key) for title, key in named]

        def claim_each(step: TaskJob) -> tasks.Claims:
            claims, first = [], dict[str, tasks.Claim]()
            for name, (title, key) in zip(exact, named, strict=True):
                if name in first:
                    claims.append(tasks.Claim(False, None, first[name].task))
                else:
                    first[name] = rules.claim(step, request.namespace, title, key, request, connection)
                    claims.append(first[name])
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
        until, find = deadline(request.wait_ms), partial(keys.existing, request=request)
        row = await self._store.read(find)
        while _is_held(row):
            # Forgetting a word may put a digest in the key's place meanwhile.
            name = keys.digest(row.key)
            with self.log.tasks.listening((request.namespace, name)) as changed:
                created_at = row.task(now_micros()).created_at
                try:
                    row = await self._store.read(find)
                except NotFoundError:
                    if not changed.news:
                        raise
                came = not _is_held(row) or keys.digest(row.key) != name or await woken(changed, until)
                if changed.news and changed.news.created_at == created_at:
                    return cast(tasks.Task, changed.news)
                if not came:
                    break
        return row.task(now_micros())


def _is_held(row: Row) -> bool:
    return row.status == "pending" and not row.is_over(now_micros())


def _delete(step: TaskJob, request: tasks.DeleteTask) -> Deleted:
    row = keys.find(step.tx.db, request.namespace, request.title, request.key)
    return Deleted(bool(row and rules.remove(step, "id = ?", (row.id,))))


def _prune(step: TaskJob, request: tasks.PruneTasks) -> tasks.Pruned:
    where = Where()
    where.given("namespace = ?", request.namespace)
    before = to_micros(request.before) if request.before else None
    ended = "iif(status = 'pending', ends_at < min(?, ?), ends_at <= ? OR updated_at < ?)"
    where.add(ended, step.now, before, step.now, before)
    return tasks.Pruned(rules.remove(step, str(where), tuple(where.values)))


def _clear(step: TaskJob, request: tasks.ClearTasks) -> tasks.Pruned:
    return tasks.Pruned(rules.clear(step, request.namespace))


def _configure(step: TaskJob, request: tasks.ConfigureTasks) -> tasks.Defaults:
    defaults = namespaces.configure(step.tx, request)
    rules.evict(step, request.namespace)
    return defaults
