"""How a method is declared: as one typed struct of its parameters.

Validation, `rpc.discover`, the reference page and both Python clients derive from that struct.
"""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Generic, TypeVar, get_args, overload

from msgspec import Meta, Struct

MAX_LIMIT = 10_000
# Of any list in a request.
MAX_BATCH = 200_000
Limit = Annotated[int, Meta(ge=0)]

Result = TypeVar("Result")
Item = TypeVar("Item")


class Request(Struct, Generic[Result], forbid_unknown_fields=True, omit_defaults=True):
    method: ClassVar[str]
    result_type: ClassVar[Any]
    # Whether a client may send it again when it cannot tell if the first one arrived.
    repeatable: ClassVar[bool]
    # Whether it reaches beyond the store, so that users admitted by config.toml may not call it.
    owner_only: ClassVar[bool]
    # Whether it may take any time, so that no timeout applies.
    slow: ClassVar[bool]


METHODS: dict[str, type[Request[Any]]] = {}

Declared = TypeVar("Declared", bound=type[Request[Any]])


def method(
    name: str, *, repeatable: bool = True, owner_only: bool = False, slow: bool = False
) -> Callable[[Declared], Declared]:
    """Enter a request in the table of methods."""

    def declare(request: Declared) -> Declared:
        base = next(base for base in vars(request)["__orig_bases__"] if get_args(base))
        request.method = name
        request.result_type = get_args(base)[0]
        request.repeatable = repeatable
        request.owner_only = owner_only
        request.slow = slow
        METHODS[name] = request
        return request

    return declare


class Page(Generic[Item]):
    """Lets a result whose first field is a list be used as that list."""

    __slots__ = ()
    __struct_fields__: ClassVar[tuple[str, ...]]

    def _items(self) -> list[Item]:
        items: list[Item] = getattr(self, self.__struct_fields__[0])
        return items

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items())

    def __len__(self) -> int:
        return len(self._items())

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        return self._items()[index]
