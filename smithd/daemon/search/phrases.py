"""The first entries that hold a phrase.

To find that common words seldom stand together, the index walks through all their places, and past the end
of any range. So that is done once, and a phrase that is being typed is looked for among its start's matches.
"""

from array import array
from collections.abc import Iterator
from itertools import islice

from smithd.daemon.search.tiers import with_phrase
from smithd.daemon.store.scope import Scope, all_of, quoted

_LONGEST_START = 16
_END = 2**62


def first_with(scope: Scope, words: list[str], most: int) -> list[int]:
    """Their keys. Some may be out of scope, which `Scope.among` then drops."""
    known, ranges = scope.answers.lookups, scope.key_ranges()
    asked = most, *scope.tags, *ranges
    for count in range(min(len(words), _LONGEST_START), 1, -1):
        if (start := known.get((quoted(words[:count]), asked))) is not None and len(start) < most:
            return [key for (key,) in scope.among("e.key", start.tolist(), with_phrase(words))]
    if (found := known.get((quoted(words), asked))) is None:
        matches = _matches(scope, all_of([quoted(words), *scope.tags]), ranges)
        found = known[quoted(words), asked] = array("q", islice(matches, most))
    return found.tolist()


def _matches(scope: Scope, match: str, ranges: list[tuple[int, int]]) -> Iterator[int]:
    key = -1
    for low, high in ranges:
        if key < low:
            rows = scope.db.execute("SELECT rowid FROM words(?) WHERE rowid >= ?", (match, low))
            (key,) = next(rows, (_END,))
        while key <= high:
            yield key
            (key,) = next(rows, (_END,))
