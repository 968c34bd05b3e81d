"""A namespace's defaults and counters."""

import apsw
from msgspec import UNSET

from smithd.daemon.store.writer import Transaction
from smithd.protocol.tasks import (
    CHECKOUT_PREFIX,
    DEFAULT_LEASE_MS,
    DEFAULT_MAX_ATTEMPTS,
    DEFAULT_NAMESPACE,
    ConfigureTasks,
    Defaults,
)

_COUNT = """
    INSERT INTO namespaces (name, claims, active_at) VALUES (?1, ?2, ?3)
    ON CONFLICT DO UPDATE SET claims = claims + ?2, active_at = max(coalesce(active_at, 0), ?3)"""


def defaults(db: apsw.Connection, namespace: str) -> Defaults:
    query = "SELECT lease_ms, ttl_ms, max_attempts, max_finished FROM namespaces WHERE name = ?"
    values = db.execute(query, (namespace,)).get or (None,) * 4
    if namespace.startswith(CHECKOUT_PREFIX):  # Nobody would configure each of them.
        inherited = db.execute(query, (DEFAULT_NAMESPACE,)).get or values
        values = [own or other for own, other in zip(values, inherited, strict=True)]
    lease_ms, ttl_ms, max_attempts, max_finished = values
    return Defaults(lease_ms or DEFAULT_LEASE_MS, ttl_ms, max_attempts or DEFAULT_MAX_ATTEMPTS, max_finished)


def configure(tx: Transaction, request: ConfigureTasks) -> Defaults:
    for name in Defaults.__struct_fields__:
        if (value := getattr(request, name)) is not UNSET:
            query = (
                f"INSERT INTO namespaces (name, {name}) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET {name} = ?2"
            )
            tx.db.execute(query, (request.namespace, value))
    return defaults(tx.db, request.namespace)


def counters(db: apsw.Connection, namespace: str) -> tuple[int, int | None]:
    """How many claims were won, and when a task last began or ended."""
    query = "SELECT claims, active_at FROM namespaces WHERE name = ?"
    return db.execute(query, (namespace,)).get or (0, None)


def count(tx: Transaction, namespace: str, claims: int, active_at: int) -> None:
    tx.db.execute(_COUNT, (namespace, claims, active_at))


def reset(tx: Transaction, namespace: str) -> None:
    tx.db.execute("UPDATE namespaces SET claims = 0, active_at = NULL WHERE name = ?", (namespace,))
