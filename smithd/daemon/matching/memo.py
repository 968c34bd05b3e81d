"""What the last keystrokes found in texts. The next one reads mostly the same texts for the same words."""

from collections.abc import Callable
from typing import Any, TypeVar

from smithd.daemon.store.words import shadow

T = TypeVar("T")

_CHARACTERS = 500_000
# So that many short texts count too.
_COST_OF_A_RESULT = 100


class Text:
    def __init__(self, text: str) -> None:
        self.text = text
        self._shadow: tuple[str, Callable[[int], int]] | None = None
        self._results: dict[object, Any] = {}

    @property
    def shadow(self) -> tuple[str, Callable[[int], int]]:
        self._shadow = self._shadow or shadow(self.text)
        return self._shadow

    def result(self, find: Callable[["Text", Any], T], wanted: object) -> T:
        """What `find` gives for this text, which the caller must not change."""
        found: T | None = self._results.get((find, wanted))
        if found is None:
            found = self._results[find, wanted] = find(self, wanted)
            _MEMO.size += _COST_OF_A_RESULT
        return found


class _Memo:
    """Threads share it without a lock: at worst they do some work twice."""

    def __init__(self) -> None:
        self.texts: dict[str, Text] = {}
        self.size = 0


_MEMO = _Memo()


def remembered(text: str) -> Text:
    if (known := _MEMO.texts.get(text)) is None:
        if _MEMO.size > _CHARACTERS:
            forget_texts()
        known = _MEMO.texts[text] = Text(text)
        _MEMO.size += len(text) + _COST_OF_A_RESULT
    return known


def forget_texts() -> None:
    _MEMO.texts, _MEMO.size = {}, 0
