"""How commands call the daemon: with plain JSON, which spares them loading the typed client."""

import functools
from collections.abc import Iterator
from typing import Any

from smithd.client.connection import Connection, connect
from smithd.paths import Places


@functools.cache
def _connection() -> Connection:
    return connect(Places())


def call(method: str, /, **params: Any) -> Any:
    """Call a method, starting the daemon if need be. Parameters that are None are left out."""
    return _connection().call(method, {name: value for name, value in params.items() if value is not None})


def wait(method: str, /, keep_nulls: bool = False, **params: Any) -> Any:
    """Call a method that may take any time."""
    given = {name: value for name, value in params.items() if keep_nulls or value is not None}
    return _connection().call(method, given, timeout=None)


def each(method: str, field: str, /, **params: Any) -> Iterator[Any]:
    """The items of a list, through all of its pages."""
    page = call(method, **params)
    yield from page[field]
    while page["cursor"]:
        page = call(method, **params, cursor=page["cursor"])
        yield from page[field]
