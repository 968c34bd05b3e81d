"""Going through a listing that comes in pages."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from smithd.client.blocking import Client
from smithd.model import Trace

Item = TypeVar("Item", covariant=True)


class _Page(Protocol[Item]):
    cursor: str | None

    def __iter__(self) -> Iterator[Item]: ...


def every(page_at: Callable[[str | None], _Page[Item]]) -> Iterator[Item]:
    """All items. `page_at` gets a cursor, and is called only when its page is needed."""
    page = page_at(None)
    yield from page
    while page.cursor:
        page = page_at(page.cursor)
        yield from page


def newest_first(
    client: Client, session: str, page_size: int, max_chars: int | None = None
) -> Iterator[Trace]:
    return every(
        lambda cursor: client.traces.list(
            session, page_size, order="desc", cursor=cursor, max_chars=max_chars
        )
    )
