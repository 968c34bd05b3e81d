"""The methods that only look at tasks."""

import heapq
from itertools import islice
from typing import Any, get_args

import apsw
import msgspec

from smithd.daemon.store.handlers import reads
from smithd.daemon.store.values import (
    Column,
    Where,
    checked_limit,
    from_cursor,
    from_json,
    from_micros,
    now_micros,
    to_cursor,
)
from smithd.daemon.tasks import keys, namespaces, rows
from smithd.daemon.tasks.rows import Row
from smithd.daemon.tasks.rules import is_open
from smithd.errors import ValidationError
from smithd.model import JsonObject
from smithd.protocol.tasks import (
    FilterNew,
    GetTask,
    GetTaskResult,
    GetTaskStats,
    HasTask,
    ListTasks,
    Name,
    NamespaceStats,
    Status,
    Task,
    Tasks,
    TaskStats,
    Titles,
)


@reads(GetTask)
def get_task(db: apsw.Connection, request: GetTask) -> Task:
    return keys.existing(db, request).task(now_micros())


@reads(HasTask)
def has_task(db: apsw.Connection, request: HasTask) -> bool:
    row, now = keys.find(db, request.namespace, request.title, request.key), now_micros()
    return bool(row and (not row.is_over(now) or row.last_done(now)))


@reads(GetTaskResult)
def task_result(db: apsw.Connection, request: GetTaskResult) -> Any:
    row, now = keys.find(db, request.namespace, request.title, request.key), now_micros()
    if row and (done := row.last_done(now)):
        return done.result
    return from_json(row.result) if row and not row.is_over(now) else None


@reads(FilterNew)
def filter_new(db: apsw.Connection, request: FilterNew) -> Titles:
    now, defaults = now_micros(), namespaces.defaults(db, request.namespace)
    named = keys.for_each([_title_of(*each) for each in enumerate(request.titles)], request.keys)
    return Titles(
        [
            item
            for item, (title, key) in zip(request.titles, named, strict=True)
            if is_open(keys.find(db, request.namespace, title, key), now, defaults)
        ]
    )


def _title_of(place: int, item: str | JsonObject) -> str:
    try:
        title: str = item if isinstance(item, str) else msgspec.convert(item.get("title"), Name)
    except msgspec.ValidationError as error:
        raise ValidationError(f"`titles[{place}].title`: {error}") from None
    return title


def _names(db: apsw.Connection, wanted: str | None) -> list[str]:
    return (
        [wanted] if wanted else [name for (name,) in db.execute("SELECT name FROM namespaces ORDER BY name")]
    )


@reads(ListTasks)
def list_tasks(db: apsw.Connection, request: ListTasks) -> Tasks:
    if request.cursor and request.offset:
        raise ValidationError("give `offset` or `cursor`, not both")
    limit, now = checked_limit(request.limit), now_micros()
    where = Where()
    where.given("owner = ?", request.owner)
    where.given("session = ?", request.session)
    where.given("updated_at >= ?", request.since)
    where.given("updated_at < ?", request.until)
    if query := (request.query or "").strip().casefold():
        texts = "title, reason, (SELECT group_concat(atom, char(10)) FROM json_tree(result))"
        where.add(f"holds(CAST(concat_ws(char(10), {texts}) AS BLOB), ?)", query)
    if not request.include_expired:
        where.add("(status = 'pending' OR ends_at IS NULL OR ends_at > ?)", now)
    if request.cursor:
        where.add("(updated_at, id) < (?, ?)", *from_cursor(request.cursor, tuple[Column, Column]))
    statuses = [request.status] if isinstance(request.status, str) else request.status or get_args(Status)
    # The index has each namespace and status in order, so merging those sorts nothing.
    query = f"""
        SELECT updated_at, id FROM tasks INDEXED BY tasks_by_status
        WHERE namespace = ? AND status = ? AND {where} ORDER BY updated_at DESC, id DESC"""
    runs = [
        db.execute(query, [name, status, *where.values])
        for name in _names(db, request.namespace)
        for status in set(statuses)
    ]
    found = list(islice(heapq.merge(*runs, reverse=True), request.offset, request.offset + limit + 1))
    page = [_shortened(rows.select(db, "id = ?", (id,))[0], request.max_chars) for _, id in found[:limit]]
    return Tasks(
        [row.task(now) for row in page], to_cursor(found[limit - 1]) if page and found[limit:] else None
    )


def _shortened(row: Row, max_chars: int | None) -> Row:
    if max_chars is not None:
        row.earlier, row.result = None, row.result if len(row.result or "") <= max_chars else None
    return row


def task_stats(db: apsw.Connection, request: GetTaskStats) -> TaskStats:
    return TaskStats([_stats(db, name) for name in _names(db, request.namespace)])


def _stats(db: apsw.Connection, name: str) -> NamespaceStats:
    claims, active_at = namespaces.counters(db, name)
    stats = NamespaceStats(namespace=name, claims=claims, defaults=namespaces.defaults(db, name))
    stats.active_at = from_micros(active_at) if active_at else None
    query = """
        SELECT iif(ends_at <= ?, iif(status = 'pending', 'lapsed', 'expired'), status),
            count(*), min(updated_at)
        FROM tasks WHERE namespace = ? GROUP BY 1"""
    counted = list(db.execute(query, (now_micros(), name)))
    for state, count, _ in counted:
        setattr(stats, state, count)
    if times := [oldest for state, _, oldest in counted if state != "expired"]:
        stats.oldest_at = from_micros(min(times))
    return stats
