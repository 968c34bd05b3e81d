"""A program's own objects in `filter_new`. Only their titles are sent, so they need not be JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

from smithd.errors import ValidationError
from smithd.protocol.tasks import FilterNew, Titles


class Titled:
    def __init__(self, items: Iterable[Any]) -> None:
        if isinstance(items, str | Mapping):
            raise ValidationError(f"`titles` must be a list, not a {type(items).__name__}")
        self._items = list(items)

    def request(self, namespace: str, keys: list[str] | None) -> FilterNew:
        return FilterNew([_stand_in(*each) for each in enumerate(self._items)], namespace, keys)

    def among(self, kept: Titles) -> Titles:
        return Titles([each if isinstance(each, str) else self._items[each["place"]] for each in kept])


def _stand_in(place: int, item: Any) -> str | dict[str, Any]:
    if isinstance(item, str):
        return item
    title = item.get("title") if isinstance(item, Mapping) else getattr(item, "title", None)
    return {"title": title, "place": place}
