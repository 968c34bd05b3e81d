"""The words of the index that a typed word may stand for."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from rapidfuzz import process
from rapidfuzz.distance import OSA

from smithd.store.vocabulary import WordList, has_spelling
from smithd.store.words import UNSPACED

T = TypeVar("T")

# A shorter word matches only at the start of another: `id` lies inside too many.
MIN_PART = 3
# With more words than this around it, a part is looked for in the text instead.
MAX_AROUND = 1000
MAX_TYPOS = 24
# The lengths from which a word may have one typo, and two. Of three letters, two may be swapped.
ONE_TYPO, TWO_TYPOS = 4, 8
# A word that this many entries hold is no typo.
COMMON = 200
# From this length on, a word that is still being typed may have a typo too.
_UNFINISHED_TYPO = 6

_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
_DIGITS = re.compile(r"\d+").findall


@dataclass(frozen=True)
class Around:
    """The words that start with a typed word or hold it, commonest first."""

    words: list[str]
    complete: bool
    # How many of the index's records a lookup of all of them walks through.
    cost: int


class Speller:
    def __init__(self, lists: tuple[WordList, ...]) -> None:
        self._lists = lists

    def _each(self, find: Callable[[WordList, str], T], word: str) -> list[T]:
        found = []
        for words in self._lists:
            if len(words.memo) > 200:
                words.memo.clear()
            if (known := words.memo.get((find.__name__, word))) is None:
                known = words.memo[find.__name__, word] = find(words, word)
            found.append(known)
        return found

    def _count(self, word: str) -> int:
        return sum(words.count(word.encode()) for words in self._lists)

    def around(self, word: str) -> Around:
        if _IS_UNSPACED(word):
            return Around([word], True, self._count(word))
        found = self._each(_around, word)
        words = list(dict.fromkeys([word, *(other for each in found for other in each.words)]))
        return Around(words, all(each.complete for each in found), sum(each.cost for each in found))

    def typos(self, word: str, unfinished: bool) -> dict[str, int]:
        """The likeliest words that this one is a misspelling of, each with the number of typos."""
        if len(word) < MIN_PART or not has_spelling(word.encode()):
            return {}
        if (count := self._count(word)) >= COMMON:
            return {}
        near = [one for each in self._each(_near, word) for one in each]
        if count:
            near = [one for one in near if one[0] == 1]  # It may well be meant as it is.
        elif unfinished and len(word) >= _UNFINISHED_TYPO and len(self.around(word).words) == 1:
            near += [one for each in self._each(_near_start, word) for one in each]
        return {other: typos for typos, _, other in reversed(sorted(near)[:MAX_TYPOS])}


def _around(words: WordList, word: str) -> Around:
    found = words.starting(word) if len(word) < MIN_PART else words.holding(word, 4 * MAX_AROUND)
    complete = len(found) <= MAX_AROUND
    return Around(words.commonest(found, MAX_AROUND if complete else 100), complete, words.entries(found))


def _near(words: WordList, word: str) -> list[tuple[int, int, str]]:
    most = 2 if len(word) >= TWO_TYPOS - 1 else 1
    found = []
    for candidates in words.spelled(range(len(word) - most, len(word) + most + 1)):
        for other, typos, _ in process.extract(
            word, candidates, scorer=OSA.distance, score_cutoff=most, limit=None
        ):
            longer = max(len(word), len(other))
            if typos == 0 or word in other or (typos == 2 and longer < TWO_TYPOS):
                continue
            if (longer < ONE_TYPO and sorted(word) != sorted(other)) or _DIGITS(word) != _DIGITS(other):
                continue  # `arm32` is no typo for `arm64`.
            found.append((int(typos), -words.count(other.encode()), other))
    return found


def _near_start(words: WordList, word: str) -> list[tuple[int, int, str]]:
    """Words whose start has one typo, after the first two letters. What is missing counts as a second."""
    others = words.commonest(words.starting(word[:2]), MAX_AROUND)
    starts = [other[:length] for other in others for length in range(len(word) - 1, len(word) + 2)]
    found = process.extract(word, starts, scorer=OSA.distance, score_cutoff=1, limit=None)
    near = {others[index // 3] for start, _, index in found if _DIGITS(start) == _DIGITS(word)}
    return [(2, -words.count(other.encode()), other) for other in near]
