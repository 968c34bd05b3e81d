"""Where a text holds some terms, and how much of them it has together."""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import islice, pairwise, takewhile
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
# Where it starts and ends, and the term's number.
Match = tuple[int, int, int]


class _Pattern(NamedTuple):
    """Some forms of a term. A search is quickest for words with one `start`."""

    start: str
    regex: re.Pattern[str]
    # Whether it may match inside a word.
    anywhere: bool
    term: int


class Seen(NamedTuple):
    """A term in a text. `spellings` are in lower case."""

    matches: list[Match]
    spellings: set[str]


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
        self._wanted = {number: (number, *term.forms) for number, term in enumerate(terms) if term.found}
        self._patterns = [pattern for wanted in self._wanted.values() for pattern in _patterns(wanted)]

    def matches(self, text: str) -> list[Match]:
        found = _matches(Text(text), self._patterns)
        found.sort()
        return found

    def by_term(self, text: str) -> dict[int, Seen]:
        """The same for a text that the next keystroke will read again."""
        known = remembered(text)
        found = ((number, known.result(_seen, wanted)) for number, wanted in self._wanted.items())
        return {number: seen for number, seen in found if seen.matches}

    def bm25(self, counts: Counts, length: float = 1) -> float:
        """Repeats count less and less, and a text of more than the usual `length`, which is 1, needs more."""
        half, weights = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * length), self._weights
        return sum([weights[term] * count / (count + half) for term, count in counts.items()])

    def held(self, terms: Counts | set[int]) -> float:
        return sum([self._weights[term] for term in terms])

    def best_passage(self, text: str, matches: list[Match], usual: int) -> float:
        if len(text) <= PASSAGE:
            return self.bm25(counts_of(matches), len(text) / usual)
        starts, counts = [*starts_of(text), len(text)], dict[int, Counts]()
        for start, _, term in matches:
            its = counts.setdefault(bisect_right(starts, start), {})
            its[term] = its.get(term, 0) + 1
        return max(
            [self.bm25(its, (starts[n] - starts[n - 1]) / usual) for n, its in counts.items()], default=0
        )

    def densest(self, matches: list[Match], width: int = _TOGETHER) -> tuple[float, int, int]:
        """The most weight within so many characters, and where that stretch starts and ends."""
        best, left, weight, weights = (0.0, 0, 0), 0, 0.0, self._weights
        inside, whole = [0] * len(weights), self.held({term for _, _, term in matches})
        for right, (_, end, term) in enumerate(matches):
            weight += 0 if inside[term] else weights[term]
            inside[term] += 1
            while left < right and end - matches[left][0] > width:
                inside[gone := matches[left][2]] -= 1
                weight -= 0 if inside[gone] else weights[gone]
                left += 1
            if weight > best[0] + 1e-9:
                best = weight, matches[left][0], end
                if weight > whole - 1e-9:
                    break
        return best

    def pairs(self, matches: list[Match]) -> float:
        """The weight of the lesser word of each two that stand side by side."""
        near = {
            (a, b) if a < b else (b, a)
            for (_, end, a), (start, _, b) in pairwise(matches)
            if start - end <= _BESIDE and a != b
        }
        return sum([min(self._weights[a], self._weights[b]) for a, b in near])


@lru_cache(maxsize=256)
def _patterns(wanted: tuple[Any, ...]) -> list[_Pattern]:
    """`wanted` is a term's number, and its forms."""
    by_start: dict[str, list[str]] = {}
    for form in sorted(wanted[1:], key=len, reverse=True):
        by_start.setdefault(form[:2], []).append(form.replace(" ", ""))
    return [
        _Pattern(
            _start_of(its), re.compile("|".join(map(_regex, its))), bool(_IS_UNSPACED(its[0])), wanted[0]
        )
        for its in by_start.values()
    ]


def _start_of(forms: list[str]) -> str:
    letters = takewhile(lambda each: len(set(each)) == 1, zip(*forms, strict=False))
    return "".join(each[0] for each in letters)


def _regex(form: str) -> str:
    """A letter or two lie inside most words."""
    if len(form) > 2 or not form.isascii():
        return form
    return f"{form}(?![0-9a-z])" + "(?<![0-9a-z].)" * (len(form) == 1)


def _seen(known: Text, wanted: tuple[Any, ...]) -> Seen:
    matches = sorted(_matches(known, _patterns(wanted)))
    return Seen(matches, {known.text[start:end].lower() for start, end, _ in matches})


def _matches(known: Text, patterns: list[_Pattern]) -> list[Match]:
    (folded, place), found = known.shadow, []
    cased = known.text if len(folded) == len(known.text) else folded
    for clue, regex, anywhere, term in patterns:
        if (first := folded.find(clue)) < 0:
            continue
        for match in islice(regex.finditer(folded, first), _MAX_MATCHES):
            start, end = match.span()
            before, after = folded[start - 1] if start else " ", folded[end : end + 1] or " "
            begins = before == " " or (cased[start].isupper() and not cased[start - 1].isupper())
            ends = after == " " or (cased[end].isupper() and cased[end - 1].islower())
            if (
                (begins and ends)
                or anywhere
                or (max(before, after) > "\x7f" and _HAS_UNSPACED(before + after))
            ):
                found.append((start, end, term) if place is int else (place(start), place(end - 1) + 1, term))
    return found


def counts_of(matches: list[Match]) -> Counts:
    counts: Counts = {}
    for _, _, term in matches:
        counts[term] = counts.get(term, 0) + 1
    return counts
