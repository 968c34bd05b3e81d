"""What may happen to a task. Each step is one job of the writer, so its check and its write are atomic.

    (none) ──claim──▶ pending ──complete──▶ done ──claim, once expired or with force──▶ pending
                      │   └─────fail──────▶ failed ──claim, below max_attempts too────▶ pending
                      └──claim, once the lease has lapsed──▶ pending

Every claim gets a new token, and only the latest token can renew or end the task.
"""

from typing import Any

from smithd.daemon.store.values import from_micros, now_micros, to_json
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import keys, namespaces, once_results, rows
from smithd.daemon.tasks.rows import Row
from smithd.errors import ConflictError, LimitError
from smithd.protocol.once import is_of_once
from smithd.protocol.tasks import (
    MAX_RESULT_BYTES,
    Attempt,
    Claim,
    CompleteTask,
    Defaults,
    FailTask,
    RenewTask,
    SetTaskResult,
    Task,
    TaskEvent,
    Terms,
)

# So many earlier attempts are kept, as far as they fit the size of one result.
KEPT_ATTEMPTS = 20
_MAX_REASON = 100_000
_AT_ONCE = 500


class TaskJob:
    """One job's transaction and time, and the events to emit once it is committed."""

    def __init__(self, tx: Transaction) -> None:
        self.tx = tx
        self.now = now_micros()
        self.events: list[TaskEvent] = []
        self.finished: Task | None = None
        self.expired: list[tuple[str, str]] = []
        # The earliest lease or result that this job has given an end.
        self.next_end: int | None = None

    def tell(self, type: Any, about: Row | str) -> None:
        """Note an event of a task, or of a whole namespace."""
        task = (about,) if isinstance(about, str) else (about.namespace, about.key, about.title, about.owner)
        self.events.append(TaskEvent(self.tx.next_change(), type, from_micros(self.now), *task))

    def save(self, row: Row) -> None:
        rows.save(self.tx, row)
        if row.ends_at is not None and not row.told:
            self.next_end = min(row.ends_at, self.next_end or row.ends_at)


def is_open(row: Row | None, now: int, defaults: Defaults, force: bool = False) -> bool:
    """Whether the task can be claimed."""
    if row is None or row.is_over(now):
        return True
    if row.status == "pending":
        return False
    return force or (row.status == "failed" and row.failures < defaults.max_attempts)


def claim(
    step: TaskJob, namespace: str, title: str, given: str | None, terms: Terms, connection: int
) -> Claim:
    tx, now = step.tx, step.now
    old, key = keys.find_or_make(tx.db, tx.masker, namespace, title, given)
    defaults = namespaces.defaults(tx.db, namespace)
    attached = connection if terms.attached else None
    if old and terms.request_id:
        if old.request_id == terms.request_id and old.status == "pending":
            # Its first reply was lost, and with the connection perhaps its lease.
            _extend(step, old, old.lease_ms, attached)
            return Claim(True, old.token, old.task(now))
        if _has_served(old, terms.request_id):
            return Claim(False, None, old.task(now))
    afresh = bool(old and terms.retry and old.status == "failed")
    if old and not is_open(old, now, defaults, terms.force or afresh):
        return Claim(False, None, old.task(now))
    lease_ms = terms.lease_ms or defaults.lease_ms
    row = Row(
        None, namespace, key, tx.masker.text(title), "pending", tx.next_token(), 1, now, now, now, lease_ms
    )
    row.ttl_ms, row.ends_at = terms.ttl_ms or defaults.ttl_ms, now + lease_ms * 1000
    row.owner, row.request_id, row.session, row.attached = (
        terms.owner,
        terms.request_id,
        terms.session,
        attached,
    )
    if old:
        _succeed(step, old, row)
    if afresh:
        row.failures = 0
    step.save(row)
    namespaces.count(tx, namespace, 1, now)
    step.tell("claimed", row)
    return Claim(True, row.token, row.task(now))


def _has_served(row: Row, request_id: str) -> bool:
    return request_id in (row.request_id, *(one.request_id for one in row.attempts_before()))


def _succeed(step: TaskJob, old: Row, row: Row) -> None:
    """Make `row` the next attempt after `old`."""
    _tell_end(step, old)
    if old.status != "pending":
        rows.unindex(step.tx, [old])
    expired = old.status != "pending" and old.is_over(step.now)
    row.id, row.created_at, row.title = old.id, old.created_at, row.title or old.title
    row.attempts = 1 if expired else old.attempts + 1
    row.failures = 0 if expired else old.failures
    row.earlier = kept_attempts([*old.attempts_before(), old.attempt()])


def kept_attempts(attempts: list[Attempt]) -> str:
    """The latest stays in any case, and so does the latest that was done."""
    kept, done = list(attempts), next((one for one in reversed(attempts) if one.status == "done"), None)
    for one in attempts[:-1]:
        if one is not done and (len(kept) > KEPT_ATTEMPTS or len(to_json(kept)) > MAX_RESULT_BYTES):
            kept.remove(one)
    return to_json(kept)


def _tell_end(step: TaskJob, row: Row) -> None:
    if row.is_over(step.now) and not row.told:
        row.told = 1
        step.tell("lapsed" if row.status == "pending" else "expired", row)


def _extend(step: TaskJob, row: Row, lease_ms: int, attached: int | None) -> None:
    row.lease_ms, row.ends_at, row.told = lease_ms, step.now + lease_ms * 1000, 0
    row.attached = attached or row.attached
    step.save(row)


def _held(step: TaskJob, request: RenewTask | CompleteTask | FailTask) -> Row:
    row = keys.existing(step.tx.db, request)
    if row.token != request.token:
        raise ConflictError(
            f"token {request.token} is not the current one of {row.key[:200]!r}, "
            f"which {row.owner or 'somebody'} claimed at {from_micros(row.claimed_at).isoformat()}"
        )
    return row


def renew(step: TaskJob, request: RenewTask, connection: int) -> Task:
    row = _held(step, request)
    if row.status != "pending":
        raise ConflictError(f"the task {row.key[:200]!r} is {row.status} already")
    _extend(step, row, request.lease_ms or row.lease_ms, connection if request.attached else None)
    return row.task(step.now)


def finish(step: TaskJob, request: CompleteTask | FailTask) -> Task:
    tx, row = step.tx, _held(step, request)
    given = request.result
    if is_of_once(given) and "command_digest" in given:
        given = once_results.masked(tx.masker, given)
    result = None if given is None else to_json(given)
    if result and len(result.encode()) > MAX_RESULT_BYTES:
        raise LimitError(f"a task's `result` may be at most {MAX_RESULT_BYTES >> 20} MiB of JSON")
    ending: tuple[Any, ...] = ("done", result, None)
    if isinstance(request, FailTask):
        ending = ("failed", result, request.reason and tx.masker.text(request.reason)[:_MAX_REASON])
    if row.status != "pending":
        if ending != (row.status, row.result, row.reason):
            raise ConflictError(f"the task {row.key[:200]!r} is {row.status} already")
        return row.task(step.now)  # Its first reply was lost.
    row.status, row.result, row.reason = ending
    row.ttl_ms = (isinstance(request, CompleteTask) and request.ttl_ms) or row.ttl_ms
    row.updated_at, row.ends_at = step.now, row.ttl_ms and step.now + row.ttl_ms * 1000
    row.told, row.attached = 0, None
    row.failures = row.failures + 1 if row.status == "failed" else 0
    step.save(row)
    rows.index(tx, [row])
    namespaces.count(tx, row.namespace, 0, step.now)
    step.tell(row.status, row)
    evict(step, row.namespace)
    step.finished = row.task(step.now)
    return step.finished


def set_result(step: TaskJob, request: SetTaskResult) -> Task:
    namespace = request.namespace
    old = keys.find(step.tx.db, namespace, request.title, request.key)
    if old and request.request_id and _has_served(old, request.request_id):
        return old.task(step.now)  # Its first reply was lost.
    terms = Terms(force=True, owner=request.owner, request_id=request.request_id, session=request.session)
    won = claim(step, namespace, request.title, request.key, terms, connection=0)
    task = won.task
    if won.token is None:
        raise ConflictError(
            f"{task.owner or 'somebody'} holds the task {task.key[:200]!r}; "
            "wait for it to end, or complete it with the claim's token"
        )
    ttl_ms = request.ttl_ms or task.ttl_ms or (old.ttl_ms if old else None)
    return finish(
        step,
        CompleteTask(
            namespace=namespace, key=task.key, token=won.token, result=request.result, ttl_ms=ttl_ms
        ),
    )


def evict(step: TaskJob, namespace: str) -> int:
    """Keep a namespace's finished tasks within its cap. Return how many had to go."""
    if cap := namespaces.defaults(step.tx.db, namespace).max_finished:
        finished = "SELECT updated_at, id FROM tasks WHERE namespace = ?1 AND status = "
        beyond = f"{finished} 'done' UNION ALL {finished} 'failed' ORDER BY 1 DESC, 2 DESC LIMIT -1 OFFSET ?2"
        return remove(step, f"id IN (SELECT id FROM ({beyond}))", (namespace, cap))
    return 0


def remove(step: TaskJob, condition: str, values: tuple[Any, ...], quietly: bool = False) -> int:
    removed = 0
    while found := rows.select(step.tx.db, f"{condition} LIMIT {_AT_ONCE}", values):
        rows.delete(step.tx, found)
        removed += len(found)
        for row in () if quietly else found:
            _tell_end(step, row)
            step.tell("deleted", row)
    return removed


def clear(step: TaskJob, namespace: str) -> int:
    namespaces.reset(step.tx, namespace)
    step.tell("cleared", namespace)
    return remove(step, "namespace = ?", (namespace,), quietly=True)


def detach(step: TaskJob, connection: int) -> None:
    """End the leases that were tied to a connection. Their tokens work until somebody else claims."""
    for row in rows.select(step.tx.db, "attached = ?", (connection,)):
        row.attached, row.ends_at = None, min(row.ends_at or 0, step.now)
        _tell_end(step, row)
        step.save(row)


def sweep(step: TaskJob) -> None:
    """Report the leases and results that have ended, take those results out of search, and find the next."""
    untold = "ends_at NOT NULL AND NOT told"
    while found := rows.select(step.tx.db, f"{untold} AND ends_at <= ? LIMIT {_AT_ONCE}", (step.now,)):
        for row in found:
            _tell_end(step, row)
            step.save(row)
        expired = [(row.namespace, row.key) for row in found if row.status != "pending"]
        rows.unindex_keys(step.tx, expired)
        step.expired += expired
    step.next_end = step.tx.db.execute(f"SELECT min(ends_at) FROM tasks WHERE {untold}").get
