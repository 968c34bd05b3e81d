"""How a capability offers its methods to the daemon."""

import random
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

import apsw

from smithd.daemon.store.store import Store
from smithd.daemon.store.writer import Transaction
from smithd.protocol.request import Request

R = TypeVar("R", bound=Request[Any])
T = TypeVar("T")

# A `write` is queued by the call itself, so the next one can follow at once. An `update` writes at some
# later point, so the connection's next requests wait for it. Nothing waits for a `read`, nor for a
# `wait`, which may take any time. Both end when their client leaves. A `queue` is an `update` until it calls
# `QUEUED`, and a `wait` from then on.
Effect = Literal["read", "write", "update", "wait", "queue"]
# The methods of a capability that keeps state of its own. An effect may depend on the request.
Handlers = dict[type[Request[Any]], tuple[Effect | Callable[[Any], Effect], Callable[[Any], Awaitable[Any]]]]


class Caller:
    """The connection that a request came by."""

    def __init__(self, uid: int) -> None:
        self.uid = uid
        # No connection to an earlier daemon had the same.
        self.id = random.getrandbits(62) + 1
        # What to do when the client closes it, by who asked for that. A daemon that stops does none of it.
        self.on_close: dict[object, Callable[[], object]] = {}


CALLER: ContextVar[Caller] = ContextVar("caller")
QUEUED: ContextVar[Callable[[], None]] = ContextVar("queued")


class Handler(NamedTuple):
    run: Callable[[Store, Any], Awaitable[Any]]
    effect: Effect


HANDLERS: dict[type[Request[Any]], Handler] = {}


def serves(
    request: type[R], effect: Effect
) -> Callable[[Callable[[Store, R], Awaitable[T]]], Callable[[Store, R], Awaitable[T]]]:
    """Answer a method with a coroutine that has the whole store."""

    def offer(function: Callable[[Store, R], Awaitable[T]]) -> Callable[[Store, R], Awaitable[T]]:
        HANDLERS[request] = Handler(function, effect)
        return function

    return offer


def reads(
    request: type[R],
) -> Callable[[Callable[[apsw.Connection, R], T]], Callable[[apsw.Connection, R], T]]:
    """Answer a method from one snapshot, on a reader's thread."""

    def offer(function: Callable[[apsw.Connection, R], T]) -> Callable[[apsw.Connection, R], T]:
        HANDLERS[request] = Handler(
            lambda store, params: store.read(partial(_call, function, params)), "read"
        )
        return function

    return offer


def writes(request: type[R]) -> Callable[[Callable[[Transaction, R], T]], Callable[[Transaction, R], T]]:
    """Answer a method in one transaction, on the writer's thread."""

    def offer(function: Callable[[Transaction, R], T]) -> Callable[[Transaction, R], T]:
        HANDLERS[request] = Handler(
            lambda store, params: store.write(partial(_call, function, params)), "write"
        )
        return function

    return offer


def _call(function: Callable[[Any, Any], T], params: object, database: object) -> T:
    return function(database, params)
