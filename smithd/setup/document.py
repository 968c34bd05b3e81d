"""A settings file's text, edited in place, so that all else in it stays byte for byte."""

from abc import ABC, abstractmethod
from typing import Any

Keys = tuple[str | int, ...]


def dotted(keys: Keys) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")


class Document(ABC):
    """Raises ValueError for a text that it cannot read or edit. None stands for an absent value."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self._data = self._parse()

    def get(self, keys: Keys, kind: type = object) -> Any:
        value: Any = self._data
        for depth, key in enumerate(keys):
            _expect(value, list if isinstance(key, int) else dict, keys[:depth])
            if value is None or (isinstance(key, int) and key >= len(value)):
                return None
            value = value[key] if isinstance(key, int) else value.get(key)
        _expect(value, kind, keys)
        return value

    def put(self, keys: Keys, value: object) -> None:
        """Set a value, and create what leads to it. The index just past a list's end appends."""
        if self.get(keys) == value:
            return
        parent, key = self.get(keys[:-1]), keys[-1]
        if parent is None:
            self.put(keys[:-1], [value] if isinstance(key, int) else {key: value})
            return
        text = self._with(keys, value)
        if isinstance(key, int):
            parent[key : key + 1] = [value]
        else:
            parent[key] = value
        self._accept(text, keys)

    def delete(self, keys: Keys) -> None:
        """Take a value out, and with it what that leaves empty."""
        if self.get(keys) is None:
            return
        while len(keys) > 1 and len(self.get(keys[:-1])) == 1 and not self._has_comment(keys[:-1]):
            keys = keys[:-1]
        text = self._without(keys)
        del self.get(keys[:-1])[keys[-1]]
        self._accept(text, keys)

    def _accept(self, text: str, keys: Keys) -> None:
        """The new text must mean the old settings with this one change."""
        self.text = text
        if self._parse() != self._data:
            raise ValueError(f"`{dotted(keys)}` is written in a way that smith cannot edit safely")

    @abstractmethod
    def _parse(self) -> dict[str, Any]: ...

    @abstractmethod
    def _with(self, keys: Keys, value: object) -> str: ...

    @abstractmethod
    def _without(self, keys: Keys) -> str: ...

    def _has_comment(self, keys: Keys) -> bool:
        """Whether deleting this would lose a comment."""
        return False


def _expect(value: object, kind: type, keys: Keys) -> None:
    if value is not None and not isinstance(value, kind):
        raise ValueError(f"`{dotted(keys)}` is not a {'list' if kind is list else 'table of settings'}")
