"""Tasks in the shape of agent-diaries."""

import apsw

from smithd.daemon.store.handlers import reads
from smithd.daemon.store.values import from_json, now_micros, to_json
from smithd.daemon.tasks import keys, namespaces, rewriting, rows, rules
from smithd.daemon.tasks.rows import Row
from smithd.daemon.tasks.rules import TaskJob
from smithd.protocol.tasks import DiaryRecord, DiaryState, ExportTasks, Imported, ImportTasks, key_of


@reads(ExportTasks)
def export_tasks(db: apsw.Connection, request: ExportTasks) -> DiaryState:
    found = rows.select(db, "namespace = ? ORDER BY claimed_at DESC, id DESC", (request.namespace,))
    claims, active_at = namespaces.counters(db, request.namespace)
    return DiaryState(
        last_run=(active_at or 0) // 1000,
        seen_signatures=[row.key for row in found],
        run_count=claims,
        history=[_record(row) for row in found],
    )


def _record(row: Row) -> DiaryRecord:
    # There too, a failure leaves the earlier result in place.
    done = row.last_done(now_micros())
    result = done.result if done else from_json(row.result)
    return DiaryRecord(
        title=row.title,
        signature=row.key,
        status=row.status,
        timestamp=row.updated_at // 1000,
        ttl_ms=row.ttl_ms,
        result=result if isinstance(result, str | None) else to_json(result),
        fail_reason=row.reason,
    )


def import_tasks(step: TaskJob, request: ImportTasks) -> Imported:
    tx, name, state = step.tx, request.namespace, request.state
    if request.replace:
        rules.clear(step, name)
    lease_ms = namespaces.defaults(tx.db, name).lease_ms
    new: dict[str, Row] = {}
    claimed_at = 10**17
    for record in state.history:
        key = key_of(record.title) if record.signature is None else record.signature
        # The history is in the order of the claims, but has only the time of each task's last change.
        claimed_at = min(claimed_at, record.timestamp * 1000)
        old, key = keys.find_imported(tx.db, name, record.title, key)
        if old is None:
            row = rewriting.rewritten(_row(step, name, key, record, claimed_at, lease_ms), tx.masker, False)
            new.setdefault(row.key, row)
    for row in reversed(new.values()):
        step.save(row)
    rows.index(tx, [*new.values()])
    # Importing the same state again must not count its runs again.
    claims = namespaces.counters(tx.db, name)[0]
    namespaces.count(tx, name, max(len(new), state.run_count - claims), state.last_run * 1000)
    step.tell("imported", name)
    rules.evict(step, name)
    return Imported(len(new), len(state.history) - len(new))


def _row(step: TaskJob, namespace: str, key: str, record: DiaryRecord, claimed_at: int, lease_ms: int) -> Row:
    time = record.timestamp * 1000
    status = record.status or ("pending" if record.result is None else "done")
    # Nobody has its token, so a pending task is held until its lease lapses, and no longer.
    row = Row(
        None,
        namespace,
        key,
        record.title,
        status,
        step.tx.next_token(),
        1,
        claimed_at,
        claimed_at,
        time,
        lease_ms,
    )
    row.ttl_ms, row.reason = record.ttl_ms, record.fail_reason
    row.result = None if record.result is None else to_json(record.result)
    lasts = lease_ms if status == "pending" and record.ttl_ms is None else record.ttl_ms
    row.ends_at = None if lasts is None else time + lasts * 1000
    row.failures = int(status == "failed")
    row.told = int(row.is_over(step.now))
    return row
