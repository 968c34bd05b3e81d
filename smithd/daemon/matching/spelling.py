"""The words of the index that a typed word may stand for."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from rapidfuzz import process
from rapidfuzz.distance import OSA

from smithd.daemon.matching import english
from smithd.daemon.store.vocabulary import WordList, has_spelling
from smithd.daemon.store.words import UNSPACED

T = TypeVar("T")

# A shorter word matches only at the start of another: `id` lies inside too many.
MIN_PART = 3
# With more words than this around it, a part is looked for in the text instead.
MAX_AROUND = 1000
MAX_TYPOS = 24
_COMPLETIONS = 9
# The lengths from which a word may have one typo, and two. Of three letters, two may be swapped.
ONE_TYPO, TWO_TYPOS = 4, 8
# A word that this many entries hold is no typo.
COMMON = 200
# From this length on, a part of a word may have a typo too. Shorter parts would let nonsense match.
_PART_WITH_TYPO = 7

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

    def completions(self, start: str) -> list[str]:
        """The commonest longer words with this start."""
        found = (other for each in self._each(_starting, start) for other in each if other != start)
        return list(dict.fromkeys(found))

    def forms(self, word: str) -> list[str]:
        """The other words of the index that have this one's stem."""
        return list(dict.fromkeys(other for each in self._each(_forms, word) for other in each))

    def typos(self, word: str) -> dict[str, int]:
        """The likeliest words that this one is a misspelling of, each with the number of typos."""
        if len(word) < MIN_PART or not has_spelling(word.encode()):
            return {}
        if (count := self._count(word)) >= COMMON:
            return {}
        near = [one for each in self._each(_near, word) for one in each]
        if count:
            near = [one for one in near if one[0] == 1]  # It may well be meant as it is.
        elif len(word) + 1 >= _PART_WITH_TYPO and len(self.around(word).words) == 1:
            near += [one for each in self._each(_near_part, word) for one in each]
        return {other: typos for typos, _, other in reversed(sorted(near)[:MAX_TYPOS])}


def _around(words: WordList, word: str) -> Around:
    found = words.starting(word) if len(word) < MIN_PART else words.holding(word, 4 * MAX_AROUND)
    complete = len(found) <= MAX_AROUND
    return Around(words.commonest(found, MAX_AROUND if complete else 100), complete, words.entries(found))


def _starting(words: WordList, start: str) -> list[str]:
    return words.commonest(words.starting(start), _COMPLETIONS)


def _forms(words: WordList, word: str) -> list[str]:
    found = []
    for root in dict.fromkeys(english.stems(english.relatives(word, english.stems([word])[0]))):
        # A stem may end in a letter that its words lack, as "studi" does.
        near = words.commonest(words.starting(root[:-1] if len(root) > 2 and root[-1] in "ie" else root), 200)
        found += [other for other, stem in zip(near, english.stems(near), strict=True) if stem == root]
    return [other for other in found if other != word and other not in english.STOP_WORDS]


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


def _near_part(words: WordList, word: str) -> list[tuple[int, int, str]]:
    """Words with a part that has one typo. What is missing around it counts as a second."""
    # One typo leaves one of the two ends whole.
    half = len(word) // 2
    head, tail = word[:half], word[-max(len(word) - half - 1, MIN_PART) :]
    lengths = range(max(len(word) - 1, _PART_WITH_TYPO), len(word) + 2)
    parts: list[tuple[str, str]] = []
    for end in (head, tail):
        for other in words.commonest(words.holding(end, MAX_AROUND), MAX_AROUND // 2):
            if len(other) >= lengths.start:
                after, before = other[other.find(end) :], other[: other.rfind(end) + len(end)]
                parts += [(after[:length] if end is head else before[-length:], other) for length in lengths]
    found = process.extract(
        word, [part for part, _ in parts], scorer=OSA.distance, score_cutoff=1, limit=None
    )
    near = {
        parts[index][1] for part, _, index in found if len(part) in lengths and _DIGITS(part) == _DIGITS(word)
    }
    return [(2, -words.count(other.encode()), other) for other in near]
