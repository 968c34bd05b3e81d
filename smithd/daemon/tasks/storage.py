"""What tasks and locks need of the place where they are kept: the local store, or a hub."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

import apsw

from smithd.daemon.store.writer import Transaction

T = TypeVar("T")
U = TypeVar("U")


class Storage(Protocol):
    """A job sees all that was committed before it. It may be run again, after it was undone."""

    change: int

    def write(self, job: Callable[[Transaction], T]) -> asyncio.Future[T]: ...

    def write_then(self, job: Callable[[Transaction], T], then: Callable[[T], U]) -> asyncio.Future[U]: ...

    async def read(self, job: Callable[[apsw.Connection], T]) -> T: ...

    def spawn(self, work: Awaitable[T]) -> asyncio.Future[T]: ...
