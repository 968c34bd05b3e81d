"""Memories and tasks, as the export has them."""

from collections.abc import Iterator

import msgspec

from smithd.daemon.memory import common
from smithd.daemon.memory import rows as memory_rows
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import Where, now_micros, to_micros
from smithd.daemon.tasks import exchanging
from smithd.daemon.tasks import rows as task_rows
from smithd.model import JsonObject
from smithd.protocol.imports import Export
from smithd.protocol.memory import Fact, ListMemory

# Neither memories nor tasks have what these filters ask for.
_OF_TRACES = ("role", "kind", "tool", "metadata")
_OF_SESSIONS = ("session", "cwd", "source", "host")
# They follow from the other fields and the clock.
_DERIVED = ("finished_at", "lapsed", "expired")
_AT_ONCE = 100


def record_of(stored: msgspec.Struct) -> JsonObject:
    """Its fields that are set."""
    return {
        name: value
        for name, value in msgspec.to_builtins(stored).items()
        if value is not None and name not in _DERIVED and (name == "result" or value not in ([], {}))
    }


def _asks_for(request: Export, type: str, lacking: tuple[str, ...]) -> bool:
    return request.type in (None, type) and all(getattr(request, name) in (None, {}) for name in lacking)


def memories(
    scope: Scope, request: Export, after: tuple[int, str] | None
) -> Iterator[tuple[tuple[int, str], JsonObject]]:
    if request.failed_only or not _asks_for(request, "memory", _OF_TRACES + _OF_SESSIONS):
        return
    owner = ListMemory(user=request.user, agent=request.agent, project=request.project)
    where, now = common.selected(scope.db, owner), memory_rows.now()
    where.given("touched_at >= ?", scope.since)
    condition = f"{where} AND (created_at, id) > (?, ?) ORDER BY created_at, id LIMIT {_AT_ONCE}"
    after = after or (-(2**63), "")
    while found := memory_rows.select(scope.db, condition, [*where.values, *after]):
        for memory in found:
            after = to_micros(memory.created_at), memory.id
            changed = (
                max(memory.updated_at, memory.stated_at) if isinstance(memory, Fact) else memory.updated_at
            )
            too_early = request.since and changed < request.since
            too_late = request.until and changed >= request.until
            if not (too_early or too_late or (memory.expires_at and memory.expires_at <= now)):
                yield after, record_of(memory)


def namespaces(scope: Scope, request: Export, after: str | None) -> Iterator[tuple[str, JsonObject]]:
    """Their counters tell of all their tasks, so they go only where all of those go."""
    if scope.narrowed in ([], ["type:task"]):
        for namespace in exchanging.namespaces_after(scope.db, after):
            yield namespace.name, {"type": "namespace"} | record_of(namespace)


def tasks(
    scope: Scope, request: Export, after: tuple[str, str] | None
) -> Iterator[tuple[tuple[str, str], JsonObject]]:
    if not _asks_for(request, "task", _OF_TRACES):
        return
    where, now = Where(), now_micros()
    if (sessions := scope.of_sessions).conditions:
        where.add(
            f"EXISTS (SELECT 1 FROM sessions s WHERE s.id = tasks.session AND {sessions})", *sessions.values
        )
    where.given("updated_at >= ?", scope.since)
    where.given("updated_at < ?", scope.until)
    where.given("status = ?", "failed" if request.failed_only else None)
    where.given("status != ?", "failed" if request.success_only else None)
    condition = f"{where} AND (namespace, key) > (?, ?) ORDER BY namespace, key LIMIT {_AT_ONCE}"
    after = after or ("", "")
    while found := task_rows.select(scope.db, condition, [*where.values, *after]):
        for row in found:
            after = row.namespace, row.key
            yield after, {"type": "task"} | record_of(row.task(now))
