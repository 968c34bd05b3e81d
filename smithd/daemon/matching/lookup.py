"""The entries that hold a question's words, found with a bounded amount of work.

A rare word is looked up whole, so that age hides no telling match. A common one is looked up only
together with others.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from smithd.daemon.matching.terms import Term
from smithd.daemon.store import keys
from smithd.daemon.store.scope import Scope, all_of, any_of

# A word that more entries in scope hold is common.
RARE = 1200
# Common words are added to a lookup until it gives no more than this.
_FEW = 150
# How many of the index's records the common words may cost. Walking 50,000 takes about 3 ms.
_WALKED = 200_000
# Rare words with at most this many entries in the whole store are quicker to follow without the filters.
_UNFILTERED = 10_000


class Lookup:
    def __init__(
        self, scope: Scope, terms: list[Term], periods: Sequence[tuple[int, int]] = (), rare: int = RARE
    ) -> None:
        self._rare = rare
        self._scope = scope
        self._ranges = scope.key_ranges()
        # File reads are two fifths of the index and rank last, so common words are not followed there.
        self._but_reads = [
            (low, min(high, keys.WORK_END)) for low, high in self._ranges if low < keys.WORK_END
        ]
        self.size, self._share = scope.size()
        # For each entry, the terms that it is known to hold, a bit each.
        self.held: defaultdict[int, int] = defaultdict(int)
        self._terms = terms
        common = []
        rarest = sorted(term.count for term in terms if term.count)[:3]
        for number, term in enumerate(terms):
            # Beside rarer words, the newest entries of a very common one are not worth the looking.
            skipped = term.count * self._share > 10 * rare and term.count > rarest[-1]
            found = [] if skipped else self._keys(term.expression, self._rare)
            count = rare if skipped else len(found)
            # What was said comes first in the index, and so is often whole although the rest is not.
            said = rare if skipped else bisect_left(found, keys.SAID_END)
            if count == self._rare:
                common.append(number)
                count = max(self._rare, round(term.count * self._share))
                found = found[: _FEW if said == rare else said + _FEW]
            term.found = bool(count)
            # Output repeats its words so often that they count for a tenth.
            frequency = max(said, count / (5 if said == rare else 10))
            term.weight = self.weight(frequency) * term.stress * (term.trust if count else 1)
            self._note(found, [number])
        if common:
            self._combine(sorted(common, key=lambda number: terms[number].count))
            for period in periods[:2]:
                within = keys.key_ranges(scope.db, *period)
                for number in common:
                    self._note(self._keys(terms[number].expression, self._rare // 3, within), [number])

    def weight(self, count: float) -> float:
        """BM25's worth of a word that this many messages hold. A small store counts as a larger one."""
        messages = max(min(self.size, 1000), self.size / 5)
        return math.log(1 + (max(messages - count, 0) + 20) / (count + 0.5))

    def best_first(self) -> list[int]:
        worth = {
            held: sum(term.weight for number, term in enumerate(self._terms) if held >> number & 1)
            for held in set(self.held.values())
        }
        by_key = dict(zip(self.held, map(worth.__getitem__, self.held.values()), strict=True))
        return sorted(sorted(by_key), key=by_key.__getitem__, reverse=True)

    def _note(self, found: list[int], numbers: list[int]) -> None:
        held, bits = self.held, sum(1 << number for number in numbers)
        for key in found:
            held[key] |= bits

    def _combine(self, common: list[int]) -> None:
        terms = self._terms
        # Entries that hold several common words.
        together = common[:1]
        for number in common[1 : 6 * self._rare // RARE + 1]:
            found = self._keys(_all([terms[each] for each in (*together, number)]), _FEW, self._but_reads)
            self._note(found, [*together, number])
            if len(found) == _FEW:
                together.append(number)
        self._complete(common)

    def _complete(self, common: list[int]) -> None:
        """Find the common words of the entries that hold a rare one."""
        terms, left = self._terms, _WALKED * self._rare**2 // RARE**2
        rare = [number for number, term in enumerate(terms) if number not in common and term.count]
        with_rare, bits = any_of([terms[number].expression for number in rare]), sum(1 << n for n in rare)
        # Those in scope are known already, and a filter's list may be far longer than the words'.
        unfiltered = self._scope.tags and sum(terms[number].count for number in rare) <= _UNFILTERED
        for number in common if rare else ():
            if (left := left - terms[number].count) <= 0:
                break
            both = all_of([with_rare, terms[number].expression])
            if unfiltered:
                found = self._scope.in_index(both, _UNFILTERED, self._but_reads)
                self._note([key for key in found if self.held.get(key, 0) & bits], [number])
            else:
                self._note(self._keys(both, self._rare, self._but_reads), [number])

    def _keys(self, expression: str, most: int, ranges: list[tuple[int, int]] | None = None) -> list[int]:
        return self._scope.matching(expression, most, ranges or self._ranges)


def _all(terms: list[Term]) -> str:
    return all_of([term.expression for term in terms])
