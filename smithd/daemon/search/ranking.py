"""The order of the hits. It depends on nothing but the snapshot, so that pages fit together.

The typed text comes first, then the nearest matches of its words, then ever looser tiers. Within a tier
the order is the index's own: what was said, what tools did, file reads, each newest first. Within a window
of that order, relevance decides. What would crowd a page is held back.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from smithd.daemon.matching.spelling import Speller
from smithd.daemon.search.nearness import Near, Nearness
from smithd.daemon.search.phrases import first_with
from smithd.daemon.search.query import Query
from smithd.daemon.search.tiers import TEXT, Match, Tier, literal_tiers, loose_tiers
from smithd.daemon.store import keys
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import Where, to_json
from smithd.daemon.store.vocabulary import WordList

WINDOW = 64
# A session's further hits wait until the other sessions have had their turn.
PER_SESSION = 3
# With this many hits held back, the search stops looking for others.
MAX_HELD = 10_000

_TIER_SCORES = {"phrase": 4, "words": 3, "part": 2, "spread": 2, "typo": 1, "most": 0}
_DAY_MICROS = 86_400 * 10**6
# A longer text is not read to count its matches.
_COUNTED_BYTES = 8000

# An entry's key, session and digest.
Row = tuple[Any, ...]


class Found(NamedTuple):
    key: int
    score: float
    tier: Tier | None
    # Where it is not the tier's.
    match: Match | None = None
    dropped: Sequence[str] = ()


class Ranking:
    def __init__(self, scope: Scope, now: int, per_session: bool) -> None:
        self._scope = scope
        self._now = now
        self._per_session = per_session
        self._room = 1 if per_session else math.inf if scope.one_session else PER_SESSION
        self._seen: set[int] = set()
        self._shown: Counter[int | None] = Counter()
        self._digests: set[int] = set()
        self._surplus: list[tuple[Tier, list[Row]]] = []
        self._copies: list[tuple[Tier, list[Row]]] = []
        self._held = 0
        self._near_surplus: list[Found] = []

    def exact(self, tiers: Iterable[Tier]) -> Iterator[Found]:
        yield from self._of_tiers(tiers, self._scope.key_ranges())
        yield from self._release(copies=True)

    def fuzzy(self, query: Query, lists: Callable[[], tuple[WordList, ...]]) -> Iterator[Found]:
        """`lists` may have to wait for the vocabulary."""
        scope, ranges = self._scope, self._scope.key_ranges()

        def looser(within: list[tuple[int, int]]) -> Iterator[Found]:
            return self._of_tiers(loose_tiers(query, scope, lambda: Speller(lists()), within), within)

        if query.words[1:] and not scope.excluded:
            first = first_with(scope, query.words, WINDOW)
            rest = [(max(low, first[-1] + 1), high) for low, high in ranges] if len(first) == WINDOW else []
            yield from self._of_tiers(literal_tiers(query), [x for x in rest if x[0] <= x[1]], first)
        else:
            yield from self._of_tiers(literal_tiers(query), ranges)
        if Nearness.suits(query):
            nearness, is_complete = Nearness(query, scope, lists(), self._now), bool(self._seen)
            for near in nearness.best_first():
                if near.key in self._seen or (dropped := nearness.dropped(near)) is None:
                    continue
                if dropped and not is_complete:
                    # A part or a typo in what was said is a better guess than a word left out.
                    yield from looser(keys.key_ranges(scope.db, scope.since or 0, scope.until)[:1])
                is_complete |= bool(dropped) or not near.lacking
                match = "most" if dropped else "spread" if near.lacking else near.match
                yield from self._admit_near(near, nearness.tier, match, dropped)
        yield from looser(ranges)
        yield from self._release(copies=True)

    def _admit_near(
        self, near: Near, tier: Tier, match: Match, dropped: Sequence[str] = ()
    ) -> Iterator[Found]:
        if near.key in self._seen:
            return
        self._seen.add(near.key)
        found = Found(
            near.key, _TIER_SCORES[match] + max(min(near.score / 25, 0.99), 0), tier, match, dropped
        )
        if self._shown[near.session] < self._room:
            self._shown[near.session] += near.session is not None
            yield found
        elif not self._per_session:
            self._near_surplus.append(found)

    def _of_tiers(
        self, tiers: Iterable[Tier], ranges: list[tuple[int, int]], first: list[int] | None = None
    ) -> Iterator[Found]:
        """`first` has the keys before the ranges that the index matches for each of the tiers."""
        previous, columns = "phrase", "e.key, e.session, e.digest"
        for tier in tiers:
            # An exact match is held back for other exact matches, but never for a near one.
            if tier.match != previous and tier.match in ("part", "typo"):
                yield from self._release(copies=tier.match == "typo")
            previous = tier.match
            rows = chain(
                self._scope.among(columns, first, tier.check) if first else (),
                self._scope.rows(columns, tier.expression, tier.check, ranges, tier.excluding),
            )
            while window := list(islice(rows, WINDOW)):
                yield from self._admit(tier, [row for row in window if row[0] not in self._seen])
                self._seen.update(row[0] for row in window)
                if self._held >= MAX_HELD:
                    yield from self._release(copies=True)

    def _admit(self, tier: Tier, rows: list[Row]) -> Iterator[Found]:
        shown, room = self._shown, self._room
        surplus = [row for row in rows if shown[row[1]] >= room]
        rows = [row for row in rows if shown[row[1]] < room]
        for score, row in self._distinct(tier, rows):
            if shown[row[1]] >= room:
                surplus.append(row)
            else:
                shown[row[1]] += row[1] is not None
                self._digests.add(row[2])
                yield Found(row[0], score, tier)
        if surplus and not self._per_session:
            self._surplus.append((tier, surplus))
            self._held += len(surplus)

    def _distinct(self, tier: Tier, rows: list[Row]) -> Iterator[tuple[float, Row]]:
        """The rows, best first, but for copies of a text that is shown already, which are held back."""
        if self._per_session:
            yield from self._scored(tier, rows)
            return
        copies = [row for row in rows if row[2] in self._digests]
        for score, row in self._scored(tier, [row for row in rows if row[2] not in self._digests]):
            if row[2] in self._digests:
                copies.append(row)
            else:
                yield score, row
        if copies:
            self._copies.append((tier, copies))
            self._held += len(copies)

    def _release(self, copies: bool) -> Iterator[Found]:
        surplus, self._surplus, self._held = self._surplus, [], 0
        near, self._near_surplus = self._near_surplus, []
        exact = [each for each in surplus if each[0].match == "phrase"]
        yield from self._of_surplus(exact)
        yield from near
        yield from self._of_surplus(surplus[len(exact) :])
        if copies:
            held, self._copies, self._held = self._copies, [], 0
            for tier, rows in held:
                yield from (Found(row[0], score, tier) for score, row in self._scored(tier, rows))
        if not self._per_session:
            self._shown.clear()

    def _of_surplus(self, surplus: list[tuple[Tier, list[Row]]]) -> Iterator[Found]:
        for tier, rows in surplus:
            for score, row in self._distinct(tier, rows):
                self._digests.add(row[2])
                yield Found(row[0], score, tier)

    def _scored(self, tier: Tier, rows: list[Row]) -> list[tuple[float, Row]]:
        if not rows:
            return []
        query = f"""
            SELECT role = 'user', created_at, octet_length(content),
                iif(octet_length(content) <= {_COUNTED_BYTES}, lower({TEXT}), '')
            FROM json_each(?) CROSS JOIN entries e ON e.key = value"""
        facts = self._scope.db.execute(query, (to_json([row[0] for row in rows]),))
        words = tier.query.words or [(tier.literal or "").lower()]
        phrase = " ".join(words) if tier.match != "phrase" and words[1:] else None
        base = _TIER_SCORES[tier.match] + 2 / 3
        scored = []
        for row, (asked, created_at, size, text) in zip(rows, facts, strict=True):
            # As in BM25: repeats count less and less, and a long text needs more of them.
            count = sum(map(text.count, words)) / len(words) or 1
            relevance = count / (count + 0.5 + size / 300)
            if phrase and phrase in text:
                relevance = (relevance + 2) / 3  # The phrase, with its last word unfinished.
            recency = 1 / (1 + max(self._now - created_at, 0) / _DAY_MICROS / 30)
            quality = 0.6 * relevance + 0.3 * recency + (0.09 if asked else 0)
            scored.append((base + (quality - keys.band_of(row[0])) / 3, row))
        scored.sort(key=lambda pair: pair[0], reverse=True)
        return scored


def newest(scope: Scope, count: int) -> list[tuple[int, int]]:
    """The time and key of the newest entries in scope, newest first."""
    best: list[tuple[int, int]] = []
    for band, span in zip(keys.BANDS, keys.key_ranges(scope.db, scope.since or 0, scope.until), strict=True):
        for created_at, key in scope.rows("e.created_at, e.key", None, Where(), [span]):
            # An entry only spills towards the future, so all from here on are older.
            if len(best) == count and key > keys.wanted_key(band, best[0][0]):
                break
            (heapq.heappush if len(best) < count else heapq.heappushpop)(best, (created_at, -key))
    return [(created_at, -key) for created_at, key in sorted(best, reverse=True)]
