"""Where a text holds some terms, and how much of them it has together."""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from smithd.daemon.matching.memo import Text, remembered
from smithd.daemon.matching.terms import Term
from smithd.daemon.store.words import UNSPACED

PASSAGE = 900
# Words stand together within a sentence's length, and side by side within a few letters.
_TOGETHER, _BESIDE = 160, 20
# BM25's k1 and b.
_SATURATION, _LENGTH_SHARE = 1.2, 0.5
_MAX_MATCHES = 80

_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
_HAS_UNSPACED = re.compile(f"[{UNSPACED}]").search

# How often a text holds each term, by the term's number.
Counts = dict[int, float]


class Match(NamedTuple):
    start: int
    end: int
    term: int


def starts_of(text: str) -> list[int]:
    """Where each passage begins. One ends at the end of a line, if that is near."""
    starts = [0]
    while len(text) - starts[-1] > PASSAGE * 4 // 3:
        end = starts[-1] + PASSAGE
        starts.append(
            text.rfind("\n", end - PASSAGE // 2, end) + 1 or text.rfind(" ", end - 50, end) + 1 or end
        )
    return starts


class Finder:
    """Finds whole words, and the parts of a name such as fetchInvoiceTotals."""

    def __init__(self, terms: list[Term]) -> None:
        self._weights = [term.weight for term in terms]
        self._wanted = [(number, *term.forms) for number, term in enumerate(terms) if term.found]

    def matches(self, text: str) -> list[Match]:
        known = remembered(text)
        return sorted([match for wanted in self._wanted for match in known.result(_matches, wanted)])

    def bm25(self, counts: Counts, length: float = 1) -> float:
        """Repeats count less and less, and a text of more than the usual `length`, which is 1, needs more."""
        half, weights = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * length), self._weights
        return sum([weights[term] * count / (count + half) for term, count in counts.items()])

    def held(self, terms: Counts | set[int]) -> float:
        return sum([self._weights[term] for term in terms])

    def best_passage(self, text: str, matches: list[Match], usual: int) -> float:
        starts, counts = [*starts_of(text), len(text)], dict[int, Counts]()
        for start, _, term in matches:
            its = counts.setdefault(bisect_right(starts, start), {})
            its[term] = its.get(term, 0) + 1
        return max(
            [self.bm25(its, (starts[n] - starts[n - 1]) / usual) for n, its in counts.items()], default=0
        )

    def densest(self, matches: list[Match], width: int = _TOGETHER) -> tuple[float, int, int]:
        """The most weight within so many characters, and where that stretch starts and ends."""
        best, left, weight, inside = (0.0, 0, 0), 0, 0.0, [0] * len(self._weights)
        for right, (_, end, term) in enumerate(matches):
            weight += 0 if inside[term] else self._weights[term]
            inside[term] += 1
            while left < right and end - matches[left].start > width:
                inside[gone := matches[left].term] -= 1
                weight -= 0 if inside[gone] else self._weights[gone]
                left += 1
            if weight > best[0] + 1e-9:
                best = weight, matches[left].start, end
        return best

    def pairs(self, matches: list[Match]) -> float:
        """The weight of the lesser word of each two that stand side by side."""
        near = {
            (min(a.term, b.term), max(a.term, b.term))
            for a, b in pairwise(matches)
            if b.start - a.end <= _BESIDE and a.term != b.term
        }
        return sum([min(self._weights[a], self._weights[b]) for a, b in near])


@lru_cache(maxsize=256)
def _patterns(forms: tuple[str, ...]) -> list[tuple[re.Pattern[str], bool]]:
    """A search is quickest for words with one start. With each, whether it may match inside a word."""
    by_start: dict[str, list[str]] = {}
    for form in sorted(forms, key=len, reverse=True):
        by_start.setdefault(form[:2], []).append(form.replace(" ", ""))
    return [(re.compile("|".join(its)), bool(_IS_UNSPACED(its[0]))) for its in by_start.values()]


def _matches(known: Text, wanted: tuple[Any, ...]) -> list[Match]:
    """`wanted` is a term's number, and its forms."""
    (folded, place), found = known.shadow, []
    cased = known.text if len(folded) == len(known.text) else folded
    for pattern, anywhere in _patterns(wanted[1:]):
        for match in islice(pattern.finditer(folded), _MAX_MATCHES):
            start, end = match.span()
            before, after = folded[start - 1] if start else " ", folded[end : end + 1] or " "
            begins = before == " " or (cased[start].isupper() and not cased[start - 1].isupper())
            ends = after == " " or (cased[end].isupper() and cased[end - 1].islower())
            if (
                (begins and ends)
                or anywhere
                or (max(before, after) > "\x7f" and _HAS_UNSPACED(before + after))
            ):
                found.append(Match(place(start), place(end - 1) + 1, wanted[0]))
    return found


def counts_of(matches: list[Match]) -> Counts:
    counts: Counts = {}
    for _, _, term in matches:
        counts[term] = counts.get(term, 0) + 1
    return counts
