"""Taking in the tasks and namespaces of another store."""

from collections.abc import Iterator
from typing import Literal

import apsw
import msgspec

from smithd.daemon.store import tombstones
from smithd.daemon.store.values import from_micros, to_json, to_micros
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import keys, rewriting, rows, rules
from smithd.daemon.tasks.rows import Row
from smithd.daemon.tasks.rules import TaskJob
from smithd.errors import LimitError
from smithd.protocol.imports import Namespace
from smithd.protocol.tasks import MAX_RESULT_BYTES, Task

_COLUMNS = ", ".join(Namespace.__struct_fields__)
# A namespace that is in use keeps its own defaults: another's cap would evict its tasks.
_MERGE = f"""
    INSERT INTO namespaces ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        claims = max(claims, excluded.claims),
        active_at = coalesce(max(active_at, excluded.active_at), active_at, excluded.active_at)"""


def namespaces_after(db: apsw.Connection, name: str | None) -> Iterator[Namespace]:
    for row in db.execute(f"SELECT {_COLUMNS} FROM namespaces WHERE name > ? ORDER BY name", (name or "",)):
        yield Namespace(*row[:-1], None if row[-1] is None else from_micros(row[-1]))  # type: ignore[call-arg]


def merge_namespace(tx: Transaction, namespace: Namespace) -> None:
    *fields, active_at = msgspec.structs.astuple(namespace)
    tx.db.execute(_MERGE, (*fields, active_at and to_micros(active_at)))


def merge(step: TaskJob, task: Task) -> Literal["new", "revised", "known"]:
    """Store a task, unless a version that is as late is there."""
    tx = step.tx
    old, key = keys.find_imported(tx.db, task.namespace, task.title, task.key)
    if old and old.updated_at >= to_micros(task.updated_at):
        return "known"
    row = rewriting.rewritten(_row(step, task, key), tx.masker, blanking=False)
    # It may have been forgotten under its key's digest.
    names = {task.key, row.key, *keys.spellings("", task.key)}
    if any(tombstones.exists(tx.db, "", rows.grave(task.namespace, name)) for name in names):
        return "known"
    earlier = row.attempts_before()
    if old:
        # What was tried here is kept among the attempts, unless the other store knows of it too.
        known = {task.claimed_at, *(one.claimed_at for one in earlier)}
        if own := [one for one in (*old.attempts_before(), old.attempt()) if one.claimed_at not in known]:
            earlier = sorted(earlier + own, key=lambda one: one.claimed_at)
        row.id, row.key = old.id, old.key
        rows.unindex(tx, [old] if old.status != "pending" else [])
    row.earlier = rules.kept_attempts(earlier) if earlier else None
    step.save(row)
    rows.index(tx, [row])
    query = "INSERT OR IGNORE INTO namespaces (name, active_at) VALUES (?, ?)"
    tx.db.execute(query, (row.namespace, row.updated_at))
    return "revised" if old else "new"


def _row(step: TaskJob, task: Task, key: str) -> Row:
    # Nobody has its token, so a pending task is held until its lease lapses, and no longer.
    row = Row(
        None,
        task.namespace,
        key,
        task.title,
        task.status,
        step.tx.next_token(),
        task.attempts,
        to_micros(task.created_at),
        to_micros(task.claimed_at),
        to_micros(task.updated_at),
        task.lease_ms,
        task.ttl_ms,
        failures=task.failures,
        owner=task.owner,
        session=task.session,
        reason=task.reason,
        earlier=to_json(task.earlier),
        result=None if task.result is None else to_json(task.result),
    )
    if row.result and len(row.result.encode()) > MAX_RESULT_BYTES:
        raise LimitError(f"a task's `result` may be at most {MAX_RESULT_BYTES >> 20} MiB of JSON")
    end = (task.lease_until or task.updated_at) if task.status == "pending" else task.expires_at
    row.ends_at = None if end is None else to_micros(end)
    row.told = int(row.is_over(step.now))
    return row
